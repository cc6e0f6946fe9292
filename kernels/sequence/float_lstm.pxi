# One step of a float32 LSTM, after its products.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t

cdef enum:  # the operands of FloatLstmStep
    STEP_HIDDEN
    STEP_DIRECT  # the input's products, [gate][unit] in each row
    STEP_RECURRENT  # the last output's products, likewise
    STEP_CELL_STATE  # which it updates

cdef enum CellCurve:  # the activation, as the models number it; any higher is the logistic
    CELL_NONE
    CELL_RELU
    CELL_RELU1
    CELL_RELU6
    CELL_TANH

cdef struct FloatCell:
    Py_ssize_t batch
    Py_ssize_t units
    Py_ssize_t gates  # forget, cell, output and, unless it is coupled to the first, input
    Py_ssize_t direct_stride  # the bytes from one row of the input's products to the next
    CellCurve curve
    float limit  # the cell state is clipped to this size

cdef struct GateVectors:
    const float* bias
    const float* peepholes  # or NULL
    const float* norm_weights  # or NULL

cdef struct FloatLstmRecord:
    FloatCell cell
    GateVectors gates[4]


cdef inline vec_float cell_curve(vec_float x, CellCurve curve) noexcept nogil:
    if curve >= CELL_TANH:
        return tanh_lanes(x) if curve == CELL_TANH else logistic_lanes(x)
    if curve == CELL_RELU1:
        return clamp_float(x, splat_float(-1), splat_float(1))
    if curve == CELL_NONE:
        return x
    return clamp_float(x, splat_float(0), splat_float(6 if curve == CELL_RELU6 else INFINITY))


cdef void standardize(float* row, const float* weights, Py_ssize_t count) noexcept nogil:
    cdef double mean = sum_floats(row, count) / count, squares = 0
    cdef Py_ssize_t i
    for i in range(count):
        squares += (row[i] - mean) * (row[i] - mean)
    cdef double factor = 1 / sqrt(squares / count + 1e-8)
    for i in range(count):
        row[i] = (row[i] - mean) * factor * weights[i]


cdef void sum_gate(
    const FloatLstmRecord* record, float* total, int gate, uint8_t** operands, Py_ssize_t row
) noexcept nogil:
    """All that goes into a gate's curve but its bias."""
    cdef Py_ssize_t units = record.cell.units, i
    cdef const float* direct = <float*>(operands[STEP_DIRECT] + row * record.cell.direct_stride)
    cdef const float* recurrent = <float*>operands[STEP_RECURRENT] + row * record.cell.gates * units
    cdef const float* state = <float*>operands[STEP_CELL_STATE] + row * units
    cdef const float* peepholes = record.gates[gate].peepholes
    cdef vec_float sums
    direct, recurrent = direct + gate * units, recurrent + gate * units
    for i from 0 <= i < units by LANES:
        sums = load_floats(direct + i) + load_floats(recurrent + i)
        if peepholes:
            sums = multiply_add(load_floats(state + i), load_floats(peepholes + i), sums)
        store(total + i, as_bits(sums))
    if record.gates[gate].norm_weights:
        standardize(total, record.gates[gate].norm_weights, units)


cdef inline vec_float biased_gate(
    const FloatLstmRecord* record, float** totals, int gate, Py_ssize_t i
) noexcept nogil:
    return load_floats(totals[gate] + i) + load_floats(record.gates[gate].bias + i)


cdef Status run_float_lstm_step(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatLstmRecord* record = <const FloatLstmRecord*>data
    cdef FloatCell cell = record.cell
    cdef Py_ssize_t units = cell.units, row, i
    cdef vec_float limit = splat_float(cell.limit), kept, admitted, value
    cdef float* totals[4]
    cdef float* state
    cdef float* hidden
    cdef int gate
    for gate in range(4):
        totals[gate] = <float*>scratch + gate * round_up(units, LANES)
    for row in range(begin, end):
        state = <float*>operands[STEP_CELL_STATE] + row * units
        hidden = <float*>operands[STEP_HIDDEN] + row * units
        for gate in range(cell.gates):
            if gate != OUTPUT_GATE:  # which sees the new state
                sum_gate(record, totals[gate], gate, operands, row)
        for i from 0 <= i < units by LANES:
            kept = logistic_lanes(biased_gate(record, totals, FORGET_GATE, i))
            admitted = splat_float(1) - kept
            if cell.gates == 4:
                admitted = logistic_lanes(biased_gate(record, totals, INPUT_GATE, i))
            value = admitted * cell_curve(biased_gate(record, totals, CELL_GATE, i), cell.curve)
            value = multiply_add(kept, load_floats(state + i), value)
            store_lanes(state + i, clamp_float(value, -limit, limit), units - i)
        sum_gate(record, totals[<int>OUTPUT_GATE], OUTPUT_GATE, operands, row)
        for i from 0 <= i < units by LANES:
            value = cell_curve(load_floats(state + i), cell.curve)
            value = value * logistic_lanes(biased_gate(record, totals, OUTPUT_GATE, i))
            store_lanes(hidden + i, value, units - i)
    return OK


@cython.final
cdef class FloatLstmStep(Kernel):
    """A unit is a row of the batch."""

    def __init__(self, FloatCell cell, vectors):
        """Each gate has a bias, peepholes and norm weights: None, or arrays with spare room."""
        cdef FloatLstmRecord* record = <FloatLstmRecord*>self.new_record(
            sizeof(FloatLstmRecord), run_float_lstm_step
        )
        cdef Py_ssize_t row = 4 * cell.units
        cdef int gate
        record.cell = cell
        for gate in range(cell.gates):
            bias, peepholes, norm_weights = vectors[gate]
            self.link_vector(&record.gates[gate].bias, bias, row)
            self.link_vector(&record.gates[gate].peepholes, peepholes, row)
            self.link_vector(&record.gates[gate].norm_weights, norm_weights, row)
        self.units, self.scratch_bytes = cell.batch, 16 * round_up(cell.units, LANES)
        self.extents = (
            cell.batch * row,
            (cell.batch - 1) * cell.direct_stride + cell.gates * row,
            cell.batch * cell.gates * row,
            cell.batch * row,
        )

    cdef int link_vector(self, const float** field, array, Py_ssize_t size) except -1:
        if array is not None:
            self.link(field, self.borrow(array, size + VECTOR_BYTES))
