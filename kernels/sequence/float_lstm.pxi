# One step of a float32 LSTM, after its products.

cdef enum CellCurve:  # as the models number them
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
    float limit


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


@cython.final
cdef class FloatLstmStep(Kernel):
    """A unit is a row of the batch. The operands are the hidden values, the products of the input
    and of the last output, [gate][unit] in each row, and the cell state, which is updated."""

    cdef FloatCell cell
    cdef const float* vectors[4][3]

    def __init__(self, FloatCell cell, vectors):
        """Each gate has a bias, peepholes and norm weights: None, or arrays with spare room."""
        self.cell, self.units = cell, cell.batch
        cdef Py_ssize_t row = 4 * cell.units
        cdef int gate, part
        for gate in range(cell.gates):
            for part in range(3):
                if vectors[gate][part] is not None:
                    self.vectors[gate][part] = <float*>self.borrow(
                        vectors[gate][part], row + VECTOR_BYTES
                    )
        self.scratch_bytes = 16 * round_up(cell.units, LANES)
        self.extents = (
            cell.batch * row,
            (cell.batch - 1) * cell.direct_stride + cell.gates * row,
            cell.batch * cell.gates * row,
            cell.batch * row,
        )

    cdef void sum_gate(
        self, float* total, int gate, uint8_t** operands, Py_ssize_t row
    ) noexcept nogil:
        """All that goes into a gate's curve but its bias."""
        cdef Py_ssize_t units = self.cell.units, i
        cdef const float* direct = (
            <float*>(operands[1] + row * self.cell.direct_stride) + gate * units
        )
        cdef const float* recurrent = <float*>operands[2] + (row * self.cell.gates + gate) * units
        cdef const float* state = <float*>operands[3] + row * units
        cdef const float* peepholes = self.vectors[gate][1]
        cdef vec_float sums
        for i from 0 <= i < units by LANES:
            sums = load_floats(direct + i) + load_floats(recurrent + i)
            if peepholes:
                sums = multiply_add(load_floats(state + i), load_floats(peepholes + i), sums)
            store(total + i, as_bits(sums))
        if self.vectors[gate][2]:
            standardize(total, self.vectors[gate][2], units)

    cdef inline vec_float biased(self, float** totals, int gate, Py_ssize_t i) noexcept nogil:
        return load_floats(totals[gate] + i) + load_floats(self.vectors[gate][0] + i)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef FloatCell cell = self.cell
        cdef Py_ssize_t units = cell.units, row, i
        cdef vec_float limit = splat_float(cell.limit), kept, admitted, value
        cdef float* totals[4]
        cdef float* state
        cdef int gate
        for gate in range(4):
            totals[gate] = <float*>scratch + gate * round_up(units, LANES)
        for row in range(begin, end):
            state = <float*>operands[3] + row * units
            for gate in range(cell.gates):
                if gate != 2:  # the output gate sees the new state
                    self.sum_gate(totals[gate], gate, operands, row)
            for i from 0 <= i < units by LANES:
                kept = logistic_lanes(self.biased(totals, 0, i))
                admitted = splat_float(1) - kept
                if cell.gates == 4:
                    admitted = logistic_lanes(self.biased(totals, 3, i))
                value = admitted * cell_curve(self.biased(totals, 1, i), cell.curve)
                value = multiply_add(kept, load_floats(state + i), value)
                store_lanes(state + i, clamp_float(value, -limit, limit), units - i)
            self.sum_gate(totals[2], 2, operands, row)
            for i from 0 <= i < units by LANES:
                value = cell_curve(load_floats(state + i), cell.curve)
                value = value * logistic_lanes(self.biased(totals, 2, i))
                store_lanes(operands[0] + 4 * (row * units + i), value, units - i)
        return OK
