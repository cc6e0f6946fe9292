# Elementwise functions of float32 tensors. Each takes the reference's steps, in its order.

from libc.math cimport M_2_PI, cos, pow, sin, sqrt

cdef enum Curve:
    CURVE_CLAMP
    CURVE_LEAKY_RELU
    CURVE_HARD_SWISH
    CURVE_ABS
    CURVE_NEG
    CURVE_SQUARE
    CURVE_CUBE
    CURVE_LOGISTIC
    CURVE_SILU
    CURVE_TANH
    CURVE_GELU
    CURVE_TANH_GELU
    CURVE_ELU
    CURVE_EXP
    CURVE_LOG
    CURVE_RSQRT
    CURVE_SIN
    CURVE_COS

cdef list CURVES = """
    CLAMP LEAKY_RELU HARD_SWISH ABS NEG SQUARE CUBE LOGISTIC SILU TANH GELU TANH_GELU ELU EXP LOG
    RSQRT SIN COS
""".split()


cdef inline vec_float wide_curve(vec_float x, Curve curve, double alpha) noexcept nogil:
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


cdef inline vec_float follow_curve(vec_float x, Curve curve, double p, double q) noexcept nogil:
    cdef vec_float zero = splat_float(0), six = splat_float(6), y
    if curve == CURVE_CLAMP:
        return clamp_float(x, splat_float(p), splat_float(q))
    elif curve == CURVE_LEAKY_RELU:
        return choose_float(is_less_float(zero, x), x, x * splat_float(p))
    elif curve == CURVE_HARD_SWISH:
        return x * clamp_float(x + splat_float(3), zero, six) / six
    elif curve == CURVE_ABS:
        return as_float(as_bits(x) & INT32_MAX)
    elif curve == CURVE_NEG:
        return -x
    elif curve == CURVE_SQUARE:
        return x * x
    elif curve == CURVE_LOGISTIC:
        return logistic_lanes(x)
    elif curve == CURVE_SILU:
        return clamp_float(x * logistic_lanes(x), splat_float(p), splat_float(q))
    elif curve == CURVE_TANH:
        return tanh_lanes(x)
    elif curve == CURVE_GELU:
        return x * normal_share(x)
    elif curve == CURVE_TANH_GELU:
        y = x + splat_float(0.044715) * x * x * x
        return x * logistic_lanes(y * splat_float(2 * sqrt(M_2_PI)))
    elif curve == CURVE_LOG:
        y = choose_float(is_negative(x), splat_float(NAN), x)
        y = choose_float(is_equal(as_bits(x) & INT32_MAX, splat(0)), splat_float(-INFINITY), y)
        return choose_float(is_positive_finite(x), wide_curve(x, CURVE_LOG, p), y)
    return wide_curve(x, curve, p)


@cython.final
cdef class FloatCurve(Rowwise):
    """`p` and `q` are the bounds of a clamp, or `p` is alpha."""

    cdef Curve curve
    cdef double p, q

    def __init__(self, layout, str name, double p=0, double q=0):
        self.curve, self.p, self.q = <Curve><int>CURVES.index(name), p, q

    cdef inline void follow(
        self, float* out, const float* x, Py_ssize_t count, Curve curve
    ) noexcept nogil:
        cdef double p = self.p, q = self.q
        cdef Py_ssize_t i
        for i from 0 <= i < count by LANES:
            store_lanes(out + i, follow_curve(load_floats(x + i), curve, p, q), count - i)

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        cdef float* y = <float*>out
        cdef const float* x = <const float*>a
        cdef Py_ssize_t i
        if self.curve == CURVE_RSQRT:
            for i in range(count):
                y[i] = <float>1 / sqrtf(x[i])
        elif self.curve > CURVE_RSQRT:
            for i in range(count):
                y[i] = sin(x[i]) if self.curve == CURVE_SIN else cos(x[i])
        elif self.curve == CURVE_LOGISTIC:  # the commonest have loops of their own
            self.follow(y, x, count, CURVE_LOGISTIC)
        elif self.curve == CURVE_SILU:
            self.follow(y, x, count, CURVE_SILU)
        elif self.curve == CURVE_CLAMP:
            self.follow(y, x, count, CURVE_CLAMP)
        else:
            self.follow(y, x, count, self.curve)
        return OK


