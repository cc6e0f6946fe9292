# The matrix product under every convolution.
#
# The left side is staged activations. A row starts at an offset of its own, and its elements lie
# in runs at offsets that all rows share, so overlapping windows are never copied apart. The right
# side is one panel of packed weights. A lane group is the elements that fill four bytes.
#
#   for each tile of TILE_ROWS rows:      the sums stay in registers
#     for each run, for each lane group:  load the weights: one or two vectors
#       for each row of the tile:         broadcast four bytes, and dot

from libc.stdint cimport int32_t, uint8_t

cdef extern from *:
    # The result of a function that must not be inlined. It keeps the product's loops, whose use of
    # registers is checked, in other functions than the loops that pack and transform.
    ctypedef void out_of_line "__attribute__((noinline)) void"

cdef enum:
    THIN_TILE_ROWS = 8  # for a tile of one vector that is finished in registers

cdef struct Run:
    Py_ssize_t start
    Py_ssize_t end  # a positive multiple of four bytes on

cdef struct StepList:  # where each lane group lies, in place of runs, if the set SATURATES_BYTES
    const int32_t* first
    const int32_t* flipped  # see clipping.pxi
    const int32_t* end
    Py_ssize_t upcoming_bytes  # that each tile prefetches

cdef struct Product:
    const uint8_t* staged
    const Py_ssize_t* row_offsets
    const Run* runs
    const Run* runs_end
    StepList steps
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
    """The bytes to prefetch for each lane group, so that these rows' tiles fetch a whole panel."""
    return min(divide_up(2 * VECTOR_BYTES, divide_up(rows, TILE_ROWS)), CACHE_LINE)


cdef inline bint splits_in_fours(Py_ssize_t rows, Elements kind) noexcept nogil:
    """Floats need eight sums to hide their latency, so two tiles of four rows beat six and two."""
    return TILE_ROWS == 6 and kind == FLOATS and rows == 8


cdef inline void add_products(
    vec* sums, const uint8_t* lane_group, vec weights, Elements kind
) noexcept nogil:
    if kind == BYTES:
        sums[0] = dot_bytes(sums[0], lane_group, weights)
    else:
        sums[0] = dot_wide(sums[0], load_splat(lane_group), weights, kind)


cdef inline void multiply_step(
    vec* tile, const uint8_t** starts, Py_ssize_t at, const vec* weights, int rows, int vectors
) noexcept nogil:
    cdef vec low = weights[0], high = weights[vectors - 1]
    cdef int i
    for i in range(rows):
        add_products(tile + i * vectors, starts[i] + at, low, BYTES)
        if vectors == 2:
            add_products(tile + 2 * i + 1, starts[i] + at, high, BYTES)


cdef inline void multiply_flipped_step(
    vec* tile,
    const uint8_t** starts,
    Py_ssize_t at,
    const vec* weights,
    vec ones,
    int rows,
    int vectors,
) noexcept nogil:
    """One vector of channels. Two would leave their masks in memory, and loads would bound it."""
    cdef vec own = weights[0], mask = weights[vectors]
    cdef int i
    for i in range(rows):
        tile[i * vectors] = dot_flipped_bytes(tile[i * vectors], starts[i] + at, mask, own, ones)


cdef inline void multiply_steps(
    Product* product, vec* tile, const uint8_t** starts, int rows, int vectors
) noexcept nogil:
    """The loops are short, so they leave prefetching to the start of the tile."""
    cdef const vec* weights = product.weights
    cdef const int32_t* step = product.steps.first
    cdef const int32_t* end = product.steps.flipped
    cdef const uint8_t* fetched = product.upcoming + product.steps.upcoming_bytes
    while product.upcoming < fetched:
        prefetch(product.upcoming)
        product.upcoming += CACHE_LINE
    while step != end:
        multiply_step(tile, starts, step[0], weights, rows, vectors)
        step, weights = step + 1, weights + vectors
    end = product.steps.end
    cdef vec ones = load_ones()
    while step != end:
        multiply_flipped_step(tile, starts, step[0], weights, ones, rows, vectors)
        if vectors == 2:
            multiply_flipped_step(tile + 1, starts, step[0], weights + 1, ones, rows, vectors)
        step, weights = step + 1, weights + 2 * vectors


