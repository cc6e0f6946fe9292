"""IF, WHILE and CALL_ONCE as part of one program."""

import numpy as np
import pytest
from hypothesis import given, settings

import nnexec
from nnexec._kernels.call import Opcode
from nnexec.litert import Interpreter
from nnexec.program.assembly import Assembler
from nnexec.program.constants import Constants
from nnexec.runtime.entry_point import EntryPoint
from nnexec.runtime.planning.planner import Planner
from tests.runtime.test_state import Variable, accumulate, initializer, ints, listed, once
from tests.support import programs
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs


def instructions(compilation):
    """Those of the last program that was planned when compiling."""
    layout = compilation._entry_points.executables[-1].layout
    return Assembler(layout, Constants().buffer).instructions


def bytes_copied_in_loops(compilation):
    code = instructions(compilation)
    loops = [code[at.target : k] for k, at in enumerate(code) if at.opcode == Opcode.JUMP]
    assert any(loops)
    return sum(each.size for loop in loops for each in loop if each.opcode == Opcode.COPY)


def i32(*value):
    return constant(*value, np.int32)


def counted(count, body, state, results=None):
    """A file that runs `body`, whose first value is a counter, `count` times from 0."""
    shapes = [each.shape for each in state]
    tested, ends = ([ints(), *map(Tensor, shapes)] for _ in range(2))
    loop = Operator("WHILE", [i32(0), *state], ends, cond_subgraph_index=1, body_subgraph_index=2)
    test = Graph(Operator("LESS", [tested[0], i32(count)], [Tensor((), bool)]), inputs=tested)
    return write_graphs(Graph(loop, outputs=ends[1:][results or slice(None)]), test, body)


@settings(max_examples=settings().max_examples * 2)
@given(programs.blocks(2, 3))
def test_any_program_means_what_it_says(scheduling, block):
    content = programs.write_program(block)
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()

    def invoke(*arrays):
        for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    model = compiled(content)
    for run in model.run, compiled(content, drivers=["reference"]).run, invoke:
        variables = [programs.filled(100 + k) for k in range(programs.VARIABLES)]
        for seed in range(3):
            inputs = [programs.filled(seed * k + k) for k in range(1, 4)]
            assert_same(run(*inputs), programs.evaluate(block, inputs, variables))
    if scheduling == "in the program":
        assert len(model._main.table.plans) == 2  # the first run's, and the others'
        assert all(each.opcode != Opcode.HOST for each in instructions(model))


def load_case(shared, name):
    arrays = np.load(shared / f"cases/{name}.npz")
    inputs, outputs = ([arrays[k] for k in sorted(arrays) if side in k] for side in ("in", "out"))
    return nnexec.compile(nnexec.load(shared / f"cases/{name}.tflite")), inputs, outputs


@pytest.mark.parametrize("name", ["gru_loop", "gru_1200_steps"])
def test_a_keras_gru_is_one_native_call(shared, isa, monkeypatch, name):
    compilation, inputs, outputs = load_case(shared, name)
    compilation.run(*inputs)
    monkeypatch.setattr(EntryPoint, "evaluate", None)
    assert_same(compilation.run(*inputs), outputs, FLOAT_TOLERANCE)
    assert all(each.opcode != Opcode.HOST for each in instructions(compilation))
    assert bytes_copied_in_loops(compilation) <= 8  # two counters, and no state or sequence


def test_a_loop_that_grows_is_planned_once_for_each_length(shared, monkeypatch):
    compilation, inputs, outputs = load_case(shared, "greedy_decode_loop")
    assert_same(compilation.run(*inputs), outputs)
    monkeypatch.setattr(Planner, "plan", None)
    assert_same(compilation.run(*inputs), outputs)


def appending(count):
    i, log, j, longer = ints(), Tensor((1,)), ints(), Tensor((2,))
    append = Operator("CONCATENATION", [log, constant([1], np.float32)], [longer])
    body = Graph(Operator("ADD", [i, i32(1)], [j]), append, inputs=[i, log], outputs=[j, longer])
    return counted(count, body, [Tensor((1,))])


def test_more_iterations_than_cached_plans_are_not_planned_again(monkeypatch):
    run = compiled(appending(1500)).run
    assert run(np.float32([0]))[0].sum() == 1500
    monkeypatch.setattr(Planner, "plan", None)
    assert run(np.float32([2]))[0].sum() == 1502


@pytest.mark.parametrize("count", [220, 400, 800])
def test_a_loop_too_long_for_the_cache_plans_little_more_than_the_excess(monkeypatch, count):
    made, plan = [], Planner.plan
    monkeypatch.setattr(Planner, "plan", lambda *given: made.append(plan(*given)) or made[-1])
    compiled(appending(3)).run(np.float32([0]))
    limits = nnexec.Limits(arena_bytes=200 * made[-1].nbytes)
    run = compiled(appending(count), limits=limits).run
    for _ in range(4):
        made.clear()
        assert run(np.float32([0]))[0].sum() == count
    assert count - 201 <= len(made) <= 1.2 * (count - 200)


def summing(rows, width=16):
    """total += x[i], for each row of x."""
    i, j, x = ints(), ints(), Tensor((rows, width))
    total, row, more = (Tensor((width,)) for _ in range(3))
    body = Graph(
        Operator("GATHER", [x, i], [row], axis=0),
        Operator("ADD", [row, total], [more]),
        Operator("ADD", [i, i32(1)], [j]),
        inputs=[i, x, total],
        outputs=[j, x, more],
    )
    return counted(rows, body, [Tensor(x.shape), Tensor(row.shape)], slice(1, 2))


