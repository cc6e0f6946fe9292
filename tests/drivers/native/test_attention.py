"""Attention as one step, against the chain of operations on the reference driver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nnexec
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.mutants import mutants
from tests.support.transformers import GROUPINGS, LAYOUTS, Shape, attention, built
from tests.support.writer import Operator, Tensor, inputs_of

LOWEST = np.finfo(np.float32).min


def named_inputs(net, **given):
    names = (each.name for each in inputs_of(*net.operators))
    return dict(zip(names, net.inputs(), strict=True)) | given


def check(net, inputs, arithmetic="litert"):
    fused = compiled(net.content, arithmetic=arithmetic)
    (step,) = fused.steps
    assert "attention" in step.name
    assert step.operations == tuple(range(len(net.operators)))
    expected = compiled(net.content, arithmetic=arithmetic, drivers=["reference"]).run(**inputs)
    assert_same(outputs := fused.run(**inputs), expected, FLOAT_TOLERANCE / 5)
    assert_same(compiled(net.content, arithmetic=arithmetic, threads=3).run(**inputs), outputs)
    return outputs[0]


def drawn_mask(kind, shape, rng):
    rows, keys = np.arange(shape[-2])[:, None], np.arange(shape[-1])
    last = rows + rng.integers(shape[-1])
    allowed = {
        "causal": keys <= last,
        "window": (keys <= last) & (keys > last - rng.integers(1, 40)),
        "sink": (keys < 3) | (keys > last),
        "scattered": rng.random(shape) < 0.3,
        "bias": True,
    }[kind]
    bias = rng.normal(0, 2, shape) * (kind == "bias" or rng.integers(2))
    return np.where(allowed, bias, rng.choice([-1e30, LOWEST, -np.inf, -1e12])).astype(np.float32)


SHAPES = st.builds(
    Shape,
    batch=st.integers(1, 2),
    heads=st.integers(1, 3),
    group=st.integers(1, 4),
    rows=st.one_of(st.integers(1, 3), st.integers(1, 70)),
    keys=st.one_of(st.integers(1, 20), st.integers(1, 220), st.integers(500, 600)),
    depth=st.integers(1, 70),
    value_depth=st.integers(1, 70),
)


@given(
    shape=SHAPES,
    layouts=st.tuples(*[st.sampled_from(LAYOUTS)] * 2),
    grouping=st.sampled_from(GROUPINGS),
    scaled=st.sampled_from(["queries", "both", "scores"]),
    kind=st.sampled_from([None, "causal", "window", "sink", "scattered", "bias"]),
    arithmetic=st.sampled_from(["litert", "accurate"]),
    seed=st.integers(0, 999),
)
def test_any_form(isa, shape, layouts, grouping, scaled, kind, arithmetic, seed):
    rng = np.random.default_rng(seed)
    mask = kind and (rng.choice([1, shape.batch]), 1, rng.choice([1, shape.rows]), shape.keys)
    net = built(attention, shape, layouts, grouping, scaled, mask and tuple(map(int, mask)))
    given = {"mask": drawn_mask(kind, mask, rng)} if kind else {}
    check(net, named_inputs(net, **given), arithmetic)


@pytest.mark.parametrize("arithmetic", ["litert", "accurate"])
@pytest.mark.parametrize("rows", [1, 2, 40])
@pytest.mark.parametrize("value", [-1e30, -2e30, LOWEST, -np.inf, np.nan, np.inf])
def test_a_wholly_masked_row_gives_what_the_chain_gives(isa, value, rows, arithmetic):
    net = built(attention, Shape(rows=rows, keys=700), mask=(rows, 700))
    mask = np.where(np.arange(700) <= np.arange(rows)[:, None], 0, -1e30).astype(np.float32)
    mask[-1] = value
    check(net, named_inputs(net, mask=mask), arithmetic)
    mask[-1, 600:650] = -1e30
    check(net, named_inputs(net, mask=mask), arithmetic)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [1, 30])
def test_keys_that_no_row_attends_to_are_not_read(isa, rows, layout):
    net = built(attention, Shape(rows=rows, keys=1100), (layout, layout), mask=(rows, 1100))
    hidden = (np.arange(1100) < 530) | (np.arange(1100) >= 601)
    inputs = named_inputs(net, mask=np.tile(np.float32(-1e30) * hidden, (rows, 1)))
    clean = check(net, inputs)
    for name in "kv":
        np.moveaxis(inputs[name], inputs[name].shape.index(1100), 0)[hidden] = np.nan
    assert_same(compiled(net.content).run(**inputs), [clean])


@pytest.mark.parametrize("rows", [1, 30])
def test_nan_spoils_only_what_depends_on_it(isa, rows):
    net = built(attention, Shape(heads=3, rows=rows, keys=110, depth=7), LAYOUTS[::2])
    inputs = named_inputs(net)
    inputs["q"][0, 0, 1, 0] = inputs["k"][0, 2, 0, 0] = inputs["v"][0, 0, 5, 0] = np.nan
    assert np.isfinite(check(net, inputs)).any()


@pytest.mark.parametrize("rows", [1, 30])
def test_scores_that_rise_steeply_do_not_overflow(isa, rows):
    net = built(attention, Shape(heads=1, rows=rows, keys=1200, depth=1), LAYOUTS[::2])
    ramp = np.arange(-600, 600, dtype=np.float32).reshape(1, 1, -1, 1)
    check(net, named_inputs(net, k=ramp, q=np.ones((1, rows, 1, 1), np.float32)))


def test_the_scores_are_never_stored():
    net = built(attention, Shape(heads=1, rows=2000, keys=2000, depth=8))
    fused = compiled(net.content)
    (executable,) = fused._entry_points.executables
    assert executable.memory_bytes < 2**20
    assert compiled(net.content, without=["attention"]).arena_bytes > 4 * 2000**2


def test_a_quantized_model_keeps_the_chain():
    net = built(attention, Shape())
    (output,) = net.operators[-1].outputs
    net.operators.append(Operator("QUANTIZE", [output], [Tensor(output.shape, np.int16, 2**-14)]))
    assert any("softmax" in step.name for step in compiled(net.content).steps)


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("scaled", ["both", "scores"])
def test_what_only_resembles_attention_is_right_too(grouping, scaled):
    """Most sizes are equal, so that many changes leave the model valid."""
    net, fused = (
        built(attention, Shape(2, 2, 2, 4, 4, 4, 4), LAYOUTS[1:], grouping, scaled, (4, 4)),
        [],
    )
    for model, inputs, expected in mutants(net, ["attention"]):
        native = nnexec.compile(model)
        assert_same(native.run(*inputs), expected, FLOAT_TOLERANCE)
        fused.append(any("attention" in step.name for step in native.steps))
    assert 10 < sum(fused) < len(fused) - 10


@pytest.mark.parametrize(
    "name",
    [
        *(f"modern/{family}.dyn8" for family in ("bert", "vit", "whisper", "llama", "smollm")),
        *("converted/transformer.f32", "converted/transformer.dynamic"),
    ],
)
def test_converted_models_leave_no_part_of_a_pattern_behind(shared, name):
    compilation = nnexec.compile(nnexec.load(shared / f"models/{name}.tflite"))
    steps = [step for each in compilation._entry_points.executables for step in each.steps]
    apart = {step.nodes[-1].type for step in steps if len(step.nodes) == 1}
    assert apart.isdisjoint({"SOFTMAX", "BATCH_MATMUL", "RSQRT", "LOGISTIC", "BROADCAST_TO", "SUB"})
    assert any("rotary" in step.name for step in steps) == ("llama" in name or "smollm" in name)
