# The loops of the integer depthwise convolution.
#
# For one panel of channels, GROUP input rows are interleaved into a strip, so that a lane holds
# a channel's vertical taps and one `dot` covers them. A block's strips are staged first and stay
# in L1. Where the taps leave a lane's last element free, two output rows share the same strips,
# the second with its weights moved down by one: those are the phases.
# A strip of int16 is one row.

from libc.stdint cimport uint8_t
from libc.string cimport memset

cdef enum:
    TILE_PIXELS = 4

cdef struct Taps:
    Py_ssize_t layers  # strips under one output row, times the passes over them
    Py_ssize_t count
    Py_ssize_t stride
    Py_ssize_t dilation
    Py_ssize_t unrolled  # 1, or all of an odd count with no dilation and a stride of 1 or 2
    bint is_held  # one layer of three taps, whose weights stay in registers along a row

cdef struct Strips:
    const vec* staged
    # For each output row, where its phase's weights start, then where each layer's strip does.
    const Py_ssize_t* row_table
    Py_ssize_t row_table_step
    const vec* weights  # [phase][layer][column tap][vector]
    Py_ssize_t height
    Py_ssize_t row_bytes  # from one output row to the next
    const vec* bias
    const Line* line
    Form form
    const Narrowing* limits
    vec* sums  # if not NULL, the block's sums go here and nothing is finished


cdef inline int rows_in_strip(Elements kind) noexcept nogil:
    return GROUP if kind == BYTES else 1


cdef inline void convolve_taps(
    vec* tile, const vec* source, const vec* weights, int j, int vectors, Taps taps, Elements kind
) noexcept nogil:
    """The j-th vector of channels."""
    cdef const vec* pixel
    cdef vec* total
    cdef Py_ssize_t tap
    cdef int i, k
    for k in range(taps.unrolled):
        # With stride 2 the even taps go first. They share their pixels, and so do the odd ones,
        # and both sets would not fit in registers.
        tap = k * taps.stride % taps.unrolled
        for i in range(TILE_PIXELS):
            total, pixel = tile + i * vectors + j, source + (i * taps.stride + tap) * vectors
            if kind == BYTES:
                total[0] = dot(total[0], pixel[j], weights[tap * vectors + j])
            else:
                total[0] = dot_words(total[0], pixel[j], weights[tap * vectors + j])


cdef inline void convolve_tile(
    const Strips* strips, Py_ssize_t x, vec* sums, int vectors, Taps taps, Elements kind
) noexcept nogil:
    cdef vec tile[2 * TILE_PIXELS]
    cdef const vec* weights = strips.weights + strips.row_table[0]
    cdef const vec* source
    cdef Py_ssize_t layer = 0, left
    cdef int i
    for i in range(TILE_PIXELS * vectors):
        tile[i] = strips.bias[i % vectors]
    while True:
        layer, left = layer + 1, taps.count
        source = strips.staged + (strips.row_table[layer] + x * taps.stride) * vectors
        while True:
            # No loop over the vectors: if it were not unrolled, the tile would be in memory.
            convolve_taps(tile, source, weights, 0, vectors, taps, kind)
            if vectors == 2:
                convolve_taps(tile, source, weights, 1, vectors, taps, kind)
            source += taps.dilation * vectors
            weights += taps.unrolled * vectors
            left -= taps.unrolled
            if not left:
                break
        if layer == taps.layers:
            break
    move_tile(sums, tile, TILE_PIXELS * vectors)


cdef inline void convolve_block(
    Strips strips, Destination to, int vectors, Taps taps, Elements kind
) noexcept nogil:
    """A row's last tile overlaps the one before it, or in a shorter row reaches past its end."""
    cdef vec tile[2 * TILE_PIXELS]
    cdef const Line* line = strips.line
    cdef const Narrowing* limits = strips.limits
    cdef Line own_line
    cdef Narrowing own_limits = limits[0]
    # Copies can stay in registers, but of sixteen they would take some that the sums need.
    if REGISTERS > 16:
        if kind == BYTES and line:
            own_line = line[0]
        else:
            memset(&own_line, 0, sizeof(Line))
        line, limits = &own_line, &own_limits
    cdef Py_ssize_t last = max(to.rows - TILE_PIXELS, 0), x, row
    cdef uint8_t* start = to.start
    cdef int i
    cdef Strips own
    cdef vec own_weights[6]
    cdef vec own_bias[2]
    cdef Py_ssize_t own_table[2]
    for row in range(strips.height):
        x, own = 0, strips
        if taps.is_held:  # or they would be loaded again after each tile's stores
            move_tile(own_weights, strips.weights + strips.row_table[0], 3 * vectors)
            move_tile(own_bias, strips.bias, vectors)
            own_table[0], own_table[1] = 0, strips.row_table[1]
            own.weights, own.bias, own.row_table = own_weights, own_bias, own_table
        while True:
            convolve_tile(&own, x, tile, vectors, taps, kind)
            to.start = start + x * to.stride
            if kind == WORDS or not RESCALES_TILES or strips.sums:
                for i in range(TILE_PIXELS * vectors):
                    strips.sums[(row * to.rows + x) * vectors + i] = tile[i]
            elif strips.form == POSITIVE_LINE:
                finish_tile(tile, line, limits, &to, TILE_PIXELS, vectors, POSITIVE_LINE)
            else:
                finish_tile(tile, line, limits, &to, TILE_PIXELS, vectors, SIGNED_LINE)
            if x == last:
                break
            x = min(x + TILE_PIXELS, last)
        strips.row_table += strips.row_table_step
        start += strips.row_bytes


