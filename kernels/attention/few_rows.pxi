# Attention for one query row or a few, as a decoder has. Its time is that of reading K and V.
#
# The lanes run along whichever axis of K or V is contiguous. Each piece of either is read from
# memory once, and then from the cache for the other rows.

from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, M_LOG2E
from libc.stdint cimport uint8_t

cdef enum:
    FEW_ROWS = LANES // 2 + 1
    LONG_BLOCK = 512  # keys


cdef Py_ssize_t few_rows_scratch(const AttentionForm* form, Py_ssize_t rows) noexcept:
    cdef Py_ssize_t row = padded_vectors(form.depth) + padded_vectors(form.value_depth)
    row += LONG_BLOCK // LANES
    return VECTOR_BYTES * (rows * row + padded_vectors(form.keys) * form.has_mask) + OVERREAD


cdef out_of_line add_row_dots(
    vec* sums, Py_ssize_t sums_step, const vec* left, Py_ssize_t left_step, int rows, Factor right
) noexcept nogil:
    """Adds each row's products with a factor whose terms are adjacent. Steps count vectors."""
    cdef const uint8_t* starts[DOT_CHANNELS]
    cdef Py_ssize_t size = 4 * right.terms, first, output, end, at
    # Each row prefetches a share of the next outputs. The processor follows long ones by itself.
    cdef Py_ssize_t share = divide_up(DOT_CHANNELS, rows) if size < BYTES_AHEAD else 0
    cdef vec_float totals
    cdef float* target
    cdef int row, i
    for first from 0 <= first < right.outputs by DOT_CHANNELS:
        for i in range(DOT_CHANNELS):
            starts[i] = right.start + min(first + i, right.outputs - 1) * right.output_step
        for row in range(rows):
            end = first + 2 * DOT_CHANNELS + row * share
            for output in range(end - share, min(end, right.outputs)):
                for at from 0 <= at < size by CACHE_LINE:
                    prefetch(right.start + output * right.output_step + at)
            target = <float*>(sums + row * sums_step) + first
            totals = dot_channels(<const uint8_t*>(left + row * left_step), starts, right.terms)
            store_lanes(target, load_floats(target) + totals, DOT_CHANNELS)


cdef out_of_line add_row_multiples(
    vec* sums, Py_ssize_t sums_step, const vec* left, Py_ssize_t left_step, int rows, Factor right
) noexcept nogil:
    """The same, for a factor whose outputs are adjacent. It takes a few terms at a time."""
    cdef Py_ssize_t panels = divide_up(right.outputs, PANEL), first, panel
    cdef Py_ssize_t most = clip(BYTES_AHEAD // (4 * PANEL * panels) * 8, 8, 64)
    cdef vec totals[2]
    cdef vec* target
    cdef int row, j
    for first from 0 <= first < right.terms by most:
        for panel in range(panels):
            for row in range(rows):
                totals[0] = totals[1] = splat(0)
                multiply_float_vector(
                    <const uint8_t*>(left + row * left_step) + 4 * first,
                    right.start + first * right.term_step + 4 * PANEL * panel,
                    right.term_step,
                    min(right.terms - first, most),
                    totals,
                    2,
                    most * right.term_step,
                )
                target = sums + row * sums_step + 2 * panel
                for j in range(2):
                    target[j] = as_bits(as_float(target[j]) + as_float(totals[j]))


cdef inline void add_row_products(
    vec* sums, Py_ssize_t sums_step, const vec* left, Py_ssize_t left_step, int rows, Factor right
) noexcept nogil:
    """The lanes past the last output gain anything."""
    if right.term_step == 4:
        add_row_dots(sums, sums_step, left, left_step, rows, right)
    else:
        add_row_multiples(sums, sums_step, left, left_step, rows, right)


cdef inline vec_float largest_lane(vec_float values) noexcept nogil:
    """In every lane."""
    cdef int distance = 1
    while distance < LANES:
        values = at_least(values, swap_lanes(values, distance))
        distance *= 2
    return values


cdef inline vec_float weigh_row(
    vec* scores, Py_ssize_t count, vec_float* peak, vec_float* total
) noexcept nogil:
    """As `weigh_panel`, for the scores of one row. The lanes of `total` add up to its total."""
    cdef Py_ssize_t vectors = divide_up(count, LANES), i
    cdef vec_float highest = peak[0], factor, weights
    cdef vec inside = first_lanes(count - (vectors - 1) * LANES)
    scores[vectors - 1] = choose(inside, scores[vectors - 1], as_bits(splat_float(-INFINITY)))
    for i in range(vectors):
        highest = at_least(highest, as_float(scores[i]))
    highest = largest_lane(highest)
    factor = (peak[0] - highest) * splat_float(M_LOG2E)
    powers_of_two(&factor, 1)
    cdef vec_float added = total[0] * factor
    for i in range(vectors):
        weights = (as_float(scores[i]) - highest) * splat_float(M_LOG2E)
        powers_of_two(&weights, 1)
        scores[i] = as_bits(weights)
        added = added + weights
    peak[0], total[0] = highest, added
    return factor


cdef void attend_few_rows(const AttentionForm* form, const Unit* unit, vec* room) noexcept nogil:
    cdef Py_ssize_t depth = padded_vectors(form.depth), width = padded_vectors(form.value_depth)
    cdef Py_ssize_t block = LONG_BLOCK // LANES, first, i
    cdef int rows = unit.rows, row
    cdef vec* queries = room
    cdef vec* sums = queries + rows * depth
    cdef vec* scores = sums + rows * width
    cdef vec* flags = scores + rows * block
    cdef vec* own
    cdef vec_float peaks[FEW_ROWS]
    cdef vec_float totals[FEW_ROWS]
    cdef vec_float factor
    cdef Span span
    if form.has_mask:
        flag_keys(flags, unit.masks, rows, form.keys)
    for row in range(rows):
        peaks[row], totals[row] = splat_float(-FLT_MAX), splat_float(0)
        for i in range(divide_up(form.depth, LANES)):
            queries[row * depth + i] = as_bits(
                load_floats(unit.queries[row] + i * VECTOR_BYTES) * splat_float(form.scale)
            )
        for i in range(width):
            sums[row * width + i] = splat(0)
    for first from 0 <= first < form.keys by LONG_BLOCK:
        span = attended_span(form, flags, first, LONG_BLOCK)
        if not span.count:
            continue
        for row in range(rows):
            for i in range(padded_vectors(span.count)):
                scores[row * block + i] = splat(0)
        add_row_products(scores, block, queries, depth, rows, key_factor(form, unit, span))
        for row in range(rows):
            own = scores + row * block
            for i in range(divide_up(span.count, LANES) if form.has_mask else 0):
                own[i] = as_bits(masked_scores(
                    own[i], load(unit.masks[row] + 4 * span.first + i * VECTOR_BYTES), form.bound
                ))
            factor = weigh_row(own, span.count, peaks + row, totals + row)
            for i in range(row * width, (row + 1) * width):
                sums[i] = as_bits(as_float(sums[i]) * factor)
        add_row_products(sums, width, scores, block, rows, value_factor(form, unit, span))
    for row in range(rows):
        factor = splat_float(
            1 / total_of_doubles(widen_half(totals[row], 0) + widen_half(totals[row], 1))
        )
        for i from 0 <= i < form.value_depth by LANES:
            store_lanes(
                unit.outputs[row] + 4 * i,
                as_float(sums[row * width + i // LANES]) * factor,
                form.value_depth - i,
            )
