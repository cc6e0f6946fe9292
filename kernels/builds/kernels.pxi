# The one source of every build.

cimport cython
from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MIN
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcmp, memcpy, memmove, memset
from simd.vocabulary cimport *

include "core/all.pxi"
include "math/all.pxi"
include "epilogue/all.pxi"
include "gemm/all.pxi"
include "convolution/all.pxi"
include "movement/all.pxi"
include "elementwise/all.pxi"
include "reduce/all.pxi"
include "sequence/all.pxi"
include "attention/all.pxi"
include "builds/functions.pxi"
include "host/peak.pxi"

lanes, group, tile_rows = LANES, GROUP, TILE_ROWS
streamed_rows = STREAMED_ROWS
staged_center = STAGED_CENTER
word_cost = 2 if HAS_LANE_PRODUCTS else 1  # of `dot_words`, beside a product of bytes
