# The weights of a float32 layer, kept as the float16 or the integers that the file dequantizes.
#
# A vector of float16 holds one term's weights for a whole panel. With integers, a lane holds four
# or eight successive weights of one channel, the first in its low bits, and a panel is two vectors.

from libc.stdint cimport uint8_t

cdef enum:
    NARROW_STEP = 16  # terms; a panel and a block have whole steps


@cython.final
cdef class NarrowFloatWeights(WeightsOwner):
    def __init__(self, channels, depth, int bits, panels, Py_ssize_t block_values, scales):
        """`scales` is float32, [panels, blocks, PANEL]. A block is a power of two of at least a
        step, or all of a channel. `bits` is 16, 8 or 4."""
        self.begin(FLOATS, channels, 1, 1, depth)
        cdef Weights* data = self.data
        data.source, data.bits = NARROW_FLOAT_CONSTANT, bits
        data.lane_groups = round_up(depth, NARROW_STEP)
        data.block_values = data.lane_groups if block_values >= depth else block_values
        if data.block_values < data.lane_groups and (
            block_values < NARROW_STEP or block_values & (block_values - 1)
        ):
            raise BufferError(f"blocks of {block_values} weights do not suit the kernel")
        cdef Py_ssize_t lanes = self.panel_count * PANEL
        self.link(&data.panels, self.borrow(panels, lanes * data.lane_groups * bits // 8))
        self.link(
            &data.block_scales,
            self.borrow(scales, 4 * lanes * divide_up(data.lane_groups, data.block_values)),
        )


cdef inline vec narrow_float(const vec* weights, int term, int half, int bits) noexcept nogil:
    cdef int each = 32 // bits
    if bits == 16:
        return as_bits(load_halves(<const uint8_t*>(weights + term) + half * 2 * LANES))
    cdef vec lanes = weights[term // each * 2 + half] << 32 - bits * (term % each + 1)
    return as_bits(to_float(lanes >> 32 - bits))


cdef inline void add_narrow_term(
    vec* tile, const float* left, Py_ssize_t stride, const vec* weights, int at, int rows, int bits
) noexcept nogil:
    """Fewer rows split their sums, so that there are always eight to hide the latency."""
    cdef vec low = narrow_float(weights, at, 0, bits), high = narrow_float(weights, at, 1, bits)
    cdef vec* sums = tile + 2 * rows * (at % (STREAMED_ROWS // rows))
    cdef vec value
    cdef int row
    for row in range(rows):
        value = load_splat(left + row * stride + at)
        sums[2 * row] = dot_floats(sums[2 * row], value, low)
        sums[2 * row + 1] = dot_floats(sums[2 * row + 1], value, high)


cdef inline void add_narrow_terms(
    vec* tile, const float* left, Py_ssize_t stride, const vec* weights, int at, int rows, int bits
) noexcept nogil:
    """Four of them. A loop this large might not be unrolled, which would put the tile in memory."""
    add_narrow_term(tile, left, stride, weights, at, rows, bits)
    add_narrow_term(tile, left, stride, weights, at + 1, rows, bits)
    add_narrow_term(tile, left, stride, weights, at + 2, rows, bits)
    add_narrow_term(tile, left, stride, weights, at + 3, rows, bits)


cdef inline void multiply_narrow_tile(
    vec* totals,
    const float* values,
    Py_ssize_t stride,
    const vec* weights,
    Py_ssize_t terms,
    const vec* scales,
    int rows,
    int bits,
) noexcept nogil:
    cdef int step = 8 if bits == 4 else 4, i
    cdef const float* end = values + terms
    cdef vec tile[2 * STREAMED_ROWS]
    cdef vec ends[2 * STREAMED_ROWS]
    for i in range(2 * STREAMED_ROWS):
        ends[i] = splat(0)
    move_tile(tile, ends, 2 * STREAMED_ROWS)
    while values != end:
        prefetch_ahead(weights, step * bits // 16)
        add_narrow_terms(tile, values, stride, weights, 0, rows, bits)
        if step == 8:
            add_narrow_terms(tile, values, stride, weights, 4, rows, bits)
        values, weights = values + step, weights + step * bits // 16
    move_tile(ends, tile, 2 * STREAMED_ROWS)
    for i in range(2 * rows, 2 * STREAMED_ROWS):
        ends[i % (2 * rows)] = as_bits(as_float(ends[i % (2 * rows)]) + as_float(ends[i]))
    for i in range(2 * rows):
        totals[i] = dot_floats(totals[i], ends[i], scales[i % 2])


cdef inline void multiply_narrow_rows(
    vec* totals,
    const float* values,
    Py_ssize_t stride,
    const vec* weights,
    Py_ssize_t terms,
    const vec* scales,
    int rows,
    int bits,
) noexcept nogil:
    if rows == 1:
        multiply_narrow_tile(totals, values, stride, weights, terms, scales, 1, bits)
    elif rows == 2:
        multiply_narrow_tile(totals, values, stride, weights, terms, scales, 2, bits)
    else:
        multiply_narrow_tile(totals, values, stride, weights, terms, scales, STREAMED_ROWS, bits)


cdef out_of_line multiply_narrow_block(
    vec* totals,
    const float* values,
    Py_ssize_t stride,
    const vec* weights,
    Py_ssize_t terms,
    const vec* scales,
    int rows,
    int bits,
) noexcept nogil:
    if bits == 16:
        multiply_narrow_rows(totals, values, stride, weights, terms, scales, rows, 16)
    elif bits == 8:
        multiply_narrow_rows(totals, values, stride, weights, terms, scales, rows, 8)
    else:
        multiply_narrow_rows(totals, values, stride, weights, terms, scales, rows, 4)


cdef inline void multiply_narrow_floats(
    const Weights* weights,
    vec* totals,
    const uint8_t* staged,
    int rows,
    Py_ssize_t panel,
    Py_ssize_t first,
    Py_ssize_t count,
) noexcept nogil:
    """Adds `count` terms: whole blocks, or part of one. Rows are padded with zeros to whole steps,
    and three rows need a fourth. `totals` has two vectors for each."""
    cdef Py_ssize_t stride = weights.lane_groups, size = weights.block_values, at
    cdef const vec* scales = weights.block_scales + 2 * panel
    if size < stride:
        scales = weights.block_scales + 2 * (panel * divide_up(stride, size) + first // size)
    for at from first <= at < first + count by size:
        prefetch(scales + SEGMENT_VECTORS // 2)
        multiply_narrow_block(
            totals,
            <const float*>staged + at,
            stride,
            weights.panels + (panel * stride + at) * weights.bits // 16,
            min(first + count - at, size),
            scales,
            rows,
            weights.bits,
        )
        scales += 2