cdef inline Taps dense(Py_ssize_t layers, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    return Taps(
        layers=layers, count=count, stride=stride, dilation=1, unrolled=count, is_held=False
    )


cdef inline Taps three_by_three(Py_ssize_t stride) noexcept nogil:
    cdef Taps taps = dense(divide_up(3, GROUP), 3, stride)
    taps.is_held = GROUP == 4 and REGISTERS > 16
    return taps


cdef inline Taps one_by_one(Taps taps, Py_ssize_t stride) noexcept nogil:
    taps.stride, taps.unrolled, taps.is_held = stride, 1, False
    return taps


cdef inline void convolve_panel(
    const Strips* strips, const Destination* to, Taps taps, Elements kind
) noexcept nogil:
    if to.width > LANES:
        convolve_block(strips[0], to[0], 2, taps, kind)
    else:
        convolve_block(strips[0], to[0], 1, taps, kind)


cdef void convolve_3x3(
    const Strips* strips, const Destination* to, const Taps* taps
) noexcept nogil:
    if taps.stride == 1:
        convolve_panel(strips, to, three_by_three(1), BYTES)
    else:
        convolve_panel(strips, to, three_by_three(2), BYTES)


cdef void convolve_dense(
    const Strips* strips, const Destination* to, const Taps* taps
) noexcept nogil:
    if taps.count == 3:
        convolve_panel(strips, to, dense(taps.layers, 3, 1), BYTES)
    elif taps.stride == 1:
        convolve_panel(strips, to, dense(taps.layers, 5, 1), BYTES)
    else:
        convolve_panel(strips, to, dense(taps.layers, 5, 2), BYTES)


cdef void convolve_any(
    const Strips* strips, const Destination* to, const Taps* taps
) noexcept nogil:
    if taps.stride == 1:
        convolve_panel(strips, to, one_by_one(taps[0], 1), BYTES)
    else:
        convolve_panel(strips, to, one_by_one(taps[0], taps.stride), BYTES)


cdef void convolve_any_words(
    const Strips* strips, const Destination* to, const Taps* taps
) noexcept nogil:
    convolve_panel(strips, to, one_by_one(taps[0], taps.stride), WORDS)


ctypedef void (*Convolve)(const Strips*, const Destination*, const Taps*) noexcept nogil


cdef Convolve choose_loops(const Taps* taps, Elements kind) noexcept nogil:
    """The common windows have copies of the loops with constant addresses.

    Loops of different depths must not share a function. gcc weighs each against the deepest, and
    spills in those that it takes to be cold.
    """
    if kind == WORDS:
        return convolve_any_words
    cdef Py_ssize_t count = taps.count if taps.dilation == 1 else 0
    if count == 3 and taps.stride <= 2 and taps.layers == divide_up(3, GROUP):
        return convolve_3x3
    if (count == 3 and taps.stride == 1) or (count == 5 and taps.stride <= 2):
        return convolve_dense
    return convolve_any


cdef struct Band:
    # A block's input: its strips' columns from `start` to `end` lie inside the image.
    const uint8_t** rows  # those of each strip, at column `start`
    Py_ssize_t strips
    Py_ssize_t start
    Py_ssize_t end
    Py_ssize_t width
    Py_ssize_t pixel_bytes
    Coding coding


cdef inline void stage_strips(
    Band band, Py_ssize_t channel, vec* target, vec flip, int vectors, Elements kind
) noexcept nogil:
    cdef const uint8_t* lines[GROUP]
    cdef vec padding = splat_staged(band.coding.zero_point)
    cdef vec* end
    cdef Py_ssize_t strip, at
    cdef int i
    for strip in range(band.strips):
        for i in range(rows_in_strip(kind)):
            lines[i] = band.rows[strip * rows_in_strip(kind) + i]
        for at in range(band.start * vectors):
            target[at] = padding
        for at in range(band.end * vectors, band.width * vectors):
            target[at] = padding
        end, at = target + band.end * vectors, channel << kind
        target += band.start * vectors
        while target != end:
            if kind == BYTES:
                interleave(target, lines, at, flip, vectors)
            for i in range(vectors if kind == WORDS else 0):
                target[i] = load_signed_words(lines[0] + at + 2 * i * LANES)
            target += vectors
            at += band.pixel_bytes
        target += (band.width - band.end) * vectors


cdef void stage_any_strips(
    const Band* band, Py_ssize_t channel, vec* target, int vectors, Elements kind
) noexcept nogil:
    cdef vec flip = splat_staged(band.coding.flip)
    if kind == BYTES and vectors == 2 and not band.coding.flip:  # which spares an instruction
        stage_strips(band[0], channel, target, splat(0), 2, BYTES)
    elif kind == BYTES and vectors == 2:
        stage_strips(band[0], channel, target, flip, 2, BYTES)
    elif kind == BYTES:
        stage_strips(band[0], channel, target, flip, 1, BYTES)
    else:
        stage_strips(band[0], channel, target, flip, vectors, WORDS)
