"""Each operation's error on some drivers, against the reference driver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnexec.graph import Array, Dialect, Lifetime, Model, OperandType, Operation
from nnexec.ops.limits import Limits
from nnexec.ops.reachability import reachable
from nnexec.program.plan import RUNTIME
from nnexec.report.summary import drivers_by_place
from nnexec.runtime import compile

REFERENCE = "reference"


@dataclass(frozen=True)
class Error:
    """`largest` is in stored units: steps of the scale, for a quantized tensor."""

    differing: int
    largest: float


@dataclass(frozen=True)
class Difference:
    """`own` is on the reference's inputs to the operation, and `accumulated` on the drivers'."""

    index: int
    type: str
    driver: str | None
    elements: int
    own: Error
    accumulated: Error


def error_of(pairs: Sequence[tuple[Array, Array]]) -> Error:
    """NaNs are all alike. One for a number, or another string or shape, is infinitely wrong."""
    differing, largest = 0, 0.0
    for ours, theirs in pairs:
        if ours.shape != theirs.shape:
            differing, largest = differing + max(ours.size, theirs.size, 1), np.inf
            continue
        if ours.dtype.hasobject:
            count = np.count_nonzero(ours != theirs)
            differing, largest = differing + int(count), np.inf if count else largest
            continue
        wrong = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
        with np.errstate(all="ignore"):
            gaps = np.abs(
                np.subtract(ours[wrong], theirs[wrong], dtype=np.result_type(ours, float))
            )
        differing += gaps.size
        largest = max(largest, float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0)))
    return Error(differing, largest)


def _isolated(model: Model, values: Mapping[int, Array]) -> tuple[Model, list[Array]]:
    """The model with each computed tensor read from a further input, and those inputs' values.

    What follows from constants alone stays wired, so that drivers still see it as constant.
    """
    main = model.main
    operands, operations, twins = list(main.operands), [], dict[int, int]()
    varying = {
        *main.inputs,
        *(k for k, o in enumerate(operands) if o.lifetime is Lifetime.VARIABLE),
    }
    for operation in main.operations:
        if not operation.inputs or not varying.isdisjoint(operation.inputs):
            varying.update(operation.outputs)
        for index in operation.inputs:
            if index in varying and index in values and index not in twins:
                twins[index] = len(operands)
                twin = replace(operands[index], lifetime=Lifetime.SUBGRAPH_INPUT, name="")
                is_hint = model.dialect is Dialect.LITERT
                operands.append(replace(twin, shape=values[index].shape) if is_hint else twin)
        operations.append(
            replace(operation, inputs=tuple(twins.get(k, k) for k in operation.inputs))
        )
    inputs = (*main.inputs, *twins.values())
    main = replace(main, operands=tuple(operands), operations=tuple(operations), inputs=inputs)
    apart = replace(model, subgraphs=(main, *model.subgraphs[1:]), signatures={})
    return apart, [values[index] for index in twins]


def differences(
    model: Model,
    arrays: Sequence[Array | None],
    drivers: Sequence[str],
    limits: Limits | None = None,
) -> list[Difference]:
    """For each operation of the main subgraph. The reference runs what `drivers` do not claim."""
    main = model.main
    handles = {k for k, each in enumerate(main.operands) if each.type is OperandType.RESOURCE}
    written = [
        k for _, each in reachable(model).main.running() for k in each.outputs if k not in handles
    ]
    chosen = list(dict.fromkeys([*drivers, REFERENCE]))

    def by_operand(results: Sequence[Array]) -> dict[int, Array]:
        return dict(zip(written, results[len(main.outputs) :], strict=True))

    expected = by_operand(
        compile(model, drivers=[REFERENCE], keep=written, limits=limits).run(*arrays)
    )
    compiled = compile(model, drivers=chosen, keep=written, limits=limits)
    accumulated = by_operand(compiled.run(*arrays))
    # Unlike `steps`, a profile has the steps that had to wait for shapes.
    ran = [step for step, _ in compiled.profile(*arrays, repeats=1)]
    takers = drivers_by_place(each for each in compiled.steps if each.driver == RUNTIME)
    takers |= drivers_by_place(ran)
    apart, cut = _isolated(model, expected)
    own = by_operand(compile(apart, drivers=chosen, keep=written, limits=limits).run(*arrays, *cut))

    def compare(position: int, operation: Operation) -> Difference:
        results = [index for index in operation.outputs if index in expected]
        errors = (error_of([(run[k], expected[k]) for k in results]) for run in (own, accumulated))
        elements = sum(expected[index].size for index in results)
        return Difference(position, operation.type, takers.get((0, position)), elements, *errors)

    return [compare(*each) for each in enumerate(main.operations)]
