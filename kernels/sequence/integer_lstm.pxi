# A file's integer LSTM, over a whole sequence.
#
# A gate's int16 sum has 3 integer bits, and a table maps it to a value with none. In the products,
# each gate takes `width` channels: the units, rounded up to whole vectors.

from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memmove

cdef enum:
    STEPS_AT_ONCE = 32  # the time steps whose input products are taken together
    NORM_UNIT = 1024

cdef enum:  # the operands of IntegerLstm, which updates the two states
    LSTM_OUTPUT
    LSTM_INPUT
    LSTM_OUTPUT_STATE
    LSTM_CELL_STATE

cdef struct Gate:  # the multipliers of the terms of its sum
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

cdef struct IntegerLstmRecord:
    Sequence sequence
    Cell cell
    Gate gates[4]
    bint is_coupled
    Py_ssize_t width
    Py_ssize_t room  # in scratch, for the sums of any one product
    const DenseRecord* direct  # of the input
    const DenseRecord* recurrent  # of the last output
    const DenseRecord* projection  # or NULL
    const int32_t* terms  # for each gate its peephole, then its norm's weights and bias
    const int16_t* logistic
    const int16_t* gate_tanh
    const int16_t* cell_tanh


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


cdef void compute_gate(
    const IntegerLstmRecord* record,
    GateOrder which,
    const int32_t* products,
    int32_t* sums,
    const int32_t* cell,
) noexcept nogil:
    """Replaces the gate's recurrent sums with its values."""
    cdef Gate gate = record.gates[<int>which]
    cdef Py_ssize_t width = record.width, units = record.cell.units, i
    cdef const int32_t* terms = record.terms + 3 * width * which
    cdef vec total
    products += width * which
    sums += width * which
    for i from 0 <= i < width by LANES:
        total = add_scaled(splat(0), load(products + i), gate.direct)
        total = add_scaled(total, load(sums + i), gate.recurrent)
        if gate.has_peephole:
            total = add_scaled(total, load(cell + i) * load(terms + i), gate.peephole)
        store(sums + i, total)
    if gate.has_norm:
        normalize_layer(sums, units, terms + width, terms + 2 * width, &gate)
    apply_curve(sums, sums, record.gate_tanh if which == CELL_GATE else record.logistic, units)


cdef void advance_cell(
    const IntegerLstmRecord* record,
    const int32_t* products,
    int32_t* gates,
    int32_t* cell,
    int32_t* hidden,
) noexcept nogil:
    """Updates the cell state and fills `hidden`."""
    cdef Py_ssize_t width = record.width, i
    cdef vec forget, admit, kept
    compute_gate(record, FORGET_GATE, products, gates, cell)
    compute_gate(record, CELL_GATE, products, gates, cell)
    if not record.is_coupled:
        compute_gate(record, INPUT_GATE, products, gates, cell)
    for i from 0 <= i < width by LANES:
        forget = load(gates + FORGET_GATE * width + i)
        admit = splat(32767) - forget if record.is_coupled else load(gates + INPUT_GATE * width + i)
        admit = shift_lanes(admit * load(gates + CELL_GATE * width + i), 15 + record.cell.bits)
        kept = shift_lanes(forget * load(cell + i), 15)
        store(cell + i, clamp_lanes(kept + admit, record.cell.low, record.cell.high))
    compute_gate(record, OUTPUT_GATE, products, gates, cell)
    apply_curve(hidden, cell, record.cell_tanh, record.cell.units)
    for i from 0 <= i < width by LANES:
        kept = load(gates + OUTPUT_GATE * width + i) * load(hidden + i)
        store(hidden + i, scale_saturating(kept, record.cell.to_hidden))


cdef void store_lstm_output(
    const IntegerLstmRecord* record, uint8_t* out, int32_t* hidden, uint8_t* staged
) noexcept nogil:
    cdef Py_ssize_t i
    if record.projection:
        store_row(staged, hidden, &record.cell.hidden, record.cell.units)
        multiply_dense(record.projection, hidden, staged, 1)
        for i from 0 <= i < record.cell.outputs by LANES:
            store(hidden + i, scale_saturating(load(hidden + i), record.cell.to_output))
    store_row(out, hidden, &record.cell.output, record.cell.outputs)


