"""StableHLO's operations as PyTorch's converter writes them, and the Hadamard rotation."""

import numpy as np
import pytest

from tests.drivers.native.test_floats import sprinkled
from tests.drivers.native.test_long_rows import check
from tests.support.comparators import comparator
from tests.support.strategies.stablehlo import body
from tests.support.writer import Operator, Tensor, constant

STRAYS = [-1, 50, 2**32, 2**63 - 1, -(2**63)]


def positions():
    """Along an axis of 50, with repeats."""
    return np.append(np.random.default_rng(0).integers(0, 50, 55), STRAYS)[:, None]


def scatter(source, indices, updates, function):
    options = {
        "update_window_dims": np.int64([0, 2]),
        "inserted_window_dims": np.int64([1]),
        "scatter_dims_to_operand_dims": np.int64([1]),
        "index_vector_dim": 1,
        "update_computation_subgraph_index": body(function),
    }
    return Operator("STABLEHLO_SCATTER", [source, indices, updates], [Tensor(())], **options)


@pytest.mark.parametrize("function", [None, "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
@pytest.mark.parametrize("width", [1, 333])
def test_a_scatter_takes_updates_in_order_and_drops_strays(isa, function, width):
    inputs = [sprinkled(4, 50, width), positions(), sprinkled(4, 60, width)]
    tensors = (Tensor(each.shape, each.dtype.type) for each in inputs)
    check(scatter(*tensors, function), inputs=inputs, runs=2)


def test_a_tensor_may_be_scattered_into_itself(isa):
    source, indices = Tensor((1, 50, 9)), constant(np.arange(50)[::-1, None], np.int32)
    check(scatter(source, indices, source, "STABLEHLO_ADD"))


@pytest.mark.parametrize("length", [1, 7])
def test_a_gather_clamps_its_starts(isa, length):
    inputs = [sprinkled(4, 50, 333), positions()]
    options = {
        "offset_dims": np.int64([0, 2, 3]),
        "start_index_map": np.int64([1]),
        "index_vector_dim": 1,
    }
    tensors = [Tensor(each.shape, each.dtype.type) for each in inputs]
    output = Tensor((4, 60, length, 333))
    gather = Operator(
        "STABLEHLO_GATHER", tensors, [output], slice_sizes=np.int64([4, length, 333]), **options
    )
    check(gather, inputs=inputs)


@pytest.mark.parametrize("function", ["STABLEHLO_ADD", "STABLEHLO_MAXIMUM"])
def test_a_pool_of_volumes(isa, function):
    options = {
        "window_dimensions": np.int64([1, 1, 2, 3, 3]),
        "window_strides": np.int64([1, 1, 2, 2, 1]),
        "window_dilations": np.int64([1, 1, 1, 1, 2]),
        "padding": np.int64([0, 0, 0, 0, 0, 1, 1, 1, 2, 2]),
        "body_subgraph_index": body(function),
    }
    inputs = Tensor((2, 5, 9, 20, 70)), constant(-0.5, np.float32)
    pool = Operator("STABLEHLO_REDUCE_WINDOW", inputs, [Tensor(())], **options)
    check(pool, inputs=[sprinkled(2, 5, 9, 20, 70)])


@pytest.mark.parametrize("style", ["converted", "canonical", "builtin", "plain"])
@pytest.mark.parametrize("descends", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_sort_with_its_indices(isa, style, descends, axis):
    values = np.round(sprinkled(70, 301))
    values[3, ::7] = -np.nan
    inputs = [values, np.indices(values.shape, np.int32)[axis]]
    region = comparator([np.float32, np.int32], [descends], style)
    tensors, outputs = ([Tensor(k, each.dtype.type) for each in inputs] for k in (values.shape, ()))
    sort = Operator(
        "STABLEHLO_SORT", tensors, outputs, dimension=axis, comparator_subgraph_index=region
    )
    check(sort, inputs=inputs)


@pytest.mark.parametrize("size", [2**bits for bits in (0, 1, 2, 3, 4, 5, 6, 12)])
def test_hadamard_rotation(isa, size):
    values = np.random.default_rng(size).normal(0, 1, (7, 3 * size)).astype(np.float32)
    values[2, 1], values[5, -1] = np.nan, np.inf
    options = {"hadamard_size": size, "random_binary_vector": [1] * size}
    rotate = Operator("aeq.hadamard_rotation", [Tensor(values.shape)], [Tensor(())], custom=options)
    check(rotate, inputs=[values])
