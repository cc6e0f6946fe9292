"""What all recurrent layers share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import OperandType, Shape
from nnexec.ops.entry import Arguments, Resolved, Rule, litert, require
from nnexec.ops.slots import parse
from nnexec.ops.types import F32, I32, QS8, QS16, QU8, uniform

DIRECTIONS = ("forward_", "backward_")


class CellActivation(IntEnum):
    NONE = 0
    RELU = 1
    RELU1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5  # only in files
    SIGMOID = 6


@dataclass(frozen=True)
class Recurrence:
    activation: CellActivation
    time_major: bool = True
    merge_outputs: bool = False
    parallel: bool = False  # the backward direction reads the auxiliary input instead
    cell_clip: float = 0  # 0 is none
    projection_clip: float = 0
    in_place: bool = False  # a file's states are variables, and not outputs
    asymmetric: bool = False  # what meets int8 weights is quantized with a zero point


def in_files(name: str, slots: str, parameters: str, *kinds: OperandType) -> Callable[[Rule], Rule]:
    """A file lists the same data as NNAPI's `slots`. The rule checks their types."""
    data = " ".join(slot.name + "?" * slot.optional for slot in parse(slots) if slot.is_data)
    parameters = f"activation asymmetric {parameters}"
    return litert(name, data=data, parameters=parameters, typings=uniform([F32, *kinds]), typed=1)


def is_quantized(arguments: Arguments) -> bool:
    return arguments["input"].is_quant8


def _file_types(name: str, quantized: bool) -> tuple[OperandType, ...]:
    if not quantized:  # early converters labelled int8 weights as uint8
        return (F32, QS8, QU8) if name.endswith("weights") and "norm" not in name else (F32,)
    if name.endswith("bias"):
        return (I32,)
    is_wide = name in ("state", "cell_state", "time_weights") or "norm" in name
    return (QS16,) if is_wide or name.startswith("cell_to") else (QS8,)


def check_file_operands(arguments: Arguments) -> None:
    for name, tensor in arguments.named.items():
        kind = tensor.operand.type
        if tensor in arguments.data and kind not in _file_types(name, is_quantized(arguments)):
            label, source = tensor.operand.label, arguments["input"].operand
            raise UnsupportedError(f"its {name}, {tensor}, is {label} beside {source.label}")


def require_together(arguments: Arguments, names: Iterable[str]) -> None:
    """Each of `names` is given, or none is."""
    first = {name in arguments: name for name in reversed(list(names))}
    if len(first) > 1:
        require_with(arguments, first[True], first[False])


def require_with(arguments: Arguments, name: str, partner: str) -> None:
    if name in arguments and partner not in arguments:
        raise ModelError(f"its {name}, {arguments[name]}, is given, but its {partner} is omitted")


def clip(arguments: Arguments, name: str) -> float:
    return arguments.positive_real(name, or_zero=True) if name in arguments else 0


def read_recurrence(arguments: Arguments, parallel: bool = False) -> Recurrence:
    if not arguments.is_nnapi:
        check_file_operands(arguments)
    code = arguments.integer("activation")
    if code not in list(CellActivation) or (code == CellActivation.SIGN_BIT and arguments.is_nnapi):
        codes = "0 to 4 or 6" if arguments.is_nnapi else "0 to 6"
        raise ModelError(f"its activation must be {codes}, not {code}")
    time_major = arguments.integer("time_major") if "time_major" in arguments else 1
    require(time_major in (0, 1), f"its time_major must be 0 or 1, not {time_major}")
    return Recurrence(
        CellActivation(code),
        bool(time_major),
        "merge_outputs" in arguments and arguments.flag("merge_outputs"),
        parallel,
        clip(arguments, "cell_clip"),
        clip(arguments, "projection_clip"),
        not arguments.is_nnapi,
        arguments.asymmetric(),
    )


def steps(params: Recurrence) -> str:
    """The leading axes of a sequence."""
    return "time batch" if params.time_major else "batch time"


# Checks one direction's inputs, given their prefix and the shapes of the sequences that it reads.
# Returns the shapes of its states, of which the first is also its output for one step.
Cell = Callable[[Arguments, str, dict[str, str]], list[Shape]]


def count_macs(arguments: Arguments) -> int:
    """Each step of each sequence multiplies by every weight once."""
    source = arguments["input"]
    weights = sum(each.size for name, each in arguments.named.items() if name.endswith("weights"))
    return source.size // source.shape[-1] * weights


def one_step(arguments: Arguments, cell: Cell) -> Resolved:
    """NNAPI's outputs are the states, then the first of them again."""
    states = cell(arguments, "", {"input": "batch features"})
    shapes = [*states, states[0]] if arguments.is_nnapi else states[:1]
    return Resolved(read_recurrence(arguments), shapes, count_macs(arguments))


def one_direction(arguments: Arguments, cell: Cell) -> Resolved:
    params = read_recurrence(arguments)
    states = cell(arguments, "", {"input": f"{steps(params)} features"})
    shapes = [(*arguments["input"].shape[:2], states[0][1]), *states * arguments.is_nnapi]
    return Resolved(params, shapes[: len(arguments.outputs)], count_macs(arguments))


def both_directions(arguments: Arguments, cell: Cell, aux_weights: str) -> Resolved:
    """With auxiliary weights, both directions read both inputs; without, one each."""
    require_together(arguments, [prefix + aux_weights for prefix in DIRECTIONS])
    require_with(arguments, "forward_" + aux_weights, "aux_input")
    parallel = "aux_input" in arguments and "forward_" + aux_weights not in arguments
    params = read_recurrence(arguments, parallel)
    main, aux = f"{steps(params)} features", f"{steps(params)} aux_features"
    forward = cell(arguments, "forward_", {"input": main, "aux_input": aux})
    sources = {"aux_input": main} if parallel else {"input": main, "aux_input": aux}
    backward = cell(arguments, "backward_", sources)
    widths = [forward[0][1], backward[0][1]]
    widths = [sum(widths)] if params.merge_outputs else widths
    sequences = [(*arguments["input"].shape[:2], width) for width in widths]
    shapes, count = sequences + (forward + backward) * arguments.is_nnapi, len(arguments.outputs)
    require(
        count in (len(sequences), len(shapes)),
        f"it has {count} outputs, but with merge_outputs {params.merge_outputs} "
        f"takes {len(sequences)} or {len(shapes)}",
    )
    return Resolved(params, shapes[:count], count_macs(arguments))


def bidirectional_outputs(*states: str) -> list[str]:
    final = " ".join(f"final_{prefix}{state}" for prefix in DIRECTIONS for state in states)
    return [f"forward_output backward_output: T |4 {final}: T", f"output: T |4 {final}: T"]
