# Functions of one float32 tensor. Each takes the reference's steps, in its order.

from libc.math cimport INFINITY, M_2_PI, NAN, cos, fabsf, sin, sqrt, sqrtf
from libc.stdint cimport INT32_MAX, uint8_t

cdef enum Curve:
    CURVE_CLAMP
    CURVE_LEAKY_RELU
    CURVE_HARD_SWISH
    CURVE_ABS
    CURVE_NEG
    CURVE_SQUARE
    CURVE_CUBE
    CURVE_FLOOR
    CURVE_CEIL
    CURVE_ROUND
    CURVE_SIGN
    CURVE_LOGISTIC
    CURVE_SILU
    CURVE_TANH
    CURVE_GELU
    CURVE_TANH_GELU
    CURVE_FAST_ELU  # with a positive alpha
    CURVE_ELU
    CURVE_EXP
    CURVE_LOG
    CURVE_SQRT  # this and the rest come from libm
    CURVE_RSQRT
    CURVE_SIN
    CURVE_COS
    CURVE_COMPLEX_ABS  # of complex64

cdef list CURVES = """
    CLAMP LEAKY_RELU HARD_SWISH ABS NEG SQUARE CUBE FLOOR CEIL ROUND SIGN
    LOGISTIC SILU TANH GELU TANH_GELU FAST_ELU ELU EXP LOG SQRT RSQRT SIN COS COMPLEX_ABS
""".split()

cdef struct FloatUnaryRecord:
    Rows rows
    Curve curve
    double p
    double q


cdef inline vec_float evaluate_in_float64(vec_float x, Curve curve, double alpha) noexcept nogil:
    cdef vec_double halves[2]
    cdef vec_double wide
    cdef int half
    for half in range(2):
        wide = widen_half(x, half)
        if curve == CURVE_CUBE:
            halves[half] = wide * wide * wide
        elif curve == CURVE_LOG:
            halves[half] = log_positive(wide)
        elif curve == CURVE_EXP:
            halves[half] = exp_plus(wide, 0)
        else:
            halves[half] = clamp_double(wide, 0, INFINITY) + clamp_double(
                splat_double(alpha) * exp_plus(wide, -1), -INFINITY, 0
            )
    return round_doubles(halves[0], halves[1])


cdef inline vec_float evaluate_curve(vec_float x, Curve curve, double p, double q) noexcept nogil:
    cdef vec_float zero = splat_float(0), y
    if curve == CURVE_CLAMP:
        return clamp_float(x, splat_float(p), splat_float(q))
    elif curve == CURVE_LEAKY_RELU:
        return choose_float(is_less_float(zero, x), x, x * splat_float(p))
    elif curve == CURVE_HARD_SWISH:
        return hard_swish_lanes(x)
    elif curve == CURVE_ABS:
        return as_float(as_bits(x) & INT32_MAX)
    elif curve == CURVE_NEG:
        return -x
    elif curve == CURVE_SQUARE:
        return x * x
    elif curve == CURVE_FLOOR:
        return floor_lanes(x)
    elif curve == CURVE_CEIL:
        return -floor_lanes(-x)
    elif curve == CURVE_ROUND:  # what rounds up to zero loses its sign
        return choose_float(is_negative(x), round_to_even(x) + zero, round_to_even(x))
    elif curve == CURVE_SIGN:
        return choose_float(is_nan(x), x, to_float(is_negative(x) - is_less_float(zero, x)))
    elif curve == CURVE_FAST_ELU:
        return choose_float(is_negative(x), exp_minus_one(x) * splat_float(p), x)
    elif curve == CURVE_LOGISTIC:
        return logistic_lanes(x)
    elif curve == CURVE_SILU:
        return clamp_float(x * logistic_lanes(x), splat_float(p), splat_float(q))
    elif curve == CURVE_TANH:
        return tanh_lanes(x)
    elif curve == CURVE_GELU:
        gelus(&x, 1)
        return x
    elif curve == CURVE_TANH_GELU:
        y = x + splat_float(0.044715) * x * x * x
        return x * logistic_lanes(y * splat_float(2 * sqrt(M_2_PI)))
    elif curve == CURVE_LOG:
        y = choose_float(is_negative(x), splat_float(NAN), x)
        y = choose_float(is_equal(as_bits(x) & INT32_MAX, splat(0)), splat_float(-INFINITY), y)
        return choose_float(is_positive_finite(x), evaluate_in_float64(x, CURVE_LOG, p), y)
    return evaluate_in_float64(x, curve, p)


cdef inline void evaluate_curve_in_rows(
    const FloatUnaryRecord* record, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, Curve curve
) noexcept nogil:
    cdef double p = record.p, q = record.q
    cdef float* out
    cdef const float* x
    cdef vec_float four[4]
    cdef Py_ssize_t whole = count & -4 * LANES if curve == CURVE_GELU else 0, row, i
    cdef int j
    for row in range(rows):
        out, x = <float*>row_of(&record.rows, at, 0, row), <float*>row_of(&record.rows, at, 1, row)
        for i from 0 <= i < whole by 4 * LANES:
            for j in range(4):
                four[j] = load_floats(x + i + j * LANES)
            gelus(four, 4)
            for j in range(4):
                store(out + i + j * LANES, as_bits(four[j]))
        for i from whole <= i < count by LANES:
            store_lanes(out + i, evaluate_curve(load_floats(x + i), curve, p, q), count - i)


