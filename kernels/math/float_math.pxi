# Functions of float32 lanes. NaN passes through them all.
#
# The sigmoids are computed in float32, within a few units in the last place. EXP, LOG, POW and ELU
# are computed in float64 and rounded once, as in the reference: a converter leaves them in float32
# inside a quantized model, where a last bit can change a quantized step. For other models, ELU has
# a float32 form too.

from libc.math cimport M_LN2, M_LOG2E
from libc.stdint cimport INT32_MAX, INT32_MIN, uint8_t

cdef enum:
    INFINITY_BITS = 0x7F800000


cdef inline vec_float load_floats(const void* source) noexcept nogil:
    return as_float(load(source))


cdef inline void store_lanes(void* target, vec_float values, Py_ssize_t count) noexcept nogil:
    store_up_to(<uint8_t*>target, as_bits(values), 4 * count)


cdef inline vec_float choose_float(vec mask, vec_float yes, vec_float no) noexcept nogil:
    return as_float(choose(mask, as_bits(yes), as_bits(no)))


cdef inline vec_float larger(vec_float kept, vec_float rival) noexcept nogil:
    """Returns `kept` on a tie, and if either is NaN."""
    return choose_float(is_less_float(kept, rival), rival, kept)


cdef inline vec_float bounded(vec_float x, vec_float bound) noexcept nogil:
    return clamp_float(x, -bound, bound)


cdef inline vec is_nan(vec_float x) noexcept nogil:
    return is_less(splat(INFINITY_BITS), as_bits(x) & INT32_MAX)


cdef inline vec is_negative(vec_float x) noexcept nogil:
    return is_less_float(x, splat_float(0))


cdef inline vec_float minus_magnitude(vec_float x) noexcept nogil:
    return with_sign_of(x, splat(INT32_MIN))


cdef inline vec round_small_float(vec_float values) noexcept nogil:
    """As `round_float`, for values that need no guard."""
    # The float just under 1/2: a true half would carry the float just under it up to 1.
    return truncate_to_int(values + with_sign_of(splat_float(0.49999997), as_bits(values)))


cdef inline vec round_float(vec_float values) noexcept nogil:
    """To the nearest integer, ties away from zero. It saturates at 2**17, and NaN is 0."""
    cdef vec_float size = as_float(as_bits(values) & INT32_MAX), limit = splat_float(1 << 17)
    cdef vec guarded = choose(
        is_less_float(size, limit),
        as_bits(size),
        as_bits(limit) & is_less_float(splat_float(0), size),
    )
    return round_small_float(with_sign_of(as_float(guarded), as_bits(values)))


cdef inline vec_float round_to_even(vec_float x) noexcept nogil:
    """From 2**23 up every float is whole, so adding that much rounds."""
    cdef vec_float size = as_float(as_bits(x) & INT32_MAX), magic = splat_float(8388608)
    cdef vec_float rounded = with_sign_of(size + magic - magic, as_bits(x))
    return choose_float(is_less_float(size, magic), rounded, x)


cdef inline vec_float floor_lanes(vec_float x) noexcept nogil:
    cdef vec_float nearest = round_to_even(x)
    return choose_float(is_less_float(x, nearest), nearest - splat_float(1), nearest)


cdef inline vec float_keys(vec bits) noexcept nogil:
    """Integers in the order of the floats. Both zeros have the key 0, and NaN has the least."""
    cdef vec sign = bits >> 31
    return choose(is_nan(as_float(bits)), splat(INT32_MIN), ((bits & INT32_MAX) ^ sign) - sign)


cdef inline vec_float horner(vec_float total, vec_float x, float coefficient) noexcept nogil:
    """One step of Horner's rule for a polynomial."""
    return multiply_add(total, x, splat_float(coefficient))


cdef inline vec_float split_exp(vec_float x, vec_float* scale) noexcept nogil:
    """For x <= 0, exp(x) is scale * (1 + result). At -88 the scale's exponent field is 0."""
    x = clamp_float(x, splat_float(-88), splat_float(0))
    # Adding 1.5 * 2**23 rounds to an integer, and leaves it in the low bits.
    cdef vec_float n = horner(x, splat_float(M_LOG2E), 12582912 + 127)
    scale[0] = as_float(as_bits(n) << 23)
    n = n - splat_float(12582912 + 127)
    x = multiply_add(n, splat_float(-0.693359375), x)
    x = multiply_add(n, splat_float(0.693359375 - M_LN2), x)
    cdef vec_float total = horner(splat_float(0.00138938345), x, 0.00836314727)
    total = horner(horner(horner(total, x, 0.0416669436), x, 0.166665778), x, 0.5)
    return multiply_add(total * x, x, x)


cdef inline vec_float exp_nonpositive(vec_float x) noexcept nogil:
    """exp(x), for x <= 0."""
    cdef vec_float scale
    cdef vec_float rest = split_exp(x, &scale)
    return multiply_add(rest, scale, scale)


cdef inline vec_float exp_minus_one(vec_float x) noexcept nogil:
    """exp(x) - 1, for x <= 0. It keeps its relative accuracy near 0."""
    cdef vec_float scale
    cdef vec_float rest = split_exp(x, &scale)
    return multiply_add(rest, scale, scale - splat_float(1))


