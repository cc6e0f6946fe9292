# Layers with int16 activations, whose sums need 64 bits.

from libc.math cimport copysign

cdef enum:
    WIDEST_RUN = 2 * 510  # bytes of int16 activations whose products with int8 weights fit int32

cdef enum Rounding:
    DOUBLE_ROUNDING
    SHORT_ROUNDING  # once, with a multiplier of 16 bits
    FLOAT_ROUNDING

cdef dict ROUNDINGS = {"DOUBLE": DOUBLE_ROUNDING, "SHORT": SHORT_ROUNDING, "FLOAT": FLOAT_ROUNDING}


@cython.final
cdef class WideOutput(Output):
    """`terms` is int64 sums, laid out as the int32 ones, to which they are added."""

    cdef const int64_t* bias
    cdef const int64_t* mantissas
    cdef const int64_t* exponents
    cdef const double* ratios
    cdef Rounding rounding
    cdef int low, high
    cdef bint wraps

    def __init__(
        self, bias, multipliers, str rounding, bint wraps, Py_ssize_t groups, Coding output
    ):
        """`multipliers` is int64 mantissas and exponents, or ratios. A sum `wraps` at 32 bits."""
        self.divide(len(bias), None, groups, 2, OTHER)
        self.wraps = wraps
        self.rounding, self.low, self.high = ROUNDINGS[rounding], output.low, output.high
        self.bias = <int64_t*>self.borrow(bias, 8 * self.channels)
        if self.rounding == FLOAT_ROUNDING:
            self.ratios = <double*>self.borrow(multipliers, 8 * self.channels)
        else:
            self.mantissas = <int64_t*>self.borrow(multipliers, 16 * self.channels)
            self.exponents = self.mantissas + self.channels

    cdef void finish(self, const vec* sums, Py_ssize_t index, Destination to) noexcept nogil:
        cdef Py_ssize_t first = self.first_channel(index), step = vectors_for(to.width) * LANES
        cdef const int32_t* narrow_sums = <const int32_t*>sums
        cdef const int64_t* carried = <const int64_t*>to.terms
        cdef int64_t totals[PANEL]
        cdef int64_t low = self.low, high = self.high
        cdef Py_ssize_t row, i
        for row in range(to.rows):
            for i in range(to.width):
                totals[i] = narrow_sums[row * step + i] + self.bias[first + i]
            for i in range(to.width if carried else 0):
                totals[i] += carried[row * step + i]
            for i in range(to.width if self.wraps else 0):
                totals[i] = <int32_t>totals[i]
            self.rescale(totals, first, to.width)
            for i in range(to.width):
                (<int16_t*>(to.start + row * to.stride))[i] = min(max(totals[i], low), high)

    cdef inline void rescale(
        self, int64_t* totals, Py_ssize_t first, Py_ssize_t count
    ) noexcept nogil:
        cdef const int64_t* mantissas = self.mantissas + first
        cdef const int64_t* exponents = self.exponents + first
        cdef int64_t value, left, right
        cdef double real
        cdef Py_ssize_t i
        if self.rounding == FLOAT_ROUNDING:
            for i in range(count):
                real = min(max(totals[i] * self.ratios[first + i], -1e6), 1e6)
                totals[i] = <int32_t>(real + copysign(0.49999999999999994, real))
        elif self.rounding == SHORT_ROUNDING:
            for i in range(count):
                right = 15 - exponents[i]
                totals[i] = <int32_t>((((totals[i] * mantissas[i]) >> (right - 1)) + 1) >> 1)
        else:
            for i in range(count):
                left = max(exponents[i], 0)
                right = left - exponents[i]
                value = (<int32_t>(totals[i] << left) * mantissas[i] + (1 << 30)) >> 31
                totals[i] = (2 * value + (<int64_t>1 << right) - (value < 0)) >> (right + 1)


cdef void multiply_wide(
    Product product, Py_ssize_t row, Py_ssize_t end, vec* sums, int64_t* carried, int vectors
) noexcept nogil:
    """Takes as many runs at a time as int32 can sum. The total is `carried` plus `sums`."""
    cdef const Run* last = product.runs_end
    cdef Py_ssize_t count = (end - row) * vectors * LANES, size, i
    memset(carried, 0, count * sizeof(int64_t))
    while True:
        product.runs_end, size = product.runs, 0
        while product.runs_end != last and size + run_bytes(product.runs_end) <= WIDEST_RUN:
            size += run_bytes(product.runs_end)
            product.runs_end += 1
        multiply(&product, row, end, sums, vectors, WORDS)
        if product.runs_end == last:
            return
        for i in range(count):
            carried[i] += (<int32_t*>sums)[i]
        product.runs, product.weights = product.runs_end, product.weights + size // 4 * vectors


@cython.final
cdef class WideMatmul(Kernel):
    """int16 [batch, rows, depth] times int16 [batch, depth, channels]. A unit is a row."""

    cdef WideOutput output
    cdef Py_ssize_t rows, depth

    def __init__(self, Py_ssize_t batch, Py_ssize_t rows, Py_ssize_t depth, WideOutput output):
        self.units, self.rows, self.depth, self.output = batch * rows, rows, depth, output
        self.extents = (
            self.units * output.pixel_bytes,
            2 * self.units * depth,
            batch * depth * output.pixel_bytes,
        )

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t channels = self.output.channels, depth = self.depth, row, panel, k, i
        cdef const int16_t* left
        cdef const int16_t* right
        cdef int64_t totals[PANEL]
        cdef Destination to
        for row in range(begin, end):
            left = <int16_t*>operands[1] + row * depth
            for panel in range(self.output.panel_count):
                right = <int16_t*>operands[2] + row // self.rows * depth * channels + panel * PANEL
                memset(totals, 0, sizeof(totals))
                for k in range(depth):
                    for i in range(PANEL):
                        totals[i] += <int32_t>left[k] * right[k * channels + i]
                to = self.output.destination(operands[0] + 2 * row * channels, panel, 1)
                to.terms = totals
                self.output.finish(self.output.panels[panel].bias, panel, to)
        return OK
