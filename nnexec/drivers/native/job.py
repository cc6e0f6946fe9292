"""A job is what becomes one step: a node, and whatever the passes have fused into it."""

from dataclasses import dataclass
from typing import NamedTuple

from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor

TABLE = "TABLE"
SILU = "SILU"  # x * LOGISTIC(x), whose parameter is the product's activation
FAST_ELU = "FAST_ELU"  # in float32, within a few last places
ATTENTION, ROTARY, LAYER_NORMALIZATION = "ATTENTION", "ROTARY", "LAYER_NORMALIZATION"
GATED = "GATED"  # a curve of one input times the other; it has the curve's node and an activation
MULTIPLY_ADD = "MULTIPLY_ADD"  # whose parameter is the sum's activation
REQUANTIZE = "REQUANTIZE"  # int32 to 8 bits, for the hexagon driver

# The operations that multiply and add. Each group holds the one before it.
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
PLAIN_LAYERS = (*CONVOLUTIONS, "FULLY_CONNECTED")  # one product, from the input to the output
WITH_WEIGHTS = (*PLAIN_LAYERS, "TRANSPOSE_CONV_2D")
PRODUCTS = (*WITH_WEIGHTS, "BATCH_MATMUL")


class QuantizedInput(NamedTuple):
    """A dynamic range layer's."""

    steps: Tensor
    row_codings: Tensor


class Tail(NamedTuple):
    """The elementwise jobs that follow a float32 layer: at most a curve and an ADD, whose other
    input is `residual`, or a PAD of it."""

    jobs: tuple["Job", ...] = ()
    residual: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """`node` is what is lowered, and may be a rewritten one; `covers` holds the model's own.

    A TABLE node's parameter is its entries, indexed by the bytes or 16-bit words of its one input.
    A fused output has the elements of `node.output` in their order, but a broadcast may have given
    it more axes. So it says where results go, and `node.output` alone says what shape they have.
    """

    node: AnyNode
    covers: tuple[AnyNode, ...]
    table: Array | None = None  # maps the bytes that `node` computes to those of `outputs`
    fused_output: Tensor | None = None
    row_codings: Tensor | None = None  # of a dynamic range layer's input, once that is quantized
    quantizes_to: QuantizedInput | None = None  # if later layers may read that too
    tail: Tail | None = None

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        other = self.row_codings or (self.tail and self.tail.residual)
        return (*self.node.inputs, other) if other else self.node.inputs

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        if self.tail:
            return self.tail.jobs[-1].outputs
        return self.node.outputs if self.fused_output is None else (self.fused_output,)
