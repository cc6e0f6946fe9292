# What the parts of attention share.
#
# Attention is softmax(scale * Q K' + mask) V, in float32. A *head* is one pair of K and V, with all
# the query rows that meet it: with grouped heads, those of several of the model's.

from libc.stdint cimport uint8_t

cdef enum:  # the operands of Attention
    ATTENDED
    QUERIES
    KEYS
    VALUES
    MASK

cdef enum:
    QUERY_PANELS = 4  # of a unit; they share each block of K and V while it is in the cache
    UNIT_ROWS = QUERY_PANELS * PANEL

cdef struct Steps:  # the bytes between the elements of K or V; one of the two is 4
    Py_ssize_t key
    Py_ssize_t depth

cdef struct AttentionForm:
    Py_ssize_t keys, depth, value_depth
    Steps key_steps, value_steps
    float scale
    float bound  # a score plus its mask is clamped to this magnitude
    bint has_mask

cdef struct Unit:  # some rows of one head; the floats of each row are adjacent
    const uint8_t* keys
    const uint8_t* values
    Py_ssize_t rows
    const uint8_t* queries[UNIT_ROWS]
    const uint8_t* masks[UNIT_ROWS]
    uint8_t* outputs[UNIT_ROWS]

cdef struct Factor:  # K or V, as the side of a product that is read where it lies
    const uint8_t* start
    Py_ssize_t outputs, output_step
    Py_ssize_t terms, term_step  # of each output's sum

cdef struct Span:  # of keys
    Py_ssize_t first
    Py_ssize_t count


cdef inline Factor key_factor(
    const AttentionForm* form, const Unit* unit, Span span
) noexcept nogil:
    return Factor(
        start=unit.keys + span.first * form.key_steps.key,
        outputs=span.count,
        output_step=form.key_steps.key,
        terms=form.depth,
        term_step=form.key_steps.depth,
    )


cdef inline Factor value_factor(
    const AttentionForm* form, const Unit* unit, Span span
) noexcept nogil:
    return Factor(
        start=unit.values + span.first * form.value_steps.key,
        outputs=form.value_depth,
        output_step=form.value_steps.depth,
        terms=span.count,
        term_step=form.value_steps.key,
    )


cdef inline Py_ssize_t padded_vectors(Py_ssize_t count) noexcept nogil:
    """Those that hold so many lanes, in whole panels."""
    return 2 * divide_up(count, PANEL)
