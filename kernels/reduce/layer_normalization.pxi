# Layer and RMS normalization of float32 rows, in one pass over memory.
#
# Converters write these as a dozen operations, in several orders. Each form below takes the steps
# of one, rounded and clamped as they are, and so gives the same bits.

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport uint8_t

cdef enum:  # the operands of LayerNormalization
    NORMALIZED
    UNNORMALIZED
    GAINS
    OFFSETS

# m is the row's mean, and r is 1 / sqrt(variance + epsilon). A gain or an offset that the form does
# not show comes last.
cdef enum NormForm:
    NORM_RMS  # x * r, where the variance is taken around 0
    NORM_CENTERED  # (x - m) * r
    NORM_SHIFTED  # x * r + (0 - m * r)
    NORM_GAINED  # (x - m) * (r * gain)
    NORM_FOLDED  # x * (r * gain) + (offset - m * (r * gain))

cdef list NORM_FORMS = ["RMS", "CENTERED", "SHIFTED", "GAINED", "FOLDED"]

cdef enum:
    NORM_ROWS = 8  # take each stage together, which hides its divisions and roots

cdef struct LayerNormRecord:
    Py_ssize_t count
    NormForm form
    float epsilon
    float bound  # of each sum and product
    float square_bound
    bint has_gains, has_offsets


cdef inline vec_float bounded_if(bint clamps, vec_float values, vec_float bound) noexcept nogil:
    return bounded(values, bound) if clamps else values


cdef inline double sum_squares(
    const float* row, Py_ssize_t count, float mean, float bound, bint clamps
) noexcept nogil:
    """Of the distances from `mean`, in the order of `sum_floats`."""
    cdef vec_double low = splat_double(0), high = splat_double(0)
    cdef Py_ssize_t whole = count // LANES * LANES, i
    cdef vec_float squares
    for i from 0 <= i < whole by LANES:
        squares = load_floats(row + i) - splat_float(mean)
        squares = bounded_if(clamps, squares * squares, splat_float(bound))
        low, high = low + widen_half(squares, 0), high + widen_half(squares, 1)
    cdef double total = total_of_doubles(low + high) if whole else 0
    for i in range(whole, count):
        total += bounded_float((row[i] - mean) * (row[i] - mean), bound)
    return total


cdef inline float bounded_float(float value, float bound) noexcept nogil:
    return bound if value > bound else -bound if value < -bound else value


cdef inline void normalize_row(
    const LayerNormRecord* record,
    uint8_t** operands,
    Py_ssize_t row,
    float row_mean,
    float row_factor,
    NormForm form,
    bint clamps,
) noexcept nogil:
    """Without `clamps`, nothing may overflow before the gains."""
    cdef Py_ssize_t count = record.count, i
    cdef float* out = <float*>operands[<int>NORMALIZED] + row * count
    cdef const float* source = <float*>operands[<int>UNNORMALIZED] + row * count
    cdef const float* gains = <float*>operands[<int>GAINS] if record.has_gains else NULL
    cdef const float* offsets = <float*>operands[<int>OFFSETS] if record.has_offsets else NULL
    cdef vec_float mean = splat_float(row_mean), factor = splat_float(row_factor), x, gain
    cdef vec_float bound = splat_float(record.bound)
    cdef vec_float shift = splat_float(0) - bounded(mean * factor, bound)
    for i from 0 <= i < count by LANES:
        x = load_floats(source + i)
        if form == NORM_FOLDED:
            gain = bounded(factor * load_floats(gains + i), bound)
            shift = bounded(load_floats(offsets + i) - bounded(mean * gain, bound), bound)
            x = bounded(bounded(x * gain, bound) + shift, bound)
        else:
            if form == NORM_CENTERED or form == NORM_GAINED:
                x = bounded_if(clamps, x - mean, bound)
            gain = factor
            if form == NORM_GAINED:
                gain = bounded(factor * load_floats(gains + i), bound)
            x = bounded_if(clamps, x * gain, bound)
            if form == NORM_SHIFTED:
                x = bounded_if(clamps, x + shift, bound)
            if gains and form != NORM_GAINED:
                x = bounded(x * load_floats(gains + i), bound)
            if offsets:
                x = bounded(x + load_floats(offsets + i), bound)
        store_lanes(out + i, x, count - i)


cdef Status run_layer_normalization(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const LayerNormRecord* record = <const LayerNormRecord*>data
    cdef Py_ssize_t count = record.count, first, rows, row, i
    cdef float means[NORM_ROWS]
    cdef float factors[NORM_ROWS]
    cdef const float* source
    cdef NormForm form = record.form
    cdef bint is_tame  # whether the rows are so far from overflowing that no clamp would act
    for first from begin <= first < end by NORM_ROWS:
        rows, is_tame = min(end - first, NORM_ROWS), True
        source = <float*>operands[<int>UNNORMALIZED] + first * count
        for i in range(rows):
            means[i] = 0 if form == NORM_RMS else sum_floats(source + i * count, count) / count
        for i in range(rows):
            factors[i] = (
                sum_squares(source + i * count, count, means[i], record.square_bound, False) / count
            )
            is_tame &= (factors[i] < 1e20) & (fabsf(means[i]) < 1e15)
        for i in range(0 if is_tame else rows):
            factors[i] = (
                sum_squares(source + i * count, count, means[i], record.square_bound, True) / count
            )
        for i in range(rows):
            factors[i] = <float>1 / sqrtf(bounded_float(factors[i] + record.epsilon, record.bound))
            is_tame &= factors[i] < 1e15
        for i in range(rows):
            row = first + i
            if is_tame and form == NORM_RMS:
                normalize_row(record, operands, row, 0, factors[i], NORM_RMS, False)
            elif is_tame and form == NORM_SHIFTED:
                normalize_row(record, operands, row, means[i], factors[i], NORM_SHIFTED, False)
            else:
                normalize_row(record, operands, row, means[i], factors[i], form, True)
    return OK


@cython.final
cdef class LayerNormalization(Kernel):
    """A unit is a row. A form that shows gains or offsets always reads them."""

    def __init__(
        self, rows, count, str form, epsilon, bound, square_bound, bint has_gains, bint has_offsets
    ):
        cdef LayerNormRecord* record = <LayerNormRecord*>self.new_record(
            sizeof(LayerNormRecord), run_layer_normalization
        )
        record.count, record.form = count, <NormForm><int>NORM_FORMS.index(form)
        record.epsilon, record.bound, record.square_bound = epsilon, bound, square_bound
        record.has_gains = has_gains or record.form >= NORM_GAINED
        record.has_offsets = has_offsets or record.form == NORM_FOLDED
        self.units, size = rows, 4 * count
        self.extents = rows * size, rows * size, size * record.has_gains, size * record.has_offsets
