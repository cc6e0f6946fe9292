"""Turns a C call into a Python one, and its outcome into a result code.

A handle is a reference to a Python object. One letter describes each argument:

    i u z q b f   int32, uint32, size_t, uint64, bool, float
    o x           a handle; a handle that is given up
    h e           handles, then their count; `e` may be null if there are none
    l d           a count, then uint32s; `d` may be null if there are none
    r w           bytes to read or to write, then their length; None if null and empty
    T t           an operand type, as a tuple; `t` may be null
    c             channel scales, as two arguments: the scales and the axis
    s             a path
    p             a pointer that is only checked

The last letter may be where the result goes:

    O D           a handle for the caller to free; one that lasts for ever
    I U Q S       int32, uint32, 64 bits, a string that lasts for ever
    V B           uint32s, bools
"""

from cpython.buffer cimport PyBUF_READ, PyBUF_WRITE
from cpython.bytes cimport PyBytes_AsString
from cpython.exc cimport PyErr_Fetch, PyErr_Restore
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport UINT32_MAX, int32_t, uint32_t, uint64_t

from operator import attrgetter
from os import fsdecode

from nnexec.capi import calls
from nnexec.errors import InputError, ResultCode


cdef extern from "android/NeuralNetworksTypes.h":
    ctypedef struct ANeuralNetworksOperandType:
        int32_t type
        uint32_t dimensionCount
        const uint32_t* dimensions
        float scale
        int32_t zeroPoint

    ctypedef struct ANeuralNetworksSymmPerChannelQuantParams:
        uint32_t channelDim
        uint32_t scaleCount
        const float* scales

    enum:
        ANEURALNETWORKS_OP_FAILED
        ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE


cdef extern from "bridge.h":
    """
    #define next_int(from) va_arg(*(from), int)
    #define next_unsigned(from) va_arg(*(from), uint32_t)
    #define next_size(from) va_arg(*(from), size_t)
    #define next_wide(from) va_arg(*(from), uint64_t)
    #define next_float(from) va_arg(*(from), double)
    #define next_pointer(from) va_arg(*(from), void*)
    """
    ctypedef struct va_list:
        pass

    struct call:
        const char* name
        const char* target
        const char* letters
        void* function

    const char* BRIDGE_CAPSULE
    int next_int(va_list*)
    uint32_t next_unsigned(va_list*)
    size_t next_size(va_list*)
    uint64_t next_wide(va_list*)
    double next_float(va_list*)
    void* next_pointer(va_list*)


cdef object Insufficient = calls.Insufficient


cdef void* present(const void* pointer) except NULL:
    if pointer == NULL:
        raise InputError("a pointer that it needs is null", ResultCode.UNEXPECTED_NULL)
    return <void*>pointer


cdef tuple numbers(const uint32_t* values, uint32_t count):
    return tuple([values[k] for k in range(count)])


cdef check_array(const void* values, uint32_t count, str what):
    if (values == NULL) != (count == 0):
        raise InputError(f"there are {count} {what}, but their pointer says otherwise")


cdef tuple operand_type(const ANeuralNetworksOperandType* given):
    if given.dimensionCount:
        check_array(given.dimensions, given.dimensionCount, "dimensions")
    return given.type, numbers(given.dimensions, given.dimensionCount), given.scale, given.zeroPoint


cdef tuple channel_scales(const ANeuralNetworksSymmPerChannelQuantParams* given):
    check_array(given.scales, given.scaleCount, "scales")
    return [given.scales[k] for k in range(given.scaleCount)], given.channelDim


cdef object buffer(void* start, size_t length, int access):
    if start == NULL and length == 0:
        return None
    present(start)
    if length > UINT32_MAX:
        raise InputError(f"a buffer has {length} bytes; the limit is {UINT32_MAX}")
    return PyMemoryView_FromMemory(<char*>start, length, access)


