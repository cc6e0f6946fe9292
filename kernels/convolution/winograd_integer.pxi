# Winograd's convolution on 8-bit tensors, exactly.
#
# The weights' transform is scaled to whole numbers, so a tile's results come out multiplied by 4,
# or by 576 = 9 * 64. All arithmetic is modulo 2**32, where 9 has an inverse and the power of two
# costs the top bits: IntegerWinogradWeights checks that the sums do not need them.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memset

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


cdef inline void transform_integer_tile(
    const WinogradRecord* layer, vec_words* target, const uint8_t* source, Py_ssize_t tile, int side
) noexcept nogil:
    cdef const uint8_t* pixels[MAX_SPAN * MAX_SPAN]
    cdef Py_ssize_t plane = layer.pixel_plane, i
    cdef int flip = layer.flip
    find_tile_pixels(layer, pixels, source, tile, side)
    for i in range(layer.tile_vectors):
        transform_tile(target + i, plane, pixels, i * PANEL, flip, side)


cdef void transform_integer_tiles(
    const WinogradRecord* layer,
    const uint8_t* source,
    vec* target,
    Py_ssize_t first,
    Py_ssize_t end,
) noexcept nogil:
    cdef Py_ssize_t tile
    for tile in range(first, end):
        if layer.side == 2:
            transform_integer_tile(layer, <vec_words*>target, source, tile, 2)
        else:
            transform_integer_tile(layer, <vec_words*>target, source, tile, 4)
        target += layer.tile_vectors


cdef void untransform_integer_tiles(
    const WinogradRecord* layer, const vec* products, vec* sums, Py_ssize_t count, Py_ssize_t panel
) noexcept nogil:
    """From the products of tiles that lie side by side to the sums of their rows of pixels."""
    cdef int vectors = vectors_for(panel_width(layer.epilogue, panel)), side = layer.side, j
    cdef Py_ssize_t plane = layer.product_plane, down = count * side * vectors
    cdef const vec* centers = layer.weights.centers + 2 * panel
    cdef const vec* biases = layer.epilogue.bias + 2 * panel
    cdef vec center, bias
    for _ in range(count):
        for j in range(vectors):
            center, bias = centers[j], biases[j]
            if side == 2:
                untransform_integers(products + j, plane, center, bias, sums + j, down, vectors, 2)
            else:
                untransform_integers(products + j, plane, center, bias, sums + j, down, vectors, 4)
        products += vectors
        sums += side * vectors


cdef bint pack_winograd_lanes(
    const WinogradWeights* weights,
    vec* target,
    int vectors,
    const uint8_t* source,
    int lanes,
    Py_ssize_t depth,
    const Coding* coding,
    int32_t* totals,
) noexcept nogil:
    """Packs one vector of channels, and says whether its results will be exact."""
    cdef int32_t taps[9][LANES]
    cdef int32_t half[MAX_SPAN * 3][LANES]
    cdef int32_t full[2][MAX_SPAN * MAX_SPAN][LANES]
    cdef int side = weights.side, span = side + 2, i, lane_index, odd
    cdef vec total = splat(0), magnitude = splat(0), overflow = splat(0), low, high
    cdef Py_ssize_t position_vectors = weights.position_vectors, pair
    for pair in range(divide_up(depth, 2)):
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
                transform_taps(taps[i], half[i], 3 * LANES, 3 * LANES, side)
            for i in range(span):
                transform_taps(half[3 * i], full[odd][span * i], LANES, LANES, side)
        for i in range(span * span):
            low, high = load(full[0][i]), load(full[1][i])
            overflow = overflow | ((low + 32768) | (high + 32768)) >> 16
            target[i * position_vectors + pair * vectors] = (low & 65535) | high << 16
    store_up_to(<uint8_t*>totals, total, 4 * lanes)
    # A sum lies within 128 * magnitude of 128 * total, and keeps 30 bits, or 26 for side 4.
    overflow = overflow | magnitude >> (22 if side == 2 else 18)
    return not max_of_lanes(overflow & INT32_MAX)


@cython.final
cdef class IntegerWinogradWeights(WinogradWeightsOwner):
    def __init__(self, weights, Coding coding, int side, totals):
        """Also fills `totals`, int32, with each channel's sum of weights less their zero point."""
        cdef Py_ssize_t channels = weights.shape[0], depth = weights.shape[3], first, i
        cdef int32_t* sums = <int32_t*>address(totals, 4 * channels)
        self.begin(weights, WORDS, side)
        for i in range(divide_up(channels, LANES)):
            first = i * LANES
            piece = weights[first : first + LANES].ravel()
            if not pack_winograd_lanes(
                self.data,
                position_weights(self.data, i // 2, 0) + i % 2,
                vectors_for(channels - i // 2 * PANEL),
                <uint8_t*>address(piece, min(channels - first, LANES) * 9 * depth),
                min(channels - first, LANES),
                depth,
                &coding,
                sums + first,
            ):
                return
        cdef int32_t* centers = <int32_t*>self.link(
            &self.data.centers, self.allocate(4 * round_up(channels, PANEL))
        )
        for i in range(channels):
            centers[i] = 128 * sums[i]
        self.fits = True
