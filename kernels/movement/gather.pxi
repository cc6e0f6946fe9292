# GATHER and GATHER_ND.

from libc.stdint cimport int64_t, uint8_t

cdef enum:  # the operands of GatherSlices
    GATHER_OUTPUT
    GATHER_INPUT
    GATHER_INDICES

cdef struct GatherShape:
    # The input is [batch, groups, indexed axes, slice], and the indices [batch, picks, axes].
    Py_ssize_t batch
    Py_ssize_t groups
    Py_ssize_t picks
    Py_ssize_t slice_bytes
    Py_ssize_t index_bytes

cdef struct GatherRecord:
    GatherShape shape
    Py_ssize_t depth  # the number of indexed axes
    const Py_ssize_t* sizes  # of each


cdef Status run_gather(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const GatherRecord* record = <const GatherRecord*>data
    cdef GatherShape shape = record.shape
    cdef Py_ssize_t size = shape.slice_bytes, depth = record.depth, unit, axis, position
    cdef Py_ssize_t group = 0, group_end = shape.picks, at = begin * depth
    cdef uint8_t* out = operands[GATHER_OUTPUT]
    cdef const uint8_t* source = operands[GATHER_INPUT]
    cdef const uint8_t* indices = operands[GATHER_INDICES]
    cdef int64_t index
    for unit in range(begin, end):
        if unit >= group_end:
            group = unit // shape.picks
            group_end = (group + 1) * shape.picks
            at = (group // shape.groups * shape.picks + unit % shape.picks) * depth
        position = group
        for axis in range(depth):
            index = read_integer(indices, at, shape.index_bytes)
            if not 0 <= index < record.sizes[axis]:
                return INDEX_OUT_OF_RANGE
            position, at = position * record.sizes[axis] + index, at + 1
        copy_bytes(out + unit * size, source + position * size, size)
    return OK


@cython.final
cdef class GatherSlices(Kernel):
    """A unit copies the slice that one tuple of indices names."""

    def __init__(self, GatherShape shape, sizes):
        cdef GatherRecord* record = <GatherRecord*>self.new_record(sizeof(GatherRecord), run_gather)
        record.shape, record.depth = shape, len(sizes)
        cdef Py_ssize_t* axis_sizes = <Py_ssize_t*>self.allocate(record.depth * sizeof(Py_ssize_t))
        cdef Py_ssize_t source_bytes = shape.batch * shape.groups * shape.slice_bytes
        self.link(&record.sizes, axis_sizes)
        for axis, size in enumerate(sizes):
            axis_sizes[axis] = size
            source_bytes *= size
        self.exact_reads = (shape.slice_bytes > VECTOR_BYTES) << GATHER_INPUT
        self.units = shape.batch * shape.groups * shape.picks
        self.extents = (
            self.units * shape.slice_bytes,
            source_bytes,
            shape.batch * shape.picks * record.depth * shape.index_bytes,
        )
