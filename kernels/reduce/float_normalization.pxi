# The operations that scale float32 rows by a statistic of their own. A unit is a row.

from libc.math cimport INFINITY, log, pow, sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

cdef struct FloatSoftmaxRecord:
    Py_ssize_t count
    float beta
    bint takes_log


cdef Status run_float_softmax(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatSoftmaxRecord* record = <const FloatSoftmaxRecord*>data
    cdef Py_ssize_t count = record.count, row, i
    cdef FloatFold fold = FloatFold(False, 1, 0, 0, -INFINITY, -INFINITY, INFINITY)
    cdef vec_float beta = splat_float(record.beta), peak, values
    cdef float* powers = <float*>scratch
    cdef const float* logits
    cdef float* out
    cdef double total
    for row in range(begin, end):
        out, logits = <float*>operands[0] + row * count, <float*>operands[1] + row * count
        peak = splat_float(largest_float(logits, count, &fold))
        for i from 0 <= i < count by LANES:
            values = exp_nonpositive((load_floats(logits + i) - peak) * beta)
            store(powers + i, as_bits(values) & first_lanes(count - i))
        total = sum_floats(powers, round_up(count, LANES))
        if record.takes_log:
            values = splat_float(log(total))
            for i from 0 <= i < count by LANES:
                store_lanes(out + i, (load_floats(logits + i) - peak) * beta - values, count - i)
        else:
            values = splat_float(1 / total)
            for i from 0 <= i < count by LANES:
                store_lanes(out + i, load_floats(powers + i) * values, count - i)
    return OK


@cython.final
cdef class FloatSoftmax(Kernel):
    """SOFTMAX or LOG_SOFTMAX. `beta` is positive."""

    def __init__(self, Py_ssize_t rows, Py_ssize_t count, float beta, bint takes_log=False):
        cdef FloatSoftmaxRecord* record = <FloatSoftmaxRecord*>self.new_record(
            sizeof(FloatSoftmaxRecord), run_float_softmax
        )
        record.count, record.beta, record.takes_log = count, beta, takes_log
        self.units, self.scratch_bytes = rows, 4 * round_up(count, LANES)
        self.extents = 4 * rows * count, 4 * rows * count


cdef struct FloatL2Record:
    Py_ssize_t count
    double least_norm


cdef Status run_float_l2_normalization(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatL2Record* record = <const FloatL2Record*>data
    cdef Py_ssize_t count = record.count, row, i
    cdef vec_double low, high, factor
    cdef vec_float x
    cdef const float* source
    cdef double norm
    for row in range(begin, end):
        source, low, high = <float*>operands[1] + row * count, splat_double(0), splat_double(0)
        for i from 0 <= i < count by LANES:
            x = as_float(load(source + i) & first_lanes(count - i))
            low = low + widen_half(x, 0) * widen_half(x, 0)
            high = high + widen_half(x, 1) * widen_half(x, 1)
        norm = sqrt(total_of_doubles(low + high))
        factor = splat_double(1 / (record.least_norm if norm < record.least_norm else norm))
        for i from 0 <= i < count by LANES:
            x = load_floats(source + i)
            x = round_doubles(widen_half(x, 0) * factor, widen_half(x, 1) * factor)
            store_lanes(operands[0] + 4 * (row * count + i), x, count - i)
    return OK


@cython.final
cdef class FloatL2Normalization(Kernel):
    def __init__(self, Py_ssize_t rows, Py_ssize_t count, double least_norm):
        cdef FloatL2Record* record = <FloatL2Record*>self.new_record(
            sizeof(FloatL2Record), run_float_l2_normalization
        )
        record.count, record.least_norm = count, least_norm
        self.units, self.extents = rows, (4 * rows * count, 4 * rows * count)


cdef struct LocalResponseRecord:
    Py_ssize_t count
    Py_ssize_t radius
    double bias
    double alpha
    double beta


cdef inline vec_double squares_at(const float* source, int half) noexcept nogil:
    cdef vec_double values = widen_half(load_floats(source), half)
    return values * values


cdef inline vec_double local_response(
    const LocalResponseRecord* record, const float* center, int half
) noexcept nogil:
    cdef vec_double bases = squares_at(center, half)
    cdef Py_ssize_t distance
    for distance in range(1, record.radius + 1):
        bases = bases + squares_at(center - distance, half) + squares_at(center + distance, half)
    bases = splat_double(record.bias) + splat_double(record.alpha) * bases
    cdef vec_double factors = exp_plus(log_positive(bases) * splat_double(-record.beta), 0)
    cdef int i
    for i in range(DOUBLE_LANES):
        if not 0 < double_lane(bases, i) < INFINITY:
            (<double*>&factors)[i] = pow(double_lane(bases, i), -record.beta)
    return widen_half(load_floats(center), half) * factors


cdef Status run_local_response(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    """Each row is copied between margins of zeros, so that no window is cut short."""
    cdef const LocalResponseRecord* record = <const LocalResponseRecord*>data
    cdef Py_ssize_t count = record.count, row, i
    cdef float* padded = <float*>scratch + record.radius
    cdef vec_float values
    memset(scratch, 0, 4 * (count + 2 * record.radius + LANES))
    for row in range(begin, end):
        memcpy(padded, operands[1] + 4 * row * count, 4 * count)
        for i from 0 <= i < count by LANES:
            values = round_doubles(
                local_response(record, padded + i, 0), local_response(record, padded + i, 1)
            )
            store_lanes(operands[0] + 4 * (row * count + i), values, count - i)
    return OK


@cython.final
cdef class LocalResponse(Kernel):
    """`beta` is finite."""

    def __init__(self, Py_ssize_t rows, Py_ssize_t count, radius, bias, alpha, beta):
        cdef LocalResponseRecord* record = <LocalResponseRecord*>self.new_record(
            sizeof(LocalResponseRecord), run_local_response
        )
        record[0] = LocalResponseRecord(count, max(min(radius, count - 1), 0), bias, alpha, beta)
        self.units, self.scratch_bytes = rows, 4 * (count + 2 * record.radius + LANES)
        self.extents = 4 * rows * count, 4 * rows * count
