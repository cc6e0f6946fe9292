# The memory that kernels read: records, packed weights and tables.
#
# Whatever runs sees only plain C data. Every address in that data is written by `link`, which notes
# where it lies, so the data can be moved and its addresses corrected. A block with no address in it
# is a constant, which may be mapped read-only.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memmove


cdef extern from "core/poison.h":
    void poison(uint8_t* start, uint8_t* end)

cdef struct Allocation:
    void* previous  # the owner's Allocation before this one
    uint8_t* start
    Py_ssize_t size


cdef class Owner:
    """Builds plain C data, and holds its memory for as long as it lives."""

    cdef Allocation* newest
    cdef readonly Py_ssize_t allocated_bytes  # with headers and padding
    cdef readonly list parts  # other owners, whose data this one's points into
    cdef readonly list borrowed  # arrays that it points into
    cdef readonly list links, function_links  # where its addresses of data and of code lie

    def __cinit__(self):
        self.parts, self.borrowed, self.links, self.function_links = [], [], [], []

    def __dealloc__(self):
        cdef Allocation* allocation
        while self.newest:
            allocation, self.newest = self.newest, <Allocation*>self.newest.previous
            free(allocation)

    @property
    def blocks(self):
        """The address and the size of each allocation and borrowed array, without `parts`."""
        cdef list found = [(<size_t>address(each, 0), each.nbytes) for each in self.borrowed]
        cdef Allocation* allocation = self.newest
        while allocation:
            found.append((<size_t>allocation.start, allocation.size))
            allocation = <Allocation*>allocation.previous
        return found

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        """Zeroed bytes that start on a cache line and may be overread."""
        cdef Py_ssize_t total = sizeof(Allocation) + CACHE_LINE + size + OVERREAD
        cdef Allocation* allocation = <Allocation*>calloc(1, total)
        if not allocation:
            raise MemoryError()
        cdef uint8_t* start = <uint8_t*>(allocation + 1)
        start += -<size_t>start % CACHE_LINE
        allocation[0] = Allocation(previous=self.newest, start=start, size=size)
        self.newest, self.allocated_bytes = allocation, self.allocated_bytes + total
        poison(<uint8_t*>(allocation + 1), start)
        poison(start + size + OVERREAD, <uint8_t*>allocation + total)
        return start

    cdef void* shrink_newest(self, Py_ssize_t size) except NULL:
        """Gives back all but the first bytes of the last allocation, and returns where they lie."""
        cdef Allocation old = self.newest[0]
        if size == old.size:
            return old.start
        cdef Py_ssize_t offset = old.start - <uint8_t*>self.newest
        cdef Py_ssize_t total = sizeof(Allocation) + CACHE_LINE + size + OVERREAD
        cdef Allocation* allocation = <Allocation*>realloc(self.newest, total)
        if not allocation:
            raise MemoryError()
        cdef uint8_t* start = <uint8_t*>(allocation + 1)
        start += -<size_t>start % CACHE_LINE
        if start != <uint8_t*>allocation + offset:
            memmove(start, <uint8_t*>allocation + offset, size + OVERREAD)
        allocation.start, allocation.size = start, size
        self.newest, self.allocated_bytes = allocation, self.allocated_bytes - (old.size - size)
        poison(<uint8_t*>(allocation + 1), start)
        poison(start + size + OVERREAD, <uint8_t*>allocation + total)
        return start

    cdef void* borrow(self, array, Py_ssize_t size) except? NULL:
        """The address of a contiguous NumPy array, checked to hold `size` bytes."""
        self.borrowed.append(array)
        return address(array, size)

    cdef void* link(self, void* field, const void* target) except? NULL:
        """Stores `target` in a pointer field of this owner's data, and returns it."""
        (<const void**>field)[0] = target
        if target:
            self.links.append(<size_t>field)
        return <void*>target

    cdef int link_function(self, void* field, void* function) except -1:
        (<void**>field)[0] = function
        self.function_links.append(<size_t>field)


cdef void* address(array, Py_ssize_t size) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    cdef Py_ssize_t length = view.len
    PyBuffer_Release(&view)
    if length < size:
        raise BufferError(f"a kernel needs {size} bytes of a buffer that has {length}")
    return start
