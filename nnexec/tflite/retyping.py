"""Corrects the types of operators' results where LiteRT does, whatever the file declares.

As there, a tensor that changes its type keeps its own scale and zero point. It takes none from the
tensor whose type it gets.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnexec.graph import Model, Operand, OperandType, Operation, Subgraph
from nnexec.ops.definitions.control import CALLS, CASE
from nnexec.ops.definitions.ssd import POSTPROCESS
from nnexec.ops.limits import MAX_NESTING
from nnexec.ops.types import BOOL8, C64, F16, F32, I32, I64, STORING
from nnexec.ops.validation import data_inputs, file_form
from nnexec.tflite.codes import TensorType
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.operators import BUILTINS
from nnexec.tflite.schema import layout

# For each result, its type or the position of the input whose type it takes. None leaves it alone,
# and the last stands for any further results.
_Source = OperandType | int | None
_GROUPS: dict[str, tuple[_Source, ...]] = {
    """ADD SUB DIV FLOOR_DIV FLOOR_MOD POW MAXIMUM MINIMUM SQUARED_DIFFERENCE ADD_N PRELU
    BITWISE_XOR RIGHT_SHIFT STABLEHLO_SHIFT_LEFT LOGICAL_AND LOGICAL_OR CEIL FLOOR ROUND EXP NEG
    FAKE_QUANT DENSIFY DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL GATHER GATHER_ND MATRIX_DIAG
    MATRIX_SET_DIAG RANGE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SPLIT SPLIT_V ZEROS_LIKE""": (0,),
    "SELECT SELECT_V2 SCATTER_ND SPARSE_TO_DENSE ONE_HOT": (1,),
    "TOPK_V2": (0, None),
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL": (BOOL8,),
    "BUCKETIZE RANK NON_MAX_SUPPRESSION_V4": (I32,),
    "NON_MAX_SUPPRESSION_V5": (I32, F32, I32),
    "WHERE": (I64,),
    "RFFT2D": (C64,),
    f"DEQUANTIZE {POSTPROCESS}": (F32,),
}
_SOURCES = {name: sources for names, sources in _GROUPS.items() for name in names.split()}
_CHOOSERS = ("IF", CASE)  # their first input picks the callee
_BY_OPTION = ("ARG_MAX", "ARG_MIN", "SHAPE")
_INDEX_TYPES: dict[int, OperandType] = {TensorType.INT32: I32, TensorType.INT64: I64}
_PLAIN = {kind: plain for plain, kinds in STORING.items() for kind in kinds}


def _plain(kind: OperandType) -> OperandType:
    return _PLAIN.get(kind, kind)


def _as_type(operand: Operand, kind: OperandType, bits: int = 0) -> Operand:
    plain, quantization = _plain(kind), operand.quantization
    is_same = (_plain(operand.type), operand.bits) == (plain, bits)
    if is_same or operand.value is not None or not (kind.is_tensor and operand.type.is_tensor):
        return operand
    if plain not in STORING or quantization is None or not _fits(operand, plain):
        return replace(operand, type=plain, quantization=None, bits=bits)
    _, whole, *grouped = STORING[plain]
    if quantization.is_whole:
        return replace(operand, type=whole, bits=bits)
    is_shared = quantization.block is None and quantization.zero_points is None
    return replace(operand, type=grouped[0 if is_shared else -1], bits=bits)


def _fits(operand: Operand, plain: OperandType) -> bool:
    """Whether its quantization could be that of such integers."""
    assert operand.quantization is not None
    scales, points = operand.quantization.scales, operand.quantization.zero_points
    points = np.array(operand.zero_point) if points is None else points
    limits = np.iinfo(plain.dtype)
    is_scaled = bool(np.isfinite(scales).all() and (scales > 0).all())
    return is_scaled and bool(((limits.min <= points) & (points <= limits.max)).all())


def retype_by_option(operands: list[Operand], name: str, operator: Table) -> None:
    """For the operators whose options name the type of their result."""
    if name not in _BY_OPTION:
        return
    builtin = BUILTINS[name]
    if operator.builtin_options_type != layout(builtin.options).code:
        return
    options = operator.member("builtin_options", builtin.options)
    code = builtin.read(options)["output_type"] if options else None
    if isinstance(code, int) and code in _INDEX_TYPES:
        for index in operator.outputs:
            operands[index] = _as_type(operands[index], _INDEX_TYPES[code])


class _Flow:
    """Follows each subgraph once. One that others call takes its first caller's types."""

    def __init__(self, model: Model) -> None:
        self._given = model.subgraphs
        self.entry_points = dict.fromkeys([0, *(k.subgraph for k in model.signatures.values())])
        self.operands: dict[int, list[Operand]] = {}

    def follow(self, number: int, arguments: Sequence[Operand] = (), depth: int = 0) -> None:
        if number in self.operands or depth > MAX_NESTING:  # compiling refuses such depths
            return
        graph = self._given[number]
        self.operands[number] = operands = list(graph.operands)
        if number not in self.entry_points:
            _copy_types(operands, graph.inputs, arguments)
        halves = _dequantized_to_float16(graph)
        for operation in graph.operations:
            if operation.type in CALLS:
                results = self._call(graph, operands, operation, depth)
                _copy_types(operands, operation.outputs, results)
            elif (sources := _SOURCES.get(operation.type)) and halves.isdisjoint(operation.outputs):
                _retype_results(operands, operation, sources)

    def _call(
        self, graph: Subgraph, operands: list[Operand], operation: Operation, depth: int
    ) -> list[Operand]:
        """The operands whose types the call's results take."""
        form = file_form(operation.type)
        assert form is not None
        data = [operands[k] for k in data_inputs(graph, operation, form)]
        arguments = [k for k in data[operation.type in _CHOOSERS :] if k.subgraph is None]
        results = [operands[index] for index in operation.outputs]
        numbers = [k for index in operation.inputs if (k := operands[index].subgraph) is not None]
        for number in dict.fromkeys(numbers):
            self.follow(number, arguments, depth + 1)
            is_own = number in self.operands and number not in self.entry_points
            if operation.type == CASE and is_own:  # it alone gives its branches its scales too
                _copy_scales(self.operands[number], self._given[number].inputs, arguments)
                _copy_scales(self.operands[number], self._given[number].outputs, results)
        if not numbers or (last := numbers[-1]) not in self.operands:
            return []
        outputs = self._given[last].outputs
        return [self.operands[last][k] for k in outputs] if len(outputs) == len(results) else []


