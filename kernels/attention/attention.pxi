# The attention kernel: finds each unit's rows among strided operands, and picks their path.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

cdef struct NestedLoop:
    Py_ssize_t count
    Py_ssize_t strides[MAX_OPERANDS]  # in bytes

cdef struct Nest:
    Py_ssize_t count  # of the innermost loop's iterations in all
    Py_ssize_t depth
    const NestedLoop* loops  # from the inside out

cdef struct AttentionRecord:
    AttentionForm form
    Nest heads
    Nest rows  # of each head


cdef inline void move_into(const Nest* nest, uint32_t index, uint8_t** at) noexcept nogil:
    cdef uint32_t place
    cdef Py_ssize_t level
    cdef int operand
    for level in range(nest.depth):
        place = index
        if level < nest.depth - 1:
            place = index % <uint32_t>nest.loops[level].count
            index //= <uint32_t>nest.loops[level].count
        for operand in range(MAX_OPERANDS):
            at[operand] += place * nest.loops[level].strides[operand]


cdef Status run_attention(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const AttentionRecord* record = <const AttentionRecord*>data
    cdef Py_ssize_t head_units = divide_up(record.rows.count, UNIT_ROWS), number, first, row
    cdef uint8_t* head[MAX_OPERANDS]
    cdef uint8_t* at[MAX_OPERANDS]
    cdef Unit unit
    for number in range(begin, end):
        memcpy(head, operands, sizeof(head))
        move_into(&record.heads, number // head_units, head)
        first = number % head_units * UNIT_ROWS
        unit.keys, unit.values = head[<int>KEYS], head[<int>VALUES]
        unit.rows = min(record.rows.count - first, UNIT_ROWS)
        for row in range(unit.rows):
            memcpy(at, head, sizeof(at))
            move_into(&record.rows, first + row, at)
            unit.queries[row], unit.masks[row] = at[<int>QUERIES], at[<int>MASK]
            unit.outputs[row] = at[<int>ATTENDED]
        if unit.rows <= FEW_ROWS:
            attend_few_rows(&record.form, &unit, <vec*>scratch)
        else:
            attend_many_rows(&record.form, &unit, <vec*>scratch)
    return OK


@cython.final
cdef class Attention(Kernel):
    """A unit is up to UNIT_ROWS of one head."""

    def __init__(self, AttentionForm form, heads, rows):
        """`heads` and `rows` list loops, as a Layout does. K and V move only with the heads."""
        cdef AttentionRecord* record = <AttentionRecord*>self.new_record(
            sizeof(AttentionRecord), run_attention
        )
        record.form = form
        extents = [
            4 * form.value_depth,
            4 * form.depth,
            factor_extent(form.key_steps, form.keys, form.depth),
            factor_extent(form.value_steps, form.keys, form.value_depth),
            4 * form.keys,
        ][: MASK + form.has_mask]
        self.link_nest(&record.heads, heads, extents)
        self.link_nest(&record.rows, rows, extents)
        self.extents = tuple(extents)
        self.units = record.heads.count * divide_up(record.rows.count, UNIT_ROWS)
        cdef Py_ssize_t most = min(record.rows.count, UNIT_ROWS)
        self.scratch_bytes = few_rows_scratch(&form, min(most, FEW_ROWS))
        if most > FEW_ROWS:
            self.scratch_bytes = max(self.scratch_bytes, many_rows_scratch(&form, most))

    cdef int link_nest(self, Nest* nest, given, list extents) except -1:
        """Adds the loops' reach to `extents`."""
        cdef NestedLoop* loops = <NestedLoop*>self.allocate(len(given) * sizeof(NestedLoop))
        self.link(&nest.loops, loops)
        nest.count, nest.depth = 1, len(given)
        for level, (count, strides) in enumerate(given):
            loops[level].count = count
            nest.count *= count
            for operand, stride in enumerate(strides):
                if stride < 0:
                    raise BufferError("attention cannot step backwards")
                extents[operand] += (count - 1) * stride
                loops[level].strides[operand] = stride


cdef Py_ssize_t factor_extent(Steps steps, Py_ssize_t keys, Py_ssize_t depth) except -1:
    if min(steps.key, steps.depth) < 0 or 4 not in (steps.key, steps.depth):
        raise BufferError(f"attention cannot take steps of {steps}")
    return (keys - 1) * steps.key + (depth - 1) * steps.depth + 4
