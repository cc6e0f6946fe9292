"""Functions of two tensors that broadcast against each other."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from nnexec.arithmetic import elementwise
from nnexec.arithmetic.fixedpoint import Multiplier
from nnexec.drivers.native.descriptions import coding, scalings, stored
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.sharing import shared
from nnexec.drivers.native.layout import Layout, repeating
from nnexec.drivers.native.lowering import wrapping
from nnexec.drivers.native.table_entries import every_value, has_many_scales, is_byte
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import View, copy, layout_of, view
from nnexec.drivers.reference.driver import evaluate
from nnexec.graph import Array
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call

_Made = TypeVar("_Made")

_SHORTEST_ROW = 32  # under this, it is faster to write a broadcast operand out in full
_LARGEST_EXPANDED_CONSTANT = 2**18
_PRODUCTS = np.array([-(255**2), 255**2], np.int64)
_EXTREMES = {
    "MAXIMUM": "MAXIMUM",
    "MINIMUM": "MINIMUM",
    "LOGICAL_OR": "MAXIMUM",
    "LOGICAL_AND": "MINIMUM",
}
VERDICTS = {  # where a is less than, equal to and more than b, and where either is NaN
    "EQUAL": (0, 1, 0, 0),
    "NOT_EQUAL": (1, 0, 1, 1),
    "LESS": (1, 0, 0, 0),
    "LESS_EQUAL": (1, 1, 0, 0),
    "GREATER": (0, 0, 1, 0),
    "GREATER_EQUAL": (0, 1, 1, 0),
}


def with_long_rows(
    target: Target, output: Tensor, sources: list[View], may_repeat: bool
) -> tuple[list[Call], Layout, tuple[Tensor, ...]]:
    """The calls that spread any source whose rows are short, then a layout and its operands."""

    def lay_out(*views: View) -> Layout:
        layout = layout_of(view(output), *views)
        return repeating(layout) if may_repeat else layout

    calls, views = [], []
    for narrow in sources:
        source, wide = narrow.tensor, narrow.broadcast(output.shape)
        if lay_out(wide).length >= min(_SHORTEST_ROW, output.size):
            views.append(wide)
        elif source.value is not None and output.nbytes <= _LARGEST_EXPANDED_CONSTANT:
            value = np.broadcast_to(source.value.reshape(narrow.shape), output.shape)
            views.append(view(constant(source, value)))
        else:
            views.append(view(temporary(source, output.shape)))
            calls.append(copy(target, views[-1], wide))
    return calls, lay_out(*views), (output, *(each.tensor for each in views))


def _once(target: Target, node: AnyNode, make: Callable[[], _Made]) -> _Made:
    """Shares what depends on the node's arithmetic, and not on its shapes, among all plans."""
    tensors = [
        (k.operand.type, k.dtype, k.scale, k.zero_point) for k in (*node.inputs, node.output)
    ]
    return shared(target, (node.type, node.params, node.is_nnapi, *tensors), (), make)


def _byte_add(node: AnyNode, layout: Layout, target: Target) -> Any:
    def prove() -> Any:
        codings = *map(coding, node.inputs), coding(node.output, node.params)
        by = scalings(elementwise.add_multipliers(node))
        return target.kernels.ProvenSum(*codings, by, 1 if node.type == "ADD" else -1)

    return target.kernels.QuantizedAdd(layout, _once(target, node, prove))


def _byte_multiply(node: AnyNode, layout: Layout, target: Target) -> Any:
    def prove() -> tuple[Any, ...]:
        multiplier, output = elementwise.mul_multiplier(node), coding(node.output, node.params)
        by = np.array(multiplier, np.int32).repeat(target.panel).reshape(2, -1)
        bias, bounds = np.zeros(target.panel, np.int32), _PRODUCTS.repeat(target.panel)
        epilogue = target.kernels.ByteEpilogue(bias, by, bounds, 1, output, None)
        return *map(coding, node.inputs), *scalings(multiplier), epilogue

    return target.kernels.QuantizedMultiply(layout, *_once(target, node, prove))


def _pair_table(node: AnyNode) -> Array:
    a, b = map(every_value, node.inputs)
    return np.ascontiguousarray(evaluate(node, [a[:, None], b])[0])


def _rescales(node: AnyNode) -> tuple[Multiplier, int]:
    """The reference's multipliers, and the bits by which it first shifts both inputs."""
    match node.type:
        case "MUL":
            return elementwise.mul_multiplier(node), 0
        case "DIV":
            return elementwise.div_multiplier(node), 0
        case "PRELU":
            return elementwise.prelu_multipliers(node), 0
        case "SQUARED_DIFFERENCE":
            by = elementwise.squared_difference_multipliers(node)
            return by, elementwise.SQUARED_DIFFERENCE_HEADROOM
        case "ADD" | "SUB":
            return elementwise.add_multipliers(node), elementwise.add_headroom(node)
    shifts = [min(round(math.log2(node.output.scale / each.scale)), 31) for each in node.inputs]
    return Multiplier(np.full(3, 2**30), -np.array([*shifts, -1])), 1


def _is_tabulated(node: AnyNode) -> bool:
    if node.input.dtype == bool:
        return node.type in VERDICTS
    if node.type == "DIV":
        return node.input.is_quant8
    rescales_extremes = node.is_nnapi and node.type in _EXTREMES
    return is_byte(node.input) and (rescales_extremes or node.type in VERDICTS)


def _pair_kernel(node: AnyNode, layout: Layout, target: Target) -> Any:
    kernels, (a, b), output = target.kernels, node.inputs, node.output
    if _is_tabulated(node):
        return kernels.PairLookUp(layout, _once(target, node, lambda: _pair_table(node)))
    if node.type in VERDICTS:
        return kernels.Compare(layout, VERDICTS[node.type], a.dtype.itemsize, a.dtype.kind == "f")
    if wrapping.wraps(node):
        return wrapping.kernel(target, layout, node.type, output, node.params)
    if node.type in _EXTREMES:
        return kernels.IntegerBinary(layout, _EXTREMES[node.type], *map(stored, (a, b, output)))
    if output.is_quant8 and node.type in ("ADD", "SUB", "MUL"):
        return (_byte_multiply if node.type == "MUL" else _byte_add)(node, layout, target)
    (by, headroom), name = _rescales(node), node.type.removeprefix("SHIFTED_")
    result = coding(output, node.params)
    return kernels.IntegerBinary(layout, name, coding(a), coding(b), result, scalings(by), headroom)


def pair_refusal(node: AnyNode) -> str | None:
    source = node.input
    if node.type.startswith("LOGICAL") or wrapping.wraps(node):
        return None
    if node.type in (*_EXTREMES, *VERDICTS):
        rescales = source.is_quantized and node.type in ("EQUAL", "NOT_EQUAL")
        is_whole = source.dtype in (bool, np.int16, np.int32, np.int64) and not rescales
        fits = is_byte(source) or is_whole or source.dtype == np.float32
    else:
        fits = source.is_quantized and node.type not in wrapping.ONLY_PLAIN
    return None if fits and not has_many_scales(source) else f"it is on {source.operand.label}"


def pair(job: Job, target: Target) -> Lowered:
    node, output = job.node, job.node.output
    sources = [view(each) for each in node.inputs]
    calls, layout, operands = with_long_rows(target, output, sources, may_repeat=True)
    kernel = _pair_kernel(node, layout, target)
    cycles = output.size * (2 if "DIV" in node.type else 0.5)
    return Lowered(node.type.lower(), [*calls, Call(kernel, operands, cycles)])
