"""Constant weights that are derived from a model's own, without copying them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nnexec.arithmetic.dynamic_range import is_mislabelled, weight_scales
from nnexec.graph import Array, Quantization
from nnexec.memory.subbyte import elements, is_packed
from nnexec.ops.node import Tensor
from nnexec.ops.tensors import constant
from nnexec.ops.types import GROUPED, QS8

_PIECE_BYTES = 2**18


def in_true_type(weights: Tensor) -> Tensor:
    """For dynamic range, where some int8 weights are labelled as uint8."""
    if weights.value is None or not is_mislabelled(weights):
        return weights
    value = weights.value.view(np.int8)
    return Tensor(None, replace(weights.operand, type=QS8, value=value), weights.shape)


def with_one_depth(like: Tensor, view: Array) -> Tensor:
    """A convolution's weights, from a view whose input channels may lie along several axes."""
    return Tensor(None, constant(like, view).operand, (*view.shape[:3], math.prod(view.shape[3:])))


class Stacked(Tensor):
    """Constant matrices of one type and zero point, one above another. Each row keeps its scale.

    Only packing joins them, so the whole has no `value`.
    """

    __slots__ = ("parts",)

    def __init__(self, matrices: Sequence[Tensor]) -> None:
        matrices = [in_true_type(each) for each in matrices]
        first, quantization = matrices[0], None
        if first.dtype.kind != "f":
            scales = [np.broadcast_to(weight_scales(each), each.shape[0]) for each in matrices]
            quantization = Quantization(np.concatenate(scales), first.zero_point)
        shape = sum(each.shape[0] for each in matrices), first.shape[1]
        super().__init__(None, replace(first.operand, value=None, quantization=quantization), shape)
        self.parts = tuple(np.asarray(each.value) for each in matrices)


def constant_parts(weights: Tensor) -> tuple[Array, ...]:
    """The arrays that hold the weights, in order. Run-time weights have none."""
    if isinstance(weights, Stacked):
        return weights.parts
    return () if weights.value is None else (weights.value,)


def pieces(weights: Tensor) -> Iterator[Array]:
    """Contiguous arrays of whole channels. Each is small, since it may be copied or unpacked."""
    for part in constant_parts(weights):
        step = max(_PIECE_BYTES * len(part) // part.nbytes, 16)
        for first in range(0, len(part), step):
            piece = elements(weights.operand, part[first : first + step])
            yield np.ascontiguousarray(piece).reshape(-1, *weights.shape[1:])


def stays_narrow(weights: Tensor) -> bool:
    """Whether the kernels hold these weights in 4 or 2 bits."""
    operand = weights.operand
    if not (is_packed(weights.value) or (operand.bits and operand.type in GROUPED)):
        return False
    lowest = -(1 << operand.bits - 1) if weights.dtype == np.int8 else 0
    return 0 <= weights.zero_point - lowest < 1 << operand.bits
