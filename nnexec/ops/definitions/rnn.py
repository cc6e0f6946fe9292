"""Plain recurrent layers, and SVDF."""

from nnexec.graph import Shape
from nnexec.ops.definitions.recurrent import (
    DIRECTIONS,
    bidirectional_outputs,
    both_directions,
    count_macs,
    in_files,
    is_quantized,
    one_direction,
    one_step,
    read_recurrence,
)
from nnexec.ops.entry import Arguments, Resolved, nnapi
from nnexec.ops.sizes import measure
from nnexec.ops.types import FLOATS, QS8


def _rnn_slots(p: str = "") -> str:
    return f"{p}weights {p}recurrent_weights: T rank 2, {p}bias: T rank 1, {p}state: T rank 2"


def _rnn_cell(arguments: Arguments, prefix: str, sources: dict[str, str]) -> list[Shape]:
    shapes = {
        f"{prefix}weights": "units features",
        f"{prefix}recurrent_weights": "units units",
        f"{prefix}aux_weights": "units aux_features",
        f"{prefix}bias": "units",
        f"{prefix}state": "batch units",
    }
    measure(arguments, sources | shapes)
    return [arguments[f"{prefix}state"].shape]


_BOTH_CELLS = (
    f"input: T rank 3, {', '.join(map(_rnn_slots, DIRECTIONS))}, aux_input?: T rank 3, "
    "forward_aux_weights? backward_aux_weights?: T rank 2"
)
_SVDF = "input feature_weights time_weights: T rank 2, bias?: T rank 1, state: T rank 2"


@in_files("RNN", f"input: T, {_rnn_slots()}", "")
@nnapi(
    "RNN",
    inputs=f"input: T rank 2, {_rnn_slots()}, activation: int",
    outputs="next_state output: T",
    types=FLOATS,
)
def rnn(arguments: Arguments) -> Resolved:
    return one_step(arguments, _rnn_cell)


@in_files("UNIDIRECTIONAL_SEQUENCE_RNN", f"input: T, {_rnn_slots()}", "time_major")
@nnapi(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    inputs=f"input: T rank 3, {_rnn_slots()}, activation: int, time_major: int = 0",
    outputs="output: T |4 final_state: T",
    types=FLOATS,
    level=3,
)
def sequence_rnn(arguments: Arguments) -> Resolved:
    return one_direction(arguments, _rnn_cell)


@in_files("BIDIRECTIONAL_SEQUENCE_RNN", _BOTH_CELLS, "time_major merge_outputs")
@nnapi(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    inputs=f"{_BOTH_CELLS}, activation: int, time_major merge_outputs: bool = False",
    outputs=bidirectional_outputs("state"),
    types=FLOATS,
    level=3,
)
def bidirectional_rnn(arguments: Arguments) -> Resolved:
    return both_directions(arguments, _rnn_cell, "aux_weights")


@in_files("SVDF", _SVDF, "rank", QS8)
@nnapi(
    "SVDF",
    inputs=f"{_SVDF}, rank: int, activation: int = 0",
    outputs="next_state output: T",
    types=FLOATS,
)
def svdf(arguments: Arguments) -> Resolved:
    rank = arguments.positive("rank")
    shapes = {
        "input": "batch features",
        "feature_weights": f"{rank}*units features",
        "time_weights": f"{rank}*units memory",
        "bias": "units",
    }
    sizes = measure(arguments, shapes)
    measure(arguments, {"state": f"{sizes['batch']} {arguments['time_weights'].size}"})
    outputs = [arguments["state"].shape, (sizes["batch"], sizes["units"])]
    return Resolved(
        read_recurrence(arguments),
        outputs if arguments.is_nnapi else outputs[1:],
        count_macs(arguments),
        "QUANTIZED_SVDF" if is_quantized(arguments) else "",
    )
