"""What defines an operation: one shape rule, and the forms in which each dialect writes it.

    @litert("ADD", "SUB", data="a b", parameters="activation", typings=uniform([F32, QU8], 2))
    @nnapi(
        "ADD",
        inputs="a b: T rank 1..4, activation: int = 0",
        types=[*FLOATS, *QUANT8, I32],
        levels={I32: 4},
    )
    def binary(arguments: Arguments) -> Resolved: ...

Decorators stack, and each adds forms to the entries that it names; `slots.py` has the notation.
The rule serves all of them. It runs on known shapes, always in NHWC, and reads its arguments by
name; `arguments.is_nnapi` guards what only one dialect demands. What can be checked without shapes
belongs in the signature, which is checked when a model is finished.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import Array, Operand, OperandType, Shape
from nnexec.ops.limits import DEFAULT_LIMITS, Limits
from nnexec.ops.node import Activation, Arithmetic, Tensor
from nnexec.ops.signature import Declaration, FileForm, Signature
from nnexec.ops.slots import parse
from nnexec.ops.types import Typing


def require(condition: object, rule: str) -> None:
    if not condition:
        raise ModelError(rule)


def require_rank(tensor: Tensor, rank: int) -> None:
    if len(tensor.shape) != rank:
        raise ModelError(f"{tensor} has shape {list(tensor.shape)}, but needs rank {rank}")


def normalize_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank


@dataclass(slots=True)
class Arguments:
    """One operation's inputs, less the omitted: the data in order, and all of them by name."""

    type: str
    is_nnapi: bool
    data: Sequence[Tensor]
    named: dict[str, Tensor]
    outputs: Sequence[Operand]
    intermediates: Sequence[Operand] = ()
    limits: Limits = DEFAULT_LIMITS
    arithmetic: Arithmetic = Arithmetic.LITERT

    def __contains__(self, name: str) -> bool:
        return name in self.named

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.named:
            raise ModelError(f"its {name} is missing")
        return self.named[name]

    def array(self, name: str) -> Array:
        tensor = self[name]
        if tensor.value is None:
            raise UnsupportedError(f"its {name}, {tensor}, is computed at run time")
        return tensor.value

    def _integer_array(self, name: str) -> Array:
        values = self.array(name)
        if values.dtype.kind not in "iub":
            raise ModelError(f"its {name} must be integer, not {values.dtype}")
        return values

    def integers(self, name: str) -> list[int]:
        return list(map(int, self._integer_array(name).ravel().tolist()))

    def integer(self, name: str) -> int:
        values = self._integer_array(name)
        if values.size != 1:
            raise ModelError(f"its {name} must be one number, not {values.size}")
        return int(values.item())

    def positive(self, name: str) -> int:
        value = self.integer(name)
        if value <= 0:
            raise ModelError(f"its {name} must be positive, not {value}")
        return value

    def flag(self, name: str) -> bool:
        return bool(self.integer(name))

    def real(self, name: str) -> float:
        return float(self.array(name))

    def positive_real(self, name: str, or_zero: bool = False) -> float:
        value = self.real(name)
        if not (value > 0 or (or_zero and value == 0)):
            raise ModelError(f"its {name} must be positive{' or 0' * or_zero}, not {value:g}")
        return value

    def asymmetric(self) -> bool:
        """Whether a float input that meets integer weights is quantized with a zero point."""
        is_asked = "asymmetric" in self.named and self.flag("asymmetric")
        return is_asked or self.arithmetic is Arithmetic.ACCURATE

    def activation(self) -> Activation:
        code = self.integer("activation")
        if not Activation.NONE <= code <= Activation.RELU6:
            raise ModelError(f"its activation must be from 0 to 3, not {code}")
        return Activation(code)


class Resolved(NamedTuple):
    """`shapes` is None if they depend on the data. A rule may turn its operation into a node of
    another `type`, or one with other `inputs` than its data."""

    params: object
    shapes: Sequence[Shape] | None
    macs: int = 0
    type: str = ""
    inputs: Sequence[Tensor] | None = None


Rule = Callable[[Arguments], Resolved]


@dataclass(eq=False)
class Entry:
    name: str
    rule: Rule
    file_form: FileForm | None = None
    signatures: list[Signature] = field(default_factory=list)
    data_dependent: bool = False


ENTRIES: dict[str, Entry] = {}
CUSTOM_ENTRIES: dict[str, Entry] = {}  # what users have registered


def find_entry(name: str) -> Entry | None:
    """A user's comes first, since it may have been written before the operator was built in."""
    return CUSTOM_ENTRIES.get(name) or ENTRIES.get(name)


def _entry(name: str, rule: Rule) -> Entry:
    entry = ENTRIES.setdefault(name, Entry(name, rule))
    assert entry.rule is rule, f"{name} has two shape rules"
    return entry


def litert(
    *names: str,
    data: str,
    parameters: str = "",
    typings: Iterable[Typing],
    typed: int = 0,
    data_dependent: bool = False,
) -> Callable[[Rule], Rule]:
    """Lets .tflite files use each of `names`."""
    form = FileForm(tuple(data.split()), tuple(parameters.split()), frozenset(typings), typed)

    def register(rule: Rule) -> Rule:
        for name in names:
            entry = _entry(name, rule)
            entry.file_form = form
            entry.data_dependent |= data_dependent
        return rule

    return register


def nnapi(
    *names: str,
    inputs: str | Sequence[str],
    outputs: str | Sequence[str] = "output: T",
    types: Iterable[OperandType | Typing] = ((),),
    level: int = 1,
    levels: Mapping[OperandType, int] | None = None,
    extra_level: Callable[[Declaration], tuple[int, str]] | None = None,
    output_quantization: Mapping[OperandType, tuple[float, int]] | None = None,
    check: Callable[[Declaration], None] | None = None,
    check_scales: Callable[[Declaration], None] | None = None,
    data_dependent: bool = False,
) -> Callable[[Rule], Rule]:
    """Gives each of `names` a signature, or one for each of several `inputs` or `outputs`.

    `types` lists what the variables may be: a type for a lone T, otherwise a tuple that has the
    variables in order of first appearance.

    An operation's feature level is the highest of `level`, what `levels` gives for its first
    variable, its `|` marks, `extra_level`, and its operands' own levels (float16 and bool are 3,
    signed quantization is 4, and so on), which need no mention. `extra_level` also gives
    the reason to report if it raises the level.

    `output_quantization` fixes the scale and zero point of outputs of a type, and `check_scales`
    raises on other wrong scales that Android finds only when it runs. `check` raises on anything
    else that a declaration can get wrong.

    If the output shapes are `data_dependent`, the rule gives None for them, and they are taken
    from what the reference function returns.
    """
    typings = [each if isinstance(each, tuple) else (each,) for each in types]
    lists = ([text] if isinstance(text, str) else text for text in (inputs, outputs))
    signatures = []
    for given, results in product(*(map(parse, texts) for texts in lists)):
        variables = dict.fromkeys(slot.kind for slot in given + results if len(slot.kind) == 1)
        bindings = [
            (
                dict(zip(variables, typing, strict=True)),
                max(level, levels.get(typing[0], 1) if levels else 1),
            )
            for typing in typings
        ]
        fixed = output_quantization or {}
        checks = check, check_scales
        signatures.append(Signature(given, results, bindings, fixed, *checks, extra_level))

    def register(rule: Rule) -> Rule:
        for name in names:
            entry = _entry(name, rule)
            entry.signatures[:0] = signatures  # decorators apply from the bottom up
            entry.data_dependent |= data_dependent
        return rule

    return register
