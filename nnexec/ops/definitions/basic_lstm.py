"""A file's LSTM with the basic kernel: one step of a plain cell, whose weights are one matrix."""

from nnexec.errors import ModelError
from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.sizes import measure
from nnexec.ops.types import F32, I32, QS16, QU8

_CELL_SCALE = 2.0**-11


@litert(
    "BASIC_LSTM",
    data="input last_output weights bias last_cell",
    typings=[(F32,) * 6, (QU8, QU8, QU8, I32, QS16, QU8, QS16)],
)
def basic_lstm(arguments: Arguments) -> Resolved:
    """The outputs are the output, the cell, and what goes into and comes out of the matrix.

    `last_output` and `last_cell` are updated if they are variables, and may be ordinary tensors.
    """
    states = dict.fromkeys(["last_output", "last_cell"], "batch units")
    sizes = measure(arguments, {"input": "batch features"} | states)
    batch, units, depth = sizes["batch"], sizes["units"], sizes["features"] + sizes["units"]
    measure(arguments, {"weights": f"{4 * units} {depth}", "bias": str(4 * units)})
    source, cell = arguments["input"], arguments["last_cell"]
    kinds = [source.operand.type, cell.operand.type] * 2
    if [each.type for each in arguments.outputs] != kinds:
        raise ModelError(f"its outputs must be {', '.join(kind.label for kind in kinds)}")
    if source.is_quantized:
        scale, bias = arguments.outputs[1].scale, arguments["bias"]
        require(abs(scale / _CELL_SCALE - 1) < 1e-3, f"its cell has scale {scale:g}, not 2**-11")
        require(0 < bias.scale < 1, f"its bias, {bias}, needs a scale between 0 and 1")
    shapes = [(batch, units), (batch, units), (batch, depth), (batch, 4 * units)]
    return Resolved(None, shapes, batch * arguments["weights"].size)
