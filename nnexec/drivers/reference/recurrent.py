"""Float recurrent layers: one cell for the RNNs, one for the LSTMs, and SVDF. All use float64."""

from collections.abc import Callable

import numpy as np

from nnexec.arithmetic import dynamic_range
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.lstm import AUX, BIAS, INPUT, NORM, PEEPHOLE, RECURRENT
from nnexec.ops.definitions.recurrent import DIRECTIONS, CellActivation, Recurrence
from nnexec.ops.node import Node

# Arrays by slot name. A cell returns its next states, of which the first is its output.
Inputs = dict[str, Array]

_NORM_EPSILON = 1e-8
_ACTIVATIONS: dict[CellActivation, Callable[[Array], Array]] = {
    CellActivation.NONE: lambda x: x,
    CellActivation.RELU: lambda x: np.maximum(x, 0),
    CellActivation.RELU1: lambda x: np.clip(x, -1, 1),
    CellActivation.RELU6: lambda x: np.clip(x, 0, 6),
    CellActivation.TANH: np.tanh,
    CellActivation.SIGN_BIT: lambda x: np.signbit(x).astype(x.dtype),
    CellActivation.SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
}
sigmoid = _ACTIVATIONS[CellActivation.SIGMOID]


def _inputs(node: Node[Recurrence], arrays: tuple[Array, ...]) -> Inputs:
    """An int8 matrix keeps its steps, with its scale beside it. Other int8 weights become real."""
    given = node.named([array.astype(np.float64) for array in arrays])
    for name, tensor, array in zip(node.names, node.inputs, arrays, strict=True):
        if dynamic_range.is_dynamic_range(node.input, tensor):
            given[name] = dynamic_range.centered_weights(array, tensor)
            scale = dynamic_range.weight_scales(tensor)
            if array.ndim == 2 and name != "time_weights":
                given[f"{name}_scale"] = scale
            else:
                given[name] *= scale
    return given


def _update(node: Node[Recurrence], arrays: tuple[Array, ...], states: list[Array]) -> None:
    """Writes a file's variables."""
    if node.params.in_place:
        variables = [array for name, array in node.named(arrays).items() if name.endswith("state")]
        for variable, state in zip(variables, states, strict=True):
            variable[...] = state


def _product(params: Recurrence, given: Inputs, rows: Array, name: str) -> Array:
    if (scale := given.get(f"{name}_scale")) is None:
        is_diagonal = given[name].ndim == 1
        products: Array = rows * given[name] if is_diagonal else rows @ given[name].T
        return products
    return dynamic_range.multiply_rows(
        rows.astype(np.float32), given[name].T, scale, params.asymmetric
    )


def _weigh(params: Recurrence, given: Inputs, **weights: str) -> Array:
    """The sum of each source times its weights, for the weights that are given."""
    pairs = [(given[source], name) for source, name in weights.items() if name in given]
    return sum((_product(params, given, *pair) for pair in pairs), np.zeros(1))


def _clip(values: Array, limit: float) -> Array:
    return np.clip(values, -limit, limit) if limit else values


def _rnn_cell(params: Recurrence, given: Inputs) -> Inputs:
    total = _weigh(
        params, given, input="weights", aux_input="aux_weights", state="recurrent_weights"
    )
    return {"state": _ACTIVATIONS[params.activation](total + given["bias"])}


def _gate(params: Recurrence, given: Inputs, gate: str, cell: Array) -> Array:
    """What goes into a gate's activation."""
    total = _weigh(
        params,
        given,
        input=INPUT.format(gate),
        aux_input=AUX.format(gate),
        output_state=RECURRENT.format(gate),
    )
    if PEEPHOLE.format(gate) in given:
        total = total + cell * given[PEEPHOLE.format(gate)]
    if NORM.format(gate) in given:
        spread = np.sqrt(total.var(axis=1, keepdims=True) + _NORM_EPSILON)
        total = (total - total.mean(axis=1, keepdims=True)) / spread * given[NORM.format(gate)]
    biased: Array = total + given[BIAS.format(gate)]
    return biased


