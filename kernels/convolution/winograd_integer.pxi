# Winograd's convolution on 8-bit tensors, exactly.
#
# The weights' transform is scaled to whole numbers, so a tile's results come out multiplied by 4,
# or by 576 = 9 * 64. All arithmetic is modulo 2**32, where 9 has an inverse and the power of two
# costs the top bits: WinogradWeights checks that the sums do not need them.

cdef enum:
    INVERSE_OF_NINE = 954437177


cdef inline void transform_taps(
    const int32_t* taps, int32_t* out, Py_ssize_t step, Py_ssize_t out_step, int side
) noexcept nogil:
    """The last row for side 4 should be 24 * c; `transform_sums` makes up the factor of 4."""
    cdef vec a = load(taps), b = load(taps + step), c = load(taps + 2 * step)
    if side == 2:
        store(out, a * 2)
        store(out + out_step, a + b + c)
        store(out + 2 * out_step, a - b + c)
        store(out + 3 * out_step, c * 2)
    else:
        store(out, a * 6)
        store(out + out_step, (a + b + c) * -4)
        store(out + 2 * out_step, (a - b + c) * -4)
        store(out + 3 * out_step, a + b * 2 + c * 4)
        store(out + 4 * out_step, a - b * 2 + c * 4)
        store(out + 5 * out_step, c * 6)


cdef inline void untransform_integers(
    const vec* products,
    Py_ssize_t plane,
    vec center,
    vec bias,
    vec* sums,
    Py_ssize_t down,
    int across,
    int side,
) noexcept nogil:
    """The sums are divided about their center, where the fewest bits hold them."""
    cdef vec half[MAX_SPAN * 4]
    cdef vec line[4]
    cdef int i, j
    for j in range(side + 2):
        transform_sums[vec](products + j * plane, (side + 2) * plane, half + 4 * j, side)
    bias = bias + center
    for i in range(side):
        # The transform adds its second input once to every output.
        half[4 + i] = half[4 + i] - center * splat(4 if side == 2 else 576)
        transform_sums[vec](half + i, 4, line, side)
        for j in range(side):
            if side == 2:
                sums[i * down + j * across] = (line[j] >> 2) + bias
            else:
                sums[i * down + j * across] = (line[j] * splat(INVERSE_OF_NINE) >> 6) + bias


