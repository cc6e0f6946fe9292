# A program, and the way that values get into it and out of it.

from cpython.exc cimport PyErr_CheckSignals

cdef dict FAULTS = {
    INDEX_OUT_OF_RANGE: "an index is out of range",
    DIVISION_BY_ZERO: "division by zero",
}

AS_BUFFERS = object()  # in place of targets, asks for the outputs as TensorBuffers
cdef object as_buffers = AS_BUFFERS


@cython.final
cdef class Port:
    """One input or output. Ports that are the same memory have the same space.

    The space lies at `offset` in the arena. If it `is_movable`, a run may point it at a
    TensorBuffer instead, which saves a copy; for an input, only if the program never writes it.
    A caller's array will do as well, unless a kernel `needs_padding` after it.
    """

    cdef readonly Form form
    cdef readonly Py_ssize_t space, offset
    cdef readonly bint is_movable, is_written, needs_padding

    def __init__(self, Form form, space, offset, is_movable, is_written, needs_padding):
        self.form, self.space, self.offset = form, space, offset
        self.is_movable, self.is_written, self.needs_padding = is_movable, is_written, needs_padding

    def __reduce__(self):
        flags = self.is_movable, self.is_written, self.needs_padding
        return Port, (self.form, self.space, self.offset, *flags)


