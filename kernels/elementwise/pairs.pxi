# The other functions of two tensors, and SELECT.

cdef enum Pairing:
    SCALED_SUM
    SCALED_DIFFERENCE
    SQUARED_DIFFERENCE
    SCALED_PRODUCT
    PRELU
    MAXIMUM
    MINIMUM
    COMPARISON

cdef dict PAIRINGS = {
    "ADD": SCALED_SUM,
    "SUB": SCALED_DIFFERENCE,
    "SQUARED_DIFFERENCE": SQUARED_DIFFERENCE,
    "MUL": SCALED_PRODUCT,
    "PRELU": PRELU,
    "MAXIMUM": MAXIMUM,
    "MINIMUM": MINIMUM,
    "COMPARISON": COMPARISON,
}

cdef struct Formula:
    Coding a
    Coding b
    Coding output
    Scaling by[3]
    int headroom
    int32_t verdicts[3]  # a comparison's, where a is less than, equal to and more than b


cdef inline vec align_input(
    vec values, const Formula* f, int which, Pairing pairing
) noexcept nogil:
    """The sums bring both inputs to one scale."""
    return (
        scale_lanes(values << f.headroom, f.by[which]) if pairing <= SQUARED_DIFFERENCE else values
    )


cdef inline vec pair_up(vec a, vec b, const Formula* f, Pairing pairing) noexcept nogil:
    if pairing == MAXIMUM:
        return max_lanes(a, b)
    if pairing == MINIMUM:
        return min_lanes(a, b)
    if pairing == COMPARISON:
        return choose(
            is_less(a, b),
            splat(f.verdicts[0]),
            choose(is_equal(a, b), splat(f.verdicts[1]), splat(f.verdicts[2])),
        )
    if pairing == SCALED_PRODUCT:
        return scale_lanes(a * b, f.by[0])
    if pairing == PRELU:
        return choose(a >> 31, scale_lanes(a * b, f.by[1]), scale_lanes(a, f.by[0]))
    a = a + b if pairing == SCALED_SUM else a - b
    return scale_saturating(a * a if pairing == SQUARED_DIFFERENCE else a, f.by[2])


@cython.final
cdef class Lanewise(Rowwise):
    """Takes the reference's own steps on integers of any width. An input may repeat."""

    cdef Formula formula
    cdef Pairing pairing

    def __init__(
        self,
        layout,
        str name,
        Coding a,
        Coding b,
        Coding output,
        by=(),
        headroom=0,
        verdicts=(0, 0, 0),
    ):
        """`by` holds a sum's three Scalings, PRELU's two, or a product's one."""
        self.pairing, self.formula.headroom = PAIRINGS[name], headroom
        self.formula.a, self.formula.b, self.formula.output = a, b, output
        self.formula.verdicts = verdicts
        for index, scaling in enumerate(by[:3]):
            self.formula.by[index] = scaling

    cdef inline void pair_rows(
        self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, Pairing pairing
    ) noexcept nogil:
        cdef Formula f = self.formula
        cdef Py_ssize_t a_step = self.item_bytes[1], b_step = self.item_bytes[2], row, i
        cdef vec repeated[2]
        cdef const uint8_t* a
        cdef const uint8_t* b
        cdef uint8_t* out
        cdef vec x, y = splat(0)
        for row in range(rows):
            out = at[0] + row * self.strides[0][0]
            a = row_start(at[1] + row * self.strides[0][1], a_step, f.a.item_bytes, repeated)
            b = row_start(at[2] + row * self.strides[0][2], b_step, f.b.item_bytes, repeated + 1)
            for i from 0 <= i < count by LANES:
                x = align_input(load_steps(a + i * a_step, &f.a), &f, 0, pairing)
                if b_step or i == 0:
                    y = align_input(load_steps(b + i * b_step, &f.b), &f, 1, pairing)
                store_steps(
                    out + i * f.output.item_bytes, pair_up(x, y, &f, pairing), &f.output, count - i
                )

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        """A loop for each of the common pairings keeps its constants in registers."""
        if self.pairing == SCALED_SUM:
            self.pair_rows(at, count, rows, SCALED_SUM)
        elif self.pairing == SCALED_PRODUCT:
            self.pair_rows(at, count, rows, SCALED_PRODUCT)
        elif self.pairing == SQUARED_DIFFERENCE:
            self.pair_rows(at, count, rows, SQUARED_DIFFERENCE)
        else:
            self.pair_rows(at, count, rows, self.pairing)
        return OK


@cython.final
cdef class PairLookUp(Rowwise):
    """Any function from two bytes to one, as a table with a row for each a. An input may repeat."""

    cdef const uint8_t* table

    def __init__(self, layout, table):
        self.table = <uint8_t*>self.borrow(table, 256 * 256)

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef const uint8_t* table = self.table
        cdef Py_ssize_t a_step = self.item_bytes[1], b_step = self.item_bytes[2], i
        for i in range(count):
            out[i] = table[a[i * a_step] << 8 | b[i * b_step]]
        return OK


cdef inline void select_row(
    Item* out, const uint8_t* wanted, const Item* a, const Item* b, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = b[i] ^ (a[i] ^ b[i]) & -<Item>(wanted[i] != 0)


@cython.final
cdef class Select(Rowwise):
    """Its inputs are the condition and the two choices."""

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        cdef int operand
        for _ in range(rows):
            if self.item_bytes[0] == 1:
                select_row[int8_t](<int8_t*>at[0], at[1], <int8_t*>at[2], <int8_t*>at[3], count)
            elif self.item_bytes[0] == 2:
                select_row[int16_t](<int16_t*>at[0], at[1], <int16_t*>at[2], <int16_t*>at[3], count)
            elif self.item_bytes[0] == 4:
                select_row[int32_t](<int32_t*>at[0], at[1], <int32_t*>at[2], <int32_t*>at[3], count)
            else:
                select_row[int64_t](<int64_t*>at[0], at[1], <int64_t*>at[2], <int64_t*>at[3], count)
            for operand in range(4):
                at[operand] += self.strides[0][operand]
        return OK