cdef inline int multiply_tile(
    Product* product, Py_ssize_t row, vec* sums, int rows, int vectors, Elements kind
) noexcept nogil:
    """The loop has `tile` to itself. If other code indexed it by a variable, as a loop that is
    not unrolled does, it would be stored at every step.
    """
    cdef vec tile[2 * THIN_TILE_ROWS]
    cdef vec first[2 * THIN_TILE_ROWS]
    cdef vec low, high
    cdef const uint8_t* starts[THIN_TILE_ROWS]
    cdef const vec* weights = product.weights
    cdef const uint8_t* upcoming = product.upcoming
    cdef const Run* run = product.runs
    cdef Py_ssize_t at, end
    cdef int i
    for i in range(rows):
        starts[i] = product.staged + product.row_offsets[row + i]
    for i in range(rows * vectors):
        first[i] = product.bias[i % vectors]
    if GROUP == 4 and kind == BYTES and product.row_terms:
        for i in range(rows * vectors):
            first[i] = first[i] - splat(product.row_terms[row + i // vectors])
    move_tile(tile, first, rows * vectors)
    if SATURATES_BYTES and kind == BYTES:
        multiply_steps(product, tile, starts, rows, vectors)
        move_tile(sums, tile, rows * vectors)
        return rows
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
            low, high = weights[0], weights[vectors - 1]
            weights += vectors
            if rows <= TILE_ROWS:  # a taller tile needs these two registers for its rows
                prefetch(upcoming)
                upcoming += product.upcoming_step
            for i in range(rows):
                add_products(tile + i * vectors, starts[i] + at, low, kind)
                if vectors == 2:
                    add_products(tile + 2 * i + 1, starts[i] + at, high, kind)
            at += 4
            if at == end:
                break
        run += 1
        if run == product.runs_end:
            break
    product.upcoming = upcoming
    move_tile(sums, tile, rows * vectors)
    return rows


cdef inline Py_ssize_t finish_whole_tiles(
    Product product,
    const Line* line,
    const Narrowing* limits,
    Destination to,
    int vectors,
    Elements kind,
    Form form,
) noexcept nogil:
    """The constants are read again for each tile. Copies would compete with it for registers."""
    cdef vec tile[2 * THIN_TILE_ROWS]
    cdef int rows = TILE_ROWS if vectors == 2 else THIN_TILE_ROWS
    cdef Py_ssize_t row = 0
    if vectors == 2 and to.rows >= 8 and splits_in_fours(to.rows % rows + rows, kind):
        to.rows -= 8
    while row + rows <= to.rows:
        multiply_tile(&product, row, tile, rows, vectors, kind)
        finish_tile(tile, line, limits, &to, rows, vectors, form)
        to.start += rows * to.stride
        row += rows
    return row


cdef inline Py_ssize_t finish_in_shape(
    const Product* product,
    const Line* line,
    const Narrowing* limits,
    Destination to,
    Elements kind,
    Form form,
) noexcept nogil:
    if to.width > LANES and form == POSITIVE_LINE:
        return finish_whole_tiles(product[0], line, limits, to, 2, kind, POSITIVE_LINE)
    if to.width > LANES:
        return finish_whole_tiles(product[0], line, limits, to, 2, kind, SIGNED_LINE)
    if form == POSITIVE_LINE:
        return finish_whole_tiles(product[0], line, limits, to, 1, kind, POSITIVE_LINE)
    return finish_whole_tiles(product[0], line, limits, to, 1, kind, SIGNED_LINE)


cdef out_of_line multiply_and_finish_steps(
    const Product* product,
    const Epilogue* epilogue,
    Py_ssize_t panel,
    const Destination* to,
    Py_ssize_t* rows,
) noexcept nogil:
    """Beside the deeper loops over runs, gcc would take these to be cold."""
    cdef const Line* line = &epilogue.rescales[panel].line
    cdef Form form = <Form>epilogue.forms[panel]
    rows[0] = finish_in_shape(product, line, &epilogue.limits, to[0], BYTES, form)


cdef Py_ssize_t multiply_and_finish(
    const Product* product,
    const Epilogue* epilogue,
    Py_ssize_t panel,
    const Destination* to,
    Elements kind,
) noexcept nogil:
    """Takes whole tiles to their output in registers, and returns how many rows they were."""
    cdef const Narrowing* limits = &epilogue.limits
    if kind == FLOATS and to.width > LANES:
        return finish_whole_tiles(product[0], NULL, limits, to[0], 2, FLOATS, CLAMP)
    if kind == FLOATS:
        return finish_whole_tiles(product[0], NULL, limits, to[0], 1, FLOATS, CLAMP)
    if not RESCALES_TILES:
        return 0
    cdef const Line* line = &epilogue.rescales[panel].line
    cdef Form form = <Form>epilogue.forms[panel]
    if GROUP == 2 and kind == WORDS:
        return finish_in_shape(product, line, limits, to[0], WORDS, form)
    if not SATURATES_BYTES:
        return finish_in_shape(product, line, limits, to[0], BYTES, form)
    cdef Py_ssize_t rows
    multiply_and_finish_steps(product, epilogue, panel, to, &rows)
    return rows


cdef inline void multiply_rows(
    Product* product, Py_ssize_t row, Py_ssize_t end, vec* sums, int vectors, Elements kind
) noexcept nogil:
    cdef Py_ssize_t first = row
    while end - row >= TILE_ROWS and not splits_in_fours(end - row, kind):
        row += multiply_tile(product, row, sums + (row - first) * vectors, TILE_ROWS, vectors, kind)
    if TILE_ROWS == 6 and kind == FLOATS and vectors == 2 and end - row == 5:
        row += multiply_tile(product, row, sums + (row - first) * vectors, 5, vectors, kind)
    if splits_in_fours(end - row, kind):
        row += multiply_tile(product, row, sums + (row - first) * vectors, 4, vectors, kind)
    if TILE_ROWS > 4 and end - row >= 4:
        row += multiply_tile(product, row, sums + (row - first) * vectors, 4, vectors, kind)
    if end - row >= 2:
        row += multiply_tile(product, row, sums + (row - first) * vectors, 2, vectors, kind)
    if end - row:
        multiply_tile(product, row, sums + (row - first) * vectors, 1, vectors, kind)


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
