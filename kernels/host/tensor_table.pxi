# Setting, invoking and getting through LiteRT's interface, for as long as nothing is unusual.

from cpython.number cimport PyNumber_Index

cdef enum:
    LARGE_RESULT_BYTES = 1 << 18


cdef class TensorTable:
    """The compiled half of `nnexec.litert.tensors.Tensors`, which describes its members.

    Each method gives None or False if the call needs more than handing a buffer on.
    """

    cdef public object _engine, number
    cdef public list _inputs, _last_inputs, _results
    cdef public dict _input_positions, _result_positions, _others, _resized
    cdef public bint _has_views, _keeps_results, _checks_values
    cdef public frozenset _given_away
    cdef list own_results  # those that `invoke_plain` alone has seen, of a model without state
    cdef list recyclers

    cdef inline bint is_plain(self) noexcept:
        return self._inputs is not None and not (self._others or self._resized or self._has_views)

    def set_plain(self, index, value):
        cdef uint8_t* data
        if not self.is_plain() or (index := PyNumber_Index(index)) in self._result_positions:
            return False
        position = self._input_positions.get(index)
        if position is None or self._checks_values:
            return False
        cdef Form form = (<TensorBuffer?>self._inputs[position]).form
        if (<TensorBuffer>self._inputs[position]).objects is not None:
            return False
        if not form.find_bytes(value, False, &data):
            return False
        if self.recyclers is None:
            self.recyclers = [Recycler() for _ in self._inputs]
        cdef TensorBuffer buffer = (<Recycler>self.recyclers[position]).take(form)
        memcpy(buffer.data, data, form.nbytes)
        self._inputs[position] = buffer
        return True

    def invoke_plain(self):
        route = (<dict?>self._engine.routes).get(self.number) if self.is_plain() else None
        if route is None:
            return False
        caller, entry, positions = <tuple?>route
        self._results = (<Caller?>caller).invoke(entry, self._inputs, as_buffers, None)
        self._result_positions, self._last_inputs = positions, self._inputs[:]
        self.own_results = self._results if (<Caller>caller)._lock is None else None
        self._given_away = None
        return True

    def get_plain(self, index):
        position = self._result_positions.get(index) if self.is_plain() else None
        if position is None or (self._given_away is not None and index in self._given_away):
            return None
        cdef TensorBuffer buffer = self._results[position]
        if buffer.objects is not None:
            return None
        if buffer.form.nbytes < LARGE_RESULT_BYTES or not self.may_give_away(buffer):
            return buffer.form.new_array(buffer.data)
        self._given_away = frozenset([index, *(self._given_away or ())])
        return buffer.array

    cdef bint may_give_away(self, TensorBuffer buffer) except -1:
        """Whether the run can be repeated, and the buffer is no constant, input or other result."""
        return (
            self._results is self.own_results
            and not self._keeps_results
            and buffer.source is None
            and self._results.count(buffer) == 1
            and buffer not in self._last_inputs
        )
