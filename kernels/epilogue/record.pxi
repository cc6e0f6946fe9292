# An epilogue takes a product's sums to stored values: bias, rescale, clamp and table.
#
# It is plain data that does not depend on the input's shape, so plans share it. Output channels are
# finished a panel at a time, and no panel straddles two groups of a grouped convolution.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cdef enum EpilogueKind:
    BYTE_EPILOGUE  # int32 sums to 8 bits
    FLOAT_EPILOGUE  # float32 sums, clamped
    DYNAMIC_RANGE_EPILOGUE  # int32 sums to float32
    WIDE_EPILOGUE  # int64 sums to int16
    SUMS_EPILOGUE  # int32 sums, as they are

cdef enum Rounding:
    DOUBLE_ROUNDING
    SHORT_ROUNDING  # once, with a multiplier of 16 bits
    FLOAT_ROUNDING

cdef struct RowCoding:  # of an input that was quantized at run time
    float scale
    int32_t zero_point

cdef struct DynamicRangeRescale:
    # Each array has an entry for each channel.
    const float* scales  # of the weights
    const float* bias
    const int32_t* totals  # of the weights, less their zero point
    bint scales_apart  # a sum is multiplied by each scale in turn, and not by their product
    bint codes_pixels  # each pixel has a RowCoding; otherwise each image has one

cdef struct WideRescale:
    # Each array has an entry for each channel.
    const int64_t* bias
    const int64_t* mantissas
    const int64_t* exponents
    const double* ratios  # in place of those two, for FLOAT_ROUNDING
    Rounding rounding
    int low
    int high
    bint wraps  # at 32 bits

cdef struct Epilogue:
    Narrowing limits
    EpilogueKind kind
    Py_ssize_t channels, group_channels, group_panels, panel_count, item_bytes, pixel_bytes
    const vec* bias  # what the sums start from: two vectors for each panel
    bint has_runtime_bias  # they start from an operand instead; only in a FLOAT_EPILOGUE
    # The rest belongs to one kind each. First a BYTE_EPILOGUE's:
    const uint8_t* forms  # each panel's Form
    const Rescale* rescales
    const uint8_t* table  # NULL, or what to store for each byte
    DynamicRangeRescale dynamic_range
    WideRescale wide

cdef struct Destination:  # some rows of one panel
    uint8_t* start
    Py_ssize_t stride  # the bytes from one row to the next
    Py_ssize_t rows
    Py_ssize_t width  # at most PANEL
    const uint8_t* table  # the epilogue's
    const RowCoding* codings  # for dynamic range: that of the first row, or of the image
    const int64_t* carried  # for a wide epilogue: NULL, or more sums in the int32 ones' layout


cdef inline int vectors_for(Py_ssize_t width) noexcept nogil:
    return 2 if width > LANES else 1


cdef inline Py_ssize_t first_channel(const Epilogue* epilogue, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t panels = epilogue.group_panels
    if panels == epilogue.panel_count:  # spares two divisions
        return panel * PANEL
    return panel // panels * epilogue.group_channels + panel % panels * PANEL


cdef inline Py_ssize_t panel_width(const Epilogue* epilogue, Py_ssize_t panel) noexcept nogil:
    if panel >= epilogue.group_panels:
        panel %= epilogue.group_panels
    return min(epilogue.group_channels - panel * PANEL, PANEL)


cdef inline Form panel_form(const Epilogue* epilogue, Py_ssize_t panel) noexcept nogil:
    if epilogue.kind == BYTE_EPILOGUE:
        return <Form>epilogue.forms[panel]
    return CLAMP if epilogue.kind == FLOAT_EPILOGUE else OTHER


cdef inline const Line* panel_line(const Epilogue* epilogue, Py_ssize_t panel) noexcept nogil:
    return &epilogue.rescales[panel].line if epilogue.kind == BYTE_EPILOGUE else NULL


cdef inline Destination destination(
    const Epilogue* epilogue, uint8_t* pixel, Py_ssize_t panel, Py_ssize_t rows
) noexcept nogil:
    return Destination(
        start=pixel + first_channel(epilogue, panel) * epilogue.item_bytes,
        stride=epilogue.pixel_bytes,
        rows=rows,
        width=panel_width(epilogue, panel),
        table=epilogue.table,
        codings=NULL,
        carried=NULL,
    )


cdef inline unsigned set_rounding_for(const Epilogue* epilogue) noexcept nogil:
    """Sets the rounding mode that finishing needs, and returns the one to restore."""
    return round_toward_zero() if epilogue.kind == BYTE_EPILOGUE else round_to_nearest()


cdef class EpilogueOwner(Owner):
    """A subclass fills `data` for one kind of epilogue."""

    cdef Epilogue* data

    cdef int begin(
        self, EpilogueKind kind, Py_ssize_t item_bytes, Py_ssize_t channels, Py_ssize_t groups, bias
    ) except -1:
        """`bias` is None for zeros, or has four bytes for each channel."""
        cdef Epilogue* data = <Epilogue*>self.allocate(sizeof(Epilogue))
        self.data, data.kind, data.item_bytes = data, kind, item_bytes
        data.channels, data.group_channels = channels, channels // groups
        data.pixel_bytes = channels * item_bytes
        data.group_panels = divide_up(data.group_channels, PANEL)
        data.panel_count = groups * data.group_panels
        cdef vec* panels = <vec*>self.link(&data.bias, self.allocate(4 * PANEL * data.panel_count))
        cdef const uint8_t* given = NULL if bias is None else <uint8_t*>address(bias, 4 * channels)
        cdef Py_ssize_t i
        for i in range(data.panel_count if given else 0):
            memcpy(panels + 2 * i, given + 4 * first_channel(data, i), 4 * panel_width(data, i))
