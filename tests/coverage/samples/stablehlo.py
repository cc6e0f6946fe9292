"""The StableHLO operators, and the two of LiteRT's own that they are made of."""

from dataclasses import replace

import numpy as np

from tests.coverage.samples.variables import INDEX, N, P, T, U
from tests.coverage.templates import body, sample
from tests.support.writer import Operator

WIDE = replace(P, usual="int64")


def _sum():
    return body(Operator("STABLEHLO_ADD", [T(), T()], [T()]))


def _lists(**options):
    return {name: np.array(values, np.int64) for name, values in options.items()}


ARITHMETIC = "STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM"
sample(ARITHMETIC, [T(2, 4), T(2, 4)], [T.out])
sample("STABLEHLO_AND STABLEHLO_SHIFT_LEFT", [N(2, 4), N(2, 4, drawn=(0, 2), counts=True)], [N.out])
sample(
    "STABLEHLO_PAD",
    [T(2, 4), T.of(1)],
    [T.out],
    **_lists(edge_padding_low=[0, 1], edge_padding_high=[0, -1], interior_padding=[1, 0]),
)
sample(
    "STABLEHLO_GATHER",
    [T(4, 2), INDEX.of([[1], [0], [3]])],
    [T(3, 2)],
    index_vector_dim=1,
    **_lists(offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0], slice_sizes=[1, 2]),
)
sample(
    "STABLEHLO_SCATTER",
    [T(4, 2), INDEX.of([[1], [3]]), T(2, 2)],
    [T.out],
    _sum(),
    index_vector_dim=1,
    update_computation_subgraph_index=1,
    **_lists(update_window_dims=[1], inserted_window_dims=[0], scatter_dims_to_operand_dims=[0]),
)
sample(
    "STABLEHLO_REDUCE_WINDOW",
    [T(2, 4), T.of(0)],
    [T.out],
    _sum(),
    body_subgraph_index=1,
    **_lists(window_dimensions=[1, 2], window_strides=[1, 1], padding=[0] * 4),
    **_lists(base_dilations=[1, 1], window_dilations=[1, 1]),
)
WINDOW = [WIDE.of([1, 2]), WIDE.of([1, 1]), WIDE.of([1, 1])]
sample("REDUCE_WINDOW", [T(2, 4), T.of(0), *WINDOW], [T.out], reduce_function=1)
sample("DILATE", [T(4), P.of([2]), T.of(1)], [T.out])
sample(
    "STABLEHLO_RNG_BIT_GENERATOR",
    [T.of([1, 2])],
    [T(2), U(2, 4)],
    seeds=["T=uint64 U=uint32"],
    algorithm=0,
)