cdef class BoundProgram:
    """The compiled half of `nnexec.program.runnable.Runnable`, which describes it."""

    cdef Program program
    cdef Instruction* allocation  # of its instructions, unless they are an image's
    cdef readonly list inputs, outputs  # Ports; an omitted input has None
    cdef readonly list loaded, stored  # the keys of the variables, which are the last ports
    cdef readonly list in_place  # None, or which of `stored` take over their old buffers
    cdef dict heirs  # for an input that may be donated, the output that has its space
    cdef readonly frozenset forms_before, forms_after  # of the state; None if it uses none
    cdef readonly Py_ssize_t space_count, memory_bytes
    cdef public object site
    cdef dict state_positions  # the last that a run had
    cdef list positions  # what they say of `loaded`, and then of `stored`
    cdef Py_ssize_t* offsets  # of each space, in the arena
    cdef Py_ssize_t step_count
    cdef int threads
    cdef readonly bint has_branches

    def __dealloc__(self):
        free(self.allocation)
        free(self.offsets)

    def _set_ports(self, inputs, outputs, loaded, stored, forms_before, forms_after):
        self.inputs, self.outputs, self.loaded, self.stored = inputs, outputs, loaded, stored
        self.forms_before, self.forms_after = forms_before, forms_after
        offsets = {port.space: port.offset for port in inputs + outputs if port is not None}
        self.space_count = max(offsets, default=ARENA_SPACE) + 1
        self.offsets = <Py_ssize_t*>calloc(self.space_count, sizeof(Py_ssize_t))
        if not self.offsets:
            raise MemoryError()
        for space, offset in offsets.items():
            self.offsets[<Py_ssize_t>space] = offset

    def _update_in_place(self, keys):
        """Lets these variables keep their buffers, where the old and new values share a space.
        Likewise it lets outputs take over donated inputs."""
        old = dict(zip(self.loaded, self.inputs[len(self.inputs) - len(self.loaded) :]))
        new = self.outputs[len(self.outputs) - len(self.stored) :]
        shared = old.keys() & keys
        self.in_place = [
            k
            for k, (key, port) in enumerate(zip(self.stored, new))
            if key in shared and port.space == old[key].space and port.is_movable
        ] or None
        results = self.outputs[: len(self.outputs) - len(self.stored)]
        owners = {port.space: k for k, port in enumerate(results) if port.is_movable}
        self.heirs = {}
        for position, port in enumerate(self.inputs[: len(self.inputs) - len(self.loaded)]):
            k = None if port is None else owners.get(port.space)
            if k is not None and (<Port>port).form.equals((<Port>results[k]).form):
                self.heirs[position] = k

    def _set_program(self, list instructions, scratch_offset, scratch_bytes, threads):
        cdef Instruction* at = <Instruction*>calloc(len(instructions) + 1, sizeof(Instruction))
        if not at:
            raise MemoryError()
        self.allocation, self.program.instructions, self.program.length = at, at, len(instructions)
        self.program.scratch_offset, self.program.scratch_bytes = scratch_offset, scratch_bytes
        cdef size_t function, record
        for opcode, step, target, count, operands, (function, record), grains in instructions:
            at.opcode, at.step, at.target, at.count = opcode, step, target, count
            at.function, at.record, at.grains = <KernelFunction>function, <void*>record, grains
            if len(operands) > MAX_OPERANDS:
                raise BufferError(f"an instruction has {len(operands)} operands")
            for k, (space, offset, stride) in enumerate(operands):
                at.operands[k] = Operand(offset=offset, space=space, stride=stride)
            at += 1
        self.survey(threads)

    def _adopt_program(self, size_t address, threads):
        """One that lies in an image, which must outlive this."""
        self.program = (<const Program*>address)[0]
        self.survey(threads)

    cdef void survey(self, int threads) noexcept:
        cdef const Instruction* at = self.program.instructions
        self.threads = threads
        self.memory_bytes = self.program.scratch_offset + threads * self.program.scratch_bytes
        for _ in range(self.program.length):
            self.step_count = max(self.step_count, at.step + 1)
            self.program.has_grains |= at.grains > 0
            self.has_branches |= at.opcode == BRANCH
            at += 1

    @property
    def scratch_offset(self):
        return self.program.scratch_offset

    @property
    def scratch_bytes(self):
        """For each thread."""
        return self.program.scratch_bytes

    @property
    def program_bytes(self):
        return self.program.length * sizeof(Instruction)

    def describe_program(self):
        """Its `blocks`, `links` and `function_links`, as an Owner lists them. The first block is
        the Program."""
        cdef const Instruction* at = self.program.instructions
        blocks = [(<size_t>&self.program, sizeof(Program)), (<size_t>at, self.program_bytes)]
        links, function_links = [<size_t>&self.program.instructions], []
        for _ in range(self.program.length):
            if at.opcode == CALL:
                links.append(<size_t>&at.record)
                function_links.append(<size_t>&at.function)
            for k in range(MAX_OPERANDS):
                if at.operands[k].space == CONSTANT_SPACE and at.operands[k].offset:
                    links.append(<size_t>&at.operands[k].offset)
            at += 1
        return blocks, links, function_links

    def matches(self, list inputs not None, list targets not None):
        """Whether they are plain arrays that fit the ports. The program must use no variables."""
        cdef uint8_t* data
        if len(inputs) != len(self.inputs):
            return False
        for k in range(len(inputs)):
            port = self.inputs[k]
            if port is None or not (<Port>port).form.find_bytes(inputs[k], False, &data):
                return False
        return self.accepts(targets, len(self.outputs))

    def execute(self, inputs, targets, Run run not None):
        return self.attempt(inputs, targets, run)

    cdef list attempt(self, inputs, targets, Run run):
        """The outputs, or None if the arguments or the state do not match the ports exactly.

        An input is a contiguous array or a TensorBuffer. `targets` is a list of contiguous arrays
        to fill, None for new arrays, or AS_BUFFERS. A run that fails writes to none of them.
        """
        cdef Py_ssize_t count = len(self.outputs) - len(self.stored)
        cdef Arena arena = run.arena
        arena.reserve_addresses(self.space_count, len(self.inputs))
        if not (self.find_inputs(inputs, run) and self.accepts(targets, count)):
            return None
        if arena.reserve(self.memory_bytes) and not self.find_inputs(inputs, run):
            return None  # another thread ran while the arena grew, and changed an array
        cdef list buffers = self.place_outputs(inputs, run, 0 if targets is as_buffers else count)
        self.place_inputs(inputs, arena)
        self.walk(run)
        cdef list results = self.collect(targets, buffers, count, arena)
        if self.stored:
            run.state = self.next_state(run.state, buffers, count)
        return results

    cdef bint find_inputs(self, inputs, Run run) except -1:
        """Notes the address of each input and variable, if they all match."""
        cdef Py_ssize_t count = len(self.inputs) - len(self.loaded), k
        cdef uint8_t** addresses = run.arena.inputs
        cdef Port port
        if len(inputs) != count:
            return False
        for k in range(count):
            port, given = self.inputs[k], inputs[k]
            if port is None or given is None:
                if port is not given:
                    return False
            elif type(given) is TensorBuffer:
                if not port.form.equals((<TensorBuffer>given).form):
                    return False
                addresses[k] = (<TensorBuffer>given).data
            elif not port.form.find_bytes(given, False, addresses + k):
                return False
        if self.forms_before is None:
            return True
        if self.forms_before is not run.state.forms and self.forms_before != run.state.forms:
            return False
        cdef list positions = self.positions_in(run.state)
        for k in range(len(self.loaded)):
            addresses[count + k] = (<TensorBuffer?>run.state.buffers[<Py_ssize_t>positions[k]]).data
        return True

    cdef inline list positions_in(self, State state):
        """Kept from run to run, to save looking each key up."""
        if self.state_positions is not state.positions:
            self.positions = list(map(state.positions.get, self.loaded + self.stored))
            self.state_positions = state.positions
        return self.positions

    cdef bint accepts(self, targets, Py_ssize_t count) except -1:
        cdef uint8_t* data
        cdef Py_ssize_t k
        if targets is None or targets is as_buffers:
            return True
        if type(targets) is not list or len(targets) != count:
            return False
        for k in range(count):
            if not (<Port>self.outputs[k]).form.find_bytes(targets[k], True, &data):
                return False
        return True

    cdef list place_outputs(self, inputs, Run run, Py_ssize_t first_buffer):
        """Sets up the spaces. Returns a buffer for each output from `first_buffer` on."""
        cdef Arena arena = run.arena
        cdef Port port
        cdef Py_ssize_t k
        arena.spaces[<int>ARENA_SPACE] = arena.data
        for k in range(<int>FIRST_PORT_SPACE, self.space_count):
            arena.spaces[k] = arena.data + self.offsets[k]
        if first_buffer == len(self.outputs):
            return None
        cdef list buffers = [None] * len(self.outputs)
        if self.in_place is not None:
            for k in self.in_place:
                position = self.positions_in(run.state)[len(self.loaded) + k]
                buffers[k - len(self.stored)] = run.state.buffers[position]
        if run.donated and self.heirs and first_buffer == 0:
            for position in run.donated & self.heirs.keys():
                buffers[self.heirs[position]] = take_over(<list?>inputs, position)
        for k in range(first_buffer, len(self.outputs)):
            port = self.outputs[k]
            if buffers[k] is None:
                buffers[k] = arena.new_output(k, port.form)
            if port.is_movable:
                arena.spaces[port.space] = (<TensorBuffer>buffers[k]).data
        return buffers

    cdef int place_inputs(self, inputs, Arena arena) except -1:
        """Points each space at its argument where that is safe, and otherwise copies."""
        cdef Py_ssize_t count = len(inputs), k
        cdef Port port
        for k in range(len(self.inputs)):
            port = self.inputs[k]
            if port is None:
                continue
            if (
                port.is_movable
                and not port.is_written
                and (k >= count or type(inputs[k]) is TensorBuffer or not port.needs_padding)
                and arena.spaces[port.space] == arena.data + port.offset  # or an output has it
            ):
                arena.spaces[port.space] = arena.inputs[k]
            elif arena.spaces[port.space] != arena.inputs[k]:
                memcpy(arena.spaces[port.space], arena.inputs[k], port.form.nbytes)

    cdef list collect(self, targets, list buffers, Py_ssize_t count, Arena arena):
        """Copies each output to its place, unless it was computed there."""
        cdef list results = [None] * count if targets is None else None
        if type(targets) is list:
            results = (<list>targets)[:]
        cdef uint8_t* data
        cdef Py_ssize_t k
        cdef Port port
        for k in range(len(self.outputs)):
            port = self.outputs[k]
            if k >= count or targets is as_buffers:
                data = (<TensorBuffer>buffers[k]).data
            elif targets is None:
                results[k] = port.form.new_array(arena.spaces[port.space])
                continue
            # Another thread, or a custom operator, may have changed the array since it was checked.
            elif not port.form.find_bytes(results[k], True, &data):
                raise BufferError(f"the array for output {k} was changed during the run")
            if data != arena.spaces[port.space]:
                memcpy(data, arena.spaces[port.space], port.form.nbytes)
        if targets is as_buffers:
            return buffers[:count] if self.stored else buffers or []
        return results

    cdef State next_state(self, State before, list buffers, Py_ssize_t first):
        cdef list positions = self.positions_in(before)
        cdef State after
        cdef Py_ssize_t k
        if len(self.forms_after) == len(before.buffers):
            after = State.__new__(State)
            after.buffers, after.positions = before.buffers[:], before.positions
            for k in range(len(self.stored)):
                after.buffers[<Py_ssize_t>positions[len(self.loaded) + k]] = buffers[first + k]
        else:  # a variable gets its first value
            after = State(before.values | dict(zip(self.stored, buffers[first:])))
        after.forms = self.forms_after
        return after

    cdef int64_t* enter_record(self, Run run) except? NULL:
        """The times of the steps, if the run wants them. A site's plans add to the same ones."""
        times = None
        if run.is_timed or self.has_branches:
            _, times = run.record.get(self.site, (None, None))
            if times is None or len(times) != self.step_count:
                times = np.zeros(self.step_count, np.int64)
        run.record[self.site] = self, times
        return NULL if times is None else <int64_t*>address_of(times, 0)

    cdef int walk(self, Run run) except -1:
        cdef Arena arena = run.arena
        cdef const Instruction* last
        cdef FloatMode callers
        cdef Status status
        cdef Walk walk
        if arena.threads.count > self.threads:
            raise BufferError(f"the program has scratch for only {self.threads} threads")
        walk.spaces, walk.pool = arena.spaces, arena.threads.pool
        walk.step_times = NULL if run.record is None else self.enter_record(run)
        run.set_limits(&walk)
        begin_walk(&walk)
        functions = None
        enter_default_mode(&callers)  # a pool's workers start in here, and inherit the mode
        try:
            while True:
                with nogil:
                    status = resume_walk(&self.program, &walk)
                if status == OK:
                    return 0
                last = self.program.instructions + walk.position - 1
                if status == PAUSED:
                    PyErr_CheckSignals()
                elif status == HOST_CALL:
                    if functions is None and (functions := arena.host_functions.get(self)) is None:
                        functions = arena.host_functions[self] = self._bind(arena)
                    try:
                        functions[last.target]()
                    except Exception as error:
                        raise self._host_error(last.step, error) from error.__cause__
                elif status == DEADLINE_PASSED:
                    raise self._deadline_error()
                elif status == LOOP_TIMED_OUT:
                    raise self._loop_error(last.step, run.loop_seconds)
                else:
                    places = [<size_t>locate(&walk, &last.operands[k]) for k in range(MAX_OPERANDS)]
                    raise self._kernel_error(last.step, FAULTS[status], walk.position - 1, places)
        finally:
            restore_mode(&callers)

    def execute_in(self, Arena arena, inputs, targets):
        """As `execute`, for a program that is no part of a model: it has no limits or state."""
        cdef Run run = Run(None, INFINITY)
        run.arena = arena
        return self.attempt(inputs, targets, run)
