# The one way to run a model. `run`, executions, LiteRT's interpreter and the C library all end in
# `Caller._invoke`.

from _thread import allocate_lock  # `threading` is slow to import

from nnexec.errors import out_of_memory


class WrongGuess(Exception):
    """An index in a loop was not in the range that the loop's program was made for."""


@cython.final
cdef class PlanTable:
    """A segment's executables, by the shapes of their inputs and the forms of the variables."""

    cdef readonly dict plans
    cdef bint is_stateful
    cdef BoundProgram recent

    def __init__(self, bint is_stateful):
        self.plans, self.is_stateful = {}, is_stateful

    cpdef list attempt(self, inputs, targets, Run run):
        """As `BoundProgram.attempt`. Returns None unless the arguments match a plan exactly."""
        cdef BoundProgram tried = self.recent
        try:
            if tried is not None and (results := tried.attempt(inputs, targets, run)) is not None:
                return results
            forms = run.state.forms if self.is_stateful else None
            found = self.plans.get((shapes_of(inputs), forms))
            if found is tried or not isinstance(found, BoundProgram):
                return None
            self.recent = found
            return (<BoundProgram>found).attempt(inputs, targets, run)
        except WrongGuess:
            return None


cdef tuple shapes_of(inputs):
    """None if any is not an array, a buffer or None."""
    cdef list shapes = []
    for given in inputs:
        if type(given) is TensorBuffer:
            shapes.append((<TensorBuffer>given).form.shape)
        elif type(given) is ndarray:
            shapes.append(given.shape)
        elif given is None:
            shapes.append(None)
        else:
            return None
    return tuple(shapes)


cdef class Selector:
    """The compiled half of `nnexec.runtime.entry_point.EntryPoint`."""

    cdef public PlanTable table  # the plans that cover the whole subgraph
    cdef readonly double loop_seconds
    cdef Arenas arenas

    def __init__(self, PlanTable table not None, Arenas arenas not None, double loop_seconds):
        self.table, self.arenas, self.loop_seconds = table, arenas, loop_seconds


cdef class Caller:
    """Runs a model's entry points on one set of its variables, or on none."""

    cdef readonly Selector _main
    cdef readonly object _lock  # None if there are no variables
    cdef public State _state
    cdef object acquire, release  # the lock's

    def __init__(self, Selector main, State state, bint is_stateful):
        self._main, self._state = main, state
        if is_stateful:
            self._lock = allocate_lock()
            self.acquire, self.release = self._lock.acquire, self._lock.release

    def run(self, /, *arrays, out=None, signature=None, **named):
        """Runs the model on NumPy arrays, given in order or by name, and returns its outputs.

        None omits an optional input. With `out`, a list of arrays, the outputs are written there.
        `signature` names an entry point, whose order and names the inputs and outputs then have.
        """
        try:
            entry = self._main if signature is None else self._entry_point(signature)
            inputs = entry.arrange(arrays, named) if named else arrays
        except MemoryError as error:
            raise out_of_memory(error) from None
        if out is not None and type(out) is not list:
            out = entry.listed(out)
        return self.invoke(entry, inputs, out, None)

    def _invoke(self, Selector entry not None, inputs, targets, Run run=None):
        """As `BoundProgram.attempt`, but for any arguments. The variables change only if it ends
        well. `targets` may also be a function, which takes the outputs as TensorBuffers."""
        return self.invoke(entry, inputs, targets, run)

    cdef invoke(self, Selector entry, inputs, targets, Run run):
        if run is None:
            run = Run.__new__(Run)
            run.loop_seconds = entry.loop_seconds
        try:
            if self._lock is None:
                return self.compute(entry, inputs, targets, run)
            self.acquire()  # quicker than `with`, and here no interrupt can come before the `try`
            try:
                return self.compute(entry, inputs, targets, run)
            finally:
                self.release()
        except MemoryError as error:
            raise out_of_memory(error) from None

    cdef compute(self, Selector entry, inputs, targets, Run run):
        run.state, run.arena = self._state, entry.arenas.borrow()
        try:
            results = entry.table.attempt(inputs, targets, run)
            if results is None:
                run.donated = None  # there may be several programs, which all read an input
                results = entry.evaluate(inputs, targets, run)
            self._state = run.state
            return results
        finally:
            arena, run.arena, run.state = run.arena, None, None
            entry.arenas.take_back(arena)
