# Attention for many query rows. Each lane is a row, so the softmax never works across lanes.
#
#   for each block of keys, for each panel of rows:
#     scores = K times the panel's queries, plus the mask
#     weights = exp(scores - peak), where the peak is each row's highest score so far
#     sums = V' times the weights, plus the old sums, scaled down by what the peak has risen
#   each output is its sum over its row's total of weights

from libc.float cimport FLT_MAX
from libc.math cimport M_LOG2E
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

cdef enum:
    KEY_BLOCK = 96  # whole tiles on every build

cdef struct QueryPanel:
    vec_float peaks[2]
    vec_float totals[2]
    vec* queries  # scaled; two vectors for each element of a row, as in `sums`
    vec* sums
    vec* flags
    Py_ssize_t first, rows
    bint has_sums


cdef inline Py_ssize_t panel_scratch(const AttentionForm* form) noexcept nogil:
    """In vectors. Rows are transposed in squares of four."""
    cdef Py_ssize_t rows = round_up(form.depth, 4) + round_up(form.value_depth, 4)
    return 2 * rows + padded_vectors(form.keys) * form.has_mask


cdef Py_ssize_t many_rows_scratch(const AttentionForm* form, Py_ssize_t rows) noexcept:
    return VECTOR_BYTES * (4 * KEY_BLOCK + divide_up(rows, PANEL) * panel_scratch(form)) + OVERREAD


cdef void rows_to_lanes(
    vec* target, const uint8_t* const* rows, Py_ssize_t count, Span columns
) noexcept nogil:
    """Two vectors for each column. The spare lanes of those that are used repeat the last row."""
    cdef const uint8_t* starts[4]
    cdef uint8_t square[64]
    cdef Py_ssize_t row, k
    cdef int i
    for row from 0 <= row < vectors_for(count) * LANES by 4:
        for i in range(4):
            starts[i] = rows[min(row + i, count - 1)] + 4 * columns.first
        for k from 0 <= k < columns.count by 4:
            for i in range(4):
                memcpy(square + 16 * i, starts[i] + 4 * k, 16)
            transpose_square(square, 4)
            for i in range(4):
                memcpy(<float*>target + (k + i) * PANEL + row, square + 16 * i, 16)


