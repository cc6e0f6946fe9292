# Finishes a tile of sums while it is still in registers.
#
# That suits a panel that follows a line, or only clamps floats. Any other panel, and the rows that
# fill no tile, pass through a buffer of sums and `finish_sums`.

from libc.stdint cimport uint8_t


cdef inline bint finishes_tiles(
    const Epilogue* epilogue, Py_ssize_t panel, Py_ssize_t width
) noexcept nogil:
    """Whether `finish_tile` can write this panel."""
    cdef Form form = panel_form(epilogue, panel)
    return form == CLAMP or (
        RESCALES_TILES
        and form <= SIGNED_LINE
        and (HAS_WIDE_SHUFFLE or not epilogue.table)
        and (HAS_MASKED_STORE or width % LANES == 0)
    )


cdef inline void store_rows(
    uint8_t* start, const Destination* to, vec packed, Py_ssize_t rows, int vectors
) noexcept nogil:
    cdef int piece
    for piece in range(4 // vectors):
        if piece < rows:
            store_span(start + piece * to.stride, packed, piece * vectors * LANES, to.width)


cdef inline void store_floats(
    uint8_t* target, const vec* sums, vec low, vec high, Py_ssize_t width, int vectors
) noexcept nogil:
    cdef vec clamped
    cdef int j
    for j in range(vectors):
        clamped = as_bits(clamp_float(as_float(sums[j]), as_float(low), as_float(high)))
        if j < vectors - 1:
            store(target + j * VECTOR_BYTES, clamped)
        else:
            store_up_to(target + j * VECTOR_BYTES, clamped, 4 * (width - j * LANES))


cdef inline void finish_tile(
    const vec* tile,
    const Line* line,
    const Narrowing* limits,
    const Destination* to,
    int rows,
    int vectors,
    Form form,
) noexcept nogil:
    """It stores last. After a store, the compiler would have to load the constants again."""
    cdef int pieces = 4 // vectors, group
    cdef uint8_t* start = to.start
    cdef vec low = limits.low, high = limits.high
    cdef vec packed[4]
    if form == CLAMP:
        for group in range(rows):
            store_floats(
                start + group * to.stride, tile + group * vectors, low, high, to.width, vectors
            )
        return
    for group in range(rows // pieces):
        packed[group] = follow_line(tile + 4 * group, line, limits, vectors, form)
    for group in range(rows // pieces):
        if HAS_WIDE_SHUFFLE and form == SIGNED_LINE and to.table:
            packed[group] = look_up(packed[group], to.table)
        if not HAS_MASKED_STORE or to.width == vectors * LANES:
            store_pieces(start, to.stride, packed[group], pieces)
        else:
            store_rows(start, to, packed[group], pieces, vectors)
        start += pieces * to.stride
