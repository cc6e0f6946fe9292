# What one run carries from each of its programs to the next.

from libc.math cimport INFINITY

from time import perf_counter


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class State:
    """The values of a model's variables, by key. A run makes a new one."""

    cdef list buffers
    cdef dict positions  # of each key's buffer; states with the same keys may share this
    cdef readonly frozenset forms  # each key with its dtype and shape; plans depend on these

    def __init__(self, dict values):
        self.buffers, self.positions = list(values.values()), {k: i for i, k in enumerate(values)}
        self.forms = frozenset([(k, v.form.dtype, v.form.shape) for k, v in values.items()])

    @property
    def values(self):
        return dict(zip(self.positions, self.buffers))

    def __getitem__(self, key):
        return self.buffers[self.positions[key]]

    def __contains__(self, key):
        return key in self.positions

    def __reduce__(self):
        return State, (self.values,)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Run:
    """`deadline` is a reading of `perf_counter`, or None.

    If `record` is a dict, each executable puts itself there under its `site`, with the nanoseconds
    of its steps or None. A step that did not run has 0. The times are real only if `is_timed`.

    `donated` has the positions of inputs whose TensorBuffers the caller has no more use for. An
    output may be computed in one, if only the list of inputs refers to it.
    """

    cdef readonly object deadline
    cdef readonly double loop_seconds
    cdef readonly dict record
    cdef readonly bint is_timed
    cdef public State state
    cdef public set donated
    cdef Arena arena

    def __init__(self, deadline, double loop_seconds, dict record=None, bint is_timed=False):
        self.deadline, self.loop_seconds = deadline, loop_seconds
        self.record, self.is_timed = record, is_timed

    cdef int set_limits(self, Walk* walk) except -1:
        walk.deadline = 0
        if self.deadline is not None:
            walk.deadline = max(nanoseconds() + in_nanoseconds(self.deadline - perf_counter()), 1)
        walk.loop_limit = loop_limit(self.loop_seconds)
        walk.is_timed = self.is_timed


cdef inline int64_t in_nanoseconds(double seconds) noexcept nogil:
    """Never 0, which means no limit, and never so large that a sum overflows."""
    return <int64_t>(min(max(seconds, -1e9), 1e9) * 1e9) | 1


cdef inline int64_t loop_limit(double seconds) noexcept nogil:
    return 0 if seconds == INFINITY else in_nanoseconds(seconds)
