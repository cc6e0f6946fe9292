# The matrix product under every convolution.
#
# The left side is staged activations. A row starts at an offset of its own, and its elements lie
# in runs at offsets that all rows share, so overlapping windows are never copied apart. The right
# side is one panel of packed weights. A lane group is the elements that fill four bytes.
#
#   for each tile of TILE_ROWS rows:      the sums stay in registers
#     for each run, for each lane group:  load the weights: one or two vectors
#       for each row of the tile:         broadcast four bytes, and dot

cdef enum:
    THIN_TILE_ROWS = 8  # for a tile of one vector that is finished in registers

cdef struct Run:
    Py_ssize_t start
    Py_ssize_t end  # a positive multiple of four bytes on

cdef struct Product:
    const uint8_t* staged
    const Py_ssize_t* row_offsets
    const Run* runs
    const Run* runs_end
    const vec* weights
    const vec* bias  # for each channel
    const int32_t* row_terms  # taken from each row's sums, unless NULL
    # The next weights are fetched while these are in use, a few bytes for each lane group.
    const uint8_t* upcoming
    Py_ssize_t upcoming_step


cdef inline Py_ssize_t run_bytes(const Run* run) noexcept nogil:
    return run.end - run.start


cdef inline vec dot_wide(vec sums, vec a, vec b, Elements kind) noexcept nogil:
    return dot_words(sums, a, b) if kind == WORDS else dot_floats(sums, a, b)


cdef inline Py_ssize_t prefetch_step(Py_ssize_t rows) noexcept nogil:
    """Spreads a panel over the tiles of so many rows."""
    return min(divide_up(2 * VECTOR_BYTES, divide_up(rows, TILE_ROWS)), CACHE_LINE)


