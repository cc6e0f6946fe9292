# Weights that arrive at run time. The product packs them a panel at a time, in its scratch.

from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset


@cython.final
cdef class RuntimeWeights(WeightsOwner):
    """For each image, a matrix of [depth, channels]. One of float32 may be `by_channel` instead."""

    def __init__(self, depth, channels, Coding coding, int input_zero_point, bint by_channel):
        cdef Elements kind = FLOATS if coding.item_bytes == 4 else BYTES if GROUP == 4 else WORDS
        self.begin(kind, channels, 1, 1, depth)
        cdef Weights* data = self.data
        data.source, data.coding = OPERAND_BY_CHANNEL if by_channel else OPERAND_BY_DEPTH, coding
        data.input_zero_point = input_zero_point - self.input_center
        data.excess = coding.zero_point - 128 if kind == BYTES else 0
        data.image_bytes = depth * channels * coding.item_bytes
        memset(data.zeros, (coding.zero_point - data.excess) ^ coding.flip, PANEL)
        self.scratch_bytes = 2 * round_up(data.lane_groups, 4) * VECTOR_BYTES


cdef inline void pack_byte_panel(
    const Weights* weights, vec* target, vec* bias, const uint8_t* source, int vectors
) noexcept nogil:
    """Also takes the input's zero point out of the bias."""
    cdef vec flip = splat_staged(weights.coding.flip ^ (128 if GROUP == 4 else 0))
    cdef vec_words center = as_words(splat_words(weights.coding.zero_point))
    cdef vec zero_point = splat_staged(weights.input_zero_point)
    cdef const uint8_t* rows[GROUP]
    cdef vec totals[2]
    cdef Py_ssize_t depth = weights.length, channels = weights.channels, k
    cdef int i, j
    for j in range(vectors):
        totals[j] = splat(-weights.input_zero_point * weights.excess * depth)
    for k from 0 <= k < depth by GROUP:
        for i in range(GROUP):
            rows[i] = source + (k + i) * channels if k + i < depth else <uint8_t*>weights.zeros
        interleave(target, rows, 0, flip, vectors)
        for j in range(vectors):
            if GROUP == 2:
                target[j] = <vec>(as_words(target[j]) - center)
            totals[j] = dot(totals[j], zero_point, target[j])
        target += vectors
    for j in range(vectors):
        bias[j] = bias[j] - totals[j]


cdef inline void transpose_float_panel(
    vec* target, const uint8_t* source, Py_ssize_t depth, Py_ssize_t width
) noexcept nogil:
    """From `width` rows of `depth` floats, in squares of four. Spare lanes repeat the last row."""
    cdef Py_ssize_t lanes = vectors_for(width) * LANES, channel, k
    cdef const uint8_t* rows[4]
    cdef uint8_t square[64]
    cdef int i
    for channel from 0 <= channel < lanes by 4:
        for i in range(4):
            rows[i] = source + 4 * depth * min(channel + i, width - 1)
        for k from 0 <= k < depth by 4:
            for i in range(4):
                memcpy(square + 16 * i, rows[i] + 4 * k, 16)
            transpose_square(square, 4)
            for i in range(4):
                memcpy(<float*>target + (k + i) * lanes + channel, square + 16 * i, 16)


cdef out_of_line pack_runtime_panel(
    const Weights* weights, vec* target, vec* bias, const uint8_t* matrix, Py_ssize_t panel
) noexcept nogil:
    cdef Py_ssize_t depth = weights.length, channels = weights.channels, first = panel * PANEL, k
    cdef int vectors = vectors_for(channels - first), j
    if weights.source == OPERAND_BY_CHANNEL:
        matrix += 4 * first * depth
        transpose_float_panel(target, matrix, depth, min(channels - first, PANEL))
    elif weights.kind == FLOATS:
        for k in range(depth):
            for j in range(vectors):
                target[k * vectors + j] = load(matrix + 4 * (k * channels + first + j * LANES))
    elif vectors == 2:
        pack_byte_panel(weights, target, bias, matrix + first, 2)
    else:
        pack_byte_panel(weights, target, bias, matrix + first, 1)
