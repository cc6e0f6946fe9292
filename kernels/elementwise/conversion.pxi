# QUANTIZE from 32 bits, DEQUANTIZE from 8 bits, and CAST from 32 or 64 bits.

from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t

cdef struct QuantizeRecord:
    Rows rows
    float scale
    Coding output
    bint from_integers


cdef inline void quantize_to_words(
    const QuantizeRecord* record, uint8_t* out, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    cdef vec_float scale = splat_float(record.scale)
    cdef Coding output = record.output
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        store_steps(
            out + 2 * i, round_float(load_floats(source + 4 * i) / scale), &output, count - i
        )


cdef inline void quantize_to_bytes(
    const QuantizeRecord* record, uint8_t* out, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    cdef Narrowing limits = narrowing_for(&record.output)
    cdef vec_float scale = splat_float(record.scale)
    cdef bint from_integers = record.from_integers
    cdef vec steps[4]
    cdef vec bits
    cdef Py_ssize_t i
    cdef int j
    for i from 0 <= i < count by VECTOR_BYTES:
        for j in range(4):
            bits = load(source + 4 * min(i + j * LANES, count))  # or it would read too far
            steps[j] = round_float((to_float(bits) if from_integers else as_float(bits)) / scale)
        store_up_to(out + i, narrow_steps(steps, &limits), count - i)


cdef inline Status quantize_each_row(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const QuantizeRecord* record = <const QuantizeRecord*>data
    cdef uint8_t* out
    cdef const uint8_t* source
    cdef Py_ssize_t row
    for row in range(rows):
        out, source = row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row)
        if record.output.item_bytes == 2:
            quantize_to_words(record, out, source, count)
        else:
            quantize_to_bytes(record, out, source, count)
    return OK


cdef Status run_quantize_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return quantize_each_row(data, operands, row_length(data), 1)


@cython.final
cdef class Quantize(Rowwise):
    """Divides float32 values by `scale`, or int32 values once they are rounded to float32."""

    def __init__(self, layout, float scale, Coding output, bint from_integers=False):
        cdef QuantizeRecord* record = <QuantizeRecord*>self.new_rows(
            layout, sizeof(QuantizeRecord), quantize_each_row, run_quantize_row
        )
        record.scale, record.output, record.from_integers = scale, output, from_integers


cdef struct DequantizeRecord:
    Rows rows
    float scale
    Coding input


cdef inline Status dequantize_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const DequantizeRecord* record = <const DequantizeRecord*>data
    cdef vec_float scale = splat_float(record.scale)
    cdef vec flip = splat(record.input.flip), zero_point = splat(record.input.zero_point), steps
    cdef uint8_t* out
    cdef const uint8_t* source
    cdef Py_ssize_t row, i
    for row in range(rows):
        out, source = row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row)
        for i from 0 <= i < count by LANES:
            steps = (load_lanes(source + i) ^ flip) - zero_point
            store_lanes(out + 4 * i, to_float(steps) * scale, count - i)
    return OK


cdef Status run_dequantize_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return dequantize_rows(data, operands, row_length(data), 1)


@cython.final
cdef class Dequantize(Rowwise):
    def __init__(self, layout, float scale, Coding input):
        cdef DequantizeRecord* record = <DequantizeRecord*>self.new_rows(
            layout, sizeof(DequantizeRecord), dequantize_rows, run_dequantize_row
        )
        record.scale, record.input = scale, input


cdef enum CastType:
    CAST_BOOL
    CAST_INT32
    CAST_INT64
    CAST_FLOAT32

cdef dict CAST_TYPES = {
    "bool": CAST_BOOL, "int32": CAST_INT32, "int64": CAST_INT64, "float32": CAST_FLOAT32
}

cdef struct CastRecord:
    Rows rows
    CastType source
    CastType target


cdef inline void cast_integers(
    uint8_t* out, const Item* values, Py_ssize_t count, CastType target
) noexcept nogil:
    cdef Py_ssize_t i
    if target == CAST_BOOL:
        for i in range(count):
            out[i] = values[i] != 0
    elif target == CAST_INT32:
        for i in range(count):
            (<int32_t*>out)[i] = <int32_t>values[i]
    elif target == CAST_INT64:
        for i in range(count):
            (<int64_t*>out)[i] = values[i]
    else:
        for i in range(count):
            (<float*>out)[i] = <float>values[i]


cdef inline void cast_floats(
    uint8_t* out, const float* values, Py_ssize_t count, CastType target
) noexcept nogil:
    cdef float limit = 2147483648.0 if target == CAST_INT32 else 9223372036854775808.0
    cdef vec_float reals
    cdef vec fits, whole
    cdef Py_ssize_t i
    if target == CAST_BOOL:
        for i in range(count):
            out[i] = values[i] != 0
    elif target == CAST_INT32:
        for i from 0 <= i < count by LANES:
            reals = larger(load_floats(values + i), splat_float(-limit))
            fits = is_less_float(reals, splat_float(limit))
            whole = truncate_to_int(as_float(as_bits(reals) & fits))
            store_up_to(out + 4 * i, choose(fits, whole, splat(INT32_MAX)), 4 * (count - i))
    else:
        for i in range(count):
            (<int64_t*>out)[i] = <int64_t>max(values[i], -limit) if values[i] < limit else INT64_MAX


cdef Status cast_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    cdef const CastRecord* record = <const CastRecord*>data
    cdef uint8_t* out
    cdef const uint8_t* source
    cdef Py_ssize_t row
    for row in range(rows):
        out, source = row_of(&record.rows, at, 0, row), row_of(&record.rows, at, 1, row)
        if record.source == CAST_INT32:
            cast_integers[int32_t](out, <const int32_t*>source, count, record.target)
        elif record.source == CAST_INT64:
            cast_integers[int64_t](out, <const int64_t*>source, count, record.target)
        else:
            cast_floats(out, <const float*>source, count, record.target)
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
        if source in ("bool", target):
            raise ValueError(f"a cast from {source} to {target} is a table or a copy")
        record.source, record.target = CAST_TYPES[source], CAST_TYPES[target]