cdef inline void accumulate(
    Product* product, Py_ssize_t row, vec* tile, int rows, int vectors, Elements kind
) noexcept nogil:
    cdef vec column[2]
    cdef vec* total
    cdef const uint8_t* starts[THIN_TILE_ROWS]
    cdef const vec* weights = product.weights
    cdef const uint8_t* upcoming = product.upcoming
    cdef const Run* run = product.runs
    cdef Py_ssize_t at, end
    cdef int i, j
    for i in range(rows):
        starts[i] = product.staged + product.row_offsets[row + i]
        for j in range(vectors):
            tile[i * vectors + j] = product.bias[j]
    if GROUP == 4 and kind == BYTES and product.row_terms:
        for i in range(rows * vectors):
            tile[i] = tile[i] - splat(product.row_terms[row + i // vectors])
    while True:
        at, end = run.start, run.end
        if HAS_LANE_PRODUCTS:
            while at <= end - VECTOR_BYTES:
                prefetch(upcoming)
                multiply_by_lanes(tile, starts, at, weights, LANES, rows, vectors, 1 << kind)
                upcoming += LANES * product.upcoming_step
                at, weights = at + VECTOR_BYTES, weights + LANES * vectors
            while at != end:
                multiply_by_lanes(tile, starts, at, weights, 1, rows, vectors, 1 << kind)
                at, weights = at + 4, weights + vectors
        while not HAS_LANE_PRODUCTS:
            for j in range(vectors):
                column[j] = weights[j]
            weights += vectors
            prefetch(upcoming)
            upcoming += product.upcoming_step
            for i in range(rows):
                for j in range(vectors):
                    total = tile + i * vectors + j
                    if kind == BYTES:
                        total[0] = dot_bytes(total[0], starts[i] + at, column[j])
                    else:
                        total[0] = dot_wide(total[0], load_splat(starts[i] + at), column[j], kind)
            at += 4
            if at == end:
                break
        run += 1
        if run == product.runs_end:
            break
    product.upcoming = upcoming


cdef inline Py_ssize_t finish_whole_tiles(
    Product product,
    Line line,
    Narrowing limits,
    Destination to,
    int vectors,
    Elements kind,
    Form form,
) noexcept nogil:
    cdef vec tile[2 * THIN_TILE_ROWS]
    cdef int rows = TILE_ROWS if vectors == 2 else THIN_TILE_ROWS
    cdef Py_ssize_t row = 0
    while row + rows <= to.rows:
        if HAS_LANE_PRODUCTS and form == CLAMP:  # or gcc stores these sums at every step
            multiply_tile(&product, row, tile, rows, vectors, kind)
        else:
            accumulate(&product, row, tile, rows, vectors, kind)
        finish_tile(tile, &line, &limits, &to, rows, vectors, form)
        to.start += rows * to.stride
        row += rows
    return row


cdef inline Py_ssize_t finish_in_shape(
    const Product* product,
    const Rescale* by,
    const Narrowing* limits,
    Destination to,
    Elements kind,
) noexcept nogil:
    if to.width > LANES and by.form == POSITIVE_LINE:
        return finish_whole_tiles(product[0], by.line, limits[0], to, 2, kind, POSITIVE_LINE)
    if to.width > LANES:
        return finish_whole_tiles(product[0], by.line, limits[0], to, 2, kind, SIGNED_LINE)
    if by.form == POSITIVE_LINE:
        return finish_whole_tiles(product[0], by.line, limits[0], to, 1, kind, POSITIVE_LINE)
    return finish_whole_tiles(product[0], by.line, limits[0], to, 1, kind, SIGNED_LINE)


cdef Py_ssize_t multiply_and_finish(
    const Product* product,
    const Rescale* by,
    const Narrowing* limits,
    const Destination* to,
    Elements kind,
) noexcept nogil:
    """Takes whole tiles to their output in registers, and returns how many rows they were."""
    if kind == FLOATS and to.width > LANES:
        return finish_whole_tiles(product[0], by.line, limits[0], to[0], 2, FLOATS, CLAMP)
    if kind == FLOATS:
        return finish_whole_tiles(product[0], by.line, limits[0], to[0], 1, FLOATS, CLAMP)
    if GROUP == 2 and kind == WORDS:
        return finish_in_shape(product, by, limits, to[0], WORDS)
    return finish_in_shape(product, by, limits, to[0], BYTES)


cdef inline int multiply_tile(
    Product* product, Py_ssize_t row, vec* sums, int rows, int vectors, Elements kind
) noexcept nogil:
    cdef vec tile[2 * TILE_ROWS]
    cdef int i
    accumulate(product, row, tile, rows, vectors, kind)
    for i in range(rows * vectors):
        sums[i] = tile[i]
    return rows


cdef inline void multiply_rows(
    Product* product, Py_ssize_t row, Py_ssize_t end, vec* sums, int vectors, Elements kind
) noexcept nogil:
    cdef int done
    while row < end:
        if end - row >= TILE_ROWS:
            done = multiply_tile(product, row, sums, TILE_ROWS, vectors, kind)
        elif TILE_ROWS > 4 and end - row >= 4:
            done = multiply_tile(product, row, sums, min(4, TILE_ROWS), vectors, kind)
        elif end - row >= 2:
            done = multiply_tile(product, row, sums, 2, vectors, kind)
        else:
            done = multiply_tile(product, row, sums, 1, vectors, kind)
        row += done
        sums += done * vectors


cdef inline void multiply_in_shape(
    Product* product, Py_ssize_t row, Py_ssize_t end, vec* sums, int vectors, Elements kind
) noexcept nogil:
    if vectors == 2:
        multiply_rows(product, row, end, sums, 2, kind)
    else:
        multiply_rows(product, row, end, sums, 1, kind)


cdef void multiply(
    Product* product, Py_ssize_t row, Py_ssize_t end, vec* sums, int vectors, Elements kind
) noexcept nogil:
    if kind == BYTES:
        multiply_in_shape(product, row, end, sums, vectors, BYTES)
    elif kind == WORDS:
        multiply_in_shape(product, row, end, sums, vectors, WORDS)
    else:
        multiply_in_shape(product, row, end, sums, vectors, FLOATS)
