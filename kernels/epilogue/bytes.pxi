# The epilogue of an 8-bit layer: bias, rescale, clamp and an optional table.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcmp, memcpy, memset


cdef inline vec requantize(
    const vec* sums, const Rescale* by, const Narrowing* to, int vectors, Form form
) noexcept nogil:
    """Four vectors of sums, from rows of one or two vectors, as stored bytes."""
    if form <= SIGNED_LINE:
        return follow_line(sums, &by.line, to, vectors, form)
    cdef vec steps[4]
    cdef int i, j
    for i in range(4):
        j = i % vectors
        if form == FINE_LINE:
            steps[i] = follow_fine_line(sums[i], &by.fine, j)
        elif form == INTEGER:
            steps[i] = rescale_integer(sums[i], by.fixed.mantissa[j], by.fixed.exponent[j])
        else:
            steps[i] = round_product(sums[i], by.ratios + j * LANES)
    return narrow_steps(steps, to)


cdef inline void finish_byte_rows(
    const vec* sums,
    const Rescale* rescale,
    const Narrowing* narrowing,
    Destination to,
    int vectors,
    Form form,
) noexcept nogil:
    # Local copies stay in registers. The originals would be read again after each store of bytes.
    cdef Rescale by = rescale[0]
    cdef Narrowing limits = narrowing[0]
    cdef int pieces = 4 // vectors
    cdef vec packed
    while to.rows > 0:
        packed = requantize(sums, rescale if form == FLOAT64 else &by, &limits, vectors, form)
        if form != POSITIVE_LINE and to.table:
            packed = look_up(packed, to.table)
        if to.rows >= pieces and to.width == vectors * LANES:
            store_pieces(to.start, to.stride, packed, pieces)
        else:
            store_rows(to.start, &to, packed, to.rows, vectors)
        sums += 4
        to.start += pieces * to.stride
        to.rows -= pieces


cdef inline void finish_bytes(
    const Epilogue* epilogue, const vec* sums, Py_ssize_t panel, Destination to, int vectors
) noexcept nogil:
    cdef const Rescale* by = epilogue.rescales + panel
    cdef Form form = <Form>epilogue.forms[panel]
    cdef unsigned mode
    if form == POSITIVE_LINE:
        finish_byte_rows(sums, by, &epilogue.limits, to, vectors, POSITIVE_LINE)
    elif form == SIGNED_LINE:
        finish_byte_rows(sums, by, &epilogue.limits, to, vectors, SIGNED_LINE)
    elif HAS_LINE_RESCALE and form == FINE_LINE:
        finish_byte_rows(sums, by, &epilogue.limits, to, vectors, FINE_LINE)
    elif form == INTEGER:
        finish_byte_rows(sums, by, &epilogue.limits, to, vectors, INTEGER)
    else:
        mode = round_to_nearest()
        finish_byte_rows(sums, by, &epilogue.limits, to, vectors, FLOAT64)
        restore_rounding(mode)


@cython.final
cdef class ByteEpilogue(EpilogueOwner):
    def __init__(self, bias, multipliers, bounds, groups, Coding output, table, bint biased=False):
        """`multipliers` is int32 mantissas and exponents, or for FLOAT64 an array of ratios.

        `bounds` is int64: each channel's least sum, then each one's most. A POSITIVE_LINE changes
        the bias, so it is given only to a kernel whose sums start from that, which is `biased`.
        """
        self.begin(BYTE_EPILOGUE, 1, len(bias), groups, bias)
        cdef Epilogue* data = self.data
        cdef Py_ssize_t count = data.panel_count, panel, first, width
        cdef uint8_t* forms = <uint8_t*>self.link(&data.forms, self.allocate(count))
        cdef Rescale* by = <Rescale*>self.link(
            &data.rescales, self.allocate(count * sizeof(Rescale))
        )
        data.limits = narrowing_for(&output)
        if table is not None:
            self.link(&data.table, self.borrow(table, 256))

        cdef const int32_t* words = <int32_t*>address(multipliers, 8 * data.channels)
        cdef const int64_t* least = <int64_t*>address(bounds, 16 * data.channels)
        cdef bint positive = biased and output.low == output.zero_point and table is None
        cdef Form exact = FLOAT64 if multipliers.ndim == 1 else INTEGER
        for panel in range(count):
            first, width = first_channel(data, panel), panel_width(data, panel)
            if exact == FLOAT64:
                memcpy(by[panel].ratios, words + 2 * first, width * sizeof(double))
            else:
                memcpy(by[panel].fixed.mantissa, words + first, 4 * width)
                memcpy(by[panel].fixed.exponent, words + data.channels + first, 4 * width)
            forms[panel] = exact
            if RESCALES_TILES:
                forms[panel] = self.fit_panel(panel, exact, least + first, &output, positive)

    cdef Form fit_panel(
        self, Py_ssize_t panel, Form exact, const int64_t* least, Coding* output, bint positive
    ) noexcept:
        """Replaces the panel's `exact` rescale by a line if one is proven, and returns its form."""
        cdef Rescale* rescale = <Rescale*>self.data.rescales + panel
        cdef const int32_t* mantissas = <int32_t*>rescale.fixed.mantissa
        cdef const int32_t* exponents = <int32_t*>rescale.fixed.exponent
        cdef int rises = output.high - output.zero_point, falls = output.zero_point - output.low
        cdef const int64_t* most = least + self.data.channels
        cdef bint fits_every_sum = False, is_fine = False
        cdef Multiplier by, previous
        cdef Fit fit, moved
        cdef FineLine fine
        cdef float offsets[PANEL]
        cdef int32_t starts[PANEL]
        cdef Py_ssize_t width = panel_width(self.data, panel), i
        if HAS_ROUNDING_SHIFT:  # the line has the bits of the mantissas and exponents already
            for i in range(width):  # a sum that is not shifted right has no ties to move
                if exact == FLOAT64 or (mantissas[i] and exponents[i] >= 0):
                    return exact
            return POSITIVE_LINE if positive else SIGNED_LINE
        memset(&fine, 0, sizeof(fine))
        for i in range(width):
            if exact == FLOAT64:
                by = multiplier_near(rescale.ratios[i])
            else:
                by = Multiplier(mantissa=mantissas[i], shift=-exponents[i], ratio=0)
            if not fits_every_sum or memcmp(&by, &previous, sizeof(by)):
                fits_every_sum, previous = fit_line(&by, rises, falls, &fit), by
            if not (fits_every_sum or fit_within_reach(&by, least[i], most[i], rises, falls, &fit)):
                if not fit_fine_line(&by, rises, falls, &fit):
                    return exact
                (<float*>fine.correction)[i], is_fine, positive = fit.correction, True, False
            (<float*>fine.line.slope)[i], (<float*>fine.line.offset)[i] = fit.slope, fit.offset
            moved = fit
            positive = positive and read_sums_as_floats(
                &moved, by.shift, least[i], most[i], starts + i
            )
            offsets[i] = moved.offset
        for i in range(width if positive else 0):
            (<float*>fine.line.offset)[i] = offsets[i]
            (<int32_t*>self.data.bias)[panel * PANEL + i] += starts[i]
        rescale.fine = fine
        return FINE_LINE if is_fine else POSITIVE_LINE if positive else SIGNED_LINE

    @property
    def lines(self):
        """For each panel, whether it was proven to take a line."""
        return [self.data.forms[panel] < INTEGER for panel in range(self.data.panel_count)]
