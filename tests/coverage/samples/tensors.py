"""The operators that have neither weights nor subgraphs."""

import numpy as np

from tests.coverage.samples.variables import INDEX, PLACE, POSITIVE, C, N, P, Q, T, U, W
from tests.coverage.templates import sample
from tests.support.writer import VALID, type_code

FLOAT_AND_INT8 = ("", "T=qint8")
NONE = {"fused_activation_function": 0}
STRIDES = {"padding": VALID, "stride_w": 1, "stride_h": 1}

# Elementwise
sample("ADD SUB MUL", [T(2, 4), T(2, 4)], [T.out], seeds=FLOAT_AND_INT8, **NONE)
sample("ADD SUB MUL", [T(2, 4), T(4)], [T.out], fused_activation_function=3)
sample("DIV", [T(2, 4), POSITIVE(2, 4)], [T.out], seeds=FLOAT_AND_INT8, **NONE)
sample("FLOOR_DIV FLOOR_MOD", [T(2, 4), POSITIVE(2, 4)], [T.out])
sample("POW", [POSITIVE(2, 4), T(2, 4, drawn=(0, 2))], [T.out])
sample("ATAN2 MAXIMUM MINIMUM SQUARED_DIFFERENCE ADD_N", [T(2, 4), T(2, 4)], [T.out])
sample(
    "PRELU",
    [T(2, 4), W(4)],
    [T.out],
    seeds=["", "T=qint8 W=qint8", "T=quint8 W=quint8", "T=qint16 W=qint8"],
)
sample(
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
    [T.of([[1, -2, 0, 3], [0, 1, -1, 2]]), T.of([[1, 1, -1, 2], [0, 3, -2, 2]])],
    [C.out],
)
sample("LOGICAL_AND LOGICAL_OR", [C(2, 4), C(2, 4)], [C.out])
sample("LOGICAL_NOT", [C(2, 4)], [C.out])
sample("BITWISE_XOR RIGHT_SHIFT", [N(2, 4, drawn=(-7, 7)), N(2, 4, drawn=(0, 2))], [N.out])
sample("SELECT SELECT_V2", [C(2, 4), T(2, 4), T(2, 4)], [T.out])
sample("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH ELU", [T(2, 4)], [T.out])
sample("ABS NEG SIGN SQUARE SIN COS FLOOR CEIL ROUND ZEROS_LIKE", [T(2, 4)], [T.out])
sample("EXP", [T(2, 4, drawn=(-2, 2))], [T.out])
sample("LOG SQRT RSQRT", [T(2, 4, drawn=(0.6, 7))], [T.out])
sample("LOGISTIC", [T(2, 4)], [T.within(0, 1)])
sample("TANH", [T(2, 4)], [T.within(-1, 1)])
sample("GELU", [T(2, 4)], [T.out], approximate=False)
sample("LEAKY_RELU", [T(2, 4)], [T.out], alpha=0.5)
sample("FAKE_QUANT", [T(2, 4)], [T.out], min=-2, max=2.5, num_bits=4)
sample("BUCKETIZE", [T(2, 4)], [PLACE.out], boundaries=np.float32([-1, 0.5, 2]))
sample("REAL IMAG COMPLEX_ABS", [T(2, 4)], [U.out], seeds=["T=complex64", "T=complex128 U=float64"])

# Conversions
sample("CAST", [T(2, 4, drawn=(0, 7))], [U.out], all_pairs=True)
sample("BITCAST", [T(2, 4)], [U.out], seeds=["", "T=int8 U=int8"])
sample("QUANTIZE", [T(2, 4)], [U.out], seeds=["U=qint8"], all_pairs=True)
sample("DEQUANTIZE", [T(2, 4)], [U.out], seeds=["T=qint8"])
sample("DEQUANTIZE", [W(2, 32)], [U.out], seeds=["W=qint8"])

# Along axes
sample("SOFTMAX", [T(2, 4)], [T.within(0, 1)], seeds=FLOAT_AND_INT8, beta=1)
sample("LOG_SOFTMAX", [T(2, 4)], [T.within(-255 / 16, 1 / 16)])
sample("L2_NORMALIZATION", [T(2, 4)], [T.within(-1, 1)], **NONE)
sample(
    "LOCAL_RESPONSE_NORMALIZATION", [T(2, 1, 1, 4)], [T.out], radius=5, bias=1, alpha=1, beta=0.5
)
sample(
    "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN",
    [T(4, 2, drawn=(-2, 2)), P.of([1])],
    [T.out],
    keep_dims=False,
)
sample("REDUCE_ANY REDUCE_ALL", [C(8, 2), P.of([1])], [C.out], keep_dims=False)
sample("ARG_MAX ARG_MIN", [T(4, 3), P.of([1])], [PLACE.out], output_type=type_code("INT32"))
sample(
    "ARG_MAX ARG_MIN",
    [T(4, 3), P.of([1])],
    [PLACE.out],
    output_type=type_code("INT64"),
    seeds=["O=int64"],
)
sample("CUMSUM", [T(4, 2), P.of(1)], [T.out], exclusive=False)
sample("TOPK_V2", [T(2, 4), P.of(2)], [T.out, PLACE.out])
sample("UNIQUE", [T.of([1, 0, 1, -2, 0, 3])], [T.out, PLACE.out], idx_out_type=type_code("INT32"))
sample("RFFT2D", [T(2, 4), P.of([2, 4])], [U.out], seeds=["U=complex64"])
sample("SEGMENT_SUM", [T(4, 2), INDEX.of([0, 0, 1, 2])], [T.out])
sample(
    " ".join(f"UNSORTED_SEGMENT_{each}" for each in ("SUM", "PROD", "MAX", "MIN")),
    [T(4, 2), INDEX.of([1, 0, 1, 2]), P.of(3)],
    [T.out],
)

