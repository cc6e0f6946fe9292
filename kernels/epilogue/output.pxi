# The last stage of a layer, from a panel's sums to stored values.
#
# A panel that follows a line, or only clamps, is finished tile by tile in registers. Any other,
# and the rows that fill no tile, pass through a buffer of sums and `Output.finish`.

cdef struct Rescale:
    vec bias[2]  # what the sums start from
    Line line
    vec mantissa[2]
    vec exponent[2]
    double ratio[PANEL]
    Form form

cdef struct RowCoding:  # of an input that was quantized at run time
    float scale
    int32_t zero_point

cdef struct Destination:
    uint8_t* start
    Py_ssize_t stride  # the bytes from one row to the next
    Py_ssize_t rows
    Py_ssize_t width  # at most PANEL
    const uint8_t* table  # NULL, or what to store for each byte
    const void* terms  # NULL, or more that a subclass of Output needs for these rows


cdef inline int vectors_for(Py_ssize_t width) noexcept nogil:
    return 2 if width > LANES else 1


cdef inline void store_rows(
    uint8_t* start, const Destination* to, vec packed, Py_ssize_t rows, int vectors
) noexcept nogil:
    cdef int piece
    for piece in range(4 // vectors):
        if piece < rows:
            store_span(start + piece * to.stride, packed, piece * vectors * LANES, to.width)


cdef inline void store_floats(
    uint8_t* target, const vec* sums, vec low, vec high, Py_ssize_t width, int vectors
) noexcept nogil:
    cdef vec clamped
    cdef int j
    for j in range(vectors):
        clamped = as_bits(clamp_float(as_float(sums[j]), as_float(low), as_float(high)))
        if j < vectors - 1:
            store(target + j * VECTOR_BYTES, clamped)
        else:
            store_up_to(target + j * VECTOR_BYTES, clamped, 4 * (width - j * LANES))


cdef inline void finish_tile(
    const vec* tile,
    const Line* line,
    const Narrowing* limits,
    const Destination* to,
    int rows,
    int vectors,
    Form form,
) noexcept nogil:
    """It stores last. After a store, the compiler would have to load the constants again."""
    cdef int pieces = 4 // vectors, group
    cdef uint8_t* start = to.start
    cdef vec low = limits.low, high = limits.high
    cdef vec packed[4]
    if form == CLAMP:
        for group in range(rows):
            store_floats(
                start + group * to.stride, tile + group * vectors, low, high, to.width, vectors
            )
        return
    for group in range(rows // pieces):
        packed[group] = follow_line(tile + 4 * group, line, limits, vectors, form)
    for group in range(rows // pieces):
        if HAS_WIDE_SHUFFLE and form == SIGNED_LINE and to.table:
            packed[group] = look_up(packed[group], to.table)
        if not HAS_MASKED_STORE or to.width == vectors * LANES:
            store_pieces(start, to.stride, packed[group], pieces)
        else:
            store_rows(start, to, packed[group], pieces, vectors)
        start += pieces * to.stride


cdef class Output(Owner):
    """A layer's constants, for each panel of channels. A subclass defines `finish`."""

    cdef Rescale* panels
    cdef Narrowing* narrowing
    cdef const uint8_t* table
    cdef Py_ssize_t channels, group_channels, group_panels, panel_count, item_bytes, pixel_bytes
    cdef Py_ssize_t image_term_bytes, pixel_term_bytes  # of operand 2, if `finish` reads it
    cdef bint truncates

    cdef int divide(
        self, Py_ssize_t channels, bias, Py_ssize_t groups, Py_ssize_t item_bytes, Form form
    ) except -1:
        """`bias` is None, or has four bytes for each channel, which its sums start from."""
        self.channels, self.item_bytes = channels, item_bytes
        self.pixel_bytes, self.group_channels = self.channels * item_bytes, self.channels // groups
        self.group_panels = divide_up(self.group_channels, PANEL)
        self.panel_count = groups * self.group_panels
        self.panels = <Rescale*>self.allocate(self.panel_count * sizeof(Rescale))
        self.narrowing = <Narrowing*>self.allocate(sizeof(Narrowing))
        cdef const int32_t* words = NULL if bias is None else <int32_t*>address(bias, 4 * channels)
        cdef Py_ssize_t index
        for index in range(self.panel_count):
            self.panels[index].form = form
            if words:
                memcpy(
                    self.panels[index].bias,
                    words + self.first_channel(index),
                    4 * self.width(index),
                )

    cdef void make_up_center(self, const int32_t* totals) noexcept:
        """Adds to the bias what the sums lose when activations are staged less STAGED_CENTER."""
        cdef Py_ssize_t index, i
        for index in range(self.panel_count if totals else 0):
            for i in range(self.width(index)):
                (<int32_t*>self.panels[index].bias)[i] += STAGED_CENTER * totals[i]
            totals += self.width(index)

    cdef inline Py_ssize_t first_channel(self, Py_ssize_t panel) noexcept nogil:
        if self.group_panels == self.panel_count:  # spares two divisions
            return panel * PANEL
        return panel // self.group_panels * self.group_channels + panel % self.group_panels * PANEL

    cdef inline Py_ssize_t width(self, Py_ssize_t panel) noexcept nogil:
        if panel >= self.group_panels:
            panel %= self.group_panels
        return min(self.group_channels - panel * PANEL, PANEL)

    cdef inline Destination destination(
        self, uint8_t* pixel, Py_ssize_t panel, Py_ssize_t rows
    ) noexcept nogil:
        return Destination(
            start=pixel + self.first_channel(panel) * self.item_bytes,
            stride=self.pixel_bytes,
            rows=rows,
            width=self.width(panel),
            table=self.table,
            terms=NULL,
        )

    cdef tuple term_extents(self, Py_ssize_t images, Py_ssize_t pixels):
        cdef Py_ssize_t size = images * self.image_term_bytes + pixels * self.pixel_term_bytes
        return (size,) if size else ()

    cdef inline bint finishes_tiles(self, Py_ssize_t index, Py_ssize_t width) noexcept nogil:
        """Whether `finish_tile` can write this panel."""
        return self.panels[index].form == CLAMP or (
            RESCALES_TILES
            and self.panels[index].form <= SIGNED_LINE
            and (HAS_WIDE_SHUFFLE or not self.table)
            and (HAS_MASKED_STORE or width % LANES == 0)
        )

    cdef inline unsigned enter(self) noexcept nogil:
        """Sets the rounding mode that finishing needs, and returns the one to restore."""
        return round_toward_zero() if self.truncates else round_to_nearest()

    cdef void finish(self, const vec* sums, Py_ssize_t index, Destination to) noexcept nogil:
        """Writes rows of one panel. It may read up to three vectors of sums too many."""


@cython.final
cdef class FloatOutput(Output):
    def __init__(self, bias, Py_ssize_t groups, float low, float high):
        self.divide(len(bias), bias, groups, 4, CLAMP)
        self.narrowing.low = as_bits(splat_float(low))
        self.narrowing.high = as_bits(splat_float(high))

    cdef void finish(self, const vec* sums, Py_ssize_t index, Destination to) noexcept nogil:
        cdef int vectors = vectors_for(to.width)
        cdef vec low = self.narrowing.low, high = self.narrowing.high
        cdef Py_ssize_t row
        for row in range(to.rows):
            store_floats(
                to.start + row * to.stride, sums + row * vectors, low, high, to.width, vectors
            )


@cython.final
cdef class SumsOutput(Output):
    """Stores the int32 sums as they are."""

    def __init__(self, bias, Py_ssize_t groups):
        self.divide(len(bias), bias, groups, 4, OTHER)

    cdef void finish(self, const vec* sums, Py_ssize_t index, Destination to) noexcept nogil:
        cdef int vectors = vectors_for(to.width), j
        cdef Py_ssize_t row
        for row in range(to.rows):
            for j in range(vectors):
                store_up_to(
                    to.start + row * to.stride + j * VECTOR_BYTES,
                    sums[row * vectors + j],
                    4 * (to.width - j * LANES),
                )
