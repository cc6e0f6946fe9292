# What the walker and the kernels agree on.

from libc.stdint cimport uint8_t

cdef enum:
    CACHE_LINE = 64
    OVERREAD = 128  # a kernel may read this far past an operand's extent, and writes only inside
    MAX_OPERANDS = 5

cdef enum Status:  # nnexec/exporting/runtime.h lists these too
    OK
    # A kernel's faults.
    INDEX_OUT_OF_RANGE
    DIVISION_BY_ZERO
    # The walker's.
    DEADLINE_PASSED
    LOOP_TIMED_OUT
    # The walker's caller has something to do, and then resumes it.
    HOST_CALL
    PAUSED

# Computes the units from `begin` to `end` of what `record` describes. Operand 0 is the output.
ctypedef Status (*KernelFunction)(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil
