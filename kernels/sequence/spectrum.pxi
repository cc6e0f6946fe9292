# The Fourier transform of real rows, in float64 as in the reference. Each lane holds one row.
#
# A row of n reals is read as n / 2 complex numbers, in bit-reversed order. Their transform is
# computed in place, depth first so that it stays in the cache, and then split into the real row's.

from libc.stdint cimport int32_t, uint8_t

cdef struct ComplexLanes:
    vec_double real
    vec_double imag

cdef struct SpectrumRecord:
    Py_ssize_t rows
    Py_ssize_t width
    Py_ssize_t length
    const double* twiddles
    const int32_t* reversed_order


cdef inline ComplexLanes twiddled(ComplexLanes z, const double* twiddle) noexcept nogil:
    cdef vec_double real = splat_double(twiddle[0]), imag = splat_double(twiddle[1])
    return ComplexLanes(z.real * real - z.imag * imag, z.real * imag + z.imag * real)


cdef inline void butterfly(ComplexLanes* a, ComplexLanes* b) noexcept nogil:
    cdef ComplexLanes first = a[0], second = b[0]
    a[0] = ComplexLanes(first.real + second.real, first.imag + second.imag)
    b[0] = ComplexLanes(first.real - second.real, first.imag - second.imag)


cdef void transform_complex(
    ComplexLanes* z, Py_ssize_t count, const double* twiddles, Py_ssize_t step
) noexcept nogil:
    """Two rounds of butterflies at a time. `twiddles + k * step` is exp(-2 pi i k / count)."""
    cdef Py_ssize_t quarter = count // 4, k
    cdef ComplexLanes a, b, c, d
    if count == 2:
        butterfly(z, z + 1)
    for k in range(4 if quarter > 1 else 0):
        transform_complex(z + k * quarter, quarter, twiddles, 4 * step)
    for k in range(quarter):
        a = z[k]
        b = twiddled(z[k + quarter], twiddles + 2 * k * step)
        c = twiddled(z[k + 2 * quarter], twiddles + k * step)
        d = twiddled(z[k + 3 * quarter], twiddles + 3 * k * step)
        butterfly(&a, &b)
        butterfly(&c, &d)
        d = ComplexLanes(d.imag, -d.real)
        butterfly(&a, &c)
        butterfly(&b, &d)
        z[k] = a
        z[k + quarter] = b
        z[k + 2 * quarter] = c
        z[k + 3 * quarter] = d


cdef inline void load_signals(
    const SpectrumRecord* record, ComplexLanes* z, const float** sources
) noexcept nogil:
    cdef Py_ssize_t k, width = record.width
    cdef ComplexLanes* target
    for k in range(record.length // 2):
        target = z + record.reversed_order[k]
        target.real = gather_doubles(sources, 2 * k) if 2 * k < width else splat_double(0)
        target.imag = gather_doubles(sources, 2 * k + 1) if 2 * k + 1 < width else splat_double(0)


cdef inline void store_spectra(
    const SpectrumRecord* record, float** targets, const ComplexLanes* z
) noexcept nogil:
    """Bins k and half - k both come from the transforms of the even and the odd samples."""
    cdef Py_ssize_t half = record.length // 2, k
    cdef vec_double mean = splat_double(0.5)
    cdef ComplexLanes a, b, even, odd
    for k in range(half // 2 + 1):
        a = z[k]
        b = z[(half - k) & (half - 1)]
        even = ComplexLanes((a.real + b.real) * mean, (a.imag - b.imag) * mean)
        odd = ComplexLanes((a.imag + b.imag) * mean, (b.real - a.real) * mean)
        odd = twiddled(odd, record.twiddles + 2 * k)
        scatter_complex(targets, 2 * k, even.real + odd.real, even.imag + odd.imag)
        scatter_complex(targets, 2 * (half - k), even.real - odd.real, odd.imag - even.imag)


cdef Status run_spectrum(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const SpectrumRecord* record = <const SpectrumRecord*>data
    cdef Py_ssize_t half = record.length // 2, unit, row
    cdef const float* sources[DOUBLE_LANES]
    cdef float* targets[DOUBLE_LANES]
    cdef int i
    for unit in range(begin, end):
        for i in range(DOUBLE_LANES):
            row = min(unit * DOUBLE_LANES + i, record.rows - 1)  # spare lanes repeat the last
            sources[i] = <float*>operands[1] + row * record.width
            targets[i] = <float*>operands[0] + row * 2 * (half + 1)
        load_signals(record, <ComplexLanes*>scratch, sources)
        transform_complex(<ComplexLanes*>scratch, half, record.twiddles, 4)
        store_spectra(record, targets, <ComplexLanes*>scratch)
    return OK


@cython.final
cdef class RealSpectrum(Kernel):
    """Rows of `width` are cut or padded to `length`, a power of two from 2 up. A unit is
    DOUBLE_LANES rows."""

    def __init__(self, Py_ssize_t rows, Py_ssize_t width, Py_ssize_t length, twiddles):
        """`twiddles` is exp(-2 pi i k / length) for each k, as complex128."""
        cdef SpectrumRecord* record = <SpectrumRecord*>self.new_record(
            sizeof(SpectrumRecord), run_spectrum
        )
        cdef int32_t* order = <int32_t*>self.allocate(length // 2 * sizeof(int32_t))
        cdef Py_ssize_t k
        for k in range(1, length // 2):
            order[k] = order[k // 2] // 2 + k % 2 * (length // 4)
        record.rows, record.width, record.length = rows, width, length
        self.link(&record.reversed_order, order)
        self.link(&record.twiddles, self.borrow(twiddles, 16 * length))
        self.units = divide_up(rows, DOUBLE_LANES)
        self.scratch_bytes = length // 2 * sizeof(ComplexLanes)
        self.extents = 8 * rows * (length // 2 + 1), 4 * rows * width
