# Finds the line that rescales one channel, and proves that it gives the reference's bytes.
#
# The line and the reference both only ever rise, so they are equal on every sum if they take each
# of their at most 255 steps at the same one.

from libc.math cimport frexp, ldexp
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint32_t

cdef enum:
    EXACT_IN_FLOAT = 1 << 24
    UNIT_STEPS = 0x4B000000  # the bits of 2**23, from which float32 counts in ones

cdef struct Multiplier:
    # mantissa * 2**(-31 - shift), or for FULLY_CONNECTED the ratio that it approximates
    int32_t mantissa
    int shift
    double ratio

cdef struct Fit:
    float slope
    float offset
    float correction  # of a FINE_LINE's slope
    # In the units of `fit_line`, any offset from `lowest` to `highest` above one half would do.
    int32_t n
    int32_t lowest
    int32_t highest
    int32_t last_threshold


cdef inline Multiplier multiplier_near(double ratio) noexcept nogil:
    cdef int exponent
    cdef double fraction = frexp(ratio, &exponent)
    return Multiplier(mantissa=<int32_t>ldexp(fraction, 31), shift=-exponent, ratio=ratio)


cdef bint find_integer_steps(
    const Multiplier* by, int steps, int falls, int32_t* thresholds
) noexcept nogil:
    """Step j comes at T(j) = ceil(2**30 * ((2j - 1) * 2**shift - 1) / mantissa).

    Step -j comes at -T(j) unless the division is exact, in which case no line will do.
    """
    cdef int32_t exact = 0, mantissa = by.mantissa, nearest, odd, remainder
    cdef double reciprocal = 1073741824.0 / mantissa
    cdef int shift = by.shift, j
    for j in range(steps):
        odd = ((2 * j + 1) << shift) - 1
        nearest = <int32_t>(odd * reciprocal + 0.5)
        remainder = (<uint32_t>odd << 30) - <uint32_t>nearest * <uint32_t>mantissa
        exact |= (remainder == 0) & (j < falls)
        thresholds[j] = nearest + (remainder > 0)
    return not exact


cdef void find_float64_steps(double ratio, int steps, int32_t* thresholds) noexcept nogil:
    cdef double reciprocal = 1 / ratio
    cdef int32_t nearest
    cdef int j
    for j in range(steps):
        nearest = <int32_t>((j + 0.5) * reciprocal + 0.5)
        thresholds[j] = nearest + (nearest * ratio < j + 0.5)


cdef inline bint find_steps(
    const Multiplier* by, int steps, int falls, int32_t* thresholds
) noexcept nogil:
    """The least sum of each step, if float32 holds them all."""
    if not 1 <= by.shift <= 22 or not by.mantissa:
        return False
    if <int64_t>(2 * steps - 1) << by.shift >= EXACT_IN_FLOAT:
        return False
    if not by.ratio:
        return find_integer_steps(by, steps, falls, thresholds)
    find_float64_steps(by.ratio, steps, thresholds)
    return True


cdef bint fit_line(const Multiplier* by, int rises, int falls, Fit* fit) noexcept nogil:
    """Fits the first steps up and down from zero.

    In units of 2**(-24 - shift) the slope is an integer n, and the offset must lie in
    [u(j), u(j) + n) for every j, where u(j) = j * 2**(24 + shift) - n * T(j). Less one half, u is
    small, so it is computed modulo 2**32.
    """
    cdef int steps = max(rises, falls, 1), shift = by.shift, attempt, j
    cdef int32_t thresholds[256]
    if not find_steps(by, steps, falls, thresholds):
        return False

    cdef int32_t n, u, highest, lowest, rounded
    cdef uint32_t half_step = <uint32_t>(<int64_t>1 << (23 + shift)), middle
    for attempt in range(7):
        n = ((by.mantissa >> 6) + 1 >> 1) + (attempt + 1) // 2 * (1 if attempt % 2 else -1)
        highest, lowest, middle = INT32_MIN, INT32_MAX, half_step
        for j in range(steps):
            u = middle - n * thresholds[j]
            highest, lowest = max(highest, u), min(lowest, u)
            middle += 2 * half_step
        # Under 1, float32 holds every multiple of 2**shift units.
        rounded = -(-highest >> shift)
        if n <= 1 << 24 and rounded * (1 << shift) < lowest + n and -(1 << 23) <= rounded < 1 << 23:
            fit.slope = n * power_of_two(-24 - shift)
            fit.offset = ((1 << 23) + rounded) * power_of_two(-24)
            fit.n, fit.last_threshold = n, thresholds[steps - 1]
            fit.lowest, fit.highest = highest, lowest + n - 1
            return True
    return False


