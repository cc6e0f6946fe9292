# Sums and extremes of float32: along a row, or for each channel over a patch. Sums are float64, as
# in the reference.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy

cdef struct FloatFold:  # how values are combined, and the result clamped
    bint sums  # or else it takes the largest of the values xor `flip`
    double divisor
    int32_t flip
    int32_t keeps_nan  # -1 if a NaN wins, 0 if it never does
    float start  # the largest of no values
    float low
    float high


cdef inline vec_float take_larger(vec_float kept, vec bits, const FloatFold* fold) noexcept nogil:
    cdef vec_float rival = as_float(bits ^ fold.flip)
    return choose_float(is_less_float(kept, rival) | is_nan(rival) & fold.keeps_nan, rival, kept)


cdef inline void fold_float_channels(
    float* out,
    const Patch* patch,
    Py_ssize_t channel,
    Py_ssize_t count,
    const FloatFold* fold,
    int vectors,
) noexcept nogil:
    cdef vec_double sums[4]
    cdef vec_float results[2]
    cdef vec_double divisor = splat_double(fold.divisor)
    cdef const uint8_t* cell
    cdef Py_ssize_t y, x
    cdef int j
    for j in range(2 * vectors):
        sums[j] = splat_double(0)
        results[j // 2] = splat_float(fold.start)
    for y in range(patch.height):
        for x in range(patch.width):
            cell = patch.start + y * patch.down + x * patch.across + 4 * channel
            if fold.sums:
                for j in range(2 * vectors):
                    sums[j] = sums[j] + widen_half(load_floats(cell + j // 2 * VECTOR_BYTES), j % 2)
            else:
                for j in range(vectors):
                    results[j] = take_larger(results[j], load(cell + j * VECTOR_BYTES), fold)
    for j in range(vectors):
        if fold.sums:
            results[j] = round_doubles(sums[2 * j] / divisor, sums[2 * j + 1] / divisor)
        else:
            results[j] = as_float(as_bits(results[j]) ^ fold.flip)
        results[j] = clamp_float(results[j], splat_float(fold.low), splat_float(fold.high))
        store_lanes(out + channel + j * LANES, results[j], count - channel - j * LANES)


cdef inline void fold_float_patch(
    float* out, const Patch* patch, Py_ssize_t first, Py_ssize_t end, const FloatFold* fold
) noexcept nogil:
    """Combines the patch's pixels, for the channels from `first` to `end`."""
    while first + LANES < end:
        fold_float_channels(out, patch, first, end, fold, 2)
        first += PANEL
    if first < end:
        fold_float_channels(out, patch, first, end, fold, 1)


cdef inline double sum_floats(const float* row, Py_ssize_t count) noexcept nogil:
    cdef vec_double low = splat_double(0), high = splat_double(0)
    cdef Py_ssize_t whole = count // LANES * LANES, i
    for i from 0 <= i < whole by LANES:
        low = low + widen_half(load_floats(row + i), 0)
        high = high + widen_half(load_floats(row + i), 1)
    cdef double total = total_of_doubles(low + high) if whole else 0
    for i in range(whole, count):
        total += row[i]
    return total


cdef inline float largest_float(
    const float* row, Py_ssize_t count, const FloatFold* fold
) noexcept nogil:
    cdef vec_float best = splat_float(fold.start)
    cdef vec beyond = as_bits(best) ^ fold.flip
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        best = take_larger(best, choose(first_lanes(count - i), load(row + i), beyond), fold)
    # Bits order as their floats do, once a negative one's magnitude is inverted.
    cdef vec keys = as_bits(best) ^ (as_bits(best) >> 31 & INT32_MAX)
    cdef int32_t key = max_of_lanes(choose(is_nan(best), splat(INT32_MAX), keys))
    key ^= (key >> 31 & INT32_MAX) ^ fold.flip
    cdef float result
    memcpy(&result, &key, 4)
    return result