cdef enum Joining:
    JOIN_ADD
    JOIN_SUB
    JOIN_MUL
    JOIN_DIV
    JOIN_PRELU
    JOIN_SQUARED_DIFFERENCE
    JOIN_MAXIMUM
    JOIN_MINIMUM
    JOIN_POW

cdef list JOININGS = "ADD SUB MUL DIV PRELU SQUARED_DIFFERENCE MAXIMUM MINIMUM POW".split()


cdef vec_float raise_lanes(vec_float bases, vec_float exponents, Py_ssize_t count) noexcept nogil:
    """libm takes the special cases, and the whole exponents, whose results may be exact ties."""
    cdef vec_float magic = splat_float(8388608), size = as_float(as_bits(exponents) & INT32_MAX)
    cdef vec whole = is_equal(as_bits(size + magic - magic), as_bits(size))
    cdef vec plain = is_positive_finite(bases) & is_less_float(size, magic) & ~whole
    cdef vec_float powers = round_doubles(
        exp_plus(log_positive(widen_half(bases, 0)) * widen_half(exponents, 0), 0),
        exp_plus(log_positive(widen_half(bases, 1)) * widen_half(exponents, 1), 0),
    )
    cdef int i
    for i in range(min(count, LANES) if max_of_lanes(plain + 1) else 0):
        if not lane(plain, i):
            (<float*>&powers)[i] = pow((<float*>&bases)[i], (<float*>&exponents)[i])
    return powers


cdef inline vec_float join_lanes(
    vec_float a, vec_float b, Joining joining, vec keeps_nan, Py_ssize_t count
) noexcept nogil:
    if joining == JOIN_ADD:
        return a + b
    elif joining == JOIN_SUB:
        return a - b
    elif joining == JOIN_MUL:
        return a * b
    elif joining == JOIN_DIV:
        return a / b
    elif joining == JOIN_PRELU:
        return choose_float(is_negative(a), a * b, a)
    elif joining == JOIN_SQUARED_DIFFERENCE:
        return (a - b) * (a - b)
    elif joining == JOIN_MAXIMUM:
        return choose_float(is_less_float(b, a) | is_nan(a) & keeps_nan, a, b)
    elif joining == JOIN_MINIMUM:
        return choose_float(is_less_float(a, b) | is_nan(a) & keeps_nan, a, b)
    return raise_lanes(a, b, count)


@cython.final
cdef class FloatPair(Rowwise):
    """Either input may repeat. With `keeps_nan`, a NaN on the left wins a maximum or a minimum."""

    cdef Joining joining
    cdef float low, high
    cdef bint keeps_nan

    def __init__(self, layout, str name, float low, float high, bint keeps_nan):
        self.joining = <Joining><int>JOININGS.index(name)
        self.low, self.high, self.keeps_nan = low, high, keeps_nan

    cdef inline void join_rows(
        self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows, Joining joining
    ) noexcept nogil:
        cdef vec_float low = splat_float(self.low), high = splat_float(self.high), joined
        cdef vec keeps_nan = splat(-self.keeps_nan)
        cdef vec room[2]
        cdef Py_ssize_t a_step = self.item_bytes[1], b_step = self.item_bytes[2], row, i
        cdef const Py_ssize_t* down = self.strides[0]
        cdef const uint8_t* a
        cdef const uint8_t* b
        cdef float* out
        for row in range(rows):
            out = <float*>(at[0] + row * down[0])
            a = row_start(at[1] + row * down[1], a_step, 4, room)
            b = row_start(at[2] + row * down[2], b_step, 4, room + 1)
            for i from 0 <= i < count by LANES:
                joined = join_lanes(
                    load_floats(a + i * a_step),
                    load_floats(b + i * b_step),
                    joining,
                    keeps_nan,
                    count - i,
                )
                store_lanes(out + i, clamp_float(joined, low, high), count - i)

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        if self.joining == JOIN_ADD:
            self.join_rows(at, count, rows, JOIN_ADD)
        elif self.joining == JOIN_MUL:
            self.join_rows(at, count, rows, JOIN_MUL)
        elif self.joining == JOIN_PRELU:
            self.join_rows(at, count, rows, JOIN_PRELU)
        else:
            self.join_rows(at, count, rows, self.joining)
        return OK
