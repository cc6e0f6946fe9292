"""Tensors that a driver or the planner makes for its own use."""

from dataclasses import replace

from nnexec.graph import Array, Lifetime, Shape
from nnexec.ops.node import Tensor


def temporary(like: Tensor, shape: Shape) -> Tensor:
    operand = replace(like.operand, lifetime=Lifetime.TEMPORARY_VARIABLE, value=None)
    return Tensor(None, operand, shape)


def constant(like: Tensor, value: Array) -> Tensor:
    operand = replace(like.operand, lifetime=Lifetime.CONSTANT_COPY, value=value)
    return Tensor(None, operand, value.shape)
