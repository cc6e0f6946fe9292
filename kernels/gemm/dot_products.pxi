# A few float32 rows times run-time weights of [channels, depth], which are read as they lie.
#
# Packing the weights would cost more than the products do. So the lanes run along the depth, and
# each output is the total of one vector of sums.

from libc.stdint cimport uint8_t

cdef enum:
    DOT_CHANNELS = 4 << (LANES >= 8)  # that are computed together: eight, if a vector holds them

cdef struct DotProductsRecord:
    const Epilogue* epilogue
    Py_ssize_t rows, depth
    Py_ssize_t image_units


cdef inline vec_float swap_lanes(vec_float values, int distance) noexcept nogil:
    return as_float(permute_lanes(as_bits(values), lane_numbers() ^ distance))


cdef inline void fold_pairs(vec_float* sums, int distance) noexcept nogil:
    """Halves the vectors of sums. In each that remains, the lanes with the bit `distance` clear
    add up to the total of one vector, and the others to that of the next.
    """
    cdef vec is_second = is_equal(lane_numbers() & distance, splat(distance))
    cdef vec_float first, second
    cdef int i
    for i in range(DOT_CHANNELS // 2 // distance):
        first, second = sums[2 * i], sums[2 * i + 1]
        sums[i] = choose_float(is_second, second, first) + swap_lanes(
            choose_float(is_second, first, second), distance
        )


cdef inline vec_float dot_channels(
    const uint8_t* row, const uint8_t** channels, Py_ssize_t depth
) noexcept nogil:
    """Lane i of the result is the product with channel i."""
    cdef vec sums[DOT_CHANNELS]
    cdef vec ends[DOT_CHANNELS]
    cdef vec values, inside
    cdef Py_ssize_t whole = 4 * (depth & -LANES), at
    cdef int i
    for i in range(DOT_CHANNELS):
        ends[i] = splat(0)
    move_tile(sums, ends, DOT_CHANNELS)
    for at from 0 <= at < whole by VECTOR_BYTES:
        values = load(row + at)
        for i in range(DOT_CHANNELS):
            sums[i] = dot_floats(sums[i], values, load(channels[i] + at))
    move_tile(ends, sums, DOT_CHANNELS)
    if depth & (LANES - 1):  # both sides are masked, since either may be followed by a NaN
        inside = first_lanes(depth & (LANES - 1))
        values = load(row + whole) & inside
        for i in range(DOT_CHANNELS):
            ends[i] = dot_floats(ends[i], values, load(channels[i] + whole) & inside)
    cdef vec_float totals[DOT_CHANNELS]
    for i in range(DOT_CHANNELS):
        totals[i] = as_float(ends[i])
    fold_pairs(totals, 1)
    fold_pairs(totals, 2)
    fold_pairs(totals, 4)
    return totals[0] + swap_lanes(totals[0], DOT_CHANNELS) if LANES > DOT_CHANNELS else totals[0]


cdef Status run_dot_products(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef DotProductsRecord layer = (<const DotProductsRecord*>record)[0]
    cdef const Epilogue* epilogue = layer.epilogue
    cdef const uint8_t* bias = find_bias(epilogue, operands)
    cdef const uint8_t* starts[DOT_CHANNELS]
    cdef Py_ssize_t channels = epilogue.channels, depth = layer.depth, width, row
    cdef Py_ssize_t image = begin // layer.image_units if begin else 0
    cdef Py_ssize_t first = (begin - image * layer.image_units) * DOT_CHANNELS
    cdef vec sums
    cdef int i
    for _ in range(end - begin):
        width = min(channels - first, DOT_CHANNELS)
        starts[0] = operands[WEIGHTS] + 4 * depth * (image * channels + first)
        for i in range(1, DOT_CHANNELS):
            starts[i] = starts[i - 1] + (4 * depth if i < width else 0)
        for row in range(image * layer.rows, (image + 1) * layer.rows):
            sums = as_bits(
                dot_channels(operands[INPUT] + 4 * depth * row, starts, depth)
                + load_floats(bias + 4 * first)
            )
            store_floats(
                operands[OUTPUT] + 4 * (row * channels + first),
                &sums,
                epilogue.limits.low,
                epilogue.limits.high,
                width,
                1,
            )
        first += DOT_CHANNELS
        if first >= channels:
            image, first = image + 1, 0
    return OK


@cython.final
cdef class DotProducts(LayerKernel):
    """Each image has `rows` and a matrix of its own. A unit is DOT_CHANNELS of one image."""

    def __init__(
        self, Py_ssize_t images, Py_ssize_t rows, Py_ssize_t depth, FloatEpilogue epilogue
    ):
        cdef DotProductsRecord* layer = <DotProductsRecord*>self.new_record(
            sizeof(DotProductsRecord), run_dot_products
        )
        layer.rows, layer.depth = rows, depth
        layer.image_units = divide_up(epilogue.data.channels, DOT_CHANNELS)
        self.units = images * layer.image_units
        cdef dict extents = self.use_epilogue(&layer.epilogue, epilogue, images, images * rows)
        extents["input"] = 4 * images * rows * depth
        extents["weights"] = images * depth * epilogue.data.pixel_bytes
        self.set_extents(extents)
