"""The ways to run a case. Each returns if the case passes, and raises if it does not."""

import contextlib
from collections.abc import Callable

import numpy as np

from nnexec.conformance.case import Case, CaseOperand
from nnexec.conformance.comparison import Mismatch, check_shapes, check_values, describe_output
from nnexec.conformance.request import Layout, Request, byte_size
from nnexec.errors import DeadlineError, NnexecError, OutputSizeError
from nnexec.runtime import Compilation, DeviceBuffer, Execution, Role
from nnexec.runtime.planning.partition import UnclaimedError

Compile = Callable[[Case], Compilation]

# Their results depend on the stored bytes, or they have no signed form.
_UNCOUPLED = {"CAST", "HASHTABLE_LOOKUP", "LSH_PROJECTION", "PAD_V2", "QUANTIZED_16BIT_LSTM"}
_UNSIGNED = "TENSOR_QUANT8_ASYMM"
# In seconds. The first is long enough for a loop that does end, wrongly, to show it.
_REFUSED_LOOP_TIMEOUT = 0.5
_ENDLESS_LOOP_TIMEOUT = 0.001


class Inapplicable(Exception):
    """The mode does not apply to the case."""


def _require_valid(case: Case) -> None:
    if case.expect_failure:
        raise Inapplicable("it expects a failure")


def _check(case: Case, request: Request, execution: Execution) -> None:
    check_shapes(case, execution.output_shapes)
    check_values(case, request.results())
    request.check_bounds()


def _prepare(case: Case, compiled: Compilation, layout: Layout) -> tuple[Request, Execution]:
    request = Request(case, layout)
    return request, Execution(compiled, request.inputs, request.outputs)


def _run(case: Case, compiled: Compilation, layout: Layout) -> None:
    request, execution = _prepare(case, compiled, layout)
    execution.compute()
    _check(case, request, execution)


def _run_with_loop_timeout(case: Case, compiled: Compilation, seconds: float) -> None:
    request = Request(case, Layout())
    Execution(compiled, request.inputs, request.outputs, loop_timeout=seconds).compute()


def general(case: Case, compile: Compile) -> None:
    if case.expect_failure:
        try:
            _run_with_loop_timeout(case, compile(case), _REFUSED_LOOP_TIMEOUT)
        except UnclaimedError:
            raise
        except NnexecError:
            return
        raise Mismatch("it expects a failure, but it ran")
    compiled = compile(case)
    _run(case, compiled, Layout())
    request, execution = _prepare(case, compiled, Layout())
    execution.start().result()
    _check(case, request, execution)


def _with_unknown_outputs(case: Case) -> Case:
    _require_valid(case)
    if fixed := case.operation_types & {"IF", "RANK", "WHILE"}:
        raise Inapplicable(f"it uses {min(fixed)}")
    outputs = set(case.main.outputs)
    return case.with_operands(
        each._replace(dimensions=(0,) * len(each.dimensions)) if index in outputs else each
        for index, each in enumerate(case.main.operands)
    )


def dynamic_shape(case: Case, compile: Compile) -> None:
    _run(case, compile(_with_unknown_outputs(case)), Layout())


def insufficient_size(case: Case, compile: Compile) -> None:
    compiled = compile(_with_unknown_outputs(case))
    if not case.outputs or byte_size(case.outputs[0]) <= 1:
        raise Inapplicable("its first output has no byte to spare")
    request, execution = _prepare(case, compiled, Layout(short=True))
    try:
        execution.compute()
    except OutputSizeError as error:
        shapes = error.shapes
    else:
        raise Mismatch(f"{describe_output(case, 0)} was a byte short, but the run succeeded")
    check_shapes(case, shapes, short=0)
    request.check_bounds()


def padded_pools(case: Case, compile: Compile) -> None:
    _require_valid(case)
    _run(case, compile(case), Layout(alignment=64, padded=True))


def device_buffers(case: Case, compile: Compile) -> None:
    _require_valid(case)
    compiled = compile(case)
    request = Request(case, Layout())
    inputs: list[DeviceBuffer | None] = [None] * len(request.inputs)
    for position, place in enumerate(request.inputs):
        if place is not None:
            buffer = inputs[position] = DeviceBuffer([Role(compiled, "input", position)])
            buffer.copy_from(place)
    outputs = [DeviceBuffer([Role(compiled, "output", k)]) for k in range(len(request.outputs))]
    execution = Execution(compiled, inputs, outputs)
    check_shapes(case, execution.compute())
    for buffer, result in zip(outputs, request.results(), strict=True):
        buffer.copy_to(result)
    _check(case, request, execution)


def reuse(case: Case, compile: Compile) -> None:
    _require_valid(case)
    compiled = compile(case)
    _run(case, compiled, Layout())
    request, execution = _prepare(case, compiled, Layout())
    for _ in range(2):
        request.spoil_outputs()
        execution.compute()
        _check(case, request, execution)


def _signed(operand: CaseOperand) -> CaseOperand:
    if operand.type != _UNSIGNED:
        return operand
    data = (np.frombuffer(operand.data, np.uint8) ^ 0x80).tobytes()
    zero_point = operand.zero_point - 128
    return operand._replace(type=f"{_UNSIGNED}_SIGNED", zero_point=zero_point, data=data)


def coupling(case: Case, compile: Compile) -> None:
    _require_valid(case)
    if len(case.subgraphs) > 1 or len(case.main.operations) != 1:
        raise Inapplicable("it is not a single operation")
    if exempt := case.operation_types & _UNCOUPLED:
        raise Inapplicable(f"{min(exempt)} is exempt")
    if all(operand.type != _UNSIGNED for operand in case.main.operands):
        raise Inapplicable(f"it has no {_UNSIGNED} operand")
    forms = {"unsigned": case, "signed": case.with_operands(map(_signed, case.main.operands))}
    refusals = {}
    for name, form in forms.items():
        try:
            _run(form, compile(form), Layout())
        except UnclaimedError as error:
            refusals[name] = error
        except (Mismatch, NnexecError) as error:
            raise Mismatch(f"as {name}: {error}") from None
    if len(refusals) == len(forms):
        raise refusals["unsigned"]
    for name, refusal in refusals.items():
        raise Mismatch(f"only the {name} form is refused: {refusal}")


def loop_timeout(case: Case, compile: Compile) -> None:
    if not case.expect_failure or [each.type for each in case.main.operations[:1]] != ["WHILE"]:
        raise Inapplicable("it is not an endless loop")
    with contextlib.suppress(DeadlineError):
        _run_with_loop_timeout(case, compile(case), _ENDLESS_LOOP_TIMEOUT)
        raise Mismatch("its loop must time out, but it ran to an end")


MODES: dict[str, Callable[[Case, Compile], None]] = {
    "general": general,
    "dynamic-shape": dynamic_shape,
    "insufficient-size": insufficient_size,
    "padded-pools": padded_pools,
    "device-buffers": device_buffers,
    "reuse": reuse,
    "coupling": coupling,
    "loop-timeout": loop_timeout,
}
