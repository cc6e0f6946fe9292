"""NNAPI's rules for a whole model: its operands, their wiring, its subgraphs and its shapes."""

import math
from collections.abc import Sequence

import numpy as np

from nnexec.errors import ModelError, NnexecError, UnsupportedError
from nnexec.graph import Dialect, Lifetime, Model, Operand, OperandType, Subgraph
from nnexec.ops.calls import check_nesting
from nnexec.ops.entry import require
from nnexec.ops.limits import MAX_RANK
from nnexec.ops.matching import check_operation
from nnexec.ops.node import Tensor
from nnexec.ops.resolution import constant_tensors, format_shape, resolvers
from nnexec.ops.types import I32, PER_CHANNEL, QS8, QS16, QSYM8, QU8, QU16, TYPE_LEVELS

_ASYMMETRIC = (QU8, QS8, QU16)
_SCALED = (*_ASYMMETRIC, QSYM8, QS16)
_CONSTANT = (Lifetime.CONSTANT_COPY, Lifetime.CONSTANT_REFERENCE)
_WRITTEN = (Lifetime.TEMPORARY_VARIABLE, Lifetime.SUBGRAPH_OUTPUT)


def check_operand_shape(operand: Operand) -> None:
    shape = operand.shape
    if not operand.type.is_tensor:
        if shape != ():
            raise ModelError(f"it is a scalar, but has shape {format_shape(shape)}")
    elif shape is not None:
        if len(shape) > MAX_RANK:
            raise UnsupportedError(f"it has rank {len(shape)}; the limit is {MAX_RANK}")
        sizes = [size for size in shape if size]
        if min(sizes, default=0) < 0:
            raise ModelError(f"its shape, {format_shape(shape)}, has a negative size")
        if math.prod(sizes) * operand.dtype.itemsize >= 2**32:
            raise ModelError(f"its shape, {format_shape(shape)}, takes 2**32 bytes or more")


def _check_channel_scales(operand: Operand) -> None:
    quantization, shape = operand.quantization, operand.shape or ()
    if quantization is None or quantization.axis is None:
        raise ModelError("it is quantized per channel, but has no channel scales")
    scales, axis = quantization.scales, quantization.axis
    require(
        0 <= axis < len(shape) and shape[axis] == len(scales) > 0,
        f"it has {len(scales)} scales for axis {axis} of shape {format_shape(operand.shape)}",
    )
    require(((scales > 0) & np.isfinite(scales)).all(), "its scales must be positive and finite")


def _check_quantization(operand: Operand) -> None:
    kind, quantization = operand.type, operand.quantization
    if kind is PER_CHANNEL:
        _check_channel_scales(operand)
    elif quantization and (quantization.axis is not None or len(quantization.scales) != 1):
        raise ModelError(f"it is {kind.label}, which takes no channel scales")
    scale, zero_point = operand.scale, operand.zero_point
    if kind in _SCALED:
        if not 0 < scale < math.inf:
            raise ModelError(f"its scale must be positive and finite, not {scale:g}")
    elif kind is I32:
        if not 0 <= scale < math.inf:
            raise ModelError(f"its scale must be finite and not negative, not {scale:g}")
    elif scale:
        raise ModelError(f"it is {kind.label}, so its scale must be 0, not {scale:g}")
    if zero_point:
        require(kind in _ASYMMETRIC, f"it is {kind.label}, so its zero point must be 0")
        limits = np.iinfo(kind.dtype)
        require(
            limits.min <= zero_point <= limits.max,
            f"its zero point, {zero_point}, is outside {limits.min}..{limits.max}",
        )


def _check_lifetime(operand: Operand) -> None:
    is_reference = operand.lifetime is Lifetime.SUBGRAPH
    require(
        (operand.type is OperandType.SUBGRAPH) == is_reference == (operand.subgraph is not None),
        "the type SUBGRAPH and a reference to a subgraph go together",
    )
    value = operand.value
    if operand.lifetime not in _CONSTANT:
        require(value is None, "it has a value, but is not a constant")
    elif value is None or not operand.is_fixed:
        raise ModelError("it is a constant, so it needs a value and a fully known shape")
    elif (value.dtype, value.shape) != (operand.dtype, operand.shape):
        raise ModelError(
            f"its value is {value.dtype} of shape {list(value.shape)}, "
            f"but must be {operand.dtype} of shape {format_shape(operand.shape)}"
        )


def check_operand_type(operand: Operand) -> None:
    """Checks the type, the shape and the quantization. The message does not name the operand."""
    if operand.type not in TYPE_LEVELS or operand.bits:
        raise ModelError(f"NNAPI has no {operand.label} type")
    check_operand_shape(operand)
    _check_quantization(operand)


def _describe(subgraph: Subgraph, index: int) -> str:
    return f"operand {index} {subgraph.operands[index].name!r}"


