# A tensor's value outside an arena, and the copies between it and NumPy arrays.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport _Py_REFCNT, PyObject
from libc.stdlib cimport calloc, free, malloc

from nnexec.errors import guard_memory


cdef extern from "core/poison.h":
    void poison(uint8_t* start, uint8_t* end)

cdef extern from "host/ndarray.h":
    ctypedef struct ArrayHead:
        char* data
        int rank
        Py_ssize_t* shape
        PyObject* dtype
        int flags
    enum:
        ARRAY_IS_CONTIGUOUS
        ARRAY_IS_WRITABLE


@cython.final
cdef class Form:
    """A dtype and a shape."""

    cdef readonly object dtype
    cdef readonly tuple shape
    cdef readonly Py_ssize_t nbytes

    def __init__(self, dtype, tuple shape):
        self.dtype, self.shape = dtype, shape
        self.nbytes = 0 if 0 in shape else dtype.itemsize
        for size in shape:
            self.nbytes = self.nbytes * size

    def __reduce__(self):
        return Form, (self.dtype, self.shape)

    cdef inline bint equals(self, Form other) except -1:
        return self is other or (self.shape == other.shape and self.dtype == other.dtype)

    cdef inline bint find_bytes(self, given, bint to_write, uint8_t** data) except -1:
        """Whether `given` is a plain contiguous array of this form. If so, gives its address."""
        cdef ArrayHead* array = <ArrayHead*>given
        cdef int needed = ARRAY_IS_CONTIGUOUS | (ARRAY_IS_WRITABLE if to_write else 0), axis
        if type(given) is not ndarray or array.dtype != <PyObject*>self.dtype:
            return False
        if array.flags & needed != needed or array.rank != len(self.shape):
            return False
        for axis in range(array.rank):
            if array.shape[axis] != <Py_ssize_t>self.shape[axis]:
                return False
        data[0] = <uint8_t*>array.data
        return True

    cdef inline object new_array(self, const uint8_t* source):
        array = empty(self.shape, self.dtype)
        memcpy((<ArrayHead*>array).data, source, self.nbytes)
        return array


@cython.final
cdef class TensorBuffer:
    """A value that kernels can read in place: it is dense, and OVERREAD spare bytes follow it.

    Whoever makes one fills it, and then it does not change. So it is shared and never copied. Only
    a carried tensor's, which one context has to itself, or a donated one is updated by runs.

    One of strings has no bytes. It keeps an array of `objects`, which no program has a port for.
    """

    cdef readonly Form form
    cdef uint8_t* data
    cdef void* allocation
    cdef object objects
    cdef public object source  # what it keeps alive
    cdef object __weakref__

    def __dealloc__(self):
        free(self.allocation)

    @staticmethod
    def zeros(dtype, tuple shape):
        if dtype.hasobject:
            return object_buffer(np.full(shape, b"", object))
        return new_buffer(Form(dtype, shape), True)

    @staticmethod
    def copy_of(array, dtype=None):
        dtype = dtype or array.dtype
        if dtype.hasobject:
            return object_buffer(np.array(array, object, order="C"))
        cdef TensorBuffer buffer = new_buffer(Form(dtype, array.shape))
        cdef uint8_t* data
        if buffer.form.find_bytes(array, False, &data):
            memcpy(buffer.data, data, buffer.form.nbytes)
        else:
            buffer.array[...] = array
        return buffer

    @staticmethod
    def over(memory, Py_ssize_t offset, Form form, Py_ssize_t overread=OVERREAD):
        """In place. The caller promises that those bytes of `memory` do not change."""
        cdef TensorBuffer buffer = TensorBuffer.__new__(TensorBuffer)
        buffer.data = address_of(memory, offset + form.nbytes + overread) + offset
        buffer.form, buffer.source = form, memory
        return buffer

    @property
    def shape(self):
        return self.form.shape

    @property
    def is_true(self):
        """Of its first byte."""
        return self.data != NULL and self.data[0] != 0

    @property
    def address(self):
        return <size_t>self.data

    @property
    def array(self):
        """A view."""
        if self.objects is not None:
            return self.objects.view()
        return ndarray(self.form.shape, self.form.dtype, self)

    def copy(self):
        """As an array of its own."""
        if self.objects is not None:
            return self.objects.copy()
        return self.form.new_array(self.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        if self.objects is not None:
            raise BufferError("strings have no bytes to share")
        PyBuffer_FillInfo(view, self, self.data, self.form.nbytes, False, flags)

    def __reduce__(self):
        return _unpickle_buffer, (self.array,)


@guard_memory
def _unpickle_buffer(array):
    return TensorBuffer.copy_of(array)


def address(array):
    """Of a NumPy array's first element."""
    if not isinstance(array, ndarray):
        raise TypeError(f"a {type(array).__name__} is not an array")
    return <size_t>(<ArrayHead*>array).data


cdef uint8_t* address_of(memory, Py_ssize_t size) except? NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(memory, &view, PyBUF_SIMPLE)
    cdef uint8_t* start = <uint8_t*>view.buf
    cdef Py_ssize_t length = view.len
    PyBuffer_Release(&view)
    if length < size:
        raise BufferError(f"{size} bytes are needed of a buffer that has {length}")
    return start


cdef TensorBuffer new_buffer(Form form, bint zeroed=False):
    cdef TensorBuffer buffer = TensorBuffer.__new__(TensorBuffer)
    cdef size_t size = <size_t>form.nbytes + CACHE_LINE + OVERREAD
    cdef uint8_t* start = <uint8_t*>(calloc(size, 1) if zeroed else malloc(size))
    if not start:
        raise MemoryError()
    buffer.form, buffer.allocation, buffer.data = form, start, start + -<size_t>start % CACHE_LINE
    poison(start, buffer.data)
    poison(buffer.data + form.nbytes + OVERREAD, start + size)
    return buffer


cdef TensorBuffer object_buffer(objects):
    cdef TensorBuffer buffer = TensorBuffer.__new__(TensorBuffer)
    objects.flags.writeable = False
    buffer.form, buffer.objects = Form(objects.dtype, objects.shape), objects
    return buffer


cdef inline bint is_spare(PyObject* buffer, Form form) except -1:
    """Whether it has this form, and only its Recycler refers to it. None has many references."""
    return _Py_REFCNT(buffer) == 1 and (<TensorBuffer>buffer).form.equals(form)


cdef TensorBuffer take_over(list buffers, Py_ssize_t position):
    """That one, if only the list refers to it. Otherwise a new one, which no Recycler refers to,
    and which can therefore be taken over the next time."""
    cdef bint is_unshared = _Py_REFCNT(PyList_GET_ITEM(buffers, position)) == 1
    cdef TensorBuffer buffer = <TensorBuffer?>buffers[position]
    return buffer if is_unshared and buffer.allocation else new_buffer(buffer.form)


@cython.final
cdef class Recycler:
    """Gives buffers for the successive values of one tensor.

    It keeps the last two, and fills one again once nothing else refers to it. So a warm run
    allocates nothing, and never writes over a value that is still wanted.
    """

    cdef TensorBuffer older, newer

    cdef TensorBuffer take(self, Form form):
        if is_spare(<PyObject*>self.newer, form):
            return self.newer
        if not is_spare(<PyObject*>self.older, form):
            self.older = None
            self.older = new_buffer(form)
        self.older, self.newer = self.newer, self.older
        return self.newer
