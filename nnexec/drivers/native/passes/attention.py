"""Finds attention: BATCH_MATMUL, scales, a mask, SOFTMAX and another BATCH_MATMUL.

The decomposition of `odml.scaled_dot_product_attention` is such a chain too.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from nnexec.drivers.native.fused import Attention
from nnexec.drivers.native.job import ATTENTION
from nnexec.drivers.native.nested_views import Nest, NestedView, common_loops, joined, repeated
from nnexec.drivers.native.passes.dataflow import (
    LONGEST_CHAIN,
    RESHAPES,
    Dataflow,
    either_way,
    is_plain,
)
from nnexec.drivers.native.passes.striding import destinations, scaled_sources, scaling
from nnexec.graph import Shape
from nnexec.ops.node import AnyNode, Tensor

_SCALES = 2.0**-40, 2.0**40  # of the queries, which must neither vanish nor overflow


class _Scores(NamedTuple):
    product: AnyNode
    scale: float
    masking: tuple[Tensor, Shape] | None  # the mask, and the shape of its sum with the scores


class _Choice(NamedTuple):
    """One way to reach an operand. `rows` leads to its part for each row of scores."""

    view: NestedView
    rows: Nest
    scale: float = 1


def _is_float_product(node: AnyNode) -> bool:
    return node.type == "BATCH_MATMUL" and node.inputs[1].dtype == node.output.dtype


def _find_scores(flow: Dataflow, tensor: Tensor, scale: float, may_mask: bool) -> _Scores | None:
    keys, size = tensor.shape[-1:], tensor.size
    for _ in range(LONGEST_CHAIN):
        if not (node := flow.private_writer(tensor)):
            break
        if _is_float_product(node) and tensor.shape[-1:] == keys:
            return _Scores(node, scale, None)
        if node.type in RESHAPES:
            tensor = node.input
        elif scaled := scaling(node):
            tensor, scale = scaled[0], scale * scaled[1]
        elif may_mask and scale == 1 and is_plain(node, "ADD"):
            for scores, mask in either_way(node):
                fits = scores.size == size and scores.shape[-1:] == mask.shape[-1:] == keys
                if fits and scores is not mask and (found := _find_scores(flow, scores, 1, False)):
                    return found._replace(masking=(mask, tensor.shape))
            break
        else:
            break
    return None


def _find_mixing(flow: Dataflow, weights: Tensor) -> AnyNode | None:
    """The product of the softmax's result with the values."""
    keys = weights.shape[-1:]
    for _ in range(LONGEST_CHAIN):
        if not (node := flow.only_reader(weights)) or node.type not in RESHAPES:
            break
        weights = node.output
    if not (node and _is_float_product(node)) or node.params.transpose_a:
        return None
    is_left = node.input is weights and node.inputs[1] is not weights
    is_whole = weights.size // weights.shape[-1] == node.output.size // node.output.shape[-1]
    return node if is_left and is_whole and weights.shape[-1:] == keys else None


def _swapped(view: NestedView, swaps: bool) -> NestedView:
    return view._replace(axes=(*view.axes[:-2], *view.axes[:-3:-1])) if swaps else view


def _row_choices(views: Iterable[tuple[NestedView, float]], shape: Shape) -> Iterator[_Choice]:
    """For the queries, the mask or the output. `shape` is that of the result that it is used in."""
    for view, scale in views:
        if view.has_dense_rows:
            leading = view._replace(axes=view.axes[:-1]).tiled(shape[:-1])
            yield _Choice(view, joined(leading.axes), scale)


def _matrix_choices(
    flow: Dataflow, product: AnyNode, swaps: bool, may_scale: bool
) -> Iterator[_Choice]:
    """For K or V, as [..., keys, depth]."""
    *batch, rows, _ = product.output.shape
    for view, scale in scaled_sources(flow, product.inputs[1], may_scale):
        strides = view.stride(-2), view.stride(-1)
        if None not in strides and view.tensor.dtype.itemsize in strides:
            leading = view._replace(axes=view.axes[:-2]).tiled(tuple(batch))
            yield _Choice(_swapped(view, swaps), joined([*leading.axes, repeated(rows)]), scale)


def _choices(flow: Dataflow, scores: _Scores, mixing: AnyNode) -> list[Iterator[_Choice]]:
    """For each of the kernel's operands, in its order. The best choice comes first."""
    product, swaps = scores.product, scores.product.params.transpose_a
    queries = ((_swapped(view, swaps), k) for view, k in scaled_sources(flow, product.input))
    choices = [
        _row_choices(((k, 1) for k in destinations(flow, mixing.output)), mixing.output.shape),
        _row_choices(queries, product.output.shape),
        _matrix_choices(flow, product, not product.params.transpose_b, True),
        _matrix_choices(flow, mixing, mixing.params.transpose_b, False),
    ]
    if scores.masking:
        mask, shape = scores.masking
        choices.append(_row_choices(scaled_sources(flow, mask, False), shape))
    return choices


def _first(choices: Iterator[_Choice]) -> _Choice | None:
    return next(choices, None)


def _last(choices: Iterator[_Choice]) -> _Choice | None:
    return [None, *choices][-1]


def _fuse(
    flow: Dataflow,
    scores: _Scores,
    mixing: AnyNode,
    pick: Callable[[Iterator[_Choice]], _Choice | None],
) -> AnyNode | None:
    picked = list(map(pick, _choices(flow, scores, mixing)))
    chosen = [each for each in picked if each]
    if None in picked or (loops := common_loops([each.rows for each in chosen])) is None:
        return None
    output, queries, keys, values = chosen[:4]
    scale = scores.scale * queries.scale * keys.scale
    if not _SCALES[0] < abs(scale) < _SCALES[1]:
        return None
    product = scores.product
    params = Attention(
        keys=product.output.shape[-1],
        depth=product.input.shape[-2 if product.params.transpose_a else -1],
        value_depth=mixing.output.shape[-1],
        key_steps=(keys.view.stride(-2), keys.view.stride(-1)),
        value_steps=(values.view.stride(-2), values.view.stride(-1)),
        scale=scale,
        loops=loops,
        starts=tuple(each.view.start for each in chosen),
    )
    inputs = tuple(each.view.tensor for each in chosen[1:])
    macs = product.macs + mixing.macs
    return replace(
        mixing,
        type=ATTENTION,
        params=params,
        inputs=inputs,
        outputs=(output.view.tensor,),
        macs=macs,
    )


def fuse_attention(softmax: AnyNode, flow: Dataflow) -> AnyNode | None:
    if softmax.params.axis != len(softmax.input.shape) - 1:
        return None
    scores = _find_scores(flow, softmax.input, softmax.params.beta, may_mask=True)
    if not (scores and (mixing := _find_mixing(flow, softmax.output))):
        return None
    # Where the operands' strides do not fit each other, those of their dense copies may.
    return _fuse(flow, scores, mixing, _first) or _fuse(flow, scores, mixing, _last)
