# CAST from 32 or 64 bits, and between float32 and the 16-bit floats.

from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

cdef enum CastKind:
    CAST_BOOL
    CAST_SIGNED
    CAST_UNSIGNED
    CAST_FLOAT
    CAST_FLOAT16
    CAST_BFLOAT16

cdef dict CAST_KINDS = {
    "bool": CAST_BOOL,
    **{f"int{bits}": CAST_SIGNED for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": CAST_UNSIGNED for bits in (8, 16, 32, 64)},
    "float32": CAST_FLOAT,
    "float16": CAST_FLOAT16,
    "bfloat16": CAST_BFLOAT16,
}

cdef struct CastRecord:
    Rows rows
    CastKind source
    CastKind target

ctypedef fused WideInteger:
    int32_t
    uint32_t
    int64_t
    uint64_t


cdef inline void cast_integers(
    uint8_t* out, const WideInteger* values, Py_ssize_t count, CastKind target, int size
) noexcept nogil:
    cdef Py_ssize_t i
    if target == CAST_BOOL:
        for i in range(count):
            out[i] = values[i] != 0
    elif target == CAST_FLOAT:
        for i in range(count):
            (<float*>out)[i] = <float>values[i]
    elif size == 8:
        for i in range(count):
            (<uint64_t*>out)[i] = <uint64_t>values[i]
    elif size == 4:
        for i in range(count):
            (<uint32_t*>out)[i] = <uint32_t>values[i]
    elif size == 2:
        for i in range(count):
            (<uint16_t*>out)[i] = <uint16_t>values[i]
    else:
        for i in range(count):
            out[i] = <uint8_t>values[i]


cdef inline vec truncate_saturating(vec_float reals) noexcept nogil:
    reals = larger(reals, splat_float(INT32_MIN))
    cdef vec fits = is_less_float(reals, splat_float(2147483648.0))
    return choose(fits, truncate_to_int(as_float(as_bits(reals) & fits)), splat(INT32_MAX))


cdef inline void cast_floats(
    uint8_t* out, const float* values, Py_ssize_t count, CastKind target, int size
) noexcept nogil:
    cdef uint64_t high = <uint64_t>-1 >> (64 - 8 * size + (target == CAST_SIGNED)), whole
    cdef int64_t low = ~high if target == CAST_SIGNED else 0
    cdef Py_ssize_t i
    cdef vec wholes
    if target == CAST_BOOL:
        for i in range(count):
            out[i] = values[i] != 0
    elif high <= <uint64_t>INT32_MAX:
        for i from 0 <= i < count by LANES:
            wholes = clamp_lanes(truncate_saturating(load_floats(values + i)), low, high)
            store_items(out + i * size, wholes & splat(255 if size == 1 else -1), size, count - i)
    else:
        for i in range(count):
            if not values[i] < <float>high:
                whole = high
            elif values[i] < 0:
                whole = <int64_t>max(values[i], <float>low)
            else:
                whole = <uint64_t>values[i]
            if size == 8:
                (<uint64_t*>out)[i] = whole
            else:
                (<uint32_t*>out)[i] = whole


cdef inline vec from_float16(vec words) noexcept nogil:
    """Of sign-extended words. The exponent's bias goes from 15 to 127."""
    cdef vec size = words & 0x7FFF
    cdef vec normal = (size << 13) + (112 << 23) | is_less(splat(0x7BFF), size) & INFINITY_BITS
    cdef vec subnormal = as_bits(to_float(size) * splat_float(1.0 / (1 << 24)))
    return choose(is_less(size, splat(0x400)), subnormal, normal) | words & INT32_MIN


cdef inline vec shift_to_even(vec values, int bits) noexcept nogil:
    """Right. Ties go to the even value."""
    return (values + (values >> bits & 1) + ((1 << (bits - 1)) - 1)) >> bits


cdef inline vec to_float16(vec bits) noexcept nogil:
    cdef vec size = bits & INT32_MAX
    cdef vec words = min_lanes(shift_to_even(size - (112 << 23), 13), splat(0x7C00))
    # The last place of 1/2 is that of a subnormal float16, so the sum rounds to it.
    cdef vec subnormal = as_bits(as_float(size) + splat_float(0.5)) & 0x7FF
    words = choose(is_less(size, splat(113 << 23)), subnormal, words)
    return choose(is_nan(as_float(bits)), splat(0x7E00), words) | bits >> 16 & 0x8000


cdef inline vec to_bfloat16(vec bits) noexcept nogil:
    return choose(is_nan(as_float(bits)), bits >> 16 & 0x8000 | 0x7FC0, shift_to_even(bits, 16))


cdef inline void cast_row(
    const CastRecord* record, uint8_t* out, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    cdef CastKind kind = record.source, target = record.target
    cdef int size = record.rows.steps[0]
    cdef Py_ssize_t i
    cdef vec bits
    if kind >= CAST_FLOAT16:
        for i from 0 <= i < count by LANES:
            bits = load_signed_words(source + 2 * i)
            if kind == CAST_FLOAT16:
                bits = from_float16(bits)
            else:
                bits = bits << 16
            store_up_to(out + 4 * i, bits, 4 * (count - i))
    elif target >= CAST_FLOAT16:
        for i from 0 <= i < count by LANES:
            bits = load(source + 4 * i)
            bits = to_float16(bits) if target == CAST_FLOAT16 else to_bfloat16(bits)
            store_items(out + 2 * i, bits, 2, count - i)
    elif kind == CAST_FLOAT:
        cast_floats(out, <const float*>source, count, target, size)
    elif record.rows.steps[1] == 4 and kind == CAST_SIGNED:
        cast_integers[int32_t](out, <const int32_t*>source, count, target, size)
    elif record.rows.steps[1] == 4:
        cast_integers[uint32_t](out, <const uint32_t*>source, count, target, size)
    elif kind == CAST_SIGNED:
        cast_integers[int64_t](out, <const int64_t*>source, count, target, size)
    else:
        cast_integers[uint64_t](out, <const uint64_t*>source, count, target, size)


cdef Status cast_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const CastRecord* record = <const CastRecord*>data
    cdef Py_ssize_t row
    for row in range(rows):
        cast_row(record, row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row), count)
    return OK


cdef Status run_cast_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return cast_rows(data, operands, row_length(data), 1)


@cython.final
cdef class Cast(Rowwise):
    """Integers wrap. Floats round toward zero and saturate, and NaN gives the largest integer."""

    def __init__(self, layout, str source, str target):
        cdef CastRecord* record = <CastRecord*>self.new_rows(
            layout, sizeof(CastRecord), cast_rows, run_cast_row
        )
        record.source, record.target = CAST_KINDS[source], CAST_KINDS[target]
        if max(record.source, record.target) >= CAST_FLOAT16:
            fits = CAST_FLOAT in (record.source, record.target)
        else:
            fits = record.rows.steps[1] >= 4 and source != target
        if not fits:
            raise ValueError(f"a cast from {source} to {target} is a table, a copy or two casts")
