/* The start of a NumPy array, which is part of NumPy's binary interface in versions 1 and 2.
   Reading it here takes a tenth of the time of the buffer protocol, and needs no NumPy headers. */
#include <Python.h>

typedef struct {
    PyObject_HEAD
    char *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base, *dtype;
    int flags;
} ArrayHead;

enum { ARRAY_IS_CONTIGUOUS = 0x1, ARRAY_IS_WRITABLE = 0x400 };
