# Dynamic range: float32 inputs are quantized as they come, a row at a time, to meet int8 weights.

from libc.math cimport INFINITY, NAN, isfinite, round
from libc.stdint cimport INT32_MIN, int16_t, int32_t, uint8_t
from libc.string cimport memcpy

cdef struct QuantizeRowsRecord:
    Py_ssize_t length, item_bytes
    bint asymmetric
    bint rounds_last  # after the zero point is added


cdef inline bint find_range(
    const uint8_t* row, Py_ssize_t length, float* low, float* high
) noexcept nogil:
    """The range includes 0. Returns whether every value is finite."""
    cdef vec below = splat(0), above = splat(0), bits, more
    cdef int32_t most[2]
    cdef Py_ssize_t whole = length & -PANEL, i
    # Magnitudes order as their bits do.
    for i from 0 <= i < whole by PANEL:
        bits, more = load(row + 4 * i), load(row + 4 * i + VECTOR_BYTES)
        above = max_lanes(above, max_lanes(bits, more))
        below = max_lanes(below, max_lanes(bits ^ splat(INT32_MIN), more ^ splat(INT32_MIN)))
    for i from whole <= i < length by LANES:
        bits = load(row + 4 * i) & first_lanes(length - i)
        above, below = max_lanes(above, bits), max_lanes(below, bits ^ splat(INT32_MIN))
    most[0], most[1] = max_of_lanes(below) | INT32_MIN, max_of_lanes(above)
    memcpy(low, most, 4)
    memcpy(high, most + 1, 4)
    return isfinite(low[0]) and isfinite(high[0])


cdef float choose_row_coding(
    float low, float high, bint asymmetric, RowCoding* coding
) noexcept nogil:
    """Returns the inverse of the scale. Each operation is the reference's, in its precision."""
    cdef float reach = 1 if low == high else max(-low, high), steps = 127
    if not asymmetric:
        coding[0] = RowCoding(scale=reach / steps, zero_point=128)
        return steps / reach
    cdef double scale = 1 if low == high else <float>(high - low) / 255.0
    cdef double below = low / scale, above = high / scale
    cdef double ideal = -128 - below if 128 - below < 127 + above else 127 - above
    coding[0] = RowCoding(scale=scale, zero_point=128 + <int>min(max(round(ideal), -128), 127))
    return <float>1 / coding.scale


cdef void quantize_float_row(
    uint8_t* out, const uint8_t* row, const QuantizeRowsRecord* rows, RowCoding* coding
) noexcept nogil:
    cdef float low, high, factor = 0
    cdef Py_ssize_t length = rows.length
    coding[0] = RowCoding(scale=NAN, zero_point=0)
    if find_range(row, length, &low, &high):
        factor = choose_row_coding(low, high, rows.asymmetric, coding)
    if low == high:  # a blockwise layer takes the zero point out in floats, which leaves a residue
        coding.scale = 0
    cdef int shift = coding.zero_point - 128 if rows.rounds_last else 0
    cdef int zero_point = coding.zero_point - shift
    cdef Coding stored = Coding(
        item_bytes=1, flip=0, zero_point=zero_point, low=not rows.asymmetric, high=255
    )
    cdef Narrowing limits = narrowing_for(&stored)
    cdef vec steps[4]
    cdef vec_float scaled
    # With a finite factor no step is far from 0, so the rounding needs no guards.
    cdef Py_ssize_t whole = length & -VECTOR_BYTES if 0 < factor < INFINITY else 0, i
    cdef int j
    for i from 0 <= i < whole by VECTOR_BYTES:
        for j in range(4):
            scaled = load_floats(row + 4 * (i + j * LANES)) * splat_float(factor)
            steps[j] = round_small_float(scaled + splat_float(shift))
        store(out + i, narrow_steps(steps, &limits))
    for i from whole <= i < length by VECTOR_BYTES:
        for j in range(4):
            steps[j] = load(row + 4 * min(i + j * LANES, length))
            steps[j] = round_float(as_float(steps[j]) * splat_float(factor) + splat_float(shift))
        store_up_to(out + i, narrow_steps(steps, &limits), length - i)


cdef Status run_quantize_rows(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef QuantizeRowsRecord rows = (<const QuantizeRowsRecord*>record)[0]
    cdef Py_ssize_t length = rows.length, row, i
    cdef const uint8_t* source
    cdef uint8_t* target
    cdef RowCoding* coding
    for row in range(begin, end):
        source, coding = operands[INPUT] + 4 * row * length, <RowCoding*>operands[ROW_CODINGS] + row
        target = operands[OUTPUT] + row * length * rows.item_bytes
        if rows.item_bytes == 1:
            quantize_float_row(target, source, &rows, coding)
            continue
        quantize_float_row(scratch, source, &rows, coding)
        for i in range(length):
            (<int16_t*>target)[i] = scratch[i] - coding.zero_point
        coding.zero_point = 0
    return OK


@cython.final
cdef class QuantizeRows(LayerKernel):
    """A unit is a row. It writes the row's RowCoding, and its values as unsigned bytes or as int16
    steps above the zero point."""

    def __init__(self, rows, length, item_bytes, bint asymmetric, bint rounds_last):
        cdef QuantizeRowsRecord* record = <QuantizeRowsRecord*>self.new_record(
            sizeof(QuantizeRowsRecord), run_quantize_rows
        )
        record[0] = QuantizeRowsRecord(length, item_bytes, asymmetric, rounds_last)
        self.units = rows
        self.scratch_bytes = round_up(length, VECTOR_BYTES) if item_bytes == 2 else 0
        self.set_extents({
            "output": rows * length * item_bytes,
            "input": 4 * rows * length,
            "row_codings": rows * sizeof(RowCoding),
        })
