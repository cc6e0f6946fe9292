"""The LSTMs. Which weights are given chooses the variant, the same way in all of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from nnexec.graph import Shape
from nnexec.ops.definitions import narrow_lstm
from nnexec.ops.definitions.recurrent import (
    DIRECTIONS,
    CellActivation,
    bidirectional_outputs,
    both_directions,
    clip,
    in_files,
    is_quantized,
    one_direction,
    one_step,
    require_together,
    require_with,
)
from nnexec.ops.entry import Arguments, Resolved, nnapi, require
from nnexec.ops.matching import require_quantization
from nnexec.ops.signature import Declaration
from nnexec.ops.sizes import measure
from nnexec.ops.types import FLOATS, QS8

GATES = ("input", "forget", "cell", "output")
# The names of the inputs that each gate has one of. The cell gate has no peephole.
INPUT, RECURRENT, AUX = (f"{source}_to_{{}}_weights" for source in ("input", "recurrent", "aux"))
PEEPHOLE, BIAS, NORM = "cell_to_{}_weights", "{}_gate_bias", "{}_norm_weights"
_SHAPES = {
    INPUT: "units features",
    RECURRENT: "units outputs",
    AUX: "units aux_features",
    PEEPHOLE: "units",
    BIAS: "units",
    NORM: "units",
}
_CLIPS = "activation: int = 4, cell_clip projection_clip: real = 0.0"


def _names(part: str, prefix: str = "", gates: Iterable[str] = GATES) -> list[str]:
    return [prefix + part.format(gate) for gate in gates if (part, gate) != (PEEPHOLE, "cell")]


def _slots(part: str, prefix: str = "", kind: str = "T") -> str:
    """The input gate may always be omitted."""
    separator = "? " if part in (AUX, PEEPHOLE, NORM) else " "
    first, *rest = _names(part, prefix)
    names = "".join(name + separator for name in rest).rstrip()
    return f"{first}? {names}: {kind} rank {len(_SHAPES[part].split())}"


def _cell_slots(prefix: str = "", weights: str = "T", peephole: str = "T", bias: str = "T") -> str:
    parts = (INPUT, weights), (RECURRENT, weights), (PEEPHOLE, peephole), (BIAS, bias)
    return (
        f"{', '.join(_slots(part, prefix, kind) for part, kind in parts)}, "
        f"{prefix}projection_weights?: {weights} rank 2, {prefix}projection_bias?: {bias} rank 1"
    )


def _state_slots(prefix: str = "") -> str:
    return f"{prefix}output_state {prefix}cell_state: T rank 2"


def _diagonals(arguments: Arguments) -> list[str]:
    """A file's float sequence LSTM may have a vector for a gate's recurrent weights."""
    if arguments.type != "UNIDIRECTIONAL_SEQUENCE_LSTM" or is_quantized(arguments):
        return []
    return [k for k in _names(RECURRENT) if k in arguments and len(arguments[k].shape) == 1]


def _cell(arguments: Arguments, prefix: str, sources: dict[str, str]) -> list[Shape]:
    input_gate = prefix + INPUT.format("input")
    require_together(
        arguments, [prefix + part.format("input") for part in (INPUT, RECURRENT, BIAS)]
    )
    gates = GATES if input_gate in arguments else GATES[1:]
    for part in PEEPHOLE, NORM, AUX:
        require_together(arguments, _names(part, prefix, gates))
    # As in Android, an absent input gate may still have a peephole, which goes unused.
    require_with(arguments, prefix + PEEPHOLE.format("input"), prefix + PEEPHOLE.format("forget"))
    for part in NORM, AUX:
        require_with(arguments, prefix + part.format("input"), input_gate)
    require_with(arguments, f"{prefix}projection_bias", f"{prefix}projection_weights")

    shapes = {name: axes for part, axes in _SHAPES.items() for name in _names(part, prefix)}
    shapes |= {
        f"{prefix}projection_weights": "outputs units",
        f"{prefix}projection_bias": "outputs",
        f"{prefix}output_state": "batch outputs",
        f"{prefix}cell_state": "batch units",
    }
    diagonals = _diagonals(arguments)
    shapes |= dict.fromkeys(diagonals, "units")
    if diagonals or f"{prefix}projection_weights" not in arguments:
        shapes = {name: axes.replace("outputs", "units") for name, axes in shapes.items()}
    measure(arguments, sources | shapes)
    return [arguments[prefix + name].shape for name in ("output_state", "cell_state")]


_ONE_CELL = f"input: T, {_cell_slots()}, {_state_slots()}, {_slots(NORM)}"
_BOTH_CELLS = ", ".join(
    [
        "input: T rank 3",
        *map(_cell_slots, DIRECTIONS),
        *map(_state_slots, DIRECTIONS),
        "aux_input?: T rank 3",
        *(_slots(AUX, prefix) for prefix in DIRECTIONS),
    ]
)


@in_files("LSTM", _ONE_CELL, "cell_clip projection_clip", QS8)
@nnapi(
    "LSTM",
    inputs=f"input: T rank 2, {_cell_slots()}, {_state_slots()}, {_CLIPS} |3 {_slots(NORM)}",
    outputs="scratch next_output_state next_cell_state output: T",
    types=FLOATS,
)
def lstm(arguments: Arguments) -> Resolved:
    step = one_step(arguments, _cell)
    if is_quantized(arguments) and len(arguments.intermediates) == narrow_lstm.INTERMEDIATES:
        return narrow_lstm.as_narrow(arguments, step)
    if not arguments.is_nnapi:
        return _as_integer(arguments, step) if is_quantized(arguments) else step
    batch, units = arguments["cell_state"].shape
    gates = sum(name in arguments for name in _names(BIAS))
    return step._replace(shapes=[(batch, gates * units), *(step.shapes or ())])


@in_files("UNIDIRECTIONAL_SEQUENCE_LSTM", _ONE_CELL, "cell_clip projection_clip time_major", QS8)
@nnapi(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    inputs=f"input: T rank 3, {_cell_slots()}, {_state_slots()}, {_CLIPS}, "
    f"time_major: bool = False, {_slots(NORM)}",
    outputs="output: T |4 final_output_state final_cell_state: T",
    types=FLOATS,
    level=3,
)
def sequence_lstm(arguments: Arguments) -> Resolved:
    """Rare forms get a type of their own, so that no kernel takes them for the usual one."""
    sweep = one_direction(arguments, _cell)
    if is_quantized(arguments):
        return _as_integer(arguments, sweep)
    if _diagonals(arguments) or arguments.integer("activation") == CellActivation.SIGN_BIT:
        return sweep._replace(type="UNUSUAL_SEQUENCE_LSTM")
    return sweep


@in_files(
    "BIDIRECTIONAL_SEQUENCE_LSTM", _BOTH_CELLS, "cell_clip projection_clip time_major merge_outputs"
)
@nnapi(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    inputs=f"{_BOTH_CELLS}, {_CLIPS}, merge_outputs time_major: bool = False, "
    + ", ".join(_slots(NORM, prefix) for prefix in DIRECTIONS),
    outputs=bidirectional_outputs("output_state", "cell_state"),
    types=FLOATS,
    level=3,
)
def bidirectional_lstm(arguments: Arguments) -> Resolved:
    return both_directions(arguments, _cell, AUX.format("forget"))


def _check_16bit(declaration: Declaration) -> None:
    members, weights = declaration.members, declaration[INPUT.format("input")]
    for name in "input", "output_state":
        require_quantization(members[name], 2**-7, 128)
    require_quantization(members["cell_state"], 2**-11, 0)
    for name in _names(INPUT) + _names(RECURRENT):
        require_quantization(members[name], weights.scale, weights.zero_point, ", like the first")
    for name in _names(BIAS):
        require_quantization(members[name], weights.scale / 128, 0)


@nnapi(
    "QUANTIZED_16BIT_LSTM",
    inputs=f"input {' '.join(_names(INPUT) + _names(RECURRENT))}: QU8 rank 2, "
    f"{' '.join(_names(BIAS))}: I32 rank 1, cell_state: QS16 rank 2, output_state: QU8 rank 2",
    outputs="next_cell_state: QS16 like cell_state, output: QU8 like output_state",
    level=3,
    check_scales=_check_16bit,
)
def quantized_16bit_lstm(arguments: Arguments) -> Resolved:
    return Resolved(None, _cell(arguments, "", {"input": "batch features"})[::-1])


@dataclass(frozen=True)
class IntegerLstm:
    cell_bits: int  # the cell state's integer bits
    cell_clip: float
    projection_clip: float
    gate_scales: dict[str, float]  # of the input of each gate's layer norm, if it has one
    hidden_scale: float  # of the projection's input
    hidden_zero_point: int
    time_major: bool = True


def _cell_bits(scale: float) -> int:
    return round(15 + math.log2(scale))


def _require_cell_scale(scale: float, described: str) -> None:
    require(
        0 <= _cell_bits(scale) <= 6 and abs(math.remainder(math.log2(scale), 1)) < 1e-3,
        f"{described} has scale {scale:g}, but needs a power of two from 2**-15 to 2**-9",
    )


def _check_cell_scale(declaration: Declaration) -> None:
    _require_cell_scale(declaration["cell_state"].scale, declaration.describe("cell_state"))


def _as_integer(arguments: Arguments, resolved: Resolved) -> Resolved:
    """A file's intermediates hold the scales of the four gates and of the hidden values."""
    cell, inner = arguments["cell_state"], arguments.intermediates
    _require_cell_scale(cell.scale, f"its cell_state, {cell},")
    require(len(inner) == 5, f"it has {len(inner)} intermediates, but needs 5")
    pairs = zip(GATES, inner, strict=False)
    scales = {gate: each.scale for gate, each in pairs if NORM.format(gate) in arguments}
    require(all(scales.values()) and inner[4].type is QS8, "its intermediates must be quantized")
    params = IntegerLstm(
        _cell_bits(cell.scale),
        clip(arguments, "cell_clip"),
        clip(arguments, "projection_clip"),
        scales,
        inner[4].scale,
        inner[4].zero_point,
        "time_major" not in arguments or arguments.flag("time_major"),
    )
    return resolved._replace(params=params, type="QUANTIZED_SEQUENCE_LSTM")


