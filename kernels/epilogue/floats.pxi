# The epilogues that store float32: that of a float layer, and that of a dynamic range layer.

from libc.stdint cimport int32_t
from libc.string cimport memcpy


cdef inline void finish_floats(
    const Epilogue* epilogue, const vec* sums, Destination to
) noexcept nogil:
    cdef int vectors = vectors_for(to.width)
    cdef vec low = epilogue.limits.low, high = epilogue.limits.high
    cdef Py_ssize_t row
    for row in range(to.rows):
        store_floats(to.start + row * to.stride, sums + row * vectors, low, high, to.width, vectors)


cdef inline void finish_dynamic_range(
    const Epilogue* epilogue, const vec* sums, Py_ssize_t panel, Destination to, int vectors
) noexcept nogil:
    cdef DynamicRangeRescale by = epilogue.dynamic_range
    cdef Py_ssize_t first = first_channel(epilogue, panel), row
    cdef RowCoding coding
    cdef vec_float real
    cdef vec low = epilogue.limits.low, high = epilogue.limits.high
    cdef vec_float scales[2]
    cdef vec_float bias[2]
    cdef vec totals[2]
    cdef vec results[2]
    cdef int j
    for j in range(vectors):
        scales[j] = load_floats(by.scales + first + j * LANES)
        bias[j] = load_floats(by.bias + first + j * LANES)
        totals[j] = load(by.totals + first + j * LANES)
    for row in range(to.rows):
        coding = to.codings[row * by.codes_pixels]
        for j in range(vectors):
            real = to_float(sums[row * vectors + j] - totals[j] * coding.zero_point)
            if by.scales_apart:
                real = real * scales[j] * splat_float(coding.scale)
            else:
                real = real * (scales[j] * splat_float(coding.scale))
            results[j] = as_bits(real + bias[j])
        store_floats(to.start + row * to.stride, results, low, high, to.width, vectors)


cdef inline void prefetch_panel_constants(
    const Epilogue* epilogue, Py_ssize_t panel
) noexcept nogil:
    """Of a layer with one group. They come from memory if the panel's weights do."""
    cdef Py_ssize_t at
    for at from panel * PANEL <= at < (panel + 1) * PANEL by CACHE_LINE // 4:
        prefetch(<const float*>epilogue.bias + at)
        if epilogue.kind == DYNAMIC_RANGE_EPILOGUE:
            prefetch(epilogue.dynamic_range.scales + at)
            prefetch(epilogue.dynamic_range.bias + at)
            prefetch(epilogue.dynamic_range.totals + at)


cdef inline void set_float_limits(Narrowing* limits, float low, float high) noexcept nogil:
    limits.low, limits.high = as_bits(splat_float(low)), as_bits(splat_float(high))


@cython.final
cdef class FloatEpilogue(EpilogueOwner):
    def __init__(self, channels, groups, bias, bint has_runtime_bias, float low, float high):
        """`bias` is None if there is none, or if it arrives at run time."""
        self.begin(FLOAT_EPILOGUE, 4, channels, groups, bias)
        self.data.has_runtime_bias = has_runtime_bias
        set_float_limits(&self.data.limits, low, high)


@cython.final
cdef class DynamicRangeEpilogue(EpilogueOwner):
    def __init__(
        self,
        starts,
        scales,
        bias,
        totals,
        groups,
        bint codes_pixels,
        bint scales_apart,
        float low,
        float high,
    ):
        """The arrays have four bytes for each channel. The sums begin at `starts`."""
        self.begin(DYNAMIC_RANGE_EPILOGUE, 4, len(starts), groups, starts)
        cdef DynamicRangeRescale* by = &self.data.dynamic_range
        self.link(&by.scales, self.copy_channels(scales))
        self.link(&by.bias, self.copy_channels(bias))
        self.link(&by.totals, self.copy_channels(totals))
        by.codes_pixels, by.scales_apart = codes_pixels, scales_apart
        set_float_limits(&self.data.limits, low, high)

    cdef void* copy_channels(self, array) except NULL:
        """Into memory that may be overread."""
        cdef Py_ssize_t size = self.data.channels * sizeof(int32_t)
        cdef const void* source = address(array, size)
        return memcpy(self.allocate(size), source, size)
