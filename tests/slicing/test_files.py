"""Levels and slices of .tflite files."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.ops import ENTRIES
from nnexec.slicing.spelling import ALTERNATIVES
from tests.slicing.checks import assert_slices_reproduce, checked_slices
from tests.support.layers import activations, conv_2d, fully_connected, noise, random_inputs
from tests.support.strategies import FAMILIES, cases
from tests.support.vectors import FULL
from tests.support.writer import VALID, Graph, Operator, Tensor, constant, write, write_graphs

ROW, IMAGE = Tensor((2, 4)), Tensor((1, 4, 4, 2))
WHOLE = Tensor((2,), np.int32)
BYTES = activations((1, 6, 6, 2), np.uint8)


def unary(name, source, *constants, shape=None, dtype=None, **options):
    output = replace(source, shape=source.shape if shape is None else shape)
    return Operator(
        name, [source, *constants], [Tensor(output.shape, dtype) if dtype else output], **options
    )


def ints(*values):
    return constant(values, np.int32)


def pointwise(*shape):
    weights = constant(np.arange(np.prod(shape)).reshape(shape), np.float32)
    steps = {"stride_h": 1, "stride_w": 1}
    return unary("CONV_2D", IMAGE, weights, None, shape=(1, 4, 4, shape[0]), padding=VALID, **steps)


def with_bias_scale(operator, factor):
    operator.inputs[2] = replace(operator.inputs[2], scale=operator.inputs[2].scale * factor)
    return operator


def strided(begin, end, **options):
    return unary("STRIDED_SLICE", IMAGE, ints(*begin), ints(*end), ints(*[1] * len(end)), **options)


def split(*sizes):
    return Operator("SPLIT_V", [ROW, ints(*sizes), ints(1)], [Tensor((2, k)) for k in sizes])


MARGINS = constant([[0, 0], [1, 1]], np.int64)
DENSE = constant(np.ones((3, 2)), np.float32)
EXPRESSED = [
    (conv_2d(BYTES, 3, 3), "CONV_2D", 1),
    (with_bias_scale(conv_2d(BYTES, 3, 3), 1.001), "CONV_2D", 1),
    (conv_2d(BYTES, 3, 3, dilation=2), "CONV_2D", 3),
    (conv_2d(activations((1, 4, 4, 2)), 3), "CONV_2D", 4),
    (pointwise(3, 1, 1, 2), "CONV_2D", 1),
    (pointwise(4, 1, 1, 1), "GROUPED_CONV_2D", 3),
    (unary("MUL", ROW, constant(2, np.float32)), "MUL", 1),
    (unary("CONCATENATION", ROW, ROW, shape=(2, 8), axis=-1), "CONCATENATION", 1),
    (unary("PAD", ROW, MARGINS, shape=(2, 6)), "PAD", 2),
    (unary("PADV2", ROW, MARGINS, constant(7, np.float32), shape=(2, 6)), "PAD_V2", 3),
    (unary("MEAN", ROW, ints(0, 1), shape=()), "MEAN", 2),
    (unary("SQUEEZE", IMAGE, shape=(4, 4, 2)), "SQUEEZE", 2),
    (unary("RESIZE_BILINEAR", IMAGE, ints(3, 5), shape=(1, 3, 5, 2)), "RESIZE_BILINEAR", 1),
    (unary("RESIZE_BILINEAR", IMAGE, ints(4, 4), align_corners=True), "RESIZE_BILINEAR", 4),
    (unary("DEQUANTIZE", Tensor((2,), np.float16), dtype=np.float32), "CAST", 3),
    (unary("CAST", Tensor((2,), np.int32), dtype=np.float32), "CAST", 3),
    (unary("CAST", ROW, dtype=np.int32), "CAST", 3),
    (unary("RSQRT", Tensor((256,), np.int8, 0.01, -128)), "RSQRT", 7),
    (unary("FILL", ints(2, 3), constant(7, np.float32), shape=(2, 3), dtype=np.float32), "FILL", 4),
    (
        strided((0, 2, 1), (0, 0, 3), shape=(1, 4, 2), ellipsis_mask=1, shrink_axis_mask=2),
        "STRIDED_SLICE",
        2,
    ),
    (strided((0, -1), (1, 0), shape=(1, 4, 2), shrink_axis_mask=2), "STRIDED_SLICE", 2),
    (
        unary(
            "BATCH_TO_SPACE_ND",
            Tensor((4, 1, 1, 2)),
            ints(2, 2),
            constant(np.zeros((2, 2)), np.int32),
            shape=(1, 2, 2, 2),
        ),
        "BATCH_TO_SPACE_ND",
        2,
    ),
    (
        unary("FULLY_CONNECTED", IMAGE, DENSE, shape=(16, 3), asymmetric_quantize_inputs=True),
        "FULLY_CONNECTED",
        1,
    ),
    (split(2, 2), "SPLIT", 3),
    (unary("PACK", ROW, ROW, shape=(2, 4, 2), axis=-1, values_count=2), "PACK", 6),
]
BEYOND = [
    (unary("ARG_MAX", ROW, ints(1), shape=(2,), dtype=np.int64), "NNAPI has no int64 type"),
    (unary("FLOOR_DIV", ROW, ROW), "NNAPI has no FLOOR_DIV"),
    (unary("DIV", WHOLE, WHOLE), "it would round down"),
    (Operator("CAST", [WHOLE], [Tensor((2,), np.uint8, 1.0)]), "it would saturate"),
    (unary("MAXIMUM", BYTES, replace(BYTES, scale=3.0)), "it would rescale"),
    (
        unary("GATHER", ROW, constant([[0], [1]], np.int32), shape=(2, 1), axis=1, batch_dims=1),
        "as NNAPI's GATHER",
    ),
    (unary("RELU", Tensor((1, 1, 1, 1, 2))), "has rank 5"),
    (unary("RELU", Tensor((0, 2))), "cannot declare an empty tensor"),
    (unary("FULLY_CONNECTED", IMAGE, DENSE, shape=(1, 4, 4, 3), keep_num_dims=True), "[16, 3]"),
    (fully_connected(activations((1, 4)), 3), "is per-channel int8"),
    (
        Operator(
            "TRANSPOSE_CONV",
            [Tensor((4,), np.int32), constant(np.ones((2, 1, 1, 2)), np.float32), IMAGE],
            [Tensor((1, 8, 8, 2))],
            stride_h=2,
            stride_w=2,
            padding=VALID,
        ),
        "might give another shape",
    ),
    (
        unary("STRIDED_SLICE", ROW, Tensor((1,), np.int32), ints(2), ints(1)),
        "might give another shape",
    ),
    (split(1, 3), "as NNAPI's SPLIT"),
    (unary("ADD", ROW, Tensor((3,))), "do not broadcast"),
]


@pytest.mark.parametrize(("operator", "name", "level"), EXPRESSED)
def test_an_operation_has_the_level_of_its_nnapi_form(operator, name, level):
    model = nnexec.load(write(operator))
    assert nnexec.min_level(model) == level
    assert [each.type for each in nnexec.slice(model, level).model.main.operations] == [name]
    assert assert_slices_reproduce(model, random_inputs(operator)) == 1


@pytest.mark.parametrize(("operator", "reason"), BEYOND)
def test_an_operation_with_no_nnapi_form_has_no_level(operator, reason):
    model = nnexec.load(write(operator))
    level = nnexec.min_level(model)
    assert (str(level), level > 8) == ("none", True)
    assert reason in nnexec.slice(model, 8).dropped[0]


def test_the_slice_breaks_ties_as_the_file_does():
    k = constant(2, np.int32)
    model = nnexec.load(
        write(Operator("TOPK_V2", [ROW, k], [Tensor((2, 2)), Tensor((2, 2), np.int32)]))
    )
    _, indices = nnexec.compile(nnexec.slice(model, 3).model).run(np.ones((2, 4), np.float32))
    assert indices.tolist() == [[0, 1], [0, 1]]


def branches(inner):
    arms = [Graph(unary(name, ROW)) for name in ("RELU", inner)]
    flag, result = Tensor((), np.bool_), Tensor(ROW.shape)
    main = Graph(
        Operator("IF", [flag, ROW], [result], then_subgraph_index=2, else_subgraph_index=3)
    )
    return nnexec.load(write_graphs(main, Graph(unary("COS", ROW)), *arms))


def test_a_branch_has_the_level_of_the_subgraphs_that_it_calls():
    model = branches("TANH")
    assert nnexec.min_level(model) == 4
    assert len(nnexec.slice(model, 4).model.subgraphs) == 3
    for flag in True, False:
        assert assert_slices_reproduce(model, [np.array(flag), np.full((2, 4), 0.5, np.float32)])
    assert nnexec.slice(branches("COS"), 8).dropped == {0: "no level: it calls subgraph 3"}


@pytest.mark.parametrize("signature", [None, (-1,)])
def test_a_loop_in_a_file(signature):
    x, limit = Tensor((1,), shape_signature=signature), constant([100], np.float32)
    main = Graph(unary("WHILE", x, cond_subgraph_index=1, body_subgraph_index=2))
    condition = Graph(unary("LESS", x, limit, dtype=np.bool_))
    model = nnexec.load(write_graphs(main, condition, Graph(unary("ADD", x, x))))
    level = nnexec.min_level(model)
    assert (level, level.runtime_only) == (4, signature is not None)
    assert assert_slices_reproduce(model, [np.float32([3])]) == (signature is None)


def test_the_slice_keeps_the_dimensions_that_may_vary():
    rows = Tensor((1, 2), shape_signature=(-1, 2))
    cut = nnexec.slice(nnexec.load(write(unary("RELU", rows))), 1)
    (result,) = nnexec.compile(cut.model).run(np.float32([[1, -2], [-3, 4]]))
    assert result.tolist() == [[1, 0], [0, 4]]


def test_a_parameter_that_arrives_at_run_time_leaves_the_shapes_after_it_unknown():
    reshape = unary("RESHAPE", ROW, Tensor((2,), np.int32), shape=(1, 1))
    model = nnexec.load(
        write(reshape, unary("ADD", *reshape.outputs, constant([1, 2], np.float32)))
    )
    assert nnexec.min_level(model) == 1
    assert nnexec.slice(model, 1).model.outputs[0].shape == (None, None)
    assert assert_slices_reproduce(model, [np.ones((2, 4), np.float32), np.int32([4, 2])])


def test_a_file_that_is_wired_wrongly_is_refused():
    first = unary("RELU", ROW)
    with pytest.raises(nnexec.ModelError, match="before it has a value"):
        nnexec.min_level(nnexec.load(write(unary("TANH", *first.outputs), first)))


def may_have_a_level(family):
    name = family.split("-")[0]
    return name not in ENTRIES or ENTRIES[name].signatures or name in ALTERNATIVES


@pytest.mark.parametrize("family", list(filter(may_have_a_level, FAMILIES)))
@settings(max_examples=settings().max_examples // 30)
@given(data=st.data())
def test_random_files(family, data):
    case = data.draw(cases(family))
    assert_slices_reproduce(nnexec.load(case.content), case.inputs)


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("mobilenet_v1_0.25_128_quant", "1"),
        ("split_concat", "3"),
        ("vww_96_int8", "4"),
        ("movenet_single_pose_lightning_ptq", "none"),
    ],
)
def test_real_files(shared, name, level):
    model = nnexec.load(shared / f"models/public/{name}.tflite")
    assert str(nnexec.min_level(model)) == level
    assert assert_slices_reproduce(model, feed(model))


def feed(model):
    rng = np.random.default_rng(0)
    return [
        rng.integers(0, 128, each.shape, np.int32)
        if each.dtype == np.int32
        else noise(each.shape, each.dtype, rng)
        for each in model.inputs
    ]


def test_the_converters_files(shared):
    pattern = "*/*.tflite" if FULL else "converted/*.f32.tflite"
    ran = 0
    for path in sorted((shared / "models").glob(pattern)):
        model = nnexec.load(path)
        try:
            nnexec.compile(model, drivers=["reference"])
        except nnexec.UnsupportedError:
            checked_slices(model)
        else:
            # A slice dequantizes these weights at run time, so the native driver declines them.
            widens = path.suffixes[-2:-1] in ([".f16"], [".fp16"], [".wo4"], [".wo8"])
            drivers = ["reference"] if widens else None
            # Attention is fused on one side of the comparison alone if a cut passes through it.
            ran += assert_slices_reproduce(model, feed(model), drivers=drivers, without="attention")
            if path.name == "transformer.f32.tflite":
                assert assert_slices_reproduce(model, feed(model), 1e-5)
    print(f"{ran} slices run")
    assert ran
