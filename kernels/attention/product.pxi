# K or V times a panel, whose lanes are query rows. Their elements are broadcast one at a time, so
# any layout will do, and neither is ever packed.

from libc.stdint cimport uint8_t


cdef inline int multiply_strided_tile(
    vec* sums, const Factor* left, const vec* panel, const vec_float* kept, int rows, int vectors
) noexcept nogil:
    cdef vec tile[2 * TILE_ROWS]
    cdef vec ends[2 * TILE_ROWS]
    cdef const uint8_t* starts[TILE_ROWS]
    cdef const vec* end = panel + 2 * left.terms
    cdef Py_ssize_t at = 0, step = left.term_step
    cdef vec low, high, value
    cdef int i
    for i in range(rows):
        starts[i] = left.start + i * left.output_step
    for i in range(rows * vectors):
        ends[i] = splat(0)
    move_tile(tile, ends, rows * vectors)
    while True:
        low, high = panel[0], panel[vectors - 1]
        for i in range(rows):
            value = load_splat(starts[i] + at)
            tile[i * vectors] = dot_floats(tile[i * vectors], value, low)
            if vectors == 2:
                tile[2 * i + 1] = dot_floats(tile[2 * i + 1], value, high)
        at, panel = at + step, panel + 2
        if panel == end:
            break
    move_tile(ends, tile, rows * vectors)
    if kept:
        low, high = as_bits(kept[0]), as_bits(kept[vectors - 1])
        for i in range(rows):
            ends[i * vectors] = dot_floats(ends[i * vectors], sums[2 * i], low)
        for i in range(rows if vectors == 2 else 0):
            ends[2 * i + 1] = dot_floats(ends[2 * i + 1], sums[2 * i + 1], high)
    for i in range(rows):
        sums[2 * i] = ends[i * vectors]
        if vectors == 2:
            sums[2 * i + 1] = ends[2 * i + 1]
    return rows


cdef inline void multiply_strided_rows(
    vec* sums, Factor left, const vec* panel, const vec_float* kept, int vectors
) noexcept nogil:
    cdef int rows
    while left.outputs:
        if left.outputs >= TILE_ROWS and not splits_in_fours(left.outputs, FLOATS):
            rows = multiply_strided_tile(sums, &left, panel, kept, TILE_ROWS, vectors)
        elif TILE_ROWS > 4 and left.outputs >= 4:
            rows = multiply_strided_tile(sums, &left, panel, kept, 4, vectors)
        elif left.outputs >= 2:
            rows = multiply_strided_tile(sums, &left, panel, kept, 2, vectors)
        else:
            rows = multiply_strided_tile(sums, &left, panel, kept, 1, vectors)
        sums, left.start = sums + 2 * rows, left.start + rows * left.output_step
        left.outputs -= rows


cdef out_of_line multiply_strided(
    vec* sums, Factor left, const vec* panel, const vec_float* kept, int vectors
) noexcept nogil:
    """`sums` and `panel` have two vectors for each output and term, of which `vectors` are used.
    The old sums times `kept` are added, unless that is NULL.
    """
    if vectors == 2:
        multiply_strided_rows(sums, left, panel, kept, 2)
    else:
        multiply_strided_rows(sums, left, panel, kept, 1)
