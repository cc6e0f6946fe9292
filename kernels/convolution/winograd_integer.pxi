# Winograd's convolution on 8-bit tensors, exactly.
#
# The weights' transform is scaled to whole numbers, so a tile's results come out multiplied by 4,
# or by 576 = 9 * 64. All arithmetic is modulo 2**32, where 9 has an inverse and the power of two
# costs the top bits: IntegerWinogradWeights checks that the sums do not need them.

from libc.stdint cimport uint8_t

cdef enum:
    INVERSE_OF_NINE = 954437177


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
