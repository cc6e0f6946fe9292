"""Where NNAPI and files part ways: parameters that are spelled otherwise, and unlike meanings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from nnexec.graph import Array, Operand, Operation
from nnexec.ops.definitions.control import same_kind
from nnexec.ops.entry import require
from nnexec.ops.node import QUANT8, AnyNode
from nnexec.ops.types import I32, QU8

# NNAPI's other operations that express some uses of an operator.
ALTERNATIVES = {
    "CONV_2D": "GROUPED_CONV_2D",
    "DEQUANTIZE": "CAST",
    "PAD": "PAD_V2",
    "SELECT_V2": "SELECT",
    "SPLIT_V": "SPLIT",
}
# A file's options that bear only on types that NNAPI's form refuses anyway.
MOOT = frozenset({"asymmetric", "by_shifts", "narrow_sums"})

# Only their shapes can show that NNAPI's rule for these agrees with a file's.
_SHAPE_BOUND = (
    "BATCH_MATMUL",
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "GATHER",
    "SELECT",
    "SELECT_V2",
    "TRANSPOSE_CONV_2D",
)
_FORWARD_AXIS = ("CONCATENATION", "PACK", "REVERSE")

Values = Mapping[str, Array]


def _strided_slice(values: Values, rank: int) -> dict[str, ArrayLike]:
    """NNAPI has no ellipsis, slices every axis, and reads the end of one that shrinks."""
    masks = ["begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask"]
    no_begin, no_end, shrink, ellipsis = (int(values[name]) for name in masks)
    given = list(zip(*(values[name].flat for name in ("begin", "end", "strides")), strict=True))
    whole = (0, 0, 1, 1, 1, 0)
    axes = []
    for k, (begin, end, stride) in enumerate(given):
        if ellipsis >> k & 1:
            axes += [whole] * (rank - len(given) + 1)
        elif shrink >> k & 1:
            index = -int(stride < 0) if no_begin >> k & 1 else int(begin)
            axes.append((index, index + 1, 1, 0, int(index == -1), 1))
        else:
            axes.append((begin, end, stride, no_begin >> k & 1, no_end >> k & 1, 0))
    axes += [whole] * (rank - len(axes))
    columns = list(zip(*axes, strict=True))
    bits = [sum(bit << k for k, bit in enumerate(column)) for column in columns[3:]]
    return dict(zip(["begin", "end", "strides", *masks[:3]], [*columns[:3], *bits], strict=True))


def respelled(operation: Operation, values: Values, node: AnyNode | None) -> dict[str, ArrayLike]:
    """NNAPI's parameters that a file implies, or writes another way. `values` has its constants."""
    found: dict[str, ArrayLike] = {"count": len(operation.outputs)}
    if "size" in values and values["size"].size == 2:
        found["height"], found["width"] = values["size"].flat
    if node is None:
        return found
    if operation.type in _FORWARD_AXIS and isinstance(node.params, int):
        found["axis"] = node.params  # never negative
    elif operation.type in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        depth, filters = (each.shape[3] for each in node.inputs[:2])
        found |= {"groups": depth // filters, "multiplier": filters // depth}
    elif operation.type == "STRIDED_SLICE" and node.input.shape and not values["new_axis_mask"]:
        found |= _strided_slice(values, len(node.input.shape))
    return found


def check_meaning(name: str, inputs: Sequence[Operand], output: Operand) -> None:
    """Refuses where NNAPI's operation has the same name and is another function."""
    if name == "CAST" and inputs[0].type is I32:
        require(output.type is not QU8, "it would saturate, and a file's wraps")
    elif name == "DIV":
        require(output.type is not I32, "it would round down, and a file's rounds toward zero")
    elif name in ("MAXIMUM", "MINIMUM", "SELECT") and output.type in QUANT8:
        require(
            all(same_kind(each, output) for each in inputs[-2:]),
            "it would rescale, and a file's copies stored values",
        )


def check_without_shapes(name: str, values: Values, inputs: Sequence[Operand]) -> None:
    """For a file's operation that resolves to no node before it runs. `inputs` are its form's."""
    agrees = name not in _SHAPE_BOUND
    if name in _FORWARD_AXIS:
        agrees = "axis" in values and bool((values["axis"] >= 0).all())
    elif name == "STRIDED_SLICE":
        every_axis = (len(inputs[0].shape or ()),)
        agrees = inputs[1].shape == every_axis and not values["shrink_axis_mask"]
    require(agrees, "it might give another shape, which is not known before a run")


def _essence(node: AnyNode) -> object:
    if node.type in ("CAST", "SELECT"):  # `check_meaning` and the shapes settle these
        return None
    if node.type == "STRIDED_SLICE":
        pairs = zip(node.input.shape, node.params, strict=False)
        return [range(size)[each] for size, each in pairs]
    if hasattr(node.params, "asymmetric"):
        return replace(node.params, asymmetric=False)
    return node.params


def same_work(ours: AnyNode, theirs: AnyNode) -> bool:
    """Whether NNAPI's node computes what the file's does."""
    if [each.shape for each in ours.outputs] != [each.shape or (1,) for each in theirs.outputs]:
        return False
    if ours.type != theirs.type:
        return ALTERNATIVES.get(theirs.type) == ours.type
    return bool(_essence(ours) == _essence(theirs))