# Shapes
sample("SHAPE", [T(2, 4)], [PLACE.out], out_type=type_code("INT32"))
sample("SHAPE", [T(2, 4)], [PLACE.out], out_type=type_code("INT64"), seeds=["O=int64"])
sample("RANK", [T(2, 4)], [PLACE.out])
sample("BROADCAST_ARGS", [INDEX.of([2, 1]), INDEX.of([1, 3])], [INDEX.out])
sample("RESHAPE", [T(2, 4), P.of([4, 2])], [T.out])
sample("SQUEEZE", [T(2, 1, 4)], [T.out], squeeze_dims=[1])
sample("EXPAND_DIMS", [T(2, 4), P.of([1])], [T.out])
sample("FILL", [P.of([2, 4]), POSITIVE()], [T.out])
sample("RANGE", [T.of(1), T.of(6), T.of(2)], [T.out])
sample("ONE_HOT", [INDEX.of([1, 0, 1]), P.of(2), T.of(1), T.of(-2)], [T.out], axis=-1)
sample("WHERE", [T.of([[1, 0, 0, -1], [0, 2, 0, 1]])], [PLACE.out], seeds=["O=int64"])

# Movement
sample("TRANSPOSE", [T(2, 4), P.of([1, 0])], [T.out])
sample("BROADCAST_TO", [T(2, 1, 4), P.of([2, 3, 4])], [T.out])
sample("TILE", [T(2, 4), P.of([1, 2])], [T.out])
sample("REVERSE_V2", [T(2, 4), P.of([1])], [T.out])
sample("REVERSE_SEQUENCE", [T(2, 4), INDEX.of([3, 2])], [T.out], seq_dim=1, batch_dim=0)
sample("SLICE", [T(2, 4), P.of([0, 1]), P.of([2, 3])], [T.out])
sample("STRIDED_SLICE", [T(2, 4), P.of([0, 1]), P.of([2, 4]), P.of([1, 2])], [T.out], offset=False)
sample("GATHER", [T(4, 2), INDEX.of([1, 0, 3, 1])], [T.out], axis=0)
sample("GATHER", [T(2, 4), INDEX.of([1, 0, 3])], [T.out], axis=1)
sample("GATHER_ND", [T(4, 2), INDEX.of([[1], [0], [3]])], [T.out])
sample("CONCATENATION", [T(2, 4), T(2, 2)], [T.out], axis=1)
sample("PACK", [T(2, 4), T(2, 4)], [T.out], values_count=2, axis=1)
sample("UNPACK", [T(4, 2)], [T.out, T.out], num=2, axis=1)
sample("SPLIT", [P.of(1), T(2, 4)], [T.out, T.out], num_splits=2)
sample("SPLIT_V", [T(2, 6), P.of([2, 4]), Q.of(1)], [T.out, T.out], num_splits=2)
sample("PAD", [T(2, 4), P.of([[0, 0], [1, 1]])], [T.out])
sample("PADV2", [T(2, 4), P.of([[0, 0], [1, 1]]), T.of(1)], [T.out])
sample("MIRROR_PAD", [T(2, 4), P.of([[0, 0], [1, 1]])], [T.out], mode=0)
sample("DEPTH_TO_SPACE", [T(2, 1, 1, 8)], [T.out], block_size=2)
sample("SPACE_TO_DEPTH", [T(2, 2, 4, 1)], [T.out], block_size=2)
sample("BATCH_TO_SPACE_ND", [T(4, 2, 2), P.of([2]), Q.of([[1, 0]])], [T.out])
sample("SPACE_TO_BATCH_ND", [T(2, 3, 2), P.of([2]), Q.of([[1, 0]])], [T.out])
sample(
    "SCATTER_ND", [INDEX.of([[1], [3], [0]]), T(3, 2), INDEX.of([4, 2], is_constant=True)], [T.out]
)
sample(
    "SPARSE_TO_DENSE",
    [INDEX.of([1, 3, 4]), P.of([6]), T(3), T.of(1)],
    [T.out],
    validate_indices=False,
)
sample("DYNAMIC_UPDATE_SLICE", [T(2, 4), T(2, 2), INDEX.of([0, 1])], [T.out])
sample("MATRIX_DIAG", [T(2, 2)], [T.out])
sample("MATRIX_SET_DIAG", [T(2, 2, 2), T(2, 2)], [T.out])

# Images
sample(
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    [T(2, 2, 3, 2)],
    [T.out],
    filter_width=2,
    filter_height=2,
    **STRIDES,
)
sample(
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    [T(2, 2, 2, 1), P.of([3, 4])],
    [T.out],
    align_corners=False,
)


# Detection, text and chance
BOXES = [[0, 0, 1, 1], [0, 0.125, 1, 1], [0, 2, 1, 3], [2, 2, 3, 3]]
SUPPRESSED = [T.of(BOXES), T.of([0.5, 1, 0.25, 0.75]), P.of(3), U.of(0.5), U.of(0)]
sample("NON_MAX_SUPPRESSION_V4", SUPPRESSED, [PLACE.out, PLACE.out])
sample("NON_MAX_SUPPRESSION_V5", [*SUPPRESSED, U.of(0)], [PLACE.out, T.out, PLACE.out])
sample("SKIP_GRAM", [T(1)], [T.out], seeds=["T=string"], ngram_size=1)
sample("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", [P.of([2, 4])], [T.out], seed=3, seed2=4)
sample("MULTINOMIAL", [T(2, 4), P.of(6)], [PLACE.out], seeds=["O=int64"], seed=3, seed2=4)