cdef inline int64_t fine_product(const Multiplier* by, int64_t sum) noexcept nogil:
    """In units of 2**-24, to which the sum of the offset and the correction's product is cut."""
    cdef int shift = 7 + by.shift
    return (sum * (by.mantissa & -128) >> shift) + (sum * (by.mantissa & 127) >> shift)


cdef bint fit_fine_line(const Multiplier* by, int rises, int falls, Fit* fit) noexcept nogil:
    """A deep layer's steps lie too far apart for a slope of 24 bits, so this one has all 31."""
    cdef int steps = max(rises, falls, 1), j
    cdef int32_t thresholds[256]
    # The offset and that product must stay from one half to 1, where float32 has those units.
    if by.shift < 3 or not find_steps(by, steps, falls, thresholds):
        return False
    cdef int64_t least = 1 << 23, end = 3 << 22, step
    for j in range(steps):
        step = <int64_t>(j + 1) << 24
        least = max(least, step - fine_product(by, thresholds[j]))
        end = min(end, step - fine_product(by, thresholds[j] - 1))
    fit.slope = (by.mantissa & -128) * power_of_two(-31 - by.shift)
    fit.correction = (by.mantissa & 127) * power_of_two(-31 - by.shift)
    fit.offset = least * power_of_two(-24)
    return least < end


cdef inline float power_of_two(int exponent) noexcept nogil:
    return 1.0 / <double>(<int64_t>1 << -exponent)


cdef bint fit_within_reach(
    const Multiplier* by, int64_t least, int64_t most, int rises, int falls, Fit* fit
) noexcept nogil:
    """Fits only the sums from `least` to `most`. Dead channels reach few steps, or just one."""
    if by.ratio or by.shift < 1 or least < INT32_MIN or most > INT32_MAX:
        return False
    cdef vec ends = choose(is_equal(lane_numbers(), splat(0)), splat(least), splat(most))
    ends = rescale_integer(ends, splat(by.mantissa), splat(-by.shift))
    cdef int lowest = clip(lane(ends, 0), -falls, rises)
    cdef int highest = clip(lane(ends, 1), -falls, rises)
    if lowest == highest:
        fit.slope, fit.offset = 0, max(highest, -highest)
        return True
    # The first step out of reach bounds the line on that side.
    return fit_line(by, min(highest + 1, rises), min(1 - lowest, falls), fit)


cdef bint read_sums_as_floats(
    Fit* fit, int shift, int64_t least, int64_t most, int32_t* start
) noexcept nogil:
    """Moves a line that never falls so that it needs no conversion, if the sums begin at `start`.

    The bits UNIT_STEPS + b + sum are the float 2**23 + b + sum at every threshold, and still rise
    with the sum beyond. The offset must then lose the slope times f = 2**23 + b, and float32 holds
    what is left only if it is a multiple of 2**24 units. So n * f = offset (mod 2**24) gives f.
    """
    if not fit.slope:
        start[0] = UNIT_STEPS - (least + most) // 2
        return most - least < 1 << 29
    if least < -(1 << 29) or most >= <int64_t>(7 + shift) << 23:  # the result must fit int32
        return False
    cdef uint32_t twos = fit.n & -fit.n, odd = fit.n // twos, inverse = odd, f
    for _ in range(3):  # Newton's steps, from 3 right bits to 24
        inverse *= 2 - odd * inverse
    cdef int64_t half = <int64_t>1 << (23 + shift), offset = round_up(half + fit.lowest, twos)
    cdef uint32_t product = <uint32_t>(offset // twos) * inverse, mask = EXACT_IN_FLOAT // twos - 1
    for _ in range(32):
        f, product = product & mask | (1 << 23) * (twos > 1), product + inverse
        if offset > half + fit.highest:
            break
        if 1 << 23 <= f < EXACT_IN_FLOAT - fit.last_threshold and twos < EXACT_IN_FLOAT:
            fit.offset = ((offset - <int64_t>fit.n * f) >> 24) * power_of_two(-shift)
            start[0] = UNIT_STEPS + f - (1 << 23)
            return True
        offset += twos
    return False
