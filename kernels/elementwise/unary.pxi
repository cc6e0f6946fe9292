# Functions of one tensor. Any function of an 8-bit or a 16-bit tensor is a table.

from libc.math cimport sqrtf


cdef inline void look_up_items(
    Item* out, const uint8_t* indices, const Item* table, Py_ssize_t count, bint are_words
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = table[(<const uint16_t*>indices)[i] if are_words else indices[i]]


@cython.final
cdef class LookUp(Rowwise):
    """Indexes entries of 1, 2, 4 or 8 bytes with the input's bytes or 16-bit words."""

    cdef const uint8_t* table
    cdef bint is_offset  # as between int8 and uint8 of one scale

    def __init__(self, layout, table):
        self.table = <uint8_t*>self.borrow(table, self.item_bytes[0] << 8 * self.item_bytes[1])
        self.is_offset = self.item_bytes[0] == self.item_bytes[1] == 1
        cdef int i
        for i in range(256):
            self.is_offset &= self.table[i] == <uint8_t>(self.table[0] + i)

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef const uint8_t* table = self.table
        cdef vec offset = splat_bytes(table[0])
        cdef bint are_words = self.item_bytes[1] == 2
        cdef Py_ssize_t i
        if self.is_offset:
            for i from 0 <= i < count by VECTOR_BYTES:
                store_up_to(out + i, add_bytes(load(a + i), offset), count - i)
        elif self.item_bytes[0] == 1 and not are_words:
            for i from 0 <= i < count by VECTOR_BYTES:
                store_up_to(out + i, look_up(load(a + i), table), count - i)
        elif self.item_bytes[0] == 1:
            look_up_items[int8_t](<int8_t*>out, a, <int8_t*>table, count, True)
        elif self.item_bytes[0] == 2:
            look_up_items[int16_t](<int16_t*>out, a, <int16_t*>table, count, are_words)
        elif self.item_bytes[0] == 4:
            look_up_items[int32_t](<int32_t*>out, a, <int32_t*>table, count, are_words)
        else:
            look_up_items[int64_t](<int64_t*>out, a, <int64_t*>table, count, are_words)
        return OK


cdef inline vec round_float(vec_float values) noexcept nogil:
    """To the nearest integer, ties away from zero. It saturates at 2**17, and NaN is 0."""
    cdef vec_float size = as_float(as_bits(values) & INT32_MAX), limit = splat_float(1 << 17)
    cdef vec bounded = choose(
        is_less_float(size, limit),
        as_bits(size),
        as_bits(limit) & is_less_float(splat_float(0), size),
    )
    # The float just under 1/2: a true half would carry the float just under it up to 1.
    size = as_float(bounded) + splat_float(0.49999997)
    return truncate_to_int(with_sign_of(size, as_bits(values)))


@cython.final
cdef class Quantize(Rowwise):
    """Divides float32 values by `scale`, or int32 values once they are rounded to float32."""

    cdef float scale
    cdef Coding output
    cdef bint integers

    def __init__(self, layout, float scale, Coding output, bint integers=False):
        self.scale, self.output, self.integers = scale, output, integers

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef Narrowing limits = narrowing_for(&self.output)
        cdef vec_float scale = splat_float(self.scale)
        cdef vec steps[4]
        cdef vec bits
        cdef bint integers = self.integers
        cdef Py_ssize_t i, at
        cdef int j
        if self.output.item_bytes == 2:
            for i from 0 <= i < count by LANES:
                bits = round_float(as_float(load(a + 4 * i)) / scale)
                store_steps(out + 2 * i, bits, &self.output, count - i)
            return OK
        for i from 0 <= i < count by VECTOR_BYTES:
            for j in range(4):
                at = min(i + j * LANES, count)  # four vectors of floats would read too far
                bits = load(a + 4 * at)
                steps[j] = round_float((to_float(bits) if integers else as_float(bits)) / scale)
            store_up_to(out + i, narrow_steps(steps, &limits), count - i)
        return OK


@cython.final
cdef class SquareRoot(Rowwise):
    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            (<float*>out)[i] = sqrtf((<const float*>a)[i])
        return OK


@cython.final
cdef class IntegerToFloat(Rowwise):
    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            (<float*>out)[i] = (<const int32_t*>a)[i]
        return OK
