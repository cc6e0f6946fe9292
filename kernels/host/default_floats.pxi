cimport cython


cdef extern from "core/float_mode.h" nogil:
    ctypedef struct FloatMode:
        pass
    void enter_default_mode(FloatMode* callers)
    void restore_mode(const FloatMode* callers)
    void enter_kernel_mode(FloatMode* callers)
    void leave_kernel_mode(const FloatMode* callers)


@cython.final
cdef class DefaultFloats:
    """Sets aside the thread's rounding mode, flush-to-zero flags and traps for a `with` block."""

    cdef FloatMode callers

    def __enter__(self):
        enter_default_mode(&self.callers)

    def __exit__(self, kind, error, traceback):
        restore_mode(&self.callers)