cdef inline vec_float logistic_lanes(vec_float x) noexcept nogil:
    cdef vec_float small = exp_nonpositive(minus_magnitude(x)), one = splat_float(1)
    return choose_float(is_negative(x), small, one) / (one + small)


cdef inline vec_float hard_swish_lanes(vec_float x) noexcept nogil:
    cdef vec_float six = splat_float(6)
    return x * clamp_float(x + splat_float(3), splat_float(0), six) / six


cdef inline vec_float tanh_lanes(vec_float x) noexcept nogil:
    cdef vec_float rest = exp_minus_one(minus_magnitude(x + x))
    rest = rest / (rest + splat_float(2))
    return with_sign_of(as_float(as_bits(rest) & INT32_MAX), as_bits(x))


cdef inline void horner_each(
    vec_float* totals, const vec_float* x, float coefficient, int count
) noexcept nogil:
    cdef int i
    for i in range(count):
        totals[i] = horner(totals[i], x[i], coefficient)


cdef inline void powers_of_two(vec_float* x, int count) noexcept nogil:
    """In place, for x <= 0. They are within 2e-7, and 0 from -127 down.

    This and `gelus` take up to four vectors through each step in turn. A processor cannot look far
    enough ahead to overlap such long chains by itself.
    """
    cdef vec_float magic = splat_float(12582912 + 127)
    cdef vec_float whole[4]
    cdef vec_float totals[4]
    cdef int i
    for i in range(count):
        x[i] = at_least(x[i], splat_float(-127))
        whole[i] = x[i] + magic
    for i in range(count):
        x[i] = x[i] - (whole[i] - magic)
        totals[i] = splat_float(0.00132647291)
    horner_each(totals, x, 0.00967151264, count)
    horner_each(totals, x, 0.0555073374, count)
    horner_each(totals, x, 0.240222421, count)
    horner_each(totals, x, 0.693146978, count)
    horner_each(totals, x, 1, count)
    for i in range(count):
        x[i] = totals[i] * as_float(as_bits(whole[i]) << 23)


cdef inline void gelus(vec_float* x, int count) noexcept nogil:
    """In place. The normal distribution's tail is exp(-x * x / 2) times a polynomial in t."""
    cdef vec_float t[4]
    cdef vec_float bells[4]
    cdef vec_float tails[4]
    cdef int i
    for i in range(count):
        t[i] = splat_float(3.875) / (splat_float(3.875) - minus_magnitude(x[i]))
        bells[i] = x[i] * x[i] * splat_float(-M_LOG2E / 2)
        tails[i] = splat_float(-0.0760264414)
    powers_of_two(bells, count)
    horner_each(tails, t, 0.246472312, count)
    horner_each(tails, t, -0.128413977, count)
    horner_each(tails, t, 0.179925247, count)
    horner_each(tails, t, 0.068231729, count)
    horner_each(tails, t, 0.107107369, count)
    horner_each(tails, t, 0.102703723, count)
    for i in range(count):
        tails[i] = tails[i] * (t[i] * bells[i])
        x[i] = x[i] * choose_float(is_negative(x[i]), tails[i], splat_float(1) - tails[i])


cdef inline vec_double exp_plus(vec_double x, double offset) noexcept nogil:
    """exp(x) + offset, over all that float32 can hold. With -1, it is accurate near 0 too."""
    x = clamp_double(x, -200, 200)
    cdef vec_double magic = splat_double(6755399441055744.0 + 1023)
    cdef vec_double n = x * splat_double(M_LOG2E) + magic
    cdef vec_double scale = as_double(as_long_bits(n) << 52)
    n = n - magic
    x = x - n * splat_double(0.6931471803691238) - n * splat_double(1.9082149292705877e-10)
    cdef double coefficient = 1.0 / 479001600  # Taylor's, from 1 / 12! back
    cdef vec_double total = splat_double(coefficient)
    cdef int k
    for k in range(11):
        coefficient *= 12 - k
        total = total * x + splat_double(coefficient if k < 10 else 1)
    return total * x * scale + (scale + splat_double(offset))


cdef inline vec_double log_positive(vec_double x) noexcept nogil:
    """Of a finite x = 2**n * m, with m near 1. log(m) is 2 * atanh((m - 1) / (m + 1))."""
    cdef vec_double magic = splat_double(6755399441055744.0), one = splat_double(1)
    cdef vec_long n = (as_long_bits(x) - as_long_bits(splat_double(0.7071067811865476))) >> 52
    x = as_double(as_long_bits(x) - (n << 52))
    cdef vec_double s = (x - one) / (x + one), total = splat_double(2.0 / 19)
    cdef int k
    for k in range(9):
        total = total * (s * s) + splat_double(2.0 / (17 - 2 * k))
    return (as_double(as_long_bits(magic) + n) - magic) * splat_double(M_LN2) + total * s


cdef inline vec is_positive_finite(vec_float x) noexcept nogil:
    return is_less(splat(0), as_bits(x)) & is_less(as_bits(x), splat(INFINITY_BITS))


cdef inline double total_of_doubles(vec_double values) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(DOUBLE_LANES):
        total += double_lane(values, i)
    return total
