# The base of the classes that prepare kernels.


cdef class Kernel(Owner):
    """A function and its record, which compute one output in `units` independent pieces.

    A subclass fills the record when it is made, and may use Python for that. The function reads
    nothing but the record and its operands, changes no record, and knows nothing of threads.
    builds/functions.pxi must list it.
    """

    cdef KernelFunction function
    cdef void* record
    cdef readonly Py_ssize_t units
    cdef readonly Py_ssize_t scratch_bytes
    cdef readonly tuple extents  # the bytes that it addresses in each operand
    cdef readonly int exact_reads  # a bit for each operand that it reads nothing past

    cdef void* new_record(self, Py_ssize_t size, KernelFunction function) except NULL:
        self.function, self.record = function, self.allocate(size)
        return self.record

    @property
    def addresses(self):
        """Of the function and of the record."""
        return <size_t>self.function, <size_t>self.record
