# Winograd's convolution on float32.
#
# An input's rounding errors spread over its whole tile. So each tile leaves a record in the survey
# operand, from which WinogradRepair judges it:
#
#   its energy: the sum of its transformed inputs' squares, each times its channel's gain
#   for each panel, the largest magnitude among the outputs of its first pixel

from libc.stdint cimport INT32_MAX, int32_t, uint8_t


cdef inline void untransform_floats(
    const vec* products,
    Py_ssize_t plane,
    vec bias,
    vec* sums,
    Py_ssize_t down,
    int across,
    int side,
) noexcept nogil:
    cdef vec_float half[MAX_SPAN * 4]
    cdef vec_float line[4]
    cdef int i, j
    for j in range(side + 2):
        transform_sums[vec_float](
            <vec_float*>products + j * plane, (side + 2) * plane, half + 4 * j, side
        )
    for i in range(side):
        transform_sums[vec_float](half + i, 4, line, side)
        for j in range(side):
            sums[i * down + j * across] = as_bits(line[j] + as_float(bias))


cdef inline float transform_float_tile(
    const WinogradRecord* layer, vec_float* target, const uint8_t* source, Py_ssize_t tile, int side
) noexcept nogil:
    """Returns its energy."""
    cdef const uint8_t* pixels[MAX_SPAN * MAX_SPAN]
    cdef const float* gains = layer.weights.gains
    cdef Py_ssize_t plane = layer.pixel_plane, depth = layer.image.pixel_bytes // 4, i
    cdef vec_float energy = splat_float(0), squares
    find_tile_pixels(layer, pixels, source, tile, side)
    for i in range(layer.tile_vectors):
        squares = transform_tile(target + i, plane, pixels, i * VECTOR_BYTES, 0, side)
        squares = as_float(as_bits(squares) & first_lanes(depth - i * LANES))
        energy = multiply_add(squares, load_floats(gains + i * LANES), energy)
    return total_of_doubles(widen_half(energy, 0) + widen_half(energy, 1))


cdef void transform_float_tiles(
    const WinogradRecord* layer,
    const uint8_t* source,
    vec* target,
    Py_ssize_t first,
    Py_ssize_t end,
    float* survey,
) noexcept nogil:
    """`survey` may be NULL."""
    cdef Py_ssize_t tile
    cdef float energy
    for tile in range(first, end):
        if layer.side == 2:
            energy = transform_float_tile(layer, <vec_float*>target, source, tile, 2)
        else:
            energy = transform_float_tile(layer, <vec_float*>target, source, tile, 4)
        if survey:
            survey[tile * layer.survey_step] = energy
        target += layer.tile_vectors


cdef void untransform_float_tiles(
    const WinogradRecord* layer,
    const vec* products,
    vec* sums,
    Py_ssize_t count,
    Py_ssize_t panel,
    int32_t* survey,
) noexcept nogil:
    """Like `untransform_integer_tiles`. `survey` starts at the first tile's record."""
    cdef const Epilogue* epilogue = layer.epilogue
    cdef int vectors = vectors_for(panel_width(epilogue, panel)), side = layer.side, j
    cdef Py_ssize_t plane = layer.product_plane, down = count * side * vectors, tile
    cdef const vec* bias = epilogue.bias + 2 * panel
    cdef vec_float low = as_float(epilogue.limits.low), high = as_float(epilogue.limits.high)
    cdef vec peaks, output
    for tile in range(count):
        peaks = splat(0)
        for j in range(vectors):
            if side == 2:
                untransform_floats(products + j, plane, bias[j], sums + j, down, vectors, 2)
            else:
                untransform_floats(products + j, plane, bias[j], sums + j, down, vectors, 4)
            output = as_bits(clamp_float(as_float(sums[j]), low, high))
            peaks = max_lanes(peaks, output & INT32_MAX)  # the bits order as the magnitudes do
        survey[tile * layer.survey_step + 1 + panel] = max_of_lanes(peaks)
        products += vectors
        sums += side * vectors