def _check_operands(subgraph: Subgraph, subgraph_count: int) -> None:
    for index, operand in enumerate(subgraph.operands):
        try:
            check_operand_type(operand)
            _check_lifetime(operand)
            if operand.subgraph is not None and not 0 <= operand.subgraph < subgraph_count:
                raise ModelError(f"it refers to subgraph {operand.subgraph}, of {subgraph_count}")
        except NnexecError as error:
            raise type(error)(f"{_describe(subgraph, index)}: {error}") from None


def _check_indices(subgraph: Subgraph, indices: Sequence[int], where: str) -> None:
    for index in indices:
        if not 0 <= index < len(subgraph.operands):
            raise ModelError(f"{where} names operand {index}, of {len(subgraph.operands)}")


def _check_ends(subgraph: Subgraph, role: str, indices: Sequence[int], lifetime: Lifetime) -> None:
    _check_indices(subgraph, indices, f"the list of {role}")
    listed = set(indices)
    require(len(listed) == len(indices), f"the list of {role} repeats an operand")
    for index, operand in enumerate(subgraph.operands):
        if (operand.lifetime is lifetime) != (index in listed):
            raise ModelError(
                f"{_describe(subgraph, index)} has lifetime {operand.lifetime.name}, "
                f"but is {'in' if index in listed else 'not in'} the list of {role}"
            )


def _check_wiring(subgraph: Subgraph) -> None:
    require(subgraph.operations, "it has no operation")
    _check_ends(subgraph, "inputs", subgraph.inputs, Lifetime.SUBGRAPH_INPUT)
    _check_ends(subgraph, "outputs", subgraph.outputs, Lifetime.SUBGRAPH_OUTPUT)
    unwritten = {k for k, operand in enumerate(subgraph.operands) if operand.lifetime in _WRITTEN}
    for position, operation in enumerate(subgraph.operations):
        where = f"operation {position} ({operation.type})"
        _check_indices(subgraph, (*operation.inputs, *operation.outputs), where)
        for index in unwritten.intersection(operation.inputs):
            raise ModelError(f"{where} reads {_describe(subgraph, index)} before it is written")
        for index in operation.outputs:
            if index not in unwritten:
                lifetime = subgraph.operands[index].lifetime
                why = "is written twice" if lifetime in _WRITTEN else f"is {lifetime.name}"
                raise ModelError(f"{where} writes {_describe(subgraph, index)}, which {why}")
            unwritten.remove(index)
    if unwritten:
        raise ModelError(f"{_describe(subgraph, min(unwritten))} is never written")


def _check_operations(subgraph: Subgraph, subgraphs: Sequence[Subgraph]) -> None:
    for position, operation in subgraph.running():
        try:
            check_operation(subgraph.operands, operation, subgraphs)
        except NnexecError as error:
            raise type(error)(f"operation {position} ({operation.type}): {error}") from None


def check_shapes(subgraph: Subgraph) -> None:
    """Runs each shape rule whose shapes and parameters are known before any request."""
    operands = subgraph.operands
    tensors = constant_tensors(operands)
    unknown = set()

    def take_as_declared(indices: Sequence[int]) -> None:
        for index in indices:
            if operands[index].is_fixed:
                tensors[index] = Tensor(index, operands[index], operands[index].fixed_shape)
            else:
                unknown.add(index)

    take_as_declared(subgraph.inputs)
    for resolver in resolvers(subgraph, Dialect.NNAPI):
        inputs = resolver.operation.inputs
        may_be_omitted = any(
            slot.optional and operands[index].lifetime is Lifetime.SUBGRAPH_INPUT
            for slot, index in zip(resolver.slots, inputs, strict=True)
        )
        waits = resolver.entry.data_dependent or resolver.needed_values(tensors)
        if waits or may_be_omitted or not unknown.isdisjoint(inputs):
            take_as_declared(resolver.operation.outputs)
        else:
            resolver.resolve(tensors)


def validate(model: Model, *, main_only: bool = False, shapes: bool = True) -> None:
    """Raises on the first rule that an NNAPI model breaks. Its operations must be sorted.

    `main_only` is for a model whose other subgraphs were validated as models of their own.
    Without `shapes`, it leaves `check_shapes` to the caller.
    """
    require(model.subgraphs, "it has no subgraph")
    count = len(model.subgraphs)
    # An operation's check may look into other subgraphs, so all must be sound by then.
    for check in (
        lambda subgraph: _check_operands(subgraph, count),
        _check_wiring,
        lambda subgraph: _check_operations(subgraph, model.subgraphs),
        *([check_shapes] if shapes else []),
    ):
        for index, subgraph in enumerate(model.subgraphs[: 1 if main_only else None]):
            try:
                check(subgraph)
            except NnexecError as error:
                raise type(error)(f"subgraph {index}: {error}" if index else str(error)) from None
    check_nesting(model)
