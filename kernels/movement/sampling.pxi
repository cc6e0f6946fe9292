# Which inputs each output of a resize reads. The arithmetic is the reference's, in its precision.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

cdef enum Sampling:
    SAMPLE_BELOW  # nearest neighbour: the position is rounded down
    SAMPLE_NEAREST  # the same with aligned corners, where it is rounded to the nearest
    SAMPLE_FIXED_POINT  # bilinear, with positions in 1024ths
    SAMPLE_FLOAT  # bilinear, with positions in float32

cdef struct ResizedAxis:
    Py_ssize_t size
    Py_ssize_t outputs
    Py_ssize_t last  # the highest index that is read
    Sampling sampling
    float ratio  # of inputs to outputs
    float center  # a half with half-pixel centres, or 0
    int64_t fixed_ratio  # in 1024ths
    int64_t fixed_first  # the position of output 0, in 1024ths

cdef struct Sample:
    int32_t lower
    int32_t upper
    int32_t weight  # the upper's: in 1024ths with fixed point, otherwise a float32's bits


cdef ResizedAxis resized_axis(
    Py_ssize_t size, Py_ssize_t outputs, Sampling sampling, bint corners, bint centers
) except *:
    if size < 1 or outputs < 1:
        raise BufferError(f"cannot resize an axis of {size} to {outputs}")
    cdef bint spans_corners = corners and outputs > 1
    cdef int64_t source = size - spans_corners, target = outputs - spans_corners
    cdef ResizedAxis axis
    axis.size, axis.outputs, axis.last, axis.sampling = size, outputs, size - 1, sampling
    axis.ratio, axis.center = <float>source / <float>target, 0.5 if centers else 0
    axis.fixed_ratio = (1024 * source + target // 2) // target
    axis.fixed_first = axis.fixed_ratio // 2 - 512 if centers else 0
    if sampling == SAMPLE_FLOAT:  # the reference clamps its indices as floats
        axis.last = min(axis.last, <Py_ssize_t><float>axis.last)
    return axis


cdef inline Sample sample_at(const ResizedAxis* axis, Py_ssize_t output) noexcept nogil:
    cdef float position = (<float>output + axis.center) * axis.ratio, share
    cdef int64_t fixed, lower, upper
    cdef int32_t weight = 0
    if axis.sampling == SAMPLE_FIXED_POINT:
        fixed = output * axis.fixed_ratio + axis.fixed_first
        lower, upper = clip(fixed >> 10, 0, axis.last), clip((fixed + 1023) >> 10, 0, axis.last)
        weight = fixed & 1023 if upper > lower else 0
    elif axis.sampling == SAMPLE_FLOAT:
        position -= axis.center
        lower = <int64_t>position  # it is above -1, so this rounds down and clamps at 0
        lower, upper = min(lower, axis.last), min(lower + (position > <float>lower), axis.last)
        share = position - <float>lower
        memcpy(&weight, &share, 4)
    else:
        lower = <int64_t>(<double>position + (0.5 if axis.sampling == SAMPLE_NEAREST else 0))
        lower = upper = min(lower, axis.last)
    return Sample(lower=lower, upper=upper, weight=weight)


cdef void fill_samples(
    Sample* samples, const ResizedAxis* axis, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef ResizedAxis local = axis[0]
    cdef Py_ssize_t i
    for i in range(count):
        samples[i] = sample_at(&local, first + i)
