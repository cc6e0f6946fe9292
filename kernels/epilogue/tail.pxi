# A tail is the elementwise operations that follow a float32 layer: a curve, a residual sum or both.
#
# It goes over a block of the output that the layer has just stored, and so finds it in the cache.
# Each operation takes the same steps as its own kernel.

from libc.stdint cimport uint8_t

cdef enum TailCurve:
    TAIL_STRAIGHT
    TAIL_PRELU
    TAIL_HARD_SWISH
    TAIL_LOGISTIC
    TAIL_SILU

cdef list TAIL_CURVES = [None, "PRELU", "HARD_SWISH", "LOGISTIC", "SILU"]

cdef enum Addition:  # of the residual, before or after the curve
    ADDS_NOTHING
    ADDS_FIRST
    ADDS_LAST

cdef enum:
    LONG_RUN = 256  # values

cdef struct Tail:
    TailCurve curve
    float curve_low, curve_high  # of SILU
    Py_ssize_t channels
    Py_ssize_t run_pixels  # so many make a long run of whole vectors
    const float* slopes  # of PRELU, for each value of such a run
    Py_ssize_t residual_channels  # 0 if there is no sum; any further channels of it are zeros
    Addition adds
    float sum_low, sum_high

cdef struct TailRuns:  # of consecutive values
    float* values
    const float* residual
    const float* slopes
    Py_ssize_t count, pixels_apart
    Py_ssize_t length
    Py_ssize_t residual_length  # where the zeros begin


cdef inline vec_float add_residual(const Tail* tail, vec_float x, vec addend) noexcept nogil:
    return clamp_float(x + as_float(addend), splat_float(tail.sum_low), splat_float(tail.sum_high))


cdef inline vec_float bend(
    const Tail* tail, vec_float x, const float* slopes, TailCurve curve
) noexcept nogil:
    if curve == TAIL_PRELU:
        return choose_float(is_negative(x), x * load_floats(slopes), x)
    if curve == TAIL_HARD_SWISH:
        return hard_swish_lanes(x)
    if curve == TAIL_LOGISTIC:
        return logistic_lanes(x)
    if curve == TAIL_SILU:
        x = x * logistic_lanes(x)
        return clamp_float(x, splat_float(tail.curve_low), splat_float(tail.curve_high))
    return x


cdef inline vec_float follow_tail(
    const Tail* tail, vec_float x, vec addend, const float* slopes, TailCurve curve, Addition adds
) noexcept nogil:
    x = bend(tail, add_residual(tail, x, addend) if adds == ADDS_FIRST else x, slopes, curve)
    return add_residual(tail, x, addend) if adds == ADDS_LAST else x


cdef inline void finish_runs(
    const Tail* tail, TailRuns runs, TailCurve curve, Addition adds
) noexcept nogil:
    cdef Py_ssize_t whole = clip(runs.residual_length, 0, runs.length) if adds else runs.length, i
    cdef vec_float x
    cdef vec addend
    whole &= -LANES
    for _ in range(runs.count):
        for i from 0 <= i < whole by LANES:
            addend = load(runs.residual + i) if adds else splat(0)
            x = load_floats(runs.values + i)
            x = follow_tail(tail, x, addend, runs.slopes + i, curve, adds)
            store(runs.values + i, as_bits(x))
        for i from whole <= i < runs.length by LANES:
            addend = splat(0)
            if adds and i < runs.residual_length:
                addend = load(runs.residual + i) & first_lanes(runs.residual_length - i)
            x = load_floats(runs.values + i)
            x = follow_tail(tail, x, addend, runs.slopes + i, curve, adds)
            store_lanes(runs.values + i, x, runs.length - i)
        runs.values += runs.pixels_apart * tail.channels
        runs.residual += runs.pixels_apart * tail.residual_channels


cdef inline void finish_curved_runs(Tail tail, TailRuns runs, TailCurve curve) noexcept nogil:
    if tail.adds == ADDS_NOTHING:
        finish_runs(&tail, runs, curve, ADDS_NOTHING)
    elif tail.adds == ADDS_FIRST:
        finish_runs(&tail, runs, curve, ADDS_FIRST)
    else:
        finish_runs(&tail, runs, curve, ADDS_LAST)


cdef void finish_any_runs(const Tail* tail, const TailRuns* runs) noexcept nogil:
    if tail.curve == TAIL_STRAIGHT:
        finish_curved_runs(tail[0], runs[0], TAIL_STRAIGHT)
    elif tail.curve == TAIL_PRELU:
        finish_curved_runs(tail[0], runs[0], TAIL_PRELU)
    elif tail.curve == TAIL_HARD_SWISH:
        finish_curved_runs(tail[0], runs[0], TAIL_HARD_SWISH)
    else:
        finish_curved_runs(tail[0], runs[0], tail.curve)


cdef void apply_tail(
    const Tail* tail,
    uint8_t* output,
    const uint8_t* residual,
    Py_ssize_t first_pixel,
    Py_ssize_t pixels,
    Py_ssize_t channel,
    Py_ssize_t width,
) noexcept nogil:
    """To `width` channels of each pixel."""
    cdef TailRuns runs
    runs.values = <float*>output + first_pixel * tail.channels + channel
    runs.residual = <const float*>residual + first_pixel * tail.residual_channels + channel
    runs.slopes, runs.count, runs.pixels_apart = tail.slopes + channel, pixels, 1
    runs.length, runs.residual_length = width, tail.residual_channels - channel
    if width == tail.channels and tail.residual_channels in (0, width):
        runs.count, runs.pixels_apart = pixels // tail.run_pixels, tail.run_pixels
        runs.length = runs.residual_length = tail.run_pixels * width
        finish_any_runs(tail, &runs)
        runs.values += runs.count * runs.length
        runs.residual += runs.count * runs.length
        runs.length = runs.residual_length = pixels * width - runs.count * runs.length
        runs.count = 1
    finish_any_runs(tail, &runs)


@cython.final
cdef class FloatTail(Owner):
    cdef Tail* data

    def __init__(self, Py_ssize_t channels):
        self.data = <Tail*>self.allocate(sizeof(Tail))
        self.data.channels, self.data.run_pixels = channels, divide_up(LONG_RUN, channels)
        while channels < LONG_RUN and self.data.run_pixels * channels % LANES:
            self.data.run_pixels += 1

    def add_sum(self, Py_ssize_t channels, float low, float high):
        self.data.residual_channels, self.data.sum_low, self.data.sum_high = channels, low, high
        self.data.adds = ADDS_FIRST if self.data.curve == TAIL_STRAIGHT else ADDS_LAST

    def add_curve(self, str name, float low=0, float high=0):
        self.data.curve = <TailCurve><int>TAIL_CURVES.index(name)
        self.data.curve_low, self.data.curve_high = low, high

    def add_slopes(self, slopes):
        """They are contiguous float32: one, or one for each channel."""
        cdef Py_ssize_t count = slopes.size, size = self.data.run_pixels * self.data.channels, i
        cdef const float* given = <float*>address(slopes, 4 * count)
        cdef float* cycle = <float*>self.link(&self.data.slopes, self.allocate(4 * size))
        for i in range(size):
            cycle[i] = given[i % count]
        self.data.curve = TAIL_PRELU
