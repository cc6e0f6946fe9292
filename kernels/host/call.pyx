"""The checks and copies around a warm run, which would dominate a tiny model's time in Python."""

cimport cython
from cpython.buffer cimport (
    PyBUF_STRIDES,
    PyBuffer_IsContiguous,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.string cimport memcmp, memcpy

from threading import Lock

import numpy as np


cdef extern from "core/float_mode.h":
    ctypedef struct FloatMode:
        pass
    void enter_default_mode(FloatMode* callers)
    void restore_mode(const FloatMode* callers)

cdef object ndarray = np.ndarray, empty = np.empty


@cython.final
cdef class DefaultFloats:
    """Sets aside the thread's rounding mode, flush-to-zero flags and traps for a `with` block."""

    cdef FloatMode callers

    def __enter__(self):
        enter_default_mode(&self.callers)

    def __exit__(self, kind, error, traceback):
        restore_mode(&self.callers)


@cython.final
cdef class Port:
    """Where one input or output lies in the arena."""

    cdef object array, dtype, shape
    cdef Py_buffer view
    cdef bint dense

    def __cinit__(self, array):
        self.array, self.dtype, self.shape = array, array.dtype, array.shape
        PyObject_GetBuffer(array, &self.view, PyBUF_STRIDES)
        self.dense = PyBuffer_IsContiguous(&self.view, b"C")

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef bint copy_plain(self, given, bint outward, bint only_ask=False) except -1:
        """Copies from or to a contiguous array of the right dtype and shape; declines any other."""
        cdef Py_buffer other
        if type(given) is not ndarray or given.dtype is not self.dtype or not self.dense:
            return False
        PyObject_GetBuffer(given, &other, PyBUF_STRIDES)
        cdef int rank = other.ndim
        cdef bint plain = (
            rank == self.view.ndim
            and (rank == 0 or memcmp(other.shape, self.view.shape, rank * sizeof(Py_ssize_t)) == 0)
            and PyBuffer_IsContiguous(&other, b"C")
            and not (outward and other.readonly)
        )
        if plain and outward:
            if not only_ask:
                memcpy(other.buf, self.view.buf, self.view.len)
        elif plain:
            memcpy(self.view.buf, other.buf, self.view.len)
        PyBuffer_Release(&other)
        return plain

    cdef object deliver(self, target):
        """Fills `target` if it has the right shape, and otherwise a new array."""
        if self.copy_plain(target, True):
            return target
        if target is None or target.shape != self.array.shape:
            return self.array.copy()
        target[...] = self.array
        return target


@cython.final
cdef class Context:
    """An arena with a plan's stages bound to it. It serves one run at a time."""

    cdef list inputs, stages, outputs
    cdef readonly object arena
    cdef public list steps  # the plan bound one step at a time, once a run has needed that

    def __init__(self, arena, inputs, stages, outputs):
        self.arena, self.stages, self.steps = arena, list(stages), []
        self.inputs = [None if array is None else Port(array) for array in inputs]
        self.outputs = [Port(array) for array in outputs]

    cdef bint load_plain(self, tuple arrays) except -1:
        if len(arrays) != len(self.inputs):
            return False
        for position in range(len(arrays)):
            port = self.inputs[position]
            if port is None or not (<Port>port).copy_plain(arrays[position], False):
                return False
        return True

    cdef bint takes_plain(self, list targets) except -1:
        if len(targets) != len(self.outputs):
            return False
        for position in range(len(targets)):
            if not (<Port>self.outputs[position]).copy_plain(targets[position], True, True):
                return False
        return True

    cdef compute(self):
        cdef FloatMode callers
        enter_default_mode(&callers)  # a pool's workers start in here, and inherit the mode
        try:
            for stage in self.stages:
                stage()
        finally:
            restore_mode(&callers)

    cdef list new_targets(self):
        return [empty((<Port>port).shape, (<Port>port).dtype) for port in self.outputs]

    cdef list results(self, targets):
        if targets is None:
            return [(<Port>port).array.copy() for port in self.outputs]
        return [(<Port>self.outputs[k]).deliver(targets[k]) for k in range(len(self.outputs))]


@cython.final
cdef class Runner:
    """Runs one plan, and lends each run an idle context.

    If its arena holds variables, it allocates the outputs first: a run that has changed the
    variables must not then fail for want of memory.
    """

    cdef list idle
    cdef object new_context
    cdef bint is_stateful

    def __init__(self, new_context, is_stateful=False):
        self.is_stateful = is_stateful
        self.new_context, self.idle = new_context, [new_context()]

    cdef Context borrow(self):
        return self.idle.pop() if self.idle else self.new_context()

    cdef list attempt(self, tuple arrays, out):
        """The outputs, or None unless the arrays and those in `out` are plain and fit the plan."""
        cdef list targets = None
        if type(out) is ndarray:
            targets = [out]
        elif type(out) is list or type(out) is tuple:
            targets = list(out)
        elif out is not None:
            return None
        cdef Context context = self.borrow()
        try:
            if context.load_plain(arrays) and (targets is None or context.takes_plain(targets)):
                if self.is_stateful and targets is None:
                    targets = context.new_targets()
                context.compute()
                return context.results(targets)
            return None
        finally:
            self.idle.append(context)

    def __call__(self, arrays, targets=None, compute=None):
        """The outputs for arrays that fit the plan, in those of `targets` that fit it too.

        `compute`, if given, takes the loaded context and runs it.
        """
        cdef Context context = self.borrow()
        cdef Port port
        try:
            for position in range(len(context.inputs)):
                port = context.inputs[position]
                if port is not None and not port.copy_plain(arrays[position], False):
                    port.array[...] = arrays[position]
            if self.is_stateful and targets is None:
                targets = context.new_targets()
            if compute is None:
                context.compute()
            else:
                compute(context)
            return context.results(targets)
        finally:
            self.idle.append(context)


cdef class Stream:
    """The short way through a model with state, while runs repeat one plan."""

    cdef readonly object _lock
    cdef public Runner _runner  # its one arena holds the variables
    cdef public object _signature

    def __init__(self):
        self._lock = Lock()

    def run(self, /, *arrays, out=None, signature=None, **named):
        """As `Compilation.run`, on this context's variables."""
        try:
            return self.call(arrays, named, out, signature)
        except MemoryError as error:
            raise self._out_of_memory(error) from None

    cdef call(self, tuple arrays, dict named, out, signature):
        with self._lock:
            if self._runner is not None and not named and (
                signature is self._signature
                or (type(signature) is str and signature == self._signature)
            ):
                results = self._runner.attempt(arrays, out)
                if results is not None:
                    return results
            return self._run(arrays, named, out, signature)


cdef class Caller:
    """The short way through a model that one plan covers. The subclass does all else."""

    cdef Runner runner  # for the declared shapes, if they can be planned
    cdef Stream stream  # if the model has state

    def __init__(self, Runner runner, Stream stream):
        self.runner, self.stream = runner, stream

    def run(self, /, *arrays, out=None, signature=None, **named):
        """Runs the model on NumPy arrays, given in order or by name, and returns its outputs.

        None omits an optional input. With `out`, a list of arrays, the outputs are written there.
        `signature` names an entry point, whose order and names the inputs and outputs then have.
        """
        try:
            return self.call(arrays, named, out, signature)
        except MemoryError as error:
            raise self._out_of_memory(error) from None

    cdef call(self, tuple arrays, dict named, out, signature):
        cdef Runner runner
        if self.stream is not None:
            return self.stream.call(arrays, named, out, signature)
        if not named:
            if self.runner is not None and signature is None:
                results = self.runner.attempt(arrays, out)
                if results is not None:
                    return results
            runner = self._runner_for(arrays, signature)
            if runner is not None:
                results = runner.attempt(arrays, out)
                if results is not None:
                    return results
        return self._run(arrays, named, out, signature)
