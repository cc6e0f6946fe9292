# Winograd's convolution on float32.
#
# F(4x4) evaluates at 0, 3/4, 3/2, their negatives and infinity, which loses a quarter as much to
# rounding as whole numbers do. Even so, an input's rounding errors spread over its whole tile. So
# each tile leaves a survey in operand 2, from which WinogradRepair judges it:
#
#   its energy: the sum of its transformed inputs' squares, each times its channel's gain
#   for each panel, the largest magnitude among the outputs of its first pixel

cdef extern from *:
    const float NEAR "0.75f"
    const float FAR "1.5f"
    const float FAR_WEIGHT "2.5f"


cdef inline vec_float add_times(vec_float base, float factor, vec_float value) noexcept nogil:
    return multiply_add(value, splat_float(factor), base)


cdef inline void transform_float_pixels(
    const vec_float* d, vec_float* out, Py_ssize_t step
) noexcept nogil:
    cdef float near = NEAR * NEAR, far = FAR * FAR
    cdef vec_float even = add_times(d[4], -far, d[2]), odd = add_times(d[3], -far, d[1])
    out[0] = add_times(add_times(d[4], -near - far, d[2]), near * far, d[0])
    out[step] = add_times(even, NEAR, odd)
    out[2 * step] = add_times(even, -NEAR, odd)
    even, odd = add_times(d[4], -near, d[2]), add_times(d[3], -near, d[1])
    out[3 * step] = add_times(even, FAR, odd)
    out[4 * step] = add_times(even, -FAR, odd)
    out[5 * step] = add_times(add_times(d[5], -near - far, d[3]), near * far, d[1])


cdef inline void transform_float_sums(
    const vec_float* m, Py_ssize_t step, vec_float* out
) noexcept nogil:
    """FAR is twice NEAR."""
    cdef vec_float near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step]
    cdef vec_float far_sum = m[3 * step] + m[4 * step], far_difference = m[3 * step] - m[4 * step]
    out[0] = m[0] + near_sum + far_sum
    out[1] = add_times(near_difference, 2, far_difference) * splat_float(NEAR)
    out[2] = add_times(near_sum, 4, far_sum) * splat_float(NEAR * NEAR)
    out[3] = add_times(
        m[5 * step], NEAR * NEAR * NEAR, add_times(near_difference, 8, far_difference)
    )


cdef inline vec_float weigh_squares(
    vec_float total, const vec_float* v, int row, int side
) noexcept nogil:
    """Adds a row of a transformed tile. Errors at the FAR points grow most on their way out."""
    cdef vec_float part = multiply_add(v[2], v[2], multiply_add(v[1], v[1], v[0] * v[0]))
    part = multiply_add(v[side + 1], v[side + 1], part)
    if side == 4:
        part = add_times(part, FAR_WEIGHT, multiply_add(v[4], v[4], v[3] * v[3]))
    return add_times(total, FAR_WEIGHT if side == 4 and 3 <= row <= 4 else 1, part)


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


@cython.final
cdef class FloatWinogradWeights(Owner):
    cdef PackedWeights transformed  # with a group for each position
    cdef const float* plain  # [output channel][tap][input channel]
    cdef float* gains  # for each input channel, as a share of the largest
    cdef double largest_gain

    def __init__(self, PackedWeights transformed, plain, list gains):
        """An input channel's gain is the largest sum of squares of nine taps that read it."""
        self.transformed, self.plain = transformed, <float*>self.borrow(plain, plain.nbytes)
        self.gains, self.largest_gain = <float*>self.allocate(4 * len(gains)), max(gains)
        for channel in range(len(gains) if self.largest_gain else 0):
            self.gains[channel] = gains[channel] / self.largest_gain


@cython.final
cdef class FloatWinograd(Winograd):
    cdef FloatWinogradWeights weights
    cdef Py_ssize_t survey_step  # floats for each tile

    def __init__(self, image, coding, Output output, side, blocks, FloatWinogradWeights weights):
        self.weights, self.survey_step = weights, 1 + output.panel_count
        self.extents += (4 * self.tiles * self.survey_step,)

    cdef const vec* weights_at(self, Py_ssize_t panel, int position) noexcept nogil:
        if position == self.weights.transformed.groups:
            return self.weights.transformed.panels[panel + 1]
        return self.weights.transformed.panels[position * self.output.panel_count + panel]

    cdef void transform(
        self, uint8_t** operands, vec* target, Py_ssize_t first, Py_ssize_t count, Py_ssize_t panel
    ) noexcept nogil:
        cdef Py_ssize_t tile
        cdef float energy
        for tile in range(first, first + count):
            if self.side == 2:
                energy = self.stage_tile(<vec_float*>target, operands[1], tile, 2)
            else:
                energy = self.stage_tile(<vec_float*>target, operands[1], tile, 4)
            if not panel:  # another thread may be staging this block too
                (<float*>operands[2])[tile * self.survey_step] = energy
            target += self.tile_vectors

    cdef inline float stage_tile(
        self, vec_float* target, const uint8_t* source, Py_ssize_t tile, int side
    ) noexcept nogil:
        """Returns its energy."""
        cdef const uint8_t* pixels[MAX_SPAN * MAX_SPAN]
        cdef Py_ssize_t plane = self.pixel_plane, depth = self.image.pixel_bytes // 4, i
        cdef vec_float energy = splat_float(0), squares
        self.find_pixels(pixels, source, tile, side)
        for i in range(self.tile_vectors):
            squares = transform_tile(target + i, plane, pixels, i * VECTOR_BYTES, 0, side)
            squares = as_float(as_bits(squares) & first_lanes(depth - i * LANES))
            energy = multiply_add(squares, load_floats(self.weights.gains + i * LANES), energy)
        return total_of_doubles(widen_half(energy, 0) + widen_half(energy, 1))

    cdef void untransform(
        self,
        uint8_t** operands,
        const vec* products,
        vec* sums,
        Py_ssize_t first,
        Py_ssize_t count,
        Py_ssize_t panel,
    ) noexcept nogil:
        cdef Py_ssize_t width = self.output.width(panel)
        cdef int vectors = vectors_for(width), j
        cdef Py_ssize_t plane = self.product_plane, down = count * self.side * vectors, tile
        cdef const vec* bias = self.output.panels[panel].bias
        cdef vec_float low = as_float(self.output.narrowing.low)
        cdef vec_float high = as_float(self.output.narrowing.high)
        cdef vec peaks, output
        for tile in range(first, first + count):
            peaks = splat(0)
            for j in range(vectors):
                if self.side == 2:
                    untransform_floats(products + j, plane, bias[j], sums + j, down, vectors, 2)
                else:
                    untransform_floats(products + j, plane, bias[j], sums + j, down, vectors, 4)
                output = as_bits(clamp_float(as_float(sums[j]), low, high))
                peaks = max_lanes(peaks, output & INT32_MAX)  # the bits order as the magnitudes do
            (<int32_t*>operands[2])[tile * self.survey_step + 1 + panel] = max_of_lanes(peaks)
            products += vectors
            sums += self.side * vectors
