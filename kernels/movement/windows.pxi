# Gathers and scatters of windows whose starts come from data. Another kernel, a copy or an
# elementwise one, does the work on each window.

from libc.stdint cimport int64_t, uint8_t

cdef enum:  # the operands of IndexedWindows
    WINDOWS_OUTPUT
    WINDOWS_SOURCE  # a gather's input, or a scatter's updates
    WINDOWS_STARTS  # [windows, axes]

cdef enum Stray:  # what becomes of a window that does not lie inside
    STRAY_FAILS
    STRAY_IS_DROPPED
    STRAY_IS_CLAMPED

cdef struct WindowsRecord:
    KernelFunction function
    const void* record
    Py_ssize_t units  # of that kernel
    bint combines  # it reads the output too, as its first input
    Py_ssize_t windows
    Py_ssize_t window_bytes
    Py_ssize_t depth
    int index_bytes
    const UpdatedAxis* axes
    Stray stray


cdef inline Py_ssize_t window_offset(
    const WindowsRecord* record, const uint8_t* starts, Py_ssize_t window
) noexcept nogil:
    """In bytes, or -1 if it strays."""
    cdef Py_ssize_t offset = 0, axis
    cdef int64_t start, inside
    for axis in range(record.depth):
        start = read_integer(starts, window * record.depth + axis, record.index_bytes)
        inside = clip(start, 0, record.axes[axis].last_start)
        if inside != start and record.stray != STRAY_IS_CLAMPED:
            return -1
        offset += inside * record.axes[axis].stride
    return offset


cdef Status run_gather_windows(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const WindowsRecord* record = <const WindowsRecord*>data
    cdef uint8_t* at[ROW_OPERANDS]
    cdef Py_ssize_t window
    at[2] = at[3] = NULL
    for window in range(begin, end):
        at[0] = operands[WINDOWS_OUTPUT] + window * record.window_bytes
        at[1] = operands[WINDOWS_SOURCE] + window_offset(record, operands[WINDOWS_STARTS], window)
        record.function(record.record, at, 0, record.units, scratch)
    return OK


cdef Status run_scatter_windows(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const WindowsRecord* record = <const WindowsRecord*>data
    cdef uint8_t* at[ROW_OPERANDS]
    cdef Py_ssize_t window, offset
    at[3] = NULL
    for window in range(record.windows):
        offset = window_offset(record, operands[WINDOWS_STARTS], window)
        if offset >= 0:
            at[0] = operands[WINDOWS_OUTPUT] + offset
            at[2] = operands[WINDOWS_SOURCE] + window * record.window_bytes
            at[1] = at[0] if record.combines else at[2]
            record.function(record.record, at, begin, end, scratch)
        elif record.stray == STRAY_FAILS:
            return INDEX_OUT_OF_RANGE
    return OK


cdef class IndexedWindows(Kernel):
    """The base of both. `inner` works on a window at start 0, and cannot fail. `axes` lists an
    UpdatedAxis pair for each number of a start."""

    cdef Py_ssize_t farthest  # the largest offset of a window

    cdef WindowsRecord* new_windows(
        self, KernelFunction function, Kernel inner, axes, windows, window_bytes, index_bytes
    ) except NULL:
        cdef WindowsRecord* record = <WindowsRecord*>self.new_record(
            sizeof(WindowsRecord), function
        )
        self.parts.append(inner)
        self.link_function(&record.function, <void*>inner.function)
        self.link(&record.record, inner.record)
        record.units, record.windows, record.window_bytes = inner.units, windows, window_bytes
        record.depth, record.index_bytes = len(axes), index_bytes
        self.farthest = link_axes(self, &record.axes, axes)
        return record


@cython.final
cdef class GatherWindows(IndexedWindows):
    """A unit is a window. Starts are clamped."""

    def __init__(self, Kernel inner, axes, windows, index_bytes):
        window_bytes, span = inner.extents
        self.new_windows(
            run_gather_windows, inner, axes, windows, window_bytes, index_bytes
        ).stray = STRAY_IS_CLAMPED
        self.units = windows
        self.extents = (
            windows * window_bytes, span + self.farthest, windows * len(axes) * index_bytes
        )


@cython.final
cdef class ScatterWindows(IndexedWindows):
    """A unit is one of `inner`'s, in every window in turn. So any two windows must be the same
    place, or have no element in common."""

    def __init__(self, Kernel inner, axes, windows, index_bytes, bint drops_strays):
        span, *old, window_bytes = inner.extents
        cdef WindowsRecord* record = self.new_windows(
            run_scatter_windows, inner, axes, windows, window_bytes, index_bytes
        )
        record.combines = bool(old)
        record.stray = STRAY_IS_DROPPED if drops_strays else STRAY_FAILS
        self.units = inner.units
        self.extents = (
            span + self.farthest, windows * window_bytes, windows * len(axes) * index_bytes
        )