cdef void evaluate_with_libm(
    float* out, const float* x, Py_ssize_t count, Curve curve
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double real, imag
    cdef bint is_infinite
    if curve == CURVE_SQRT:
        for i in range(count):
            out[i] = sqrtf(x[i])
    elif curve == CURVE_RSQRT:
        for i in range(count):
            out[i] = <float>1 / sqrtf(x[i])
    elif curve == CURVE_COMPLEX_ABS:  # as in hypot, an infinity wins over NaN
        for i in range(count):
            real, imag = fabsf(x[2 * i]), fabsf(x[2 * i + 1])
            is_infinite = (real == INFINITY) | (imag == INFINITY)
            out[i] = sqrt(INFINITY if is_infinite else real * real + imag * imag)
    else:
        for i in range(count):
            out[i] = sin(x[i]) if curve == CURVE_SIN else cos(x[i])


cdef Status float_unary_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    """The commonest functions have loops of their own."""
    cdef const FloatUnaryRecord* record = <const FloatUnaryRecord*>data
    cdef Py_ssize_t row
    if record.curve == CURVE_LOGISTIC:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_LOGISTIC)
    elif record.curve == CURVE_TANH:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_TANH)
    elif record.curve == CURVE_SILU:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_SILU)
    elif record.curve == CURVE_GELU:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_GELU)
    elif record.curve == CURVE_TANH_GELU:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_TANH_GELU)
    elif record.curve == CURVE_FAST_ELU:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_FAST_ELU)
    elif record.curve == CURVE_CLAMP:
        evaluate_curve_in_rows(record, at, count, rows, CURVE_CLAMP)
    elif record.curve < CURVE_SQRT:
        evaluate_curve_in_rows(record, at, count, rows, record.curve)
    else:
        for row in range(rows):
            evaluate_with_libm(
                <float*>row_of(&record.rows, at, 0, row),
                <float*>row_of(&record.rows, at, 1, row),
                count,
                record.curve,
            )
    return OK


cdef Status run_float_unary_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatUnaryRecord* record = <const FloatUnaryRecord*>data
    if record.curve == CURVE_LOGISTIC:
        evaluate_curve_in_rows(record, operands, record.rows.length, 1, CURVE_LOGISTIC)
    elif record.curve == CURVE_TANH:
        evaluate_curve_in_rows(record, operands, record.rows.length, 1, CURVE_TANH)
    else:
        return float_unary_rows(data, operands, record.rows.length, 1)
    return OK


@cython.final
cdef class FloatUnary(Rowwise):
    """`p` and `q` are the bounds of CLAMP or SILU, or `p` is the alpha of LEAKY_RELU or an ELU."""

    def __init__(self, layout, str name, double p=0, double q=0):
        cdef FloatUnaryRecord* record = <FloatUnaryRecord*>self.new_rows(
            layout, sizeof(FloatUnaryRecord), float_unary_rows, run_float_unary_row
        )
        record.curve, record.p, record.q = <Curve><int>CURVES.index(name), p, q


cdef struct GatedRecord:
    FloatUnaryRecord curve
    float low
    float high


cdef Status gate_rows(
    const void* data, uint8_t** at, Py_ssize_t count, Py_ssize_t rows
) noexcept nogil:
    """The curve's values wait in the output, a few at a time, so that they stay in the cache."""
    cdef const GatedRecord* record = <const GatedRecord*>data
    cdef vec_float low = splat_float(record.low), high = splat_float(record.high), product
    cdef Py_ssize_t row, first, size, i
    cdef uint8_t* piece[3]
    cdef int k
    for row in range(rows):
        for first from 0 <= first < count by GRAIN:
            size = min(count - first, GRAIN)
            for k in range(3):
                piece[k] = row_of(&record.curve.rows, at, k, row) + 4 * first
            float_unary_rows(data, piece, size, 1)
            for i from 0 <= i < size by LANES:
                product = load_floats(piece[0] + 4 * i) * load_floats(piece[2] + 4 * i)
                store_lanes(piece[0] + 4 * i, clamp_float(product, low, high), size - i)
    return OK


cdef Status run_gated_row(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    return gate_rows(data, operands, row_length(data), 1)


@cython.final
cdef class Gated(Rowwise):
    """A FloatUnary's curve of the first input, times the second, clamped."""

    def __init__(self, layout, float low, float high, str name, double p=0, double q=0):
        cdef GatedRecord* record = <GatedRecord*>self.new_rows(
            layout, sizeof(GatedRecord), gate_rows, run_gated_row
        )
        record.curve.curve, record.curve.p, record.curve.q = <Curve><int>CURVES.index(name), p, q
        record.low, record.high = low, high