cdef object read_argument(char letter, va_list* arguments):
    """The next value. It takes all of its C arguments before it raises."""
    cdef void* pointer
    cdef uint32_t count
    if letter == b"i":
        return next_int(arguments)
    if letter == b"u":
        return next_unsigned(arguments)
    if letter == b"z":
        return next_size(arguments)
    if letter == b"q":
        return next_wide(arguments)
    if letter == b"b":
        return next_int(arguments) != 0
    if letter == b"f":
        return next_float(arguments)
    if letter in b"ld":
        count = next_unsigned(arguments)
        pointer = next_pointer(arguments)
        return numbers(<uint32_t*>(present(pointer) if count or letter == b"l" else NULL), count)
    pointer = next_pointer(arguments)
    if letter in b"rw":
        return buffer(pointer, next_size(arguments), PyBUF_READ if letter == b"r" else PyBUF_WRITE)
    if letter in b"he":
        count = next_unsigned(arguments)
        if count or letter == b"h":
            present(pointer)
        return [<object>present((<void**>pointer)[k]) for k in range(count)]
    if letter == b"t" and pointer == NULL:
        return None
    present(pointer)
    if letter in b"Tt":
        return operand_type(<ANeuralNetworksOperandType*>pointer)
    if letter == b"c":
        return channel_scales(<ANeuralNetworksSymmPerChannelQuantParams*>pointer)
    if letter == b"s":
        return fsdecode(<bytes><const char*>pointer)
    if letter == b"p":
        return None
    handle = <object>pointer
    if letter == b"x":
        Py_DECREF(handle)
    return handle


cdef write_result(char letter, void* place, value):
    if letter in b"OD":
        if letter == b"O":
            Py_INCREF(value)
        (<void**>place)[0] = <void*>value
    elif letter == b"I":
        (<int32_t*>place)[0] = value
    elif letter == b"U":
        (<uint32_t*>place)[0] = value
    elif letter == b"Q":
        (<uint64_t*>place)[0] = value
    elif letter == b"S":
        (<const char**>place)[0] = PyBytes_AsString(value)
    elif letter == b"V":
        for k in range(len(value)):
            (<uint32_t*>place)[k] = value[k]
    else:
        for k in range(len(value)):
            (<unsigned char*>place)[k] = value[k]


cdef int perform(call* what, va_list* arguments) except -1:
    cdef const char* letters = what.letters
    cdef char letter, result_letter = 0
    cdef void* place = NULL
    cdef list values = []
    fault = None
    while letters[0]:
        letter = letters[0]
        letters += 1
        try:
            if letter in b"ODIUQSVB":
                result_letter, place = letter, present(next_pointer(arguments))
                if letter == b"O":
                    (<void**>place)[0] = NULL
            elif letter == b"c":
                values += read_argument(letter, arguments)
            elif letter == b"p":
                read_argument(letter, arguments)
            else:
                values.append(read_argument(letter, arguments))
        except InputError as error:  # it reads on, so that a handle to be returned is cleared
            fault = fault or (str(error), error.code)
    if fault:
        raise InputError(*fault)
    if what.function == NULL:
        function = attrgetter(what.target.decode())(calls)
        what.function = <void*>function  # the module keeps it alive
    result = (<object>what.function)(*values)
    if type(result) is Insufficient:
        write_result(result_letter, place, result.answer)
        return ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE
    if result_letter:
        write_result(result_letter, place, result)
    return 0


cdef int attempt(call* what, va_list* arguments) noexcept:
    try:
        try:
            return perform(what, arguments)
        except BaseException as error:
            return calls.report(what.name.decode(), error)
    except BaseException:  # even the log failed
        return ANEURALNETWORKS_OP_FAILED


cdef int enter(call* what, va_list* arguments) noexcept with gil:
    # A destructor may call while the program's own Python is raising an exception.
    cdef PyObject* kind
    cdef PyObject* error
    cdef PyObject* traceback
    PyErr_Fetch(&kind, &error, &traceback)
    cdef int result = attempt(what, arguments)
    PyErr_Restore(kind, error, traceback)
    return result


ENTRY = PyCapsule_New(<void*>enter, BRIDGE_CAPSULE, NULL)
