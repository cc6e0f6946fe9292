"""Writes operations.md from the entries: python docs/generate_operations.py"""

import string
import textwrap
from itertools import groupby
from pathlib import Path

from nnexec.graph import OperandType
from nnexec.ops import ENTRIES
from nnexec.ops.entry import Entry
from nnexec.ops.signature import FileForm, Signature
from nnexec.ops.slots import Slot, Slots
from nnexec.ops.types import (
    ELEMENTS,
    EXPERIMENTAL,
    FIXED_SIZE,
    GROUPED,
    STORING,
    STRING,
    TYPE_LEVELS,
    Typing,
)
from nnexec.ops.validation import file_form
from nnexec.tflite.codes import OPERATORS
from nnexec.tflite.operators import BUILTINS

PAGE = Path(__file__).with_name("operations.md")
_NOT_OPERATORS = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}
_STATE = {"table", "generator_state"}
_SELECTORS = {"condition", "indices", "lookups", "keys", "seeds"}
_PLAIN_ORDER = sorted(ELEMENTS, key=lambda k: (k.label.strip(string.digits), len(k.label), k.label))
_TEMPLATE = """\
# Operations

`python docs/generate_operations.py` writes this page from the entries in `nnexec/ops/`.

## Types and feature levels

The types are those of the operation's main tensor. Each NNAPI type comes with the lowest feature
level that takes it; optional arguments, unknown ranks and some scales need a higher one. An
operation with nothing in the last column is refused in a `.tflite` file.

In the last column, *quantized* means one scale and zero point, and *grouped* one for each channel
or block. *Stored* means that the operation works on the stored integers, whatever their
quantization. int4, uint4 and int2 serve as inputs where int8 and uint8 do, except in BITCAST. They
can be results of QUANTIZE, of CAST, and of the operations that reshape, slice, gather and join.

{aliases}

| Operation | Level | In an NNAPI model | In a `.tflite` file |
|---|---|---|---|
{rows}

## StableHLO

These work on stored values and ignore scales, as in LiteRT. Their subgraphs are recognized, not
run, and any other subgraph is refused by name.

| Operator | Its subgraph may be |
|---|---|
| SCATTER | the new value, or one ADD, MUL, MINIMUM, MAXIMUM, AND or OR of its arguments |
| REDUCE_WINDOW | one of those six |
| SORT | a comparison of one key or several, as JAX and litert-torch write it |

SORT, which LiteRT cannot run, is always stable.

## Builtin operators that are missing

LiteRT 2.4.1 has no kernel for these either, as `tests/coverage/` checks. A `.tflite` file that
needs one is refused, with an error that lists them all.

{missing}

[Arithmetic](arithmetic.md) lists the inputs for which LiteRT has no usable answer.

## NNAPI signatures

Operands are in NNAPI's order, under the names that `nnexec.Builder` takes. `name?` may be omitted,
`name...` stands for several operands, and a list may end at any `[`.

```text
{signatures}
```
"""


def _type_levels(signature: Signature) -> list[tuple[OperandType | None, int]]:
    slots = [slot for slot in signature.inputs + signature.outputs if not slot.tail]
    data = [slot for slot in slots if slot.is_data]
    main = next((s for kind in ("T", "ANY") for s in data if s.kind == kind), data[0])
    pairs = []
    for binding, level in signature.bindings:
        kinds = filter(None, (slot.type(binding) for slot in slots))
        pairs.append((main.type(binding), max([level, *(TYPE_LEVELS[kind] for kind in kinds)])))
    return pairs


def _level(level: int) -> str:
    return "experimental" if level == EXPERIMENTAL else str(level)


def _file_types(form: FileForm) -> str:
    kinds = {typing[_main_place(form, typing)] for typing in form.typings}
    if kinds.issuperset([*FIXED_SIZE, *GROUPED]):
        return "any" if STRING in kinds else "any but string"
    stored = [plain for plain, forms in STORING.items() if kinds.issuperset(forms)]
    rest = {plain: forms for plain, forms in STORING.items() if plain not in stored}
    groups = {
        "": [kind for kind in _PLAIN_ORDER if kind in kinds and kind not in stored],
        "stored ": stored,
        "quantized ": [plain for plain, forms in rest.items() if forms[1] in kinds],
        "grouped ": [plain for plain, forms in rest.items() if forms[2] in kinds],
    }
    parts = (how + ", ".join(k.label for k in each) for how, each in groups.items() if each)
    return "; ".join(parts) or "resource"


def _main_place(form: FileForm, typing: Typing) -> int:
    """That of the first input that holds data, or else of one that selects, or of the result."""
    places = [k for k, name in enumerate(form.data) if name not in _STATE]
    first = min(places, key=lambda k: form.data[k] in _SELECTORS, default=len(form.data))
    return min(first, len(typing) - 1)


def _row(name: str, entry: Entry) -> str:
    pairs = [pair for signature in entry.signatures for pair in _type_levels(signature)]
    lowest: dict[str, int] = {}
    for kind, level in sorted(pairs, key=lambda pair: pair[1]):
        lowest.setdefault(kind.label if kind else "any", level)
    groups = groupby(lowest, lowest.__getitem__)
    nnapi = "; ".join(f"{', '.join(labels)} ({_level(level)})" for level, labels in groups)
    files = ""
    if form := entry.file_form:
        files = _file_types(form) if form.typings else "no tensors"
    return f"| {name} | {_level(min(lowest.values())) if lowest else ''} | {nnapi} | {files} |"


def _slot(slot: Slot) -> str:
    mark = "..." if slot.variadic else "?" if slot.optional else ""
    return slot.name + mark + ("" if slot.default is None else f"={slot.default}")


def _list(slots: Slots) -> str:
    parts = [", ".join(map(_slot, part)) for _, part in groupby(slots, lambda slot: slot.tail)]
    return "[, ".join(parts) + "]" * (len(parts) - 1)


def _aliases() -> str:
    pairs = [f"{name} as {each.entry}" for name, each in sorted(BUILTINS.items()) if each.entry]
    return textwrap.fill(f"The table lists a file's {', '.join(pairs)}.", 100)


def missing_operators() -> list[str]:
    operators = sorted(set(OPERATORS.values()) - _NOT_OPERATORS)
    entries = {name: each.entry for name, each in BUILTINS.items()}
    return [name for name in operators if not file_form(entries.get(name) or name)]


def render() -> str:
    entries = sorted(ENTRIES.items())
    signatures = dict.fromkeys(
        f"{name}({_list(signature.inputs)}) -> {_list(signature.outputs)}"
        for name, entry in entries
        for signature in entry.signatures
    )
    rows = "\n".join(_row(*pair) for pair in entries)
    missing = textwrap.fill(f"{', '.join(missing_operators())}.", 100)
    return _TEMPLATE.format(
        rows=rows, aliases=_aliases(), missing=missing, signatures="\n".join(signatures)
    )


if __name__ == "__main__":
    PAGE.write_text(render())
