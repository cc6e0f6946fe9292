# A matrix times one vector. Each weight is read once, so weights are bytes on every build.

cdef enum:
    # One row has too few sums to hide a dot product's latency, so each is split. Where the product
    # takes several instructions, they need the registers and have little latency to hide.
    PARTS = GROUP


cdef inline void add_lane_group(
    vec* sums, const uint8_t* values, const vec* weights, Py_ssize_t at, int vectors
) noexcept nogil:
    cdef vec four = load_splat(values + 4 * at)
    cdef int j
    for j in range(vectors):
        sums[j] = dot_full_bytes(sums[j], four, hold(weights[at * vectors + j]))


cdef inline void multiply_vector(
    const uint8_t* values, const vec* weights, Py_ssize_t lane_groups, vec* sums, int vectors
) noexcept nogil:
    cdef vec parts[PARTS][2]
    cdef Py_ssize_t whole = lane_groups // 4 * 4, at
    cdef int i, j
    for j in range(vectors):
        for i in range(PARTS):
            parts[i][j] = splat(0)
    for at from 0 <= at < whole by 4:
        for i in range(4):
            add_lane_group(parts[i % PARTS], values, weights, at + i, vectors)
    for j in range(vectors):
        for i in range(PARTS):
            sums[j] = sums[j] + parts[i][j]
    for i in range(3):
        if whole + i < lane_groups:
            add_lane_group(sums, values, weights, whole + i, vectors)


@cython.final
cdef class MatrixVector(Kernel):
    """A unit is a panel. The weights are in the "offset" form."""

    cdef PackedWeights weights
    cdef Output output
    cdef uint8_t flip

    def __init__(self, Coding coding, PackedWeights weights, Output output):
        self.flip, self.weights, self.output = coding.flip ^ STAGED_CENTER, weights, output
        output.make_up_center(weights.totals)
        self.units, self.scratch_bytes = output.panel_count, weights.length + OVERREAD
        self.extents = (output.pixel_bytes, weights.length) + output.term_extents(1, 1)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t length = self.weights.length, panel, i
        cdef int32_t term = 0
        cdef vec sums[4]
        cdef Destination to
        cdef Rescale* by
        for i from 0 <= i < length by VECTOR_BYTES:
            store(scratch + i, load(operands[1] + i) ^ splat_bytes(self.flip))
        for i in range(length if self.weights.excess else 0):
            term += (scratch[i] ^ STAGED_CENTER) - STAGED_CENTER
        term *= self.weights.excess

        cdef Py_ssize_t lane_groups = self.weights.lane_groups
        cdef unsigned rounding = self.output.enter()
        for panel in range(begin, end):
            by = self.output.panels + panel
            to = self.output.destination(operands[0], panel, 1)
            for i in range(4):
                sums[i] = by.bias[i % 2] - splat(term)
            if to.width > LANES:
                multiply_vector(scratch, self.weights.panels[panel], lane_groups, sums, 2)
            else:
                multiply_vector(scratch, self.weights.panels[panel], lane_groups, sums, 1)
            if by.form == POSITIVE_LINE:
                sums[0] = follow_line(sums, &by.line, self.output.narrowing, 2, POSITIVE_LINE)
                store_span(to.start, sums[0], 0, to.width)
            elif by.form == SIGNED_LINE and not to.table:
                sums[0] = follow_line(sums, &by.line, self.output.narrowing, 2, SIGNED_LINE)
                store_span(to.start, sums[0], 0, to.width)
            else:
                to.terms = operands[2]
                self.output.finish(sums, panel, to)
        restore_rounding(rounding)
        return OK
