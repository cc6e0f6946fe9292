"""Planning for shapes, parameters and omissions that only a run reveals."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native import NativeDriver
from nnexec.drivers.native.layers import packing
from nnexec.runtime import planned
from nnexec.runtime.planning import cache, planner
from tests.runtime.graphs import F32, I32, QU8, Graph, sum_and_product, unary
from tests.support import writer
from tests.support.checks import assert_same, compiled

RNG = np.random.default_rng(0)
SAME = 1


def random_bytes(*shape):
    return RNG.integers(256, size=shape, dtype=np.uint8)


@pytest.fixture
def plans(monkeypatch):
    """Every plan that is made."""
    made, make = [], planner.Executable
    monkeypatch.setattr(planner, "Executable", lambda plan, *a: made.append(plan) or make(plan, *a))
    return made


def convolution(name="CONV_2D", image=(0, 0, 0, 8), late=False):
    """With `late`, the stride and the dilation are inputs."""
    graph = Graph()
    x = graph.input(QU8, image, 0.5, 120)
    stride, dilation = (graph.input("INT32"), graph.input("INT32")) if late else (1, 1)
    weights = graph.constant(random_bytes(8 if name == "CONV_2D" else 1, 3, 3, 8), 0.25, 130)
    bias = graph.constant(np.arange(8, dtype=np.int32), 0.125)
    multiplier = [] if name == "CONV_2D" else [1]
    inputs = [x, weights, bias, SAME, stride, stride, *multiplier, 0, False, dilation, dilation]
    return graph.finish(graph.add(name, inputs, (QU8, (), 64.0, 128)))


@pytest.mark.parametrize("shape", [(3,), (2, 5), (1, 2, 3, 4), (0, 3)])
def test_an_unknown_rank_comes_from_the_arrays(shape):
    a, b = RNG.random((2, *shape), np.float32)
    assert_same(nnexec.compile(sum_and_product(())).run(a, b), [a + b, a * b])


def test_the_type_and_the_known_dimensions_still_bind():
    run = nnexec.compile(unary("RELU", shape=(0, 3))).run
    run(np.ones((2, 3), np.float32))
    with pytest.raises(nnexec.InputError, match="is int32"):
        run(np.ones((2, 3), np.int32))
    with pytest.raises(nnexec.InputError, match=r"shape \[2, 4\], but .* shape \[\?, 3\]"):
        run(np.ones((2, 4), np.float32))


@pytest.mark.parametrize(
    ("sizes", "result", "message"),
    [((2, 3), (0,), "broadcast"), ((2, 2), (5,), r"shape \[2\], but is declared as \[5\]")],
)
def test_shapes_that_break_a_rule_fail_the_run_and_not_the_next(sizes, result, message):
    run = nnexec.compile(sum_and_product((0,), result)).run
    with pytest.raises(nnexec.ExecutionError, match=rf"operation \d \(.*{message}") as failure:
        run(*(np.ones(size, np.float32) for size in sizes))
    assert failure.value.code is nnexec.ResultCode.OP_FAILED
    assert run(*np.ones((2, 5), np.float32))[0].tolist() == [2] * 5


def test_each_shape_is_planned_once(plans):
    run = nnexec.compile(sum_and_product((0,))).run
    for size in 2, 3, 2, 3, 2:
        run(*np.ones((2, size), np.float32))
    assert [plan.inputs[0].shape for plan in plans] == [(2,), (3,)]


def test_known_shapes_are_planned_when_compiling(plans):
    run = nnexec.compile(sum_and_product((4,), result=())).run
    assert len(plans) == 1
    run(*np.ones((2, 4), np.float32))
    assert len(plans) == 1


def test_the_oldest_plans_are_dropped(plans):
    run = nnexec.compile(unary("RELU"), limits=nnexec.Limits(cached_plans=3)).run
    for size in 1, 2, 3, 4, 2, 3, 4, 1:
        run(np.ones(size, np.float32))
    assert [plan.inputs[0].size for plan in plans] == [1, 2, 3, 4, 1]


def test_plans_are_dropped_when_they_take_too_much_memory(plans, monkeypatch):
    """A cycle of shapes that is a little too long still finds most of its plans."""
    compilation = nnexec.compile(unary("RELU"), limits=nnexec.Limits(cached_plans=1000))
    compilation.run(np.ones(1, np.float32))
    size = compilation._main.plan_for(((1,),)).nbytes
    monkeypatch.setattr(cache, "BYTES_PER_PLAN", size // 10)
    compilation = nnexec.compile(unary("RELU"), limits=nnexec.Limits(cached_plans=1000))
    for _ in range(4):
        plans.clear()
        for length in range(1, 111):
            compilation.run(np.ones(length, np.float32))
    assert 10 <= len(plans) < 40
    assert sum(bool(compilation._main.plan_for(((n,),))) for n in range(111)) <= 100


def test_all_plans_share_the_packed_weights(monkeypatch):
    packed, make = [], packing._pack_panels
    monkeypatch.setattr(packing, "_pack_panels", lambda *a: packed.append(make(*a)) or packed[-1])
    model = convolution()
    native = nnexec.compile(model, drivers=["native"], without=["winograd"])
    reference = nnexec.compile(model, drivers=["reference"])
    for side in 4, 9, 16:
        image = random_bytes(1, side, side, 8)
        assert_same(native.run(image), reference.run(image))
    assert len(list(filter(None, packed))) == 1


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("order", [1, -1])
def test_strides_and_dilations_may_change_between_runs(name, order):
    model, image = convolution(name, (1, 11, 11, 8), late=True), random_bytes(1, 11, 11, 8)
    native, reference = (nnexec.compile(model, drivers=[d]) for d in ("native", "reference"))
    for stride, dilation in [(1, 1), (2, 1), (1, 2), (3, 2)][::order]:
        arrays = image, np.int32(stride), np.int32(dilation)
        assert native.run(*arrays)[0].shape[1] == -(-11 // stride)
        assert_same(native.run(*arrays), reference.run(*arrays))


def test_a_transposed_convolutions_strides_may_change_between_runs():
    graph = Graph()
    x, stride = graph.input(QU8, (1, 5, 5, 8), 0.5, 120), graph.input("INT32")
    weights = graph.constant(random_bytes(8, 3, 3, 8), 0.25, 130)
    bias = graph.constant(np.arange(8, dtype=np.int32), 0.125)
    inputs = [x, weights, bias, 0, 0, 0, 0, stride, stride, 0, False]
    model = graph.finish(graph.add("TRANSPOSE_CONV_2D", inputs, (QU8, (), 64.0, 128)))
    native, reference = (nnexec.compile(model, drivers=[d]) for d in ("native", "reference"))
    for stride in 1, 2, 3, 1:
        arrays = random_bytes(1, 5, 5, 8), np.int32(stride)
        assert_same(native.run(*arrays), reference.run(*arrays))


def computed_reshape():
    """Reshapes 2x to `shape` + 1, and applies RELU."""
    graph = Graph()
    x, shape = graph.input(F32, (12,)), graph.input(I32, (2,))
    doubled = graph.add("ADD", [x, x, 0], (F32, ()))
    shape = graph.add("ADD", [shape, np.int32([1]), 0], (I32, ()))
    reshaped = graph.add("RESHAPE", [doubled, shape], (F32, ()))
    return graph.finish(graph.add("RELU", [reshaped], (F32, ()))), doubled


def test_a_parameter_may_be_computed_by_the_model():
    model, doubled = computed_reshape()
    run, x = nnexec.compile(model, keep=[doubled, 0]).run, np.arange(-4, 8, dtype=np.float32)
    for shape in (3, 4), (2, 6), (3, 4):
        expected = [np.maximum(2 * x, 0).reshape(shape), 2 * x, x]
        assert_same(run(x, np.int32(shape) - 1), expected)


def test_steps_tell_what_is_planned_and_what_waits():
    compilation = nnexec.compile(computed_reshape()[0])
    assert [(step.driver, step.operations) for step in compilation.steps] == [
        ("native", (0,)),
        ("native", (1,)),
        ("runtime", (2,)),
        ("runtime", (3,)),
    ]
    rows = compilation.profile(np.ones(12, np.float32), np.int32([2, 3]), repeats=2)
    assert [step.operations for step, _ in rows] == [(0,), (1,), (2,), (3,)]
    assert all(seconds > 0 and step.driver != "runtime" for step, seconds in rows)


def test_a_file_may_take_a_parameter_at_run_time():
    x, shape, y = writer.Tensor((6,)), writer.Tensor((2,), np.int32), writer.Tensor((6, 1))
    run = compiled(writer.write(writer.Operator("RESHAPE", [x, shape], [y]))).run
    values = np.arange(6, dtype=np.float32)
    assert_same(run(values, np.int32([2, 3])), [values.reshape(2, 3)])
    assert_same(run(values, np.int32([3, 2]).astype(">i4")), [values.reshape(3, 2)])


@pytest.mark.parametrize("declared", [(2,), (5,), ()], ids=["known", "unfit", "unknown"])
def test_an_optional_input_may_be_omitted(declared):
    graph = Graph()
    inputs = [graph.input(F32, (2, 3)), graph.input(I32, declared)]
    run = nnexec.compile(graph.finish(graph.add("TRANSPOSE", inputs, (F32, ())))).run
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_same(run(x, None), [x.T])
    if declared != (5,):
        assert_same(run(x, np.int32([0, 1])), [x])
    with pytest.raises(nnexec.ExecutionError, match="operand 0, is omitted but is needed"):
        run(None, None)


def test_a_files_inputs_cannot_be_omitted(model):
    with pytest.raises(nnexec.InputError, match="input 1 'b' is None"):
        nnexec.compile(model).run(np.ones((2, 3), np.int32), None)


def suppression():
    """Doubles the scores of the boxes that survive."""
    graph = Graph()
    inputs = [graph.input(F32, (2, 2)), np.float32([[0, 0, 1, 1] * 2, [5, 5, 6, 6] * 2])]
    inputs += [np.int32([0, 0]), 0.5, -1, 0, 0.4, 1.0, 0.0]
    scores, *_ = graph.add("BOX_WITH_NMS_LIMIT", inputs, (F32, ()), (F32, ()), (I32, ()), (I32, ()))
    return graph.finish(graph.add("ADD", [scores, scores, 0], (F32, ())))


def test_shapes_may_depend_on_data_and_be_empty():
    run = nnexec.compile(suppression()).run
    for scores, kept in ((0.75, 0.625), [1.5, 1.25]), ((0.25, 0.25), []), ((0.25, 0.75), [1.5]):
        assert_same(run(np.float32([[0, score] for score in scores])), [np.float32(kept)])


def test_only_the_reference_takes_shapes_from_data():
    with pytest.raises(nnexec.UnsupportedError, match=r"operation 0 \(BOX_WITH_NMS_LIMIT\)"):
        nnexec.compile(suppression(), drivers=["native"])


@pytest.fixture
def no_native_relu(monkeypatch):
    monkeypatch.setattr(NativeDriver, "refusal", lambda _, n: "no" if n.type == "RELU" else None)


@pytest.mark.usefixtures("no_native_relu")
def test_an_unclaimed_operation_is_refused_once_its_shapes_are_known():
    graph = Graph()
    total = graph.add("ADD", [graph.input(F32, ()), np.float32([1]), 0], (F32, (3,)))
    with pytest.raises(nnexec.UnsupportedError, match=r"operation 1 \(RELU\) on native"):
        nnexec.compile(graph.finish(graph.add("RELU", [total], (F32, ()))), drivers=["native"])
    run = nnexec.compile(unary("RELU"), drivers=["native"]).run
    with pytest.raises(nnexec.UnsupportedError, match=r"operation 0 \(RELU\) on native"):
        run(np.ones(2, np.float32))


def test_out_must_have_the_shape_that_comes_out():
    run, x = nnexec.compile(unary("RELU")).run, np.float32([-1, 2, 3])
    out = [np.empty(3, np.float32)]
    assert run(x, out=out)[0] is out[0]
    assert out[0].tolist() == [0, 2, 3]
    with pytest.raises(nnexec.OutputSizeError, match=r"needs 12 bytes, for shape \[3\]"):
        run(x, out=[np.empty(2, np.float32)])
    with pytest.raises(nnexec.ExecutionError, match=r"shape \[3\], but is given shape \[4\]"):
        run(x, out=[np.empty(4, np.float32)])
    with pytest.raises(nnexec.InputError, match=r"must be .* shape \[3\]"):
        nnexec.compile(unary("RELU", shape=(3,), result=())).run(x, out=[np.empty(4, np.float32)])


def test_a_vast_input_is_refused_before_it_is_copied():
    with pytest.raises(nnexec.UnsupportedError, match="the limit is"):
        nnexec.compile(unary("RELU")).run(np.broadcast_to(np.float32(0), (2**20, 2**20)))


def test_running_out_of_memory_has_its_code(monkeypatch):
    def refuse(size):
        raise MemoryError

    monkeypatch.setattr(planned, "allocate", refuse)
    run = nnexec.compile(unary("RELU")).run
    with pytest.raises(nnexec.ExecutionError) as failure:
        run(np.ones(2, np.float32))
    assert failure.value.code is nnexec.ResultCode.OUT_OF_MEMORY


def test_many_threads_plan_and_run_many_shapes():
    limits = nnexec.Limits(cached_plans=4)
    model = convolution()
    images = [random_bytes(1, side, 5, 8) for side in range(1, 13)]
    expected = list(map(nnexec.compile(model, drivers=["reference"]).run, images))
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(nnexec.compile(model, threads=2, limits=limits).run, images * 10)
        for outputs, wanted in zip(results, expected * 10, strict=True):
            assert_same(outputs, wanted)