def _dequantized_to_float16(graph: Subgraph) -> set[int]:
    """The results of DEQUANTIZE that an operation on other float16 tensors reads. LiteRT's own
    kernel would make them float32, but XNNPACK runs such a graph as it is declared."""
    results = (k for each in graph.operations if each.type == "DEQUANTIZE" for k in each.outputs)
    declared, found = {k for k in results if graph.operands[k].type is F16}, set()
    for operation in graph.operations if declared else ():
        halves = {k for k in operation.inputs + operation.outputs if graph.operands[k].type is F16}
        if len(halves) > 1:
            found |= declared.intersection(operation.inputs)
    return found


def _copy_types(operands: list[Operand], targets: Sequence[int], like: Sequence[Operand]) -> None:
    if len(targets) == len(like):  # otherwise compiling refuses the call
        for index, source in zip(targets, like, strict=True):
            operands[index] = _as_type(operands[index], source.type, source.bits)


def _copy_scales(operands: list[Operand], targets: Sequence[int], like: Sequence[Operand]) -> None:
    for index, source in zip(targets, like, strict=False):
        operand = operands[index]
        if source.type in STORING.get(_plain(operand.type), ())[:2]:  # with one scale, or none
            operands[index] = replace(operand, type=source.type, quantization=source.quantization)


def _retype_results(
    operands: list[Operand], operation: Operation, sources: Sequence[_Source]
) -> None:
    for position, index in enumerate(operation.outputs):
        source = sources[min(position, len(sources) - 1)]
        if isinstance(source, OperandType):
            operands[index] = _as_type(operands[index], source)
        elif source is not None and source < len(operation.inputs):
            like = operands[operation.inputs[source]]
            operands[index] = _as_type(operands[index], like.type, like.bits)


def retyped(model: Model) -> Model:
    flow = _Flow(model)
    for number in *flow.entry_points, *range(len(model.subgraphs)):
        flow.follow(number)
    subgraphs = (
        replace(graph, operands=tuple(flow.operands[number]))
        for number, graph in enumerate(model.subgraphs)
    )
    return replace(model, subgraphs=tuple(subgraphs))
