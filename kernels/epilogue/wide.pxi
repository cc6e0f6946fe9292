# The epilogue of a layer with int16 activations, whose sums need 64 bits.

from libc.math cimport copysign
from libc.stdint cimport int16_t, int32_t, int64_t

cdef dict ROUNDINGS = {"DOUBLE": DOUBLE_ROUNDING, "SHORT": SHORT_ROUNDING, "FLOAT": FLOAT_ROUNDING}


cdef inline void rescale_wide(
    const WideRescale* by, int64_t* totals, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """The sums of `count` channels, from channel `first` on."""
    cdef int64_t value, left, right
    cdef double real
    cdef Py_ssize_t i
    if by.rounding == FLOAT_ROUNDING:
        for i in range(count):
            real = min(max(totals[i] * by.ratios[first + i], -1e6), 1e6)
            totals[i] = <int32_t>(real + copysign(0.49999999999999994, real))
        return
    cdef const int64_t* mantissas = by.mantissas + first
    cdef const int64_t* exponents = by.exponents + first
    if by.rounding == SHORT_ROUNDING:
        for i in range(count):
            right = 15 - exponents[i]
            totals[i] = <int32_t>((((totals[i] * mantissas[i]) >> (right - 1)) + 1) >> 1)
    else:
        for i in range(count):
            left = max(exponents[i], 0)
            right = left - exponents[i]
            value = (<int32_t>(totals[i] << left) * mantissas[i] + (1 << 30)) >> 31
            totals[i] = (2 * value + (<int64_t>1 << right) - (value < 0)) >> (right + 1)


cdef inline void finish_wide(
    const Epilogue* epilogue, const vec* sums, Py_ssize_t panel, Destination to
) noexcept nogil:
    cdef WideRescale by = epilogue.wide
    cdef Py_ssize_t first = first_channel(epilogue, panel), step = vectors_for(to.width) * LANES
    cdef const int32_t* narrow_sums = <const int32_t*>sums
    cdef int64_t totals[PANEL]
    cdef int64_t low = by.low, high = by.high
    cdef Py_ssize_t row, i
    for row in range(to.rows):
        for i in range(to.width):
            totals[i] = narrow_sums[row * step + i] + by.bias[first + i]
        for i in range(to.width if to.carried else 0):
            totals[i] += to.carried[row * step + i]
        for i in range(to.width if by.wraps else 0):
            totals[i] = <int32_t>totals[i]
        rescale_wide(&by, totals, first, to.width)
        for i in range(to.width):
            (<int16_t*>(to.start + row * to.stride))[i] = min(max(totals[i], low), high)


@cython.final
cdef class WideEpilogue(EpilogueOwner):
    def __init__(self, bias, multipliers, str rounding, bint wraps, groups, Coding output):
        """`multipliers` is int64 mantissas and exponents, or ratios. A sum `wraps` at 32 bits."""
        cdef Py_ssize_t channels = len(bias)
        self.begin(WIDE_EPILOGUE, 2, channels, groups, None)
        cdef WideRescale* by = &self.data.wide
        by.rounding, by.wraps, by.low, by.high = ROUNDINGS[rounding], wraps, output.low, output.high
        self.link(&by.bias, self.borrow(bias, 8 * channels))
        if by.rounding == FLOAT_ROUNDING:
            self.link(&by.ratios, self.borrow(multipliers, 8 * channels))
        else:
            self.link(&by.mantissas, self.borrow(multipliers, 16 * channels))
            self.link(&by.exponents, by.mantissas + channels)
