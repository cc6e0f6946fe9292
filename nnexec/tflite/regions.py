"""Recognizes what the subgraph of a StableHLO operator computes, so that it need not be run."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnexec.errors import ModelError, UnsupportedError
from nnexec.ops.definitions.stablehlo import SortKey
from nnexec.ops.definitions.stablehlo_windows import Combiner
from nnexec.tflite.builtin import builtin_name, own_options
from nnexec.tflite.element_types import plain_type
from nnexec.tflite.flatbuffer import File, Table

_MAX_OPERATORS = 128  # a comparator takes at most 12 for each key
_COMBINERS = {
    name: combiner
    for combiner, names in {
        Combiner.ADD: "ADD STABLEHLO_ADD",
        Combiner.MULTIPLY: "MUL STABLEHLO_MULTIPLY",
        Combiner.MINIMUM: "MINIMUM STABLEHLO_MINIMUM",
        Combiner.MAXIMUM: "MAXIMUM STABLEHLO_MAXIMUM",
        Combiner.ALL: "LOGICAL_AND STABLEHLO_AND",
        Combiner.ANY: "LOGICAL_OR STABLEHLO_OR",
    }.items()
    for name in names.split()
}
_FUSED = {"ADD": "AddOptions", "MUL": "MulOptions"}
# In the order of STABLEHLO_COMPARE's directions.
_RELATIONS = ("EQUAL", "NOT_EQUAL", "GREATER_EQUAL", "GREATER", "LESS_EQUAL", "LESS")
_TOTAL_ORDER = 2


def _item(table: Table, name: str, index: int) -> Table:
    count = table.extent(name)[1]
    if not 0 <= index < count:
        raise ModelError(f"a StableHLO operation names {name[:-1]} {index}, of {count}")
    return table.item(name, index)


def _operators(graph: Table, role: str) -> Iterator[tuple[str, Table]]:
    if (count := graph.extent("operators")[1]) > _MAX_OPERATORS:
        raise UnsupportedError(f"a {role} of {count} operators")
    for position in range(count):
        operator = graph.item("operators", position)
        entry = _item(graph.file.root(), "operator_codes", operator.opcode_index)
        yield builtin_name(entry), operator


def read_body(file: File, index: int) -> Combiner:
    """Of a scatter, or of a reduction. Its arguments are the old value and the new."""
    graph = _item(file.root(), "subgraphs", index)
    operators, arguments = list(_operators(graph, "body")), graph.inputs
    match operators:
        case [] if graph.outputs == arguments[-1:]:
            return Combiner.REPLACE
        case [(name, operator)] if name in _COMBINERS:
            options = own_options(operator, _FUSED[name]) if name in _FUSED else None
            if options and options.fused_activation_function:
                raise UnsupportedError(f"a body of {name} with a fused activation")
            if sorted(operator.inputs) == sorted(arguments) and operator.outputs == graph.outputs:
                return _COMBINERS[name]
            raise UnsupportedError(f"a body that is not the {name} of its arguments")
    names = " and ".join(dict.fromkeys(name for name, _ in operators))
    raise UnsupportedError(f"a body of {names}" if names else "a body that drops the new value")


# What a tensor of a comparator may stand for, besides a constant's array.
class _Element(NamedTuple):
    """Arguments 2k and 2k + 1 are elements of input k. The flags are as in `SortKey`."""

    argument: int
    equal_zeros: bool = False
    greatest_nans: bool = False


class _Comparison(NamedTuple):
    relation: str
    left: object
    right: object
    is_total: bool


class _Order(NamedTuple):
    """Whether the first element comes before the second."""

    keys: tuple[SortKey, ...]


class _Tie(NamedTuple):
    """The elements are equal in one key, and in `order` by others."""

    key: SortKey
    order: _Order


def _is_constant(value: object, number: float) -> bool:
    """LiteRT's converter moves a comparator's constants out of it, and names tensor 0 for them."""
    if isinstance(value, np.ndarray):
        return np.array_equal(value, [number], equal_nan=True) and not np.signbit(value[0])
    return isinstance(value, _Element) and value == _Element(0)


def _canonical(condition: object, chosen: object, other: object) -> _Element | None:
    """JAX, and so litert-torch, replaces every zero with 0 and every NaN with a positive one."""
    match condition, other:
        case _Comparison(relation, _Element(tested), right, False), _Element(argument) as element:
            if tested != argument:
                return None
            if relation == "EQUAL" and _is_constant(right, 0) and _is_constant(chosen, 0):
                return element._replace(equal_zeros=True)
            is_itself = isinstance(right, _Element) and right.argument == tested
            if relation == "NOT_EQUAL" and is_itself and _is_constant(chosen, np.nan):
                return element._replace(greatest_nans=True)
    return None


def _key(value: object, *relations: str) -> SortKey | None:
    """If it compares the two elements of one input. An ordinary comparison puts NaN nowhere."""
    match value:
        case _Comparison(relation, _Element() as a, _Element() as b, is_total):
            if relation in relations and a.argument ^ b.argument == 1 and a[1:] == b[1:]:
                descending = relation != "EQUAL" and ("GREATER" in relation) == (a < b)
                flags = (a.equal_zeros, a.greatest_nans) if is_total else (True, True)
                return SortKey(a.argument // 2, descending, *flags)
    return None


def _order(value: object) -> _Order | None:
    key = _key(value, *_RELATIONS[2:])
    return _Order((key,)) if key else value if isinstance(value, _Order) else None


def _joined(combiner: Combiner, a: object, b: object) -> _Tie | _Order | None:
    """Several keys are compared as `less or (equal and the order of the rest)`."""
    if combiner is Combiner.ALL and (key := _key(a, "EQUAL")) and (rest := _order(b)):
        return _Tie(key, rest)
    if combiner is Combiner.ANY and isinstance(b, _Tie) and (key := _key(a, "LESS", "GREATER")):
        return _Order((key, *b.order.keys)) if key._replace(descending=False) == b.key else None
    return None


def _meaning(name: str, operator: Table, inputs: list[object]) -> object:
    """Of the operator's output, or None."""
    match inputs:
        case [a, b] if name in _RELATIONS:
            return _Comparison(name, a, b, False)
        case [a, b] if name == "STABLEHLO_COMPARE":
            options = own_options(operator, "StablehloCompareOptions")
            if options and (direction := options.comparison_direction) < len(_RELATIONS):
                is_total = options.compare_type == _TOTAL_ORDER
                return _Comparison(_RELATIONS[direction], a, b, is_total)
        case [a, b] if combiner := _COMBINERS.get(name):
            return _joined(combiner, a, b) or _joined(combiner, b, a)
        case [condition, a, b] if name in ("SELECT", "SELECT_V2", "STABLEHLO_SELECT"):
            return _canonical(condition, a, b)
    return None


def _constant(graph: Table, index: int) -> object:
    """Its array if the tensor is one float, and otherwise None."""
    tensor = _item(graph, "tensors", index)
    data, kind = _item(graph.file.root(), "buffers", tensor.buffer).data, plain_type(tensor).type
    is_float = kind.dtype_name in ("float16", "float32", "float64")
    return (
        np.frombuffer(data, kind.dtype) if is_float and len(data) == kind.dtype.itemsize else None
    )


def read_comparator(file: File, index: int) -> tuple[SortKey, ...]:
    graph = _item(file.root(), "subgraphs", index)
    values: dict[int, object] = {tensor: _Element(k) for k, tensor in enumerate(graph.inputs)}
    for name, operator in _operators(graph, "comparator"):
        inputs = [values[k] if k in values else _constant(graph, k) for k in operator.inputs[:4]]
        if (meaning := _meaning(name, operator, inputs)) is None:
            raise UnsupportedError(f"a comparator whose {name} is no part of a comparison of keys")
        values.update(dict.fromkeys(operator.outputs, meaning))
    match [_order(values.get(tensor)) for tensor in graph.outputs]:
        case [_Order(keys)]:
            return keys
    raise UnsupportedError("a comparator that does not order its arguments")
