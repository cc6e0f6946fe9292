"""The operators that have weights or tables."""

from dataclasses import replace

import numpy as np

from tests.coverage.samples.tensors import NONE, STRIDES
from tests.coverage.samples.variables import INDEX, PLACE, B, P, T, U, W
from tests.coverage.templates import Slot, sample
from tests.support.writer import RELU

DYNAMIC = ["", "W=qint8"]
STATIC = ["T=qint8 W=qint8 B=qint32", "T=qint16 W=qint8 B=qint64"]
EVERY = [*DYNAMIC, *STATIC, "T=quint8 W=quint8 B=qint32"]
STATE = Slot("S", is_variable=True, span=(-1, 1))
TANH = {"fused_activation_function": 4}


def layer(source, weights, channels=2):
    return [source, weights, B(channels, product_of=(source, weights))]


def rnn_cell():
    return [W(4, 4), W(4, 4), B(4), STATE(2, 4)]


def lstm_cell():
    """Four gates, with no peepholes and no projection."""
    return [*(W(4, 4) for _ in range(8)), *[None] * 3, *(B(4) for _ in range(4)), None, None]


def states(count):
    return [STATE(2, 4) for _ in range(count)]


# Convolutions and products
sample("CONV_2D", layer(T(2, 2, 2, 2), W(2, 1, 2, 2)), [T.out], seeds=EVERY, **STRIDES)
DEPTHWISE = layer(T(2, 2, 2, 2), W(1, 2, 2, 2, axis=3))
sample("DEPTHWISE_CONV_2D", DEPTHWISE, [T.out], seeds=EVERY, depth_multiplier=1, **STRIDES)
DENSE = layer(T(2, 32, drawn=(-1, 1)), W(4, 32), 4)
sample("FULLY_CONNECTED", DENSE, [T.out], seeds=EVERY, **NONE)
source, weights, bias = layer(T(2, 2, 1, 2), W(2, 1, 2, 2))
TRANSPOSED = [P.of([2, 2, 2, 2]), weights, source, bias]
sample("TRANSPOSE_CONV", TRANSPOSED, [T.out], seeds=EVERY, **STRIDES)
sample("BATCH_MATMUL", [T(2, 4), W(4, 2, axis=1)], [T.out], seeds=DYNAMIC + STATIC, adj_x=False)
sample("CONV_3D", [T(2, 2, 1, 1, 2), W(2, 1, 1, 2, 2), B(2)], [T.out], stride_d=1, **STRIDES)
VOLUMES = [P.of([2, 2, 1, 1, 2]), W(2, 1, 1, 2, 2), T(2, 1, 1, 1, 2), B(2)]
sample("CONV_3D_TRANSPOSE", VOLUMES, [T.out], stride_d=1, **STRIDES)

# Recurrent
sample("RNN", [T(2, 4), *rnn_cell()], [T.out], seeds=DYNAMIC, **TANH)
sample("UNIDIRECTIONAL_SEQUENCE_RNN", [T(2, 2, 4), *rnn_cell()], [T.out], seeds=DYNAMIC, **TANH)
BOTH_RNNS = [T(2, 2, 4), *rnn_cell(), *rnn_cell(), *[None] * 3]
sample("BIDIRECTIONAL_SEQUENCE_RNN", BOTH_RNNS, [T.out, T.out], seeds=DYNAMIC, **TANH)
sample("LSTM", [T(2, 4), *lstm_cell(), *states(2)], [T.out], seeds=DYNAMIC, **TANH)
ONE_LSTM = [T(2, 2, 4), *lstm_cell(), *states(2)]
sample("UNIDIRECTIONAL_SEQUENCE_LSTM", ONE_LSTM, [T.out], seeds=DYNAMIC, **TANH)
BOTH_LSTMS = [T(2, 2, 4), *lstm_cell(), *lstm_cell(), *states(4), *[None] * 9]
sample("BIDIRECTIONAL_SEQUENCE_LSTM", BOTH_LSTMS, [T.out, T.out], seeds=DYNAMIC, **TANH)
FILTERS = [T(2, 4), W(4, 4), W(4, 2), B(4), STATE(2, 8)]
sample("SVDF", FILTERS, [T.out], seeds=DYNAMIC, rank=1, fused_activation_function=RELU)

# Lookups
ROWS = T.within(-1, 1)
sample("EMBEDDING_LOOKUP", [INDEX.of([1, 0, 3]), W(4, 32)], [ROWS], seeds=["", "T=qint8 W=qint8"])
SPARSE = [INDEX.of([1, 3, 0]), INDEX.of([[0, 0], [1, 0], [1, 1]]), INDEX.of([2, 2]), T(3), W(4, 2)]
sample("EMBEDDING_LOOKUP_SPARSE", SPARSE, [T.out], combiner=0)
HITS = replace(PLACE, usual="uint8")
sample("HASHTABLE_LOOKUP", [INDEX.of([3, 1, 0]), INDEX.of([0, 1, 3]), T(3)], [T.out, HITS])
sample("LSH_PROJECTION", [W(4, 2), T(3, 2), U(3)], [PLACE.out], seeds=["T=int32"], type=2)
LEVELS = [2, (np.int32([0, 1, 3]), np.int32([1, 0, 3]))]
sample("DENSIFY", [W(3, sparsity=((2, 4), ((0, 1), (), LEVELS)))], [W.out])