@cython.final
cdef class WinogradWeights(Owner):
    """Weights of shape [channels, 3, 3, depth], transformed, as [panel][position] word panels."""

    cdef vec* panels
    cdef vec* centers  # each channel's sum for an input of 128 throughout
    cdef Py_ssize_t pairs, position_vectors
    cdef readonly int side
    cdef readonly bint exact  # false if these weights are too large for this side

    def __init__(self, weights, Coding coding, int side, totals):
        """Also fills `totals`, int32, with each channel's sum of weights less their zero point."""
        cdef Py_ssize_t channels = weights.shape[0], depth = weights.shape[3]
        cdef Py_ssize_t panels = divide_up(channels, PANEL), first, i
        self.side, self.pairs, self.exact = side, divide_up(depth, 2), True
        self.position_vectors = self.pairs * 2
        self.panels = <vec*>self.allocate(
            panels * (side + 2) * (side + 2) * self.position_vectors * VECTOR_BYTES
        )
        cdef const uint8_t* source = <uint8_t*>address(weights, channels * 9 * depth)
        cdef int32_t* sums = <int32_t*>address(totals, 4 * channels)
        for i in range(divide_up(channels, LANES)):
            first = i * LANES
            self.pack_lanes(
                self.position(i // 2, 0) + i % 2,
                vectors_for(channels - i // 2 * PANEL),
                source + first * 9 * depth,
                min(channels - first, LANES),
                depth,
                &coding,
                sums + first,
            )
        self.centers = <vec*>self.allocate(panels * 2 * VECTOR_BYTES)
        for i in range(channels):
            (<int32_t*>self.centers)[i] = 128 * sums[i]

    cdef inline vec* position(self, Py_ssize_t panel, int index) noexcept nogil:
        cdef int span = self.side + 2
        return self.panels + (panel * span * span + index) * self.position_vectors

    cdef void pack_lanes(
        self,
        vec* target,
        int vectors,
        const uint8_t* source,
        int lanes,
        Py_ssize_t depth,
        const Coding* coding,
        int32_t* totals,
    ) noexcept nogil:
        """Packs one vector of channels."""
        cdef int32_t taps[9][LANES]
        cdef int32_t half[MAX_SPAN * 3][LANES]
        cdef int32_t full[2][MAX_SPAN * MAX_SPAN][LANES]
        cdef int span = self.side + 2, i, lane_index, odd
        cdef vec total = splat(0), magnitude = splat(0), overflow = splat(0), low, high
        cdef Py_ssize_t pair
        for pair in range(self.pairs):
            for odd in range(2):
                memset(taps, 0, sizeof(taps))
                for lane_index in range(lanes if 2 * pair + odd < depth else 0):
                    for i in range(9):
                        taps[i][lane_index] = (
                            source[(lane_index * 9 + i) * depth + 2 * pair + odd] ^ coding.flip
                        ) - coding.zero_point
                for i in range(9):
                    low = load(taps[i])
                    total, magnitude = total + low, magnitude + max_lanes(low, -low)
                magnitude = min_lanes(magnitude, splat(1 << 30))
                for i in range(3):
                    transform_taps(taps[i], half[i], 3 * LANES, 3 * LANES, self.side)
                for i in range(span):
                    transform_taps(half[3 * i], full[odd][span * i], LANES, LANES, self.side)
            for i in range(span * span):
                low, high = load(full[0][i]), load(full[1][i])
                overflow = overflow | ((low + 32768) | (high + 32768)) >> 16
                target[i * self.position_vectors + pair * vectors] = (low & 65535) | high << 16
        store_up_to(<uint8_t*>totals, total, 4 * lanes)
        # A sum lies within 128 * magnitude of 128 * total, and keeps 30 bits, or 26 for side 4.
        overflow = overflow | magnitude >> (22 if self.side == 2 else 18)
        if max_of_lanes(overflow & INT32_MAX):
            self.exact = False


@cython.final
cdef class IntegerWinograd(Winograd):
    cdef WinogradWeights weights

    def __init__(self, image, coding, output, side, blocks, WinogradWeights weights):
        self.weights = weights

    cdef const vec* weights_at(self, Py_ssize_t panel, int position) noexcept nogil:
        return self.weights.position(panel, position)

    cdef void transform(
        self, uint8_t** operands, vec* target, Py_ssize_t first, Py_ssize_t count, Py_ssize_t panel
    ) noexcept nogil:
        cdef Py_ssize_t tile
        for tile in range(first, first + count):
            if self.side == 2:
                self.stage_tile(<vec_words*>target, operands[1], tile, 2)
            else:
                self.stage_tile(<vec_words*>target, operands[1], tile, 4)
            target += self.tile_vectors

    cdef inline void stage_tile(
        self, vec_words* target, const uint8_t* source, Py_ssize_t tile, int side
    ) noexcept nogil:
        cdef const uint8_t* pixels[MAX_SPAN * MAX_SPAN]
        cdef Py_ssize_t plane = self.pixel_plane, i
        cdef int flip = self.flip
        self.find_pixels(pixels, source, tile, side)
        for i in range(self.tile_vectors):
            transform_tile(target + i, plane, pixels, i * PANEL, flip, side)

    cdef void untransform(
        self,
        uint8_t** operands,
        const vec* products,
        vec* sums,
        Py_ssize_t first,
        Py_ssize_t count,
        Py_ssize_t panel,
    ) noexcept nogil:
        cdef int vectors = vectors_for(self.output.width(panel)), j
        cdef Py_ssize_t plane = self.product_plane, down = count * self.side * vectors, tile
        cdef vec center, bias
        for tile in range(count):
            for j in range(vectors):
                center = self.weights.centers[2 * panel + j]
                bias = self.output.panels[panel].bias[j]
                if self.side == 2:
                    untransform_integers(
                        products + j, plane, center, bias, sums + j, down, vectors, 2
                    )
                else:
                    untransform_integers(
                        products + j, plane, center, bias, sums + j, down, vectors, 4
                    )
            products += vectors
            sums += self.side * vectors