def test_what_a_loop_does_not_change_is_never_copied(scheduling):
    x, compilation = np.ones((500, 16), np.float32), compiled(summing(500))
    assert_same(compilation.run(x, x[0]), [x[0] * 501])
    if scheduling == "in the program":
        assert bytes_copied_in_loops(compilation) == 4 + 64  # the counter and the total
        assert compilation.arena_bytes < x.nbytes + 1024
        wide = compiled(summing(500, width=32))._main.declared_plan.inputs[0]
        assert (wide.is_movable, wide.is_written, wide.needs_padding) == (True, False, False)
    else:  # the body's program neither writes x nor gives it back
        (body,) = (k for k in compilation._entry_points.executables if len(k.inputs) == 3)
        assert [port.form.nbytes for port in body.outputs] == [64, 4]
        assert all(port.is_movable and not port.is_written for port in body.inputs)


def test_weights_that_a_loop_is_given_are_constants():
    i, x, weights, j, y = ints(), Tensor((1, 8)), Tensor((8, 8)), ints(), Tensor((1, 8))
    body = Graph(
        Operator("FULLY_CONNECTED", [x, weights, None], [y]),
        Operator("ADD", [i, i32(1)], [j]),
        inputs=[i, x, weights],
        outputs=[j, y, weights],
    )
    state = [Tensor((1, 8)), constant(2 * np.eye(8), np.float32)]
    compilation = compiled(counted(5, body, state, slice(1)))
    assert compilation.run(np.ones((1, 8), np.float32))[0].tolist() == [[32] * 8]
    assert compilation.arena_bytes < 8 * 8 * 4 + 4 * 64


def guarded_sum():
    """Adds table[i] to a variable for each i below its input, and so fails from 4 on."""
    main, body, (i, count), (tested, bound) = once(), [], (ints(), ints()), (ints(), ints())
    total, row, j = Variable("sum", main), ints(2), ints()
    ends = [ints(), ints()]
    main.append(
        Operator("WHILE", [i32(0), ints()], ends, cond_subgraph_index=2, body_subgraph_index=3)
    )
    result = total.read()
    body.append(Operator("GATHER", [i32([[1, 2]] * 3), i], [row], axis=0))
    accumulate(body, Variable("sum", body), row)
    body.append(Operator("ADD", [i, i32(1)], [j]))
    return write_graphs(
        Graph(*main, outputs=[result]),
        initializer(sum=[0, 0]),
        Graph(Operator("LESS", [tested, bound], [Tensor((), bool)])),
        Graph(*body, inputs=[i, count], outputs=[j, count]),
    )


@pytest.mark.parametrize("warm_runs", [0, 2])
def test_a_fault_in_a_loop_is_placed_and_changes_no_variable(compile_file, scheduling, warm_runs):
    model = compile_file(guarded_sum())
    for _ in range(warm_runs):
        model.run(np.int32(1))
    place = r"^operation 2 \(WHILE\): subgraph 3: operation 0 \(GATHER\): .*(range|outside)"
    with pytest.raises(nnexec.ExecutionError, match=place):
        model.run(np.int32(4))
    assert listed(model.run(np.int32(3))) == [[3 + warm_runs, 6 + 2 * warm_runs]]


def test_a_loop_out_of_time_changes_no_variable(scheduling):
    main, body, flag, given = once(), [], Tensor((), bool), Tensor((), bool)
    total = Variable("sum", main)
    main.append(
        Operator("WHILE", [flag], [Tensor((), bool)], cond_subgraph_index=2, body_subgraph_index=3)
    )
    result = total.read()
    accumulate(body, Variable("sum", body), i32([1, 1]))
    content = write_graphs(
        Graph(*main, outputs=[result]),
        initializer(sum=[5, 6]),
        Graph(inputs=[given], outputs=[given]),
        Graph(*body, inputs=[given], outputs=[given]),
    )
    model = compiled(content, limits=nnexec.Limits(loop_seconds=0.01))
    with pytest.raises(nnexec.DeadlineError, match=r"^operation 2 \(WHILE\): .* within 0\.01 s"):
        model.run(np.True_)
    with pytest.raises(nnexec.DeadlineError):
        nnexec.Execution(model, [np.array(True)], [None], timeout=0.01, loop_timeout=100).compute()
    assert listed(model.run(np.False_)) == [[5, 6]]


def test_only_the_arm_that_ran_is_reported(shared, scheduling):
    model = nnexec.load(shared / "models/converted/branch.f32.tflite")
    compilation = nnexec.compile(model)
    switch, image = (np.ones(each.shape, np.float32) for each in model.inputs)
    assert {step.subgraph for step in compilation.steps} == {0, 1, 2}
    for sign, arm in (1, 2), (-1, 1), (1, 2):
        execution = nnexec.Execution(compilation, [sign * switch, image], [None])
        execution.compute()
        assert {step.subgraph for step in execution.steps} == {0, arm}
        rows = compilation.profile(sign * switch, image, repeats=2)
        assert [step for step, _ in rows] == [k for k in execution.steps if k.driver != "runtime"]
        assert all(seconds > 0 for _, seconds in rows)