def _lstm_cell(params: Recurrence, given: Inputs) -> Inputs:
    activate, cell = _ACTIVATIONS[params.activation], given["cell_state"]
    forget = sigmoid(_gate(params, given, "forget", cell))
    admit = (
        sigmoid(_gate(params, given, "input", cell))
        if BIAS.format("input") in given
        else 1 - forget
    )
    cell = _clip(
        forget * cell + admit * activate(_gate(params, given, "cell", cell)), params.cell_clip
    )
    output = sigmoid(_gate(params, given, "output", cell)) * activate(cell)
    if "projection_weights" in given:
        output = _product(params, given, output, "projection_weights")
        output = _clip(output + given.get("projection_bias", 0), params.projection_clip)
    return {"output_state": output, "cell_state": cell}


def _sweep(node: Node[Recurrence], given: Inputs, backward: bool = False) -> list[Array]:
    """The outputs of every step, then the states after the last one."""
    cell = _lstm_cell if "cell_state" in given else _rnn_cell
    axis = 0 if node.params.time_major else 1
    sequences = {k: given[k].swapaxes(0, axis) for k in ("input", "aux_input") if k in given}
    order = slice(None, None, -1 if backward else 1)
    states: Inputs = {}
    outputs = []
    for time in range(len(sequences["input"]))[order]:
        step = {name: sequence[time] for name, sequence in sequences.items()}
        states = cell(node.params, given | step | states)
        outputs.append(next(iter(states.values())))
    return [np.stack(outputs[order], axis), *states.values()]


@implements("RNN")
def rnn(node: Node[Recurrence], *arrays: Array) -> list[Array]:
    state = _rnn_cell(node.params, _inputs(node, arrays))["state"]
    _update(node, arrays, [state])
    return [state] * len(node.outputs)


@implements("LSTM")
def lstm(node: Node[Recurrence], *arrays: Array) -> list[Array]:
    """NNAPI leaves the contents of the scratch output open."""
    output, cell = _lstm_cell(node.params, _inputs(node, arrays)).values()
    _update(node, arrays, [output, cell])
    return [np.zeros(node.output.shape), output, cell, output][-len(node.outputs) :]


@implements("UNIDIRECTIONAL_SEQUENCE_RNN", "UNIDIRECTIONAL_SEQUENCE_LSTM", "UNUSUAL_SEQUENCE_LSTM")
def one_direction(node: Node[Recurrence], *arrays: Array) -> list[Array]:
    results = _sweep(node, _inputs(node, arrays))
    _update(node, arrays, results[1:])
    return results[: len(node.outputs)]


@implements("BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM")
def both_directions(node: Node[Recurrence], *arrays: Array) -> list[Array]:
    given = _inputs(node, arrays)
    forward, backward = ({k.removeprefix(p): v for k, v in given.items()} for p in DIRECTIONS)
    if node.params.parallel:
        backward["input"] = given["aux_input"]
    ahead, behind = _sweep(node, forward), _sweep(node, backward, backward=True)
    _update(node, arrays, ahead[1:] + behind[1:])
    outputs = [ahead[0], behind[0]]
    if node.params.merge_outputs:
        outputs = [np.concatenate(outputs, axis=2)]
    return [*outputs, *ahead[1:], *behind[1:]][: len(node.outputs)]


@implements("SVDF")
def svdf(node: Node[Recurrence], *arrays: Array) -> list[Array]:
    """The state holds each filter's features, oldest first.

    NNAPI makes room for the newest after a step, and LiteRT before it.
    """
    params, given, (batch, units) = node.params, _inputs(node, arrays), node.outputs[-1].shape
    history = given["state"].reshape(batch, *given["time_weights"].shape)
    history = np.roll(history, -1, axis=2) if params.in_place else history
    history[..., -1] = _weigh(params, given, input="feature_weights")
    _update(node, arrays, [history.reshape(batch, -1)])
    total = (history * given["time_weights"]).reshape(batch, units, -1).sum(axis=2)
    state = np.pad(history[..., 1:], [(0, 0), (0, 0), (0, 1)]).reshape(batch, -1)
    output = _ACTIVATIONS[params.activation](total + given.get("bias", 0))
    return [state, output][-len(node.outputs) :]
