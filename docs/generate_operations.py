"""Writes operations.md from the entries: python docs/generate_operations.py"""

import textwrap
from itertools import groupby
from pathlib import Path

from nnexec.graph import OperandType
from nnexec.ops import ENTRIES
from nnexec.ops.entry import Entry
from nnexec.ops.signature import Signature
from nnexec.ops.slots import Slot, Slots
from nnexec.ops.types import EXPERIMENTAL, TYPE_LEVELS
from nnexec.ops.validation import file_form
from nnexec.tflite.codes import OPERATORS
from nnexec.tflite.operators import BUILTINS

PAGE = Path(__file__).with_name("operations.md")
_NOT_OPERATORS = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}
_TEMPLATE = """\
# Operations

`python docs/generate_operations.py` writes this page from the entries in `nnexec/ops/`.

## Types and feature levels

The types are those of the operation's main tensor. Each NNAPI type comes with the lowest feature
level that takes it; optional arguments, unknown ranks and some scales need a higher one. An
operation with nothing in the last column is refused in a `.tflite` file.

{aliases}

| Operation | Level | In an NNAPI model | In a `.tflite` file |
|---|---|---|---|
{rows}

## Builtin operators that are missing

A `.tflite` file that has one of these is refused, with an error that lists them all.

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


def _row(name: str, entry: Entry) -> str:
    pairs = [pair for signature in entry.signatures for pair in _type_levels(signature)]
    lowest: dict[str, int] = {}
    for kind, level in sorted(pairs, key=lambda pair: pair[1]):
        lowest.setdefault(kind.label if kind else "any", level)
    groups = groupby(lowest, lowest.__getitem__)
    nnapi = "; ".join(f"{', '.join(labels)} ({_level(level)})" for level, labels in groups)
    typings = entry.file_form.typings if entry.file_form else ()
    files = ", ".join(sorted({typing[0].label for typing in typings}))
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


def _missing() -> str:
    operators = sorted(set(OPERATORS.values()) - _NOT_OPERATORS)
    entries = {name: each.entry for name, each in BUILTINS.items()}
    names = [name for name in operators if not file_form(entries.get(name) or name)]
    return textwrap.fill(f"{', '.join(names)}.", 100)


def render() -> str:
    entries = sorted(ENTRIES.items())
    signatures = dict.fromkeys(
        f"{name}({_list(signature.inputs)}) -> {_list(signature.outputs)}"
        for name, entry in entries
        for signature in entry.signatures
    )
    rows = "\n".join(_row(*pair) for pair in entries)
    return _TEMPLATE.format(
        rows=rows, aliases=_aliases(), missing=_missing(), signatures="\n".join(signatures)
    )


if __name__ == "__main__":
    PAGE.write_text(render())
