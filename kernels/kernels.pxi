# The one source of every build.

cimport cython
from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MIN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcmp, memcpy, memmove, memset
from vocabulary cimport *

include "kernel.pxi"
include "pool.pxi"
include "program.pxi"
include "rescale.pxi"
include "proof.pxi"
include "output.pxi"
include "byte_output.pxi"
include "matrix.pxi"
include "wide.pxi"
include "packing.pxi"
include "live_weights.pxi"
include "vector.pxi"
include "blocks.pxi"
include "staging.pxi"
include "convolution.pxi"
include "winograd.pxi"
include "winograd_integer.pxi"
include "winograd_float.pxi"
include "winograd_repair.pxi"
include "strips.pxi"
include "depthwise.pxi"
include "lanes.pxi"
include "fixed_point.pxi"
include "rowwise.pxi"
include "transpose.pxi"
include "unary.pxi"
include "hybrid.pxi"
include "binary.pxi"
include "pairs.pxi"
include "pooling.pxi"
include "reduction.pxi"
include "ranking.pxi"
include "softmax.pxi"
include "normalization.pxi"
include "resize.pxi"
include "lstm.pxi"
include "float_math.pxi"
include "float_maps.pxi"
include "float_reduction.pxi"
include "float_resize.pxi"
include "float_lstm.pxi"
include "float_spectrum.pxi"
include "peak.pxi"

lanes, group, tile_rows = LANES, GROUP, TILE_ROWS
staged_center = STAGED_CENTER
word_cost = 2 if HAS_LANE_PRODUCTS else 1  # of `dot_words`, beside a product of bytes
