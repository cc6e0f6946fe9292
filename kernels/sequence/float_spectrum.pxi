# The Fourier transform of real rows, in float64 as in the reference. Each lane holds one row.
#
# A row of n reals is read as n / 2 complex numbers, in bit-reversed order. Their transform is
# computed in place, depth first so that it stays in the cache, and then untangled.

cdef struct Phasor:
    vec_double real
    vec_double imag


cdef inline Phasor turned(Phasor z, const double* turn) noexcept nogil:
    cdef vec_double real = splat_double(turn[0]), imag = splat_double(turn[1])
    return Phasor(z.real * real - z.imag * imag, z.real * imag + z.imag * real)


cdef inline void butterfly(Phasor* a, Phasor* b) noexcept nogil:
    cdef Phasor first = a[0], second = b[0]
    a[0] = Phasor(first.real + second.real, first.imag + second.imag)
    b[0] = Phasor(first.real - second.real, first.imag - second.imag)


cdef void transform_phasors(
    Phasor* z, Py_ssize_t count, const double* turns, Py_ssize_t step
) noexcept nogil:
    """Two rounds of butterflies at a time. `turns + k * step` is exp(-2 pi i k / count)."""
    cdef Py_ssize_t quarter = count // 4, k
    cdef Phasor a, b, c, d
    if count == 2:
        butterfly(z, z + 1)
    for k in range(4 if quarter > 1 else 0):
        transform_phasors(z + k * quarter, quarter, turns, 4 * step)
    for k in range(quarter):
        a = z[k]
        b = turned(z[k + quarter], turns + 2 * k * step)
        c = turned(z[k + 2 * quarter], turns + k * step)
        d = turned(z[k + 3 * quarter], turns + 3 * k * step)
        butterfly(&a, &b)
        butterfly(&c, &d)
        d = Phasor(d.imag, -d.real)
        butterfly(&a, &c)
        butterfly(&b, &d)
        z[k] = a
        z[k + quarter] = b
        z[k + 2 * quarter] = c
        z[k + 3 * quarter] = d


@cython.final
cdef class RealSpectrum(Kernel):
    """Rows of `width` are cut or padded to `length`, a power of two from 2 up. A unit is
    DOUBLE_LANES rows."""

    cdef Py_ssize_t rows, width, length
    cdef const double* turns
    cdef Py_ssize_t* places

    def __init__(self, Py_ssize_t rows, Py_ssize_t width, Py_ssize_t length, turns):
        """`turns` is exp(-2 pi i k / length) for each k, as complex128."""
        self.rows, self.width, self.length = rows, width, length
        self.turns = <double*>self.borrow(turns, 16 * length)
        self.units = divide_up(rows, DOUBLE_LANES)
        self.extents = 8 * rows * (length // 2 + 1), 4 * rows * width
        self.scratch_bytes = length // 2 * sizeof(Phasor)
        self.places = <Py_ssize_t*>self.allocate(length // 2 * sizeof(Py_ssize_t))
        cdef Py_ssize_t k
        for k in range(1, length // 2):
            self.places[k] = self.places[k // 2] // 2 + k % 2 * (length // 4)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t half = self.length // 2, unit, row
        cdef const float* sources[DOUBLE_LANES]
        cdef float* targets[DOUBLE_LANES]
        cdef int i
        for unit in range(begin, end):
            for i in range(DOUBLE_LANES):
                row = min(unit * DOUBLE_LANES + i, self.rows - 1)  # spare lanes repeat the last
                sources[i] = <float*>operands[1] + row * self.width
                targets[i] = <float*>operands[0] + row * 2 * (half + 1)
            self.gather(<Phasor*>scratch, sources)
            transform_phasors(<Phasor*>scratch, half, self.turns, 4)
            self.untangle(targets, <Phasor*>scratch)
        return OK

    cdef inline void gather(self, Phasor* z, const float** sources) noexcept nogil:
        cdef Py_ssize_t k, width = self.width
        cdef Phasor* target
        for k in range(self.length // 2):
            target = z + self.places[k]
            target.real = gather_doubles(sources, 2 * k) if 2 * k < width else splat_double(0)
            target.imag = (
                gather_doubles(sources, 2 * k + 1) if 2 * k + 1 < width else splat_double(0)
            )

    cdef inline void untangle(self, float** targets, const Phasor* z) noexcept nogil:
        """Bins k and half - k both come from the transforms of the even and the odd samples."""
        cdef Py_ssize_t half = self.length // 2, k
        cdef vec_double mean = splat_double(0.5)
        cdef Phasor a, b, even, odd
        for k in range(half // 2 + 1):
            a = z[k]
            b = z[(half - k) & (half - 1)]
            even = Phasor((a.real + b.real) * mean, (a.imag - b.imag) * mean)
            odd = turned(
                Phasor((a.imag + b.imag) * mean, (b.real - a.real) * mean), self.turns + 2 * k
            )
            scatter_complex(targets, 2 * k, even.real + odd.real, even.imag + odd.imag)
            scatter_complex(targets, 2 * (half - k), even.real - odd.real, odd.imag - even.imag)
