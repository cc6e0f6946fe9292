# A file's integer LSTM, over a whole sequence. Gates go into their tables as Q3 and come out as Q0.

cdef enum:
    STEPS_AT_ONCE = 32  # the time steps whose input products are taken together
    NORM_UNIT = 1024

cdef enum GateOrder:
    FORGET_GATE
    CELL_GATE
    OUTPUT_GATE
    INPUT_GATE  # last, since it may be coupled to the forget gate

cdef struct Gate:
    Scaling direct
    Scaling recurrent
    Scaling peephole
    Scaling norm
    bint has_peephole
    bint has_norm
    int32_t guard  # replaces a variance of 0

cdef struct Sequence:
    Py_ssize_t batch
    Py_ssize_t steps
    bint time_major

cdef struct Cell:
    Py_ssize_t features
    Py_ssize_t units
    Py_ssize_t outputs
    int bits  # the cell state's integer bits
    int32_t low  # its clip
    int32_t high
    Scaling to_hidden
    Scaling to_output  # from the projection
    Coding hidden  # as the projection's input
    Coding output


@cython.final
cdef class Dense(Owner):
    """int8 weights, [panel][lane group][channel][4], for staged bytes, and an int32 bias."""

    cdef vec* weights
    cdef const int32_t* bias
    cdef Py_ssize_t channels, lane_groups

    def __init__(self, weights, bias):
        self.channels, self.lane_groups = weights.shape[0] * PANEL, weights.shape[1]
        cdef Py_ssize_t size = self.channels * self.lane_groups * 4
        self.weights = <vec*>memcpy(self.allocate(size), address(weights, size), size)
        self.bias = <int32_t*>self.borrow(bias, 4 * self.channels)

    cdef void multiply(self, int32_t* out, const uint8_t* values, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t lane_groups = self.lane_groups, channel, row
        cdef vec sums[2]
        cdef int j
        for channel from 0 <= channel < self.channels by PANEL:
            for row in range(rows):
                for j in range(2):
                    sums[j] = load(self.bias + channel + j * LANES)
                multiply_vector(
                    values + 4 * lane_groups * row,
                    self.weights + channel // LANES * lane_groups,
                    lane_groups,
                    sums,
                    2,
                )
                for j in range(2):
                    store(out + row * self.channels + channel + j * LANES, sums[j])


cdef inline vec add_scaled(vec total, vec values, Scaling by) noexcept nogil:
    """It saturates to int16."""
    return clamp_lanes(
        total + clamp_lanes(scale_saturating(values, by), -65536, 65536), -32768, 32767
    )


cdef inline void apply_curve(
    int32_t* out, const int32_t* values, const int16_t* curve, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = curve[<uint16_t>values[i]]


cdef inline void stage_bytes(
    uint8_t* staged, const uint8_t* source, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < count by VECTOR_BYTES:
        store_up_to(staged + i, load(source + i) ^ splat_bytes(128 - STAGED_CENTER), count - i)


cdef void normalize_layer(
    int32_t* values, Py_ssize_t units, const int32_t* weights, const int32_t* bias, const Gate* gate
) noexcept nogil:
    cdef int64_t total = 0, squares = 0, value, limit = INT32_MAX >> max(gate.norm.exponent, 0)
    cdef Py_ssize_t i
    for i in range(units):
        total += values[i]
        squares += values[i] * values[i]
    cdef int64_t mean = NORM_UNIT * total // units
    cdef int64_t variance = max(squares * (NORM_UNIT * NORM_UNIT // units) - mean * mean, 0) >> 20
    cdef Scaling by = inverse_root(variance if variance else gate.guard), norm = gate.norm
    for i in range(units):
        value = scale_value(NORM_UNIT * values[i] - mean, by.mantissa, by.exponent)
        value = clip(shift_rounding(value * weights[i] + bias[i], 10), -limit, limit)
        values[i] = clip(scale_value(value, norm.mantissa, norm.exponent), -32768, 32767)


@cython.final
cdef class Lstm(Kernel):
    """A unit is one sequence of the batch. It updates its last two operands, the states.

    In the products, each gate takes `width` channels: the units, rounded up to whole vectors.
    """

    cdef Sequence sequence
    cdef Cell cell
    cdef Gate gates[4]
    cdef bint is_coupled
    cdef Py_ssize_t width, room
    cdef Dense direct, recurrent, projection
    cdef const int32_t* terms
    cdef const int16_t* curves[3]

    def __init__(self, Sequence sequence, Cell cell, gates, layers, terms, curves):
        """`terms` is int32: for each gate its peephole, then its norm's weights and bias.

        `curves` holds int16 tables: the logistic function, tanh of a gate, and tanh of the cell.
        """
        self.sequence, self.cell, self.units = sequence, cell, sequence.batch
        self.cell.hidden.flip ^= STAGED_CENTER
        self.direct, self.recurrent, self.projection = layers
        self.is_coupled, self.width = len(gates) == 3, round_up(cell.units, LANES)
        for index, gate in enumerate(gates[:4]):
            self.gates[index] = gate
        self.terms = <int32_t*>self.borrow(terms, len(gates) * 3 * 4 * self.width)
        for index in range(3):
            self.curves[index] = <int16_t*>self.borrow(curves[index], 2 * 65536)
        self.room = round_up(max(4 * self.width, cell.outputs), PANEL)  # for any product's sums
        self.scratch_bytes = 4 * (
            self.room * (4 + STEPS_AT_ONCE) + self.direct.lane_groups * STEPS_AT_ONCE
        )
        count = sequence.batch * sequence.steps
        self.extents = (
            count * cell.outputs,
            count * cell.features,
            sequence.batch * cell.outputs,
            sequence.batch * cell.units * 2,
        )

    cdef inline Py_ssize_t position(self, Py_ssize_t unit, Py_ssize_t step) noexcept nogil:
        if self.sequence.time_major:
            return step * self.sequence.batch + unit
        return unit * self.sequence.steps + step

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t features = self.cell.features, outputs = self.cell.outputs
        cdef Py_ssize_t units = self.cell.units, unit, step, count, i
        cdef int32_t* sums = <int32_t*>scratch
        cdef int32_t* memory = sums + self.room
        cdef int32_t* spare = memory + self.room
        cdef uint8_t* staged = <uint8_t*>(spare + self.room)
        cdef int32_t* products = spare + 2 * self.room
        cdef uint8_t* inputs = <uint8_t*>(products + STEPS_AT_ONCE * self.room)
        cdef const uint8_t* state
        cdef uint8_t* out
        for unit in range(begin, end):
            state = operands[2] + unit * outputs
            for i in range(units):
                memory[i] = (<int16_t*>operands[3])[unit * units + i]
            for step in range(self.sequence.steps):
                if step % STEPS_AT_ONCE == 0:
                    count = min(self.sequence.steps - step, STEPS_AT_ONCE)
                    for i in range(count):
                        stage_bytes(
                            inputs + i * 4 * self.direct.lane_groups,
                            operands[1] + self.position(unit, step + i) * features,
                            features,
                        )
                    self.direct.multiply(products, inputs, count)
                stage_bytes(staged, state, outputs)
                self.recurrent.multiply(sums, staged, 1)
                self.advance(
                    products + step % STEPS_AT_ONCE * self.direct.channels, sums, memory, spare
                )
                state = out = operands[0] + self.position(unit, step) * outputs
                self.emit(out, spare, staged)
            memmove(operands[2] + unit * outputs, state, outputs)
            for i in range(units):
                (<int16_t*>operands[3])[unit * units + i] = memory[i]
        return OK

    cdef void open_gate(
        self, GateOrder which, const int32_t* products, int32_t* sums, const int32_t* memory
    ) noexcept nogil:
        """Replaces the gate's recurrent sums with its values."""
        cdef Gate gate = self.gates[<int>which]
        cdef Py_ssize_t width = self.width, units = self.cell.units, i
        cdef const int32_t* terms = self.terms + 3 * width * which
        cdef vec total
        products += width * which
        sums += width * which
        for i from 0 <= i < width by LANES:
            total = add_scaled(splat(0), load(products + i), gate.direct)
            total = add_scaled(total, load(sums + i), gate.recurrent)
            if gate.has_peephole:
                total = add_scaled(total, load(memory + i) * load(terms + i), gate.peephole)
            store(sums + i, total)
        if gate.has_norm:
            normalize_layer(sums, units, terms + width, terms + 2 * width, &gate)
        apply_curve(sums, sums, self.curves[1 if which == CELL_GATE else 0], units)

    cdef void advance(
        self, const int32_t* products, int32_t* gates, int32_t* memory, int32_t* hidden
    ) noexcept nogil:
        cdef Py_ssize_t width = self.width, i
        cdef vec forget, admit, kept
        self.open_gate(FORGET_GATE, products, gates, memory)
        self.open_gate(CELL_GATE, products, gates, memory)
        if not self.is_coupled:
            self.open_gate(INPUT_GATE, products, gates, memory)
        for i from 0 <= i < width by LANES:
            forget = load(gates + FORGET_GATE * width + i)
            admit = (
                splat(32767) - forget if self.is_coupled else load(gates + INPUT_GATE * width + i)
            )
            admit = shift_lanes(admit * load(gates + CELL_GATE * width + i), 15 + self.cell.bits)
            kept = shift_lanes(forget * load(memory + i), 15)
            store(memory + i, clamp_lanes(kept + admit, self.cell.low, self.cell.high))
        self.open_gate(OUTPUT_GATE, products, gates, memory)
        apply_curve(hidden, memory, self.curves[2], self.cell.units)
        for i from 0 <= i < width by LANES:
            kept = load(gates + OUTPUT_GATE * width + i) * load(hidden + i)
            store(hidden + i, scale_saturating(kept, self.cell.to_hidden))

    cdef void emit(self, uint8_t* out, int32_t* steps, uint8_t* staged) noexcept nogil:
        cdef Py_ssize_t i
        if self.projection is not None:
            store_row(staged, steps, &self.cell.hidden, self.cell.units)
            self.projection.multiply(steps, staged, 1)
            for i from 0 <= i < self.cell.outputs by LANES:
                store(steps + i, scale_saturating(load(steps + i), self.cell.to_output))
        store_row(out, steps, &self.cell.output, self.cell.outputs)