cdef void lanes_to_rows(
    uint8_t* const* rows, const vec* source, Py_ssize_t count, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t whole = columns & -4, row, k
    cdef uint8_t square[64]
    cdef uint8_t* starts[4]
    cdef int i
    for row from 0 <= row < count by 4:
        for i in range(4):
            starts[i] = rows[min(row + i, count - 1)]
        for k from 0 <= k < whole by 4:
            for i in range(4):
                memcpy(square + 16 * i, <const float*>source + (k + i) * PANEL + row, 16)
            transpose_square(square, 4)
            for i in range(4):
                memcpy(starts[i] + 4 * k, square + 16 * i, 16)
    for k in range(whole, columns):
        for row in range(count):
            memcpy(rows[row] + 4 * k, <const float*>source + k * PANEL + row, 4)


cdef inline void scale_panel(
    vec* panel, Py_ssize_t count, const vec_float* factors, int vectors
) noexcept nogil:
    cdef vec_float factor
    cdef Py_ssize_t k
    cdef int j
    for j in range(vectors):
        factor = factors[j]
        for k in range(count):
            panel[2 * k + j] = as_bits(as_float(panel[2 * k + j]) * factor)


cdef out_of_line raise_peaks(
    vec_float* peaks, const vec* scores, Py_ssize_t count, int vectors
) noexcept nogil:
    """It takes the keys from both ends, so that two chains overlap."""
    cdef vec_float early, late
    cdef Py_ssize_t k
    cdef int j
    for j in range(vectors):
        early = late = peaks[j]
        for k in range(divide_up(count, 2)):
            early = at_least(early, as_float(scores[2 * k + j]))
            late = at_least(late, as_float(scores[2 * (count - 1 - k) + j]))
        peaks[j] = at_least(early, late)


cdef inline void weigh_vectors(
    vec* scores, int keys, int vectors, const vec_float* peaks, vec_float* totals
) noexcept nogil:
    cdef vec_float weights[4]
    cdef int i
    for i in range(keys * vectors):
        weights[i] = as_float(scores[i * (2 // vectors)]) - peaks[i % vectors]
        weights[i] = weights[i] * splat_float(M_LOG2E)
    powers_of_two(weights, keys * vectors)
    for i in range(keys * vectors):
        scores[i * (2 // vectors)] = as_bits(weights[i])
        totals[i % vectors] = totals[i % vectors] + weights[i]


cdef inline void weigh_panel(
    QueryPanel* panel, vec* scores, Py_ssize_t count, vec_float* kept, int vectors
) noexcept nogil:
    """Turns scores into weights. `kept` gets what the earlier weights must be scaled by."""
    cdef vec_float peaks[2]
    cdef vec_float totals[2]
    cdef Py_ssize_t together = 4 // vectors, whole = count & -together, k
    cdef int j
    for j in range(vectors):
        kept[j] = panel.peaks[j]
    raise_peaks(panel.peaks, scores, count, vectors)
    for j in range(vectors):
        peaks[j], totals[j] = panel.peaks[j], splat_float(0)
    for k from 0 <= k < whole by together:
        weigh_vectors(scores + 2 * k, together, vectors, peaks, totals)
    for k in range(whole, count):
        weigh_vectors(scores + 2 * k, 1, vectors, peaks, totals)
    for j in range(vectors):
        kept[j] = (kept[j] - peaks[j]) * splat_float(M_LOG2E)
    powers_of_two(kept, vectors)
    for j in range(vectors):
        panel.totals[j] = panel.totals[j] * kept[j] + totals[j]


cdef inline void attend_span(
    const AttentionForm* form, const Unit* unit, QueryPanel* panel, Span span, vec* scores
) noexcept nogil:
    cdef int vectors = vectors_for(panel.rows), j
    cdef vec* masks = scores + 2 * KEY_BLOCK
    cdef float bound = form.bound
    cdef vec_float kept[2]
    cdef Py_ssize_t k
    multiply_strided(scores, key_factor(form, unit, span), panel.queries, NULL, vectors)
    if mask_adds(form, panel.flags, span):
        rows_to_lanes(masks, &unit.masks[panel.first], panel.rows, span)
        for j in range(vectors):
            for k from j <= k < 2 * span.count by 2:
                scores[k] = as_bits(masked_scores(scores[k], masks[k], bound))
    if vectors == 2:
        weigh_panel(panel, scores, span.count, kept, 2)
    else:
        weigh_panel(panel, scores, span.count, kept, 1)
    multiply_strided(
        panel.sums,
        value_factor(form, unit, span),
        scores,
        &kept[0] if panel.has_sums else NULL,
        vectors,
    )
    panel.has_sums = True


cdef inline void begin_panel(
    const AttentionForm* form, const Unit* unit, QueryPanel* panel, Py_ssize_t first, vec* room
) noexcept nogil:
    cdef vec_float scales[2]
    cdef int j
    panel.first, panel.rows, panel.has_sums = first, min(unit.rows - first, PANEL), False
    panel.queries, panel.sums = room, room + 2 * round_up(form.depth, 4)
    panel.flags = panel.sums + 2 * round_up(form.value_depth, 4)
    for j in range(2):
        panel.peaks[j], panel.totals[j] = splat_float(-FLT_MAX), splat_float(0)
        scales[j] = splat_float(form.scale)
    rows_to_lanes(room, &unit.queries[first], panel.rows, Span(first=0, count=form.depth))
    if form.scale != 1:
        scale_panel(room, form.depth, scales, vectors_for(panel.rows))
    if form.has_mask:
        flag_keys(panel.flags, &unit.masks[first], panel.rows, form.keys)


cdef void attend_many_rows(const AttentionForm* form, const Unit* unit, vec* room) noexcept nogil:
    cdef QueryPanel panels[QUERY_PANELS]
    cdef QueryPanel* panel
    cdef Py_ssize_t count = divide_up(unit.rows, PANEL), size = panel_scratch(form), first, i
    cdef Span span
    cdef int j
    for i in range(count):
        begin_panel(form, unit, panels + i, i * PANEL, room + 4 * KEY_BLOCK + i * size)
    for first from 0 <= first < form.keys by KEY_BLOCK:
        for i in range(count):
            span = attended_span(form, panels[i].flags, first, KEY_BLOCK)
            if span.count:
                attend_span(form, unit, panels + i, span, room)
    for i in range(count):
        panel = panels + i
        for j in range(2):
            panel.totals[j] = splat_float(1) / panel.totals[j]
        scale_panel(panel.sums, form.value_depth, panel.totals, vectors_for(panel.rows))
        lanes_to_rows(&unit.outputs[panel.first], panel.sums, panel.rows, form.value_depth)
