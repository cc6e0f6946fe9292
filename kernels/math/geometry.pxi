# The sizes, windows and codings that kernels share.
#
# 8-bit tensors lie in memory as they are declared. Kernels compute on unsigned values: they xor
# an int8 tensor's bytes with its `flip`, 128, and its zero point and limits are given to match.

cdef enum:
    PANEL = 2 * LANES  # the output channels that are computed together

cdef enum Elements:  # what a product multiplies
    BYTES
    WORDS
    FLOATS

cdef struct Coding:  # how a tensor stores integers; a result is clamped from `low` to `high`
    int item_bytes
    int flip
    int zero_point
    int low
    int high

cdef struct Axis:
    # Output i reads input i * stride + tap * dilation - before, which is padding outside `size`.
    Py_ssize_t size
    Py_ssize_t taps
    Py_ssize_t stride
    Py_ssize_t dilation
    Py_ssize_t before
    Py_ssize_t outputs

cdef struct Image:
    Py_ssize_t batch
    Axis rows
    Axis columns
    Py_ssize_t pixel_bytes


cdef inline Py_ssize_t divide_up(Py_ssize_t value, Py_ssize_t divisor) noexcept nogil:
    return (value + divisor - 1) // divisor


cdef inline Py_ssize_t round_up(Py_ssize_t value, Py_ssize_t multiple) noexcept nogil:
    return divide_up(value, multiple) * multiple


cdef inline Py_ssize_t clip(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return max(min(value, high), low)


cdef inline Py_ssize_t reach(const Axis* axis, Py_ssize_t outputs) noexcept nogil:
    """How many inputs, padding included, lie under a run of outputs."""
    return (outputs - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1


cdef tuple image_extents(const Image* image, Py_ssize_t output_pixel_bytes):
    return (
        image.batch * image.rows.outputs * image.columns.outputs * output_pixel_bytes,
        image.batch * image.rows.size * image.columns.size * image.pixel_bytes,
    )
