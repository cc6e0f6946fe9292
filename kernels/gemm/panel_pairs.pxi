# A tile that spans two panels. It loads a third less for each product than a tile of one panel, and
# loads of 512 bits can be what bounds that. It needs 32 registers.

from libc.stdint cimport uint8_t

cdef enum:
    PAIRS_PANELS = REGISTERS // 32 & ~HAS_LANE_PRODUCTS

cdef struct PanelPair:
    Product product  # of the first panel, and the bias of both
    const vec* second_weights
    Py_ssize_t panel
    Destination to[2]
    vec* sums[2]  # if not NULL, the sums go here and nothing is finished


cdef inline int pair_rows(int second_vectors) noexcept nogil:
    return 6 if second_vectors == 2 else 8


cdef inline void multiply_pair_tile(
    Product* product,
    const vec* second,
    Py_ssize_t row,
    vec* left_sums,
    vec* right_sums,
    int vectors,
    Elements kind,
) noexcept nogil:
    """`vectors` are the second panel's."""
    cdef int rows = pair_rows(vectors), i
    cdef vec left[16]
    cdef vec right[16]
    cdef vec a, b, c, d
    cdef const uint8_t* starts[8]
    cdef const vec* weights = product.weights
    cdef const uint8_t* upcoming = product.upcoming
    cdef const Run* run = product.runs
    cdef Py_ssize_t at, end
    for i in range(rows):
        starts[i] = product.staged + product.row_offsets[row + i]
        left_sums[2 * i], left_sums[2 * i + 1] = product.bias[0], product.bias[1]
    for i in range(rows * vectors):
        right_sums[i] = product.bias[2 + i % vectors]
    move_tile(left, left_sums, 2 * rows)
    move_tile(right, right_sums, rows * vectors)
    while True:
        at, end = run.start, run.end
        while True:
            a, b, c, d = weights[0], weights[1], second[0], second[vectors - 1]
            weights, second = weights + 2, second + vectors
            if vectors == 2:  # a taller tile needs these two registers for its rows
                prefetch(upcoming)
                upcoming += product.upcoming_step
            for i in range(rows):
                add_products(left + 2 * i, starts[i] + at, a, kind)
                add_products(left + 2 * i + 1, starts[i] + at, b, kind)
                add_products(right + i * vectors, starts[i] + at, c, kind)
                if vectors == 2:
                    add_products(right + 2 * i + 1, starts[i] + at, d, kind)
            at += 4
            if at == end:
                break
        run += 1
        if run == product.runs_end:
            break
    product.upcoming = upcoming
    move_tile(left_sums, left, 2 * rows)
    move_tile(right_sums, right, rows * vectors)


cdef inline void finish_pair_tile(
    const Epilogue* epilogue,
    Py_ssize_t panel,
    const vec* tile,
    Destination to,
    int rows,
    int vectors,
    Elements kind,
) noexcept nogil:
    if kind == FLOATS:
        finish_tile(tile, NULL, &epilogue.limits, &to, rows, vectors, CLAMP)
        return
    cdef const Line* line = &epilogue.rescales[panel].line
    if epilogue.forms[panel] == POSITIVE_LINE:
        finish_tile(tile, line, &epilogue.limits, &to, rows, vectors, POSITIVE_LINE)
    else:
        finish_tile(tile, line, &epilogue.limits, &to, rows, vectors, SIGNED_LINE)


cdef inline Py_ssize_t multiply_pair_rows(
    PanelPair* pair,
    const Epilogue* epilogue,
    Py_ssize_t first,
    Py_ssize_t end,
    int vectors,
    Elements kind,
) noexcept nogil:
    cdef vec left[16]
    cdef vec right[16]
    cdef Product product = pair.product
    cdef Destination to
    cdef Py_ssize_t row = first
    cdef int rows = pair_rows(vectors)
    while row + rows <= end:
        multiply_pair_tile(&product, pair.second_weights, row, left, right, vectors, kind)
        if kind == WORDS or pair.sums[0]:
            move_tile(pair.sums[0] + (row - first) * 2, left, 2 * rows)
            move_tile(pair.sums[1] + (row - first) * vectors, right, rows * vectors)
        else:
            to = pair.to[0]
            to.start, to.width = to.start + row * to.stride, PANEL
            finish_pair_tile(epilogue, pair.panel, left, to, rows, 2, kind)
            to.start, to.width = to.start + (PANEL << kind), pair.to[1].width
            if to.width == vectors * LANES:  # which spares the masks
                finish_pair_tile(epilogue, pair.panel + 1, right, to, rows, vectors, kind)
            else:
                finish_pair_tile(epilogue, pair.panel + 1, right, to, rows, vectors, kind)
        row += rows
    pair.product.upcoming = product.upcoming
    return row - first


cdef inline Py_ssize_t multiply_pair_of(
    PanelPair* pair, const Epilogue* epilogue, Py_ssize_t first, Py_ssize_t end, Elements kind
) noexcept nogil:
    if pair.to[1].width > LANES:
        return multiply_pair_rows(pair, epilogue, first, end, 2, kind)
    return multiply_pair_rows(pair, epilogue, first, end, 1, kind)


cdef out_of_line multiply_pair(
    PanelPair* pair, const Epilogue* epilogue, Py_ssize_t* row, Py_ssize_t end, Elements kind
) noexcept nogil:
    """Takes the whole tiles from `row` to `end`, and moves `row` past them."""
    if not PAIRS_PANELS:
        return
    if kind == BYTES:
        row[0] += multiply_pair_of(pair, epilogue, row[0], end, BYTES)
    elif kind == WORDS:
        row[0] += multiply_pair_of(pair, epilogue, row[0], end, WORDS)
    else:
        row[0] += multiply_pair_of(pair, epilogue, row[0], end, FLOATS)


cdef inline bint starts_pair(
    const Epilogue* epilogue, Py_ssize_t panel, Py_ssize_t end
) noexcept nogil:
    """Of a layer with one group. A last panel of one vector needs a partner most."""
    cdef bint leaves_thin = end - panel == 3 and panel_width(epilogue, end - 1) <= LANES
    return PAIRS_PANELS and panel + 1 < end and not leaves_thin
