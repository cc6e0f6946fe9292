"""Operations that keep one value, or a few, of whole axes."""

import numpy as np

from nnexec.arithmetic.fixedpoint import (
    Multiplier,
    centered,
    rescale,
    store,
    to_multiplier,
    wrap32,
)
from nnexec.arithmetic.reduction import extreme_ends, mean_multiplier, product_share, reduced_count
from nnexec.arithmetic.requantization import rescale_short
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.reduction import Scan
from nnexec.ops.node import Node


@implements("MEAN")
def mean(node: Node[tuple[int, ...]], values: Array) -> Array:
    if node.output.is_quantized:
        means = _rescaled_sums(node, values, mean_multiplier(node))
    elif values.dtype.kind == "f":
        means = values.sum(node.params, np.float64) / reduced_count(node)
    else:
        sums = values.sum(node.params, np.int64)
        means = np.sign(sums) * (np.abs(sums) // reduced_count(node))
    return np.reshape(means, node.output.shape)


def _rescaled_sums(node: Node[tuple[int, ...]], values: Array, multiplier: Multiplier) -> Array:
    sums = wrap32(centered(values, node.input).sum(node.params))
    return store(rescale(sums, multiplier), node.output)


def _quantized_product(node: Node[tuple[int, ...]], values: Array) -> Array:
    count = reduced_count(node)
    if not count:
        return store(np.full(node.output.shape, round(1 / node.output.scale), float), node.output)
    leading = np.moveaxis(centered(values, node.input), node.params, range(len(node.params)))
    product, *factors = leading.reshape(count, -1)
    share = product_share(node)
    for factor in (*factors, 1):
        product = rescale_short(product * factor, share)
    return store(product, node.output)


@implements("REDUCE_SUM", "REDUCE_PROD")
def accumulate(node: Node[tuple[int, ...]], values: Array) -> Array:
    if not node.output.is_quantized:
        combine = np.sum if node.type == "REDUCE_SUM" else np.prod
        result = combine(values, node.params, np.float64 if values.dtype.kind == "f" else np.int64)
    elif node.type == "REDUCE_SUM":
        result = _rescaled_sums(node, values, to_multiplier(node.input.scale / node.output.scale))
    else:
        result = _quantized_product(node, values)
    return np.reshape(result, node.output.shape)


@implements("CUMSUM")
def cumsum(node: Node[Scan], values: Array) -> Array:
    axis, exclusive, reverse = node.params
    order = slice(None, None, -1 if reverse else 1)
    sums = np.moveaxis(values, axis, 0)[order].cumsum(0, values.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[order], 0, axis)


@implements("REDUCE_MAX", "REDUCE_MIN")
def extreme(node: Node[tuple[int, ...]], values: Array) -> Array:
    """LiteRT's passes over NaN."""
    ends = extreme_ends(node)
    choices = (np.maximum, np.minimum) if node.keeps_nan else (np.fmax, np.fmin)
    k = node.type == "REDUCE_MIN"
    return np.reshape(choices[k].reduce(values, node.params, initial=ends[k]), node.output.shape)


@implements("REDUCE_ANY", "REDUCE_ALL")
def quantify(node: Node[tuple[int, ...]], values: Array) -> Array:
    holds = values.any(node.params) if node.type == "REDUCE_ANY" else values.all(node.params)
    return np.reshape(holds, node.output.shape)


@implements("ARGMAX", "ARGMIN")
def arg_extreme(node: Node[int], values: Array) -> Array:
    """The first extreme wins. NaN is passed over."""
    extreme = np.fmax if node.type == "ARGMAX" else np.fmin
    indices: Array = np.argmax(
        values == extreme.reduce(values, node.params, keepdims=True), node.params
    )
    return indices.reshape(node.output.shape)


@implements("TOPK_V2")
def top_k(node: Node[int], values: Array) -> list[Array]:
    """In NNAPI the later of equal values comes first, and NaN is the largest. A file's is the
    opposite in both."""
    if node.is_nnapi:
        order = np.argsort(values, kind="stable")[..., ::-1]
    else:
        order = np.argsort(-values if values.dtype.kind == "f" else ~values, kind="stable")
    indices = order[..., : node.params]
    return [np.take_along_axis(values, indices, -1), indices]
