"""Each limit refuses what is past it, and an argument moves it."""

import cProfile
import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec import Limits, UnsupportedError
from nnexec.drivers.native.lowering import table
from tests.runtime import greedy
from tests.support import large
from tests.support.checks import compiled
from tests.support.layers import activations, conv_2d
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs
from tests.tflite.test_flatbuffer import RELU, Aliased

HELD = r"copies of constants and tables .* \(Limits.arena_bytes\)"


def relu(shape, dtype=np.float32, *quantization):
    x, y = (Tensor(shape, dtype, *quantization) for _ in range(2))
    return write(Operator("RELU", [x], [y]))


def nested(depth, calls=1):
    """Each subgraph but the last calls the next."""
    graphs = []
    for number in range(1, depth + 1):
        flag, values = constant([True]), [Tensor((1,)) for _ in range(calls + 1)]
        arms = {"then_subgraph_index": number, "else_subgraph_index": number}
        steps = (Operator("IF", [flag, values[k]], [values[k + 1]], **arms) for k in range(calls))
        graphs.append(Graph(*steps))
    return write_graphs(*graphs, Graph(Operator("NEG", [Tensor((1,))], [Tensor((1,))])))


@pytest.mark.parametrize(
    ("content", "name", "needed"),
    [
        (relu((100,)), "tensor_bytes", 400),
        (relu((160,)), "arena_bytes", 1280),
        (relu((1,) * 20), "rank", 20),
        (relu((1,)), "operands", 2),
        (nested(2, calls=2), "operations", 10),
        (nested(40), "subgraph_depth", 40),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_limit_admits_just_what_it_says(content, name, needed):
    model = nnexec.load(content)
    run = nnexec.compile(model, limits=Limits(**{name: needed})).run
    assert abs(run(np.ones(model.inputs[0].shape, np.float32))[0]).min() == 1
    with pytest.raises(UnsupportedError, match=f"the limit is {needed - 1}"):
        nnexec.compile(model, limits=Limits(**{name: needed - 1}))


def test_loading_counts_before_it_reads():
    with pytest.raises(UnsupportedError, match="it has 2 operands; the limit is 1"):
        nnexec.load(relu((1,)), limits=Limits(operands=1))


def test_the_deepest_nesting_needs_no_more_stack_than_python_has():
    run = compiled(nested(100), limits=Limits(subgraph_depth=100)).run
    assert run(np.float32([2]))[0].tolist() == [-2]


def test_calls_that_double_at_each_level_are_refused():
    with pytest.raises(UnsupportedError, match="its calls expand to"):
        compiled(nested(30, calls=2))


def test_the_native_driver_leaves_what_its_kernels_cannot_count():
    content, limits = relu((2, 2**30), np.int8, 1.0), Limits(tensor_bytes=2**31)
    assert [step.driver for step in compiled(content, limits=limits).steps] == ["reference"]


def test_a_files_endless_loop_is_stopped():
    x, y = Tensor((1,), bool), Tensor((1,), bool)
    same = Graph(Operator("LOGICAL_OR", [x, x], [y]))
    loop = Graph(Operator("WHILE", [x], [y], cond_subgraph_index=1, body_subgraph_index=1))
    run = compiled(write_graphs(loop, same), limits=Limits(loop_seconds=0.01)).run
    with pytest.raises(nnexec.DeadlineError, match=r"within 0\.01 s"):
        run(np.array([True]))


@pytest.mark.parametrize(
    "given", [{"rank": 33}, {"operands": 0}, {"arena_bytes": 1e9}, {"loop_seconds": math.nan}]
)
def test_a_wrong_limit_is_named(given):
    with pytest.raises(nnexec.InputError, match=next(iter(given))):
        Limits(**given)


_CAPPED = """
import resource, sys
import numpy as np
import nnexec
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in sys.argv[1:]:
    try:
        model = nnexec.load(path)
        nnexec.compile(model).run(*(np.zeros(x.shape, x.dtype) for x in model.inputs))
    except nnexec.NnexecError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_small_files_that_ask_for_too_much_under_a_memory_cap(tmp_path):
    aliases = Aliased(Graph(inputs=RELU.inputs, outputs=RELU.inputs), Tensor=10**6).content
    padding = Operator("PAD", [Tensor((1,)), constant([[0, 2**29 - 2]], np.int32)], [Tensor((1,))])
    files = {
        "the limit is 2147483647 bytes": relu((2**20, 2**20), np.int8, 1.0),
        "it has 1000000 operands": aliases + bytes(2**24),
        "far more data than the file holds": Aliased(RELU, OperatorCode=10**5).content
        + bytes(2**24),
        "out of memory": write(padding),
    }
    paths = [tmp_path / str(k) for k in range(len(files))]
    for path, content in zip(paths, files.values(), strict=True):
        path.write_bytes(content)
    done = subprocess.run([sys.executable, "-c", _CAPPED, *paths], capture_output=True, text=True)
    assert done.stderr == ""
    for cause, line in zip(files, done.stdout.splitlines(), strict=True):
        assert cause in line


def layers_that_share_weights(count):
    weights = constant(np.ones((64, 64), np.uint8), None, 0.5)
    rows = [Tensor((1, 64), np.uint8, 1.0) for _ in range(count + 1)]
    bias = [constant(np.zeros(64), np.int32, 0.5) for _ in range(count)]
    return [
        Operator("FULLY_CONNECTED", [rows[k], weights, bias[k]], [rows[k + 1]])
        for k in range(count)
    ]


def test_shared_weights_count_only_where_a_driver_may_copy_them():
    limits, layers = Limits(arena_bytes=2**16), layers_that_share_weights(100)
    compiled(write(*layers), limits=limits)
    compiled(write(*layers[:12]), limits=limits, drivers=["hexagon"])
    with pytest.raises(UnsupportedError, match=HELD):
        compiled(write(*layers[:20]), limits=limits, drivers=["hexagon"])


def test_packed_weights_do_not_count():
    layer = conv_2d(activations((1, 16, 16, 256), np.float32), 256, 3)
    (step,) = compiled(write(layer), limits=Limits(arena_bytes=2**21)).steps
    assert "winograd" in step.name
    assert layer.inputs[1].value.nbytes > 2**21


def int16_table():
    return Operator("TANH", *([Tensor((1,), np.int16, 2**-15)] for _ in "xy"))


def one_hot():
    """Its positions and its values are spread into constants, of about 120 kB."""
    on = constant(1, np.uint8)
    inputs = [Tensor((1,), np.int32), constant(25_000, np.int32), on, on]
    return Operator("ONE_HOT", inputs, [Tensor((1, 25_000), np.uint8)], axis=-1)


@pytest.mark.parametrize("operator", [int16_table, one_hot])
@pytest.mark.parametrize("apart", [False, True], ids=["together", "in signatures"])
def test_what_each_operation_holds_is_counted(operator, apart):
    def content(count):
        if apart:
            return write_graphs(*(Graph(operator(), signature=f"s{k}") for k in range(count)))
        return write(*(operator() for _ in range(count)))

    limits = Limits(arena_bytes=2**18 + 1000)
    compiled(content(2), limits=limits)
    with pytest.raises(UnsupportedError, match=HELD):
        compiled(content(3), limits=limits)


def test_a_refusal_comes_before_the_other_operations_are_lowered(monkeypatch):
    lowered, lower = [], table.lower
    monkeypatch.setattr(table, "lower", lambda *given: lowered.append(0) or lower(*given))
    with pytest.raises(UnsupportedError, match=HELD):
        compiled(write(*(one_hot() for _ in range(100))), limits=Limits(arena_bytes=2**18))
    assert len(lowered) == 3


def test_plans_made_by_runs_do_not_add_up_to_a_refusal():
    x, y = (Tensor((1,), np.int16, 2**-15, shape_signature=(-1,)) for _ in "xy")
    run = compiled(write(Operator("TANH", [x], [y])), limits=Limits(arena_bytes=2**18)).run
    for size in range(1, 20):
        assert run(np.zeros(size, np.int16))[0].tolist() == [0] * size


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("family", greedy.FAMILIES)
def test_a_small_file_stays_within_a_multiple_of_the_limits_or_is_refused(family):
    """docs/limits.md states these multiples."""
    seeds = 60 if os.environ.get("NNEXEC_FULL_TESTS") else 6
    command = [sys.executable, "-m", "tests.runtime.greedy", family, str(seeds)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert (done.returncode, done.stderr) == (0, "")
    trials = list(map(json.loads, done.stdout.splitlines()))
    assert len(trials) == seeds
    assert not all(each["is_refused"] for each in trials)
    limits = greedy.LIMITS.arena_bytes + greedy.LIMITS.tensor_bytes
    for seed, trial in enumerate(trials):
        bound = 4 * limits + 32 * trial["constant_bytes"] + 2**15 * trial["operations"]
        assert trial["peak_bytes"] <= bound, (seed, trial)


def test_a_buffer_counts_for_each_tensor_that_names_it():
    graph = Graph(Operator("NEG", [constant(np.ones(2**18, np.float32))], [Tensor((2**18,))]))
    with pytest.raises(UnsupportedError, match="its constants expand"):
        nnexec.load(Aliased(graph, Tensor=200).content)


def test_each_signature_counts_its_subgraph():
    graphs = [Graph(*RELU.operators), Graph(*RELU.operators, signature="s")]
    model = nnexec.load(write_graphs(*graphs))
    model = replace(model, signatures=dict.fromkeys("abc", model.signatures["s"]))
    with pytest.raises(UnsupportedError, match="it has 3 operations"):
        nnexec.compile(model, limits=Limits(operations=2))


def _calls_to_plan(content):
    profile = cProfile.Profile()
    profile.runcall(compiled, content)
    return sum(each.callcount for each in profile.getstats())


@pytest.mark.parametrize("form", large.FORMS)
def test_planning_takes_calls_in_proportion_to_the_operations(form):
    assert _calls_to_plan(form(1500)) < 3.3 * _calls_to_plan(form(500))


@pytest.mark.parametrize("form", [large.tables, large.transposes])
def test_a_fused_step_stays_short(form):
    assert [len(step.operations) for step in compiled(form(128)).steps] == [64, 64]
