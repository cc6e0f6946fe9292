"""A model as plain records: its ends, its operations, and where they run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from nnexec.drivers import registry
from nnexec.drivers.protocol import Driver
from nnexec.errors import UnsupportedError
from nnexec.graph import DeclaredShape, Dialect, Lifetime, Model, Operation, SignatureDef, Subgraph
from nnexec.ops.definitions.control import COMPOSITE, COMPOSITE_PARAMETERS
from nnexec.ops.definitions.randomness import RANDOM, generator_of
from nnexec.ops.limits import Limits
from nnexec.ops.node import AnyNode
from nnexec.program.plan import Step
from nnexec.runtime import compile
from nnexec.slicing import Level, Slice, min_level
from nnexec.slicing.shapes import Outline
from nnexec.slicing.survey import survey
from nnexec.tflite.control_operators import CompositeOptions, read_composite

Place = tuple[int, int]  # a subgraph, and an operation of it

_PARAMETERS = (Lifetime.CONSTANT_COPY, Lifetime.NO_VALUE, Lifetime.SUBGRAPH)


@dataclass(frozen=True)
class TensorSummary:
    index: int
    name: str
    type: str
    shape: DeclaredShape
    scales: list[float]
    zero_point: int
    axis: int | None
    block: DeclaredShape


@dataclass(frozen=True)
class OperationSummary:
    """`refusals` has the reason of each named driver that came first and did not take it."""

    subgraph: int
    index: int
    type: str
    input_shapes: list[DeclaredShape]
    output_shapes: list[DeclaredShape]
    macs: int
    level: Level
    driver: str | None
    refusals: dict[str, str]
    composite: CompositeOptions | None


@dataclass(frozen=True)
class SignatureSummary:
    """Its tensors have the names that it gives them."""

    name: str
    subgraph: int
    inputs: list[TensorSummary]
    outputs: list[TensorSummary]


@dataclass(frozen=True)
class Summary:
    """If the drivers cannot run the model, `unsupported` says why, and there is no arena."""

    model: str
    inputs: list[TensorSummary]
    outputs: list[TensorSummary]
    signatures: list[SignatureSummary]
    operations: list[OperationSummary]
    macs: int
    min_level: Level
    arena_bytes: int | None
    unsupported: str | None


def drivers_by_place(steps: Iterable[Step]) -> dict[Place, str]:
    """An operation that several drivers share has their names joined by "+"."""
    names: dict[Place, dict[str, None]] = defaultdict(dict)
    for step in steps:
        for node in step.nodes:
            names[step.subgraph, node.index][step.driver] = None
            origin = node.origin
            while origin:
                if origin.position is not None:
                    names[origin.composite.decomposition, origin.position][step.driver] = None
                origin = origin.composite.origin
    return {place: "+".join(each) for place, each in names.items()}


def composite_of(subgraph: Subgraph, operation: Operation) -> CompositeOptions | None:
    if operation.type != COMPOSITE:
        return None
    parameters = (subgraph.operands[k] for k in operation.inputs[-COMPOSITE_PARAMETERS:])
    return read_composite(*parameters)


def _tensor(outline: Outline, index: int) -> TensorSummary:
    operand = outline.subgraph.operands[index]
    quantization = operand.quantization
    # Through text, a float32 gives its shortest decimal.
    scales = [float(str(each)) for each in quantization.scales.flat] if quantization else []
    axis, block = (quantization.axis, quantization.block) if quantization else (None, None)
    label, shape = operand.label, outline.shape(index)
    return TensorSummary(index, operand.name, label, shape, scales, operand.zero_point, axis, block)


def _signature(name: str, entry: SignatureDef, outline: Outline) -> SignatureSummary:
    inputs, outputs = (
        [replace(_tensor(outline, index), name=key) for key, index in named.items()]
        for named in (entry.inputs, entry.outputs)
    )
    return SignatureSummary(name, entry.subgraph, inputs, outputs)


def _input_shapes(outline: Outline, position: int, dialect: Dialect) -> list[DeclaredShape]:
    """Those of its tensors, less a file's options and a random operator's generator."""
    operands = outline.subgraph.operands
    operation = outline.subgraph.operations[position]
    hidden = _PARAMETERS[dialect is Dialect.NNAPI :]
    return [
        outline.shape(index)
        for index in operation.inputs
        if operands[index].type.is_tensor
        and operands[index].lifetime not in hidden
        and not (operation.type in RANDOM and index == generator_of(operation))
    ]


def _refusals(
    named: Sequence[Driver], taker: str, nodes: Sequence[AnyNode], level: Level
) -> dict[str, str]:
    reasons = {}
    for driver in named:
        if driver.name in taker.split("+"):
            break
        too_new = level.refusal(driver.feature_level) if driver.feature_level else None
        try:
            reason = too_new or next(filter(None, map(driver.refusal, nodes)), None)
        except Exception as error:  # compiling stopped before it came to this operation
            reason = f"it failed: {error}"
        if reason:
            reasons[driver.name] = reason
    return reasons


def summarize(
    model: Model, drivers: Sequence[str] | None = None, limits: Limits | None = None
) -> Summary:
    """Shapes and MACs are those at the declared input shapes, with each subgraph run once."""
    found = survey(model)
    named = registry.choose(drivers) if drivers else []
    try:
        compiled = compile(model, drivers=drivers, limits=limits)
        others = (name for name, each in model.signatures.items() if each.subgraph)
        entries = map(compiled._entry_point, [None, *others])
        takers = drivers_by_place(step for entry in entries for step in entry.steps)
        arena_bytes, unsupported = compiled.arena_bytes, None
    except UnsupportedError as error:
        takers, arena_bytes, unsupported = {}, None, str(error).removeprefix(f"{model.name}: ")
    operations = []
    for number, outline in enumerate(found.outlines):
        for k, operation in enumerate(outline.subgraph.operations):
            level, taker = found.findings(number)[k].level, takers.get((number, k))
            shapes = (
                _input_shapes(outline, k, model.dialect),
                list(map(outline.shape, operation.outputs)),
            )
            refusals = _refusals(named, taker or "", outline.nodes.get(k, ()), level)
            operations.append(
                OperationSummary(
                    number,
                    k,
                    operation.type,
                    *shapes,
                    outline.macs(k),
                    level,
                    taker,
                    refusals,
                    composite_of(outline.subgraph, operation),
                )
            )
    inputs, outputs = (
        [_tensor(found.outlines[0], index) for index in indices]
        for indices in (model.main.inputs, model.main.outputs)
    )
    reachable = set(found.reachable())
    macs = sum(each.macs for each in operations if each.subgraph in reachable)
    signatures = [
        _signature(name, each, found.outlines[each.subgraph])
        for name, each in model.signatures.items()
    ]
    figures = macs, min_level(model), arena_bytes, unsupported
    return Summary(model.name, inputs, outputs, signatures, operations, *figures)


def macs_by_place(model: Model) -> dict[Place, int]:
    """Of the main subgraph and those that it calls."""
    found = survey(model)
    return {
        (number, position): found.outlines[number].macs(position)
        for number in found.reachable()
        for position in range(len(model.subgraphs[number].operations))
    }


def places_in(cut: Slice, model: Model) -> set[Place]:
    """The model's operations that stay. Subgraphs stay only if everything does."""
    return {(0, k) for k in cut.operations} if cut.dropped else set(macs_by_place(model))
