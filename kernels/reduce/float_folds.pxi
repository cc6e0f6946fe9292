# Sums and extremes of float32: along a row, or for each channel over a patch. Sums are float64, as
# in the reference.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memcpy

cdef struct Tally:
    bint sums  # or else it takes the largest of the values xor `flip`
    double divisor
    int32_t flip
    int32_t keeps_nan  # -1 if a NaN wins, 0 if it never does
    float start  # the largest of no values
    float low
    float high


cdef inline vec_float take_larger(vec_float kept, vec bits, const Tally* tally) noexcept nogil:
    cdef vec_float rival = as_float(bits ^ tally.flip)
    return choose_float(is_less_float(kept, rival) | is_nan(rival) & tally.keeps_nan, rival, kept)


cdef inline void tally_channels(
    float* out,
    const Patch* patch,
    Py_ssize_t channel,
    Py_ssize_t count,
    const Tally* tally,
    int vectors,
) noexcept nogil:
    cdef vec_double sums[4]
    cdef vec_float results[2]
    cdef vec_double divisor = splat_double(tally.divisor)
    cdef const uint8_t* cell
    cdef Py_ssize_t y, x
    cdef int j
    for j in range(2 * vectors):
        sums[j] = splat_double(0)
        results[j // 2] = splat_float(tally.start)
    for y in range(patch.height):
        for x in range(patch.width):
            cell = patch.start + y * patch.down + x * patch.across + 4 * channel
            if tally.sums:
                for j in range(2 * vectors):
                    sums[j] = sums[j] + widen_half(load_floats(cell + j // 2 * VECTOR_BYTES), j % 2)
            else:
                for j in range(vectors):
                    results[j] = take_larger(results[j], load(cell + j * VECTOR_BYTES), tally)
    for j in range(vectors):
        if tally.sums:
            results[j] = round_doubles(sums[2 * j] / divisor, sums[2 * j + 1] / divisor)
        else:
            results[j] = as_float(as_bits(results[j]) ^ tally.flip)
        results[j] = clamp_float(results[j], splat_float(tally.low), splat_float(tally.high))
        store_lanes(out + channel + j * LANES, results[j], count - channel - j * LANES)


cdef inline void tally_patch(
    float* out, const Patch* patch, Py_ssize_t first, Py_ssize_t end, const Tally* tally
) noexcept nogil:
    """Over its cells, for a range of channels."""
    while first + LANES < end:
        tally_channels(out, patch, first, end, tally, 2)
        first += PANEL
    if first < end:
        tally_channels(out, patch, first, end, tally, 1)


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
    const float* row, Py_ssize_t count, const Tally* tally
) noexcept nogil:
    cdef vec_float best = splat_float(tally.start)
    cdef vec beyond = as_bits(best) ^ tally.flip
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        best = take_larger(best, choose(first_lanes(count - i), load(row + i), beyond), tally)
    # Bits order as their floats do, once a negative one's magnitude is inverted.
    cdef vec keys = as_bits(best) ^ (as_bits(best) >> 31 & INT32_MAX)
    cdef int32_t key = max_of_lanes(choose(is_nan(best), splat(INT32_MAX), keys))
    key ^= (key >> 31 & INT32_MAX) ^ tally.flip
    cdef float result
    memcpy(&result, &key, 4)
    return result
