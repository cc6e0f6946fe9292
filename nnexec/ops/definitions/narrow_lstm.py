"""The integer LSTM that LiteRT calls 8x8_8, which rounds each of a gate's products to 8 bits."""

from dataclasses import dataclass

from nnexec.errors import UnsupportedError
from nnexec.graph import Operand
from nnexec.ops.definitions.recurrent import clip
from nnexec.ops.entry import Arguments, Resolved, require

INTERMEDIATES = 12


@dataclass(frozen=True)
class NarrowLstm:
    # For each gate, the quantization of its sum, its input's product and its state's product.
    gates: dict[str, tuple[Operand, ...]]
    cell_clip: float
    projection_clip: float


def as_narrow(arguments: Arguments, step: Resolved) -> Resolved:
    """LiteRT has it only for a coupled cell with layer norms and a projection, and no peepholes."""
    for name in "input_to_input_weights", "cell_to_forget_weights":
        if name in arguments:
            raise UnsupportedError(f"with {INTERMEDIATES} intermediates it cannot have {name}")
    for name in "forget_norm_weights", "projection_weights":
        if name not in arguments:
            raise UnsupportedError(f"with {INTERMEDIATES} intermediates it needs {name}")
    cell, inner = arguments["cell_state"], tuple(arguments.intermediates)
    require(
        cell.scale == 2**-15, f"its cell_state, {cell}, has scale {cell.scale:g}, but needs 2**-15"
    )
    require(
        all(each.scale > 0 and -128 <= each.zero_point < 128 for each in inner[3:]),
        "its intermediates must be quantized, with zero points from -128 to 127",
    )
    gates = {"forget": inner[3:6], "cell": inner[6:9], "output": inner[9:]}
    params = NarrowLstm(gates, clip(arguments, "cell_clip"), clip(arguments, "projection_clip"))
    return step._replace(params=params, type="NARROW_LSTM")