cdef inline Py_ssize_t row_of_step(
    const Sequence* sequence, Py_ssize_t unit, Py_ssize_t step
) noexcept nogil:
    return step * sequence.batch + unit if sequence.time_major else unit * sequence.steps + step


cdef Status run_integer_lstm(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const IntegerLstmRecord* record = <const IntegerLstmRecord*>data
    cdef const Sequence* sequence = &record.sequence
    cdef Py_ssize_t features = record.cell.features, outputs = record.cell.outputs
    cdef Py_ssize_t units = record.cell.units, unit, step, count, i
    cdef int32_t* sums = <int32_t*>scratch
    cdef int32_t* cell = sums + record.room
    cdef int32_t* hidden = cell + record.room
    cdef uint8_t* staged = <uint8_t*>(hidden + record.room)
    cdef int32_t* products = hidden + 2 * record.room
    cdef uint8_t* inputs = <uint8_t*>(products + STEPS_AT_ONCE * record.room)
    cdef const int32_t* direct
    cdef int16_t* cell_state
    cdef uint8_t* output_state
    cdef uint8_t* latest
    for unit in range(begin, end):
        latest = output_state = operands[LSTM_OUTPUT_STATE] + unit * outputs
        cell_state = <int16_t*>operands[LSTM_CELL_STATE] + unit * units
        for i in range(units):
            cell[i] = cell_state[i]
        for step in range(sequence.steps):
            if step % STEPS_AT_ONCE == 0:
                count = min(sequence.steps - step, STEPS_AT_ONCE)
                for i in range(count):
                    stage_int8(
                        inputs + i * 4 * record.direct.lane_groups,
                        operands[LSTM_INPUT] + row_of_step(sequence, unit, step + i) * features,
                        features,
                    )
                multiply_dense(record.direct, products, inputs, count)
            stage_int8(staged, latest, outputs)
            multiply_dense(record.recurrent, sums, staged, 1)
            direct = products + step % STEPS_AT_ONCE * record.direct.channels
            advance_cell(record, direct, sums, cell, hidden)
            latest = operands[LSTM_OUTPUT] + row_of_step(sequence, unit, step) * outputs
            store_lstm_output(record, latest, hidden, staged)
        memmove(output_state, latest, outputs)
        for i in range(units):
            cell_state[i] = cell[i]
    return OK


@cython.final
cdef class IntegerLstm(Kernel):
    """A unit is one sequence of the batch."""

    def __init__(self, Sequence sequence, Cell cell, gates, layers, terms, curves):
        """`layers` holds the direct and the recurrent Dense, and the projection or None.

        `curves` holds int16 tables: the logistic function, tanh of a gate, and tanh of the cell.
        """
        cdef IntegerLstmRecord* record = <IntegerLstmRecord*>self.new_record(
            sizeof(IntegerLstmRecord), run_integer_lstm
        )
        record.sequence, record.cell = sequence, cell
        record.cell.hidden.flip ^= STAGED_CENTER
        record.is_coupled, record.width = len(gates) == 3, round_up(cell.units, LANES)
        record.room = round_up(max(4 * record.width, cell.outputs), PANEL)
        for index, gate in enumerate(gates[:4]):
            record.gates[index] = gate
        self.link_layer(&record.direct, layers[0])
        self.link_layer(&record.recurrent, layers[1])
        self.link_layer(&record.projection, layers[2])
        self.link(&record.terms, self.borrow(terms, len(gates) * 3 * 4 * record.width))
        self.link(&record.logistic, self.borrow(curves[0], 2 * 65536))
        self.link(&record.gate_tanh, self.borrow(curves[1], 2 * 65536))
        self.link(&record.cell_tanh, self.borrow(curves[2], 2 * 65536))
        self.units = sequence.batch
        self.scratch_bytes = 4 * (
            record.room * (4 + STEPS_AT_ONCE) + record.direct.lane_groups * STEPS_AT_ONCE
        )
        count = sequence.batch * sequence.steps
        self.extents = (
            count * cell.outputs,
            count * cell.features,
            sequence.batch * cell.outputs,
            sequence.batch * cell.units * 2,
        )

    cdef int link_layer(self, const DenseRecord** field, Dense layer) except -1:
        if layer is not None:
            self.parts.append(layer)
            self.link(field, layer.record)