@nnapi(
    "QUANTIZED_LSTM",
    inputs=f"input: QS8 rank 2, {_cell_slots('', 'QSYM8', 'QS16', 'I32')}, "
    f"output_state: QS8 rank 2, cell_state: QS16 rank 2, {_slots(NORM, kind='QS16')}, "
    f"cell_clip? projection_clip?: float, {' '.join(_names('{}_gate_scale'))}: float, "
    "hidden_zero_point: int, hidden_scale: float",
    outputs="next_output_state: QS8 like output_state, next_cell_state: QS16 like cell_state, "
    "output: QS8 like output_state",
    level=4,
    check_scales=_check_cell_scale,
)
def quantized_lstm(arguments: Arguments) -> Resolved:
    output, cell = _cell(arguments, "", {"input": "batch features"})
    zero_point = arguments.integer("hidden_zero_point")
    require(-128 <= zero_point < 128, f"its hidden_zero_point, {zero_point}, is outside -128..127")
    normalized = [gate for gate in GATES if NORM.format(gate) in arguments]
    params = IntegerLstm(
        _cell_bits(arguments["cell_state"].scale),
        clip(arguments, "cell_clip"),
        clip(arguments, "projection_clip"),
        {gate: arguments.positive_real(f"{gate}_gate_scale") for gate in normalized},
        arguments.positive_real("hidden_scale"),
        zero_point,
    )
    return Resolved(params, [output, cell, output])
