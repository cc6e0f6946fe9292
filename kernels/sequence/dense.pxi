# The integer LSTM's products: rows of bytes times int8 weights, to int32 sums.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

cdef struct DenseRecord:
    const vec* weights  # [panel][lane group][channel][4]
    const int32_t* bias
    Py_ssize_t channels
    Py_ssize_t lane_groups


cdef inline void stage_int8(
    uint8_t* staged, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    """Converts int8 values to the bytes that this build multiplies."""
    cdef Py_ssize_t i
    for i from 0 <= i < count by VECTOR_BYTES:
        store_up_to(staged + i, load(source + i) ^ splat_bytes(128 - STAGED_CENTER), count - i)


cdef void multiply_dense(
    const DenseRecord* layer, int32_t* out, const uint8_t* staged, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t lane_groups = layer.lane_groups, channel, row
    cdef vec sums[2]
    cdef int j
    for channel from 0 <= channel < layer.channels by PANEL:
        for row in range(rows):
            for j in range(2):
                sums[j] = load(layer.bias + channel + j * LANES)
            multiply_vector(
                staged + 4 * lane_groups * row,
                layer.weights + channel // LANES * lane_groups,
                lane_groups,
                sums,
                2,
                False,
            )
            for j in range(2):
                store(out + row * layer.channels + channel + j * LANES, sums[j])


@cython.final
cdef class Dense(Owner):
    """Packed weights and a bias, which every plan's kernel shares."""

    cdef DenseRecord* record

    def __init__(self, weights, bias):
        cdef DenseRecord* record = <DenseRecord*>self.allocate(sizeof(DenseRecord))
        record.channels, record.lane_groups = weights.shape[0] * PANEL, weights.shape[1]
        cdef Py_ssize_t size = record.channels * record.lane_groups * 4
        self.link(&record.weights, memcpy(self.allocate(size), address(weights, size), size))
        self.link(&record.bias, self.borrow(bias, 4 * record.channels))
        self.record = record
