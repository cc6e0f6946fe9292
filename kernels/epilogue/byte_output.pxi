# The output stage of an 8-bit layer: bias, rescale, clamp and an optional table.


cdef inline vec requantize(
    const vec* sums, const Rescale* by, const Narrowing* to, int vectors, Form form
) noexcept nogil:
    """Four vectors of sums, from rows of one or two vectors, as stored bytes."""
    if form <= SIGNED_LINE:
        return follow_line(sums, &by.line, to, vectors, form)
    cdef vec steps[4]
    cdef int i
    for i in range(4):
        if form == INTEGER:
            steps[i] = rescale_integer(sums[i], by.mantissa[i % vectors], by.exponent[i % vectors])
        else:
            steps[i] = round_product(sums[i], by.ratio + i % vectors * LANES)
    return narrow_steps(steps, to)


cdef inline void finish_rows(
    const vec* sums,
    const Rescale* panel,
    const Narrowing* narrowing,
    Destination to,
    int vectors,
    Form form,
) noexcept nogil:
    # Local copies stay in registers, which the byte stores could otherwise overwrite.
    cdef Rescale by = panel[0]
    cdef Narrowing limits = narrowing[0]
    cdef int pieces = 4 // vectors
    cdef vec packed
    while to.rows > 0:
        packed = requantize(sums, panel if form == FLOAT64 else &by, &limits, vectors, form)
        if form != POSITIVE_LINE and to.table:
            packed = look_up(packed, to.table)
        if to.rows >= pieces and to.width == vectors * LANES:
            store_pieces(to.start, to.stride, packed, pieces)
        else:
            store_rows(to.start, &to, packed, to.rows, vectors)
        sums += 4
        to.start += pieces * to.stride
        to.rows -= pieces


cdef inline void finish_in_form(
    const vec* sums, const Rescale* panel, const Narrowing* narrowing, Destination to, int vectors
) noexcept nogil:
    cdef unsigned mode
    if panel.form == POSITIVE_LINE:
        finish_rows(sums, panel, narrowing, to, vectors, POSITIVE_LINE)
    elif panel.form == SIGNED_LINE:
        finish_rows(sums, panel, narrowing, to, vectors, SIGNED_LINE)
    elif panel.form == INTEGER:
        finish_rows(sums, panel, narrowing, to, vectors, INTEGER)
    else:
        mode = round_to_nearest()
        finish_rows(sums, panel, narrowing, to, vectors, FLOAT64)
        restore_rounding(mode)


@cython.final
cdef class OutputStage(Output):
    cdef bint uses_float64

    def __init__(self, bias, multipliers, bounds, groups, Coding output, table, bint biased=False):
        """`multipliers` is int32 mantissas and exponents, or for FLOAT64 an array of ratios.

        `bounds` is int64: each channel's least sum, then each one's most. Only a kernel whose sums
        start from the panels' bias, which is `biased`, is given a POSITIVE_LINE.
        """
        self.uses_float64, self.truncates = multipliers.ndim == 1, True
        self.divide(len(bias), bias, groups, 1, FLOAT64 if self.uses_float64 else INTEGER)
        self.narrowing[0] = narrowing_for(&output)
        self.table = NULL if table is None else <uint8_t*>self.borrow(table, 256)

        cdef const int32_t* words = <int32_t*>address(multipliers, 8 * self.channels)
        cdef const int64_t* least = <int64_t*>address(bounds, 16 * self.channels)
        cdef bint positive = biased and output.low == output.zero_point and table is None
        cdef Py_ssize_t index, first, width
        cdef Rescale* panel
        for index in range(self.panel_count):
            panel, first, width = self.panels + index, self.first_channel(index), self.width(index)
            if self.uses_float64:
                memcpy(panel.ratio, words + 2 * first, width * sizeof(double))
            else:
                memcpy(panel.mantissa, words + first, width * sizeof(int32_t))
                memcpy(panel.exponent, words + self.channels + first, width * sizeof(int32_t))
            if RESCALES_TILES:
                panel.form = self.fit_panel(panel, width, least + first, &output, positive)

    cdef Form fit_panel(
        self, Rescale* panel, Py_ssize_t width, const int64_t* least, Coding* output, bint positive
    ) noexcept:
        cdef int rises = output.high - output.zero_point, falls = output.zero_point - output.low
        cdef const int64_t* most = least + self.channels
        cdef bint fits_every_sum = False
        cdef Multiplier by, previous
        cdef Fit fit, moved
        cdef float offsets[PANEL]
        cdef int32_t starts[PANEL]
        cdef Py_ssize_t i
        if HAS_ROUNDING_SHIFT:
            memcpy(panel.line.slope, panel.mantissa, sizeof(panel.mantissa))
            memcpy(panel.line.offset, panel.exponent, sizeof(panel.exponent))
            for i in range(width):  # a sum that is not shifted right has no ties to move
                by.mantissa = (<int32_t*>panel.mantissa)[i]
                by.shift = -(<int32_t*>panel.exponent)[i]
                if self.uses_float64 or (by.mantissa and by.shift < 1):
                    return panel.form
            return POSITIVE_LINE if positive else SIGNED_LINE
        for i in range(width):
            if self.uses_float64:
                by = multiplier_near(panel.ratio[i])
            else:
                by.mantissa, by.ratio = (<int32_t*>panel.mantissa)[i], 0
                by.shift = -(<int32_t*>panel.exponent)[i]
            if not fits_every_sum or memcmp(&by, &previous, sizeof(by)):
                fits_every_sum, previous = fit_line(&by, rises, falls, &fit), by
            if not (fits_every_sum or fit_within_reach(&by, least[i], most[i], rises, falls, &fit)):
                return panel.form
            (<float*>panel.line.slope)[i], (<float*>panel.line.offset)[i] = fit.slope, fit.offset
            moved = fit
            positive = positive and read_sums_as_floats(
                &moved, by.shift, least[i], most[i], starts + i
            )
            offsets[i] = moved.offset
        for i in range(width if positive else 0):
            (<float*>panel.line.offset)[i] = offsets[i]
            (<int32_t*>panel.bias)[i] += starts[i]
        return POSITIVE_LINE if positive else SIGNED_LINE

    @property
    def lines(self):
        """For each panel, whether it was proven to take a line."""
        return [self.panels[index].form <= SIGNED_LINE for index in range(self.panel_count)]

    cdef void finish(self, const vec* sums, Py_ssize_t index, Destination to) noexcept nogil:
        if to.width > LANES:
            finish_in_form(sums, self.panels + index, self.narrowing, to, 2)
        else:
            finish_in_form(sums, self.panels + index, self.narrowing, to, 1)
