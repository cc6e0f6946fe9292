"""Weights of 4 and 2 bits, with a scale for each channel or block. They stay packed."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import nnexec
import nnexec.litert
from tests.support.checks import FLOAT_TOLERANCE, assert_same, compiled
from tests.support.memory import tracing
from tests.support.writer import Operator, Tensor, constant, subbyte, write


def layer(name, source, weights, **options):
    """With a bias of zero, which LiteRT's CONV_2D needs."""
    if name == "CONV_2D":
        options |= {"stride_w": 1, "stride_h": 1}
    inputs = [source, weights, constant(np.zeros(weights.shape[0]), np.float32)]
    return write(Operator(name, inputs, [Tensor(())], **options))


def blocks(values, size=32, dtype="INT4"):
    grid = len(values), -(-values.shape[1] // size)
    scales = np.random.default_rng(1).uniform(0.01, 0.1, grid).astype(np.float16)
    return subbyte(values, dtype, constant(scales), block=size)


@pytest.mark.parametrize("dtype", ["INT4", "INT2"])
@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize("zero_point", [0, 1, 40])
def test_narrow_weights_give_the_bits_of_int8_ones(isa, name, dtype, zero_point):
    rng, half = np.random.default_rng(0), 2 ** (int(dtype[-1]) - 1)
    shape = (37, 3, 3, 12) if name == "CONV_2D" else (37, 12)
    values, scales = rng.integers(-half, half, shape), rng.uniform(0.1, 1, 37)
    image = rng.normal(0, 1, (1, 5, 5, 12)).astype(np.float32)
    narrow, wide = (
        compiled(layer(name, Tensor(image.shape), weights)).run(image)
        for weights in (
            subbyte(values, dtype, scales, zero_point),
            constant(values, np.int8, scales, zero_point),
        )
    )
    assert_same(narrow, wide)


@pytest.mark.parametrize("size", [32, 128])
def test_blocks_of_a_size_quantize_the_input_as_default_litert_does(isa, size):
    """The reference kernels refuse these, and XNNPACK rounds the scales to bfloat16."""
    rng = np.random.default_rng(0)
    rows = np.round(rng.normal(1, 6, (9, 256))).astype(np.float32)  # it has ties
    content = layer(
        "FULLY_CONNECTED", Tensor(rows.shape), blocks(rng.integers(-8, 8, (40, 256)), size)
    )
    litert = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    litert.allocate_tensors()
    litert.set_tensor(0, rows)
    litert.invoke()
    expected = litert.get_tensor(litert.get_output_details()[0]["index"])
    for drivers in ["native"], ["reference"]:
        assert_same(compiled(content, drivers=drivers).run(rows), [expected], FLOAT_TOLERANCE)


def test_the_largest_products_do_not_saturate(isa):
    rows = np.float32([[1] * 64, [-1] * 64, [0] * 64])
    weights = subbyte(
        [[7] * 64, [-8] * 64], "INT4", constant(np.ones((2, 2), np.float16)), block=32
    )
    actual = compiled(layer("FULLY_CONNECTED", Tensor(rows.shape), weights)).run(rows)
    assert_same(actual, [np.float32([[448, -512], [-448, 512], [0, 0]])], 1e-6)
    assert not actual[0][2].any()


@pytest.mark.parametrize(("dtype", "is_blockwise"), [("INT4", 0), ("INT4", 1), ("INT2", 0)])
def test_weights_stay_packed(dtype, is_blockwise):
    """One table serves a lookup, and layers of one row and of many."""
    values = np.random.default_rng(0).integers(-2, 2, (4096, 1024))
    table = blocks(values) if is_blockwise else subbyte(values, dtype, np.ones(4096))
    content = write(
        Operator("EMBEDDING_LOOKUP", [Tensor((2,), np.int32), table], [Tensor(())]),
        *(Operator("FULLY_CONNECTED", [Tensor((k, 1024)), table], [Tensor(())]) for k in (1, 9)),
    )
    with tracing() as traced:
        model = nnexec.compile(nnexec.load(content))
    assert traced.held < values.size / 4
    assert traced.peak < values.size
    weights = {call.kernel.parts[0] for step in model.steps[1:] for call in step.calls[1:]}
    (size,) = (each.allocated_bytes for each in weights)
    assert size < 1.02 * values.size * (int(dtype[-1]) + is_blockwise) / 8


def test_whoever_else_reads_packed_weights_gets_their_values():
    values = np.random.default_rng(0).integers(-8, 8, (3, 4), np.int8)
    content = layer("FULLY_CONNECTED", Tensor((1, 4)), subbyte(values, "INT4", 0.5))
    row, seen = np.ones((1, 4), np.float32), []

    class Watcher(nnexec.drivers.Driver):
        name, prepare, execute = "watcher", None, None

        def refusal(self, node):
            seen.append(node.inputs[1].value)
            return "it only watches"

    expected = compiled(content).run(row)
    assert_same(compiled(content, keep=[1]).run(row), [*expected, values])
    assert_same(compiled(content, drivers=[Watcher(), "native"]).run(row), expected)
    interpreter = nnexec.litert.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    assert_same([seen[0], interpreter.get_tensor(1)], [values, values])


@pytest.mark.parametrize("index", [-1, 3])
def test_a_lookup_outside_the_table_is_an_error(index):
    inputs = [Tensor((1,), np.int32), blocks(np.ones((3, 32), int))]
    model = compiled(write(Operator("EMBEDDING_LOOKUP", inputs, [Tensor(())])), drivers=["native"])
    with pytest.raises(
        nnexec.ExecutionError, match=rf"LOOKUP.*'t0', has {index} at \[0\].* 0 to 2"
    ):
        model.run(np.int32([index]))


@pytest.mark.parametrize(
    ("scales", "block", "cause"),
    [
        (constant([[1]], np.float16), 2, r"blocks, of \[1, 2\], need scales of shape \[1, 2\]"),
        (constant([[1]], np.int8), 4, "but have int8"),
        (constant([[1]], np.float16), 0, r"blocks, of \[1, 0\], do not suit"),
        (constant([[1]], np.float16), (4,), r"blocks, of \[4\], do not suit its shape, \[1, 4\]"),
        (Tensor((1, 1), np.float16), 4, "int4 with blockwise scales that are no constants"),
    ],
)
def test_broken_blocks_are_named(scales, block, cause):
    weights = subbyte([[1, 2, 3, 4]], "INT4", scales, block=block)
    with pytest.raises(nnexec.NnexecError, match=cause):
        compiled(layer("FULLY_CONNECTED", Tensor((1, 4)), weights))
