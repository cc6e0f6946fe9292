# Layers that feed each other, computed a band of rows at a time.
#
# The tensors between them never exist whole. Each has a buffer in scratch that holds the rows which
# the next layer still needs, and so stays in the cache. A task starts with empty buffers, and thus
# computes again the few rows that it shares with the task before.

from libc.stdint cimport uint8_t
from libc.string cimport memmove

cdef enum:
    MOST_BANDED_LAYERS = 8

cdef struct BandedLayer:
    const BlockedLayer* layer
    Axis rows  # a layer with a 1x1 window may itself take all its pixels to be one row
    Py_ssize_t row_pixels, row_bytes  # of its output
    Py_ssize_t buffer_at  # in scratch

cdef struct BandsRecord:
    BandedLayer layers[MOST_BANDED_LAYERS]
    Py_ssize_t count
    Py_ssize_t height  # of a band of the last layer's output

cdef struct RowRange:  # counted from the start of the batch
    Py_ssize_t first
    Py_ssize_t end


cdef inline RowRange rows_under(const Axis* rows, RowRange outputs) noexcept nogil:
    """The outputs lie in one image."""
    cdef Py_ssize_t image = outputs.first // rows.outputs, start = image * rows.size
    cdef Py_ssize_t top = (outputs.first - image * rows.outputs) * rows.stride - rows.before
    cdef Py_ssize_t bottom = top + reach(rows, outputs.end - outputs.first)
    return RowRange(first=start + clip(top, 0, rows.size), end=start + clip(bottom, 0, rows.size))


cdef void compute_rows(
    const BandedLayer* member, uint8_t** operands, RowRange rows, uint8_t* scratch
) noexcept nogil:
    cdef const BlockedLayer* layer = member.layer
    cdef Py_ssize_t height = layer.image.rows.outputs, left = 0, right = member.row_pixels
    cdef Py_ssize_t top = rows.first % height, bottom = top + rows.end - rows.first
    cdef Visit visit = Visit(block=0, first_panel=0, end_panel=layer.parts)
    cdef Block block
    block.image = rows.first // height
    if layer.image.batch * height == 1:
        block.image, top, bottom, left, right = 0, 0, 1, rows.first * right, rows.end * right
    cdef unsigned rounding = set_rounding_for(layer.epilogue)
    block.top = top
    while block.top < bottom:
        block.height, block.left = min(bottom - block.top, layer.blocking.height), left
        while block.left < right:
            block.width = min(right - block.left, layer.blocking.width)
            visit_block(layer, operands, &block, visit, scratch)
            block.left += block.width
        block.top += block.height
    restore_rounding(rounding)


cdef void compute_band(
    const BandsRecord* record, uint8_t** given, RowRange band, RowRange* held, uint8_t* scratch
) noexcept nogil:
    """`held` says which rows each buffer has."""
    cdef RowRange missing[MOST_BANDED_LAYERS]
    cdef uint8_t* operands[MAX_OPERANDS]
    cdef const BandedLayer* member
    cdef uint8_t* buffer
    cdef Py_ssize_t last = record.count - 1, first = last, kept, i
    missing[last] = band
    while first and missing[first].first < missing[first].end:
        band, first = rows_under(&record.layers[first].rows, missing[first]), first - 1
        member = &record.layers[first]
        buffer, kept = scratch + member.buffer_at, max(held[first].end - band.first, 0)
        if kept:
            memmove(
                buffer,
                buffer + (band.first - held[first].first) * member.row_bytes,
                kept * member.row_bytes,
            )
        held[first], missing[first] = band, RowRange(first=band.first + kept, end=band.end)
    operands[OUTPUT], operands[RESIDUAL] = given[INPUT], given[RESIDUAL]
    for i in range(first, last + 1):
        member = &record.layers[i]
        operands[INPUT], operands[OUTPUT] = operands[OUTPUT], given[OUTPUT]
        if i < last:  # where the whole tensor would start
            operands[OUTPUT] = <uint8_t*>(
                <size_t>scratch + member.buffer_at - held[i].first * member.row_bytes
            )
        if missing[i].first < missing[i].end:
            compute_rows(member, operands, missing[i], scratch)


cdef Status run_bands(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const BandsRecord* record = <const BandsRecord*>data
    cdef Py_ssize_t height = record.layers[record.count - 1].rows.outputs, left, i
    cdef RowRange held[MOST_BANDED_LAYERS]
    for i in range(record.count):
        held[i] = RowRange(first=0, end=0)
    while begin < end:
        left = min(end, round_up(begin + 1, height)) - begin
        left = divide_up(left, divide_up(left, record.height))
        compute_band(record, operands, RowRange(first=begin, end=begin + left), held, scratch)
        begin += left
    return OK


@cython.final
cdef class Bands(LayerKernel):
    """A unit is a row of the last layer's output. Only one layer may have a residual."""

    def __init__(self, list kernels, list images, Py_ssize_t height):
        """Each of `images` describes a kernel's input and window, with their true rows."""
        if not 2 <= len(kernels) <= MOST_BANDED_LAYERS:
            raise ValueError(f"{len(kernels)} layers cannot be banded")
        cdef BandsRecord* record = <BandsRecord*>self.new_record(sizeof(BandsRecord), run_bands)
        cdef BlockedKernel kernel
        cdef BandedLayer* member
        cdef Image image
        cdef Py_ssize_t i
        cdef dict extents = {"input": kernels[0].extents[INPUT]}
        record.count, record.height = len(kernels), height
        for i in range(record.count):
            kernel, image, member = kernels[i], images[i], &record.layers[i]
            self.link(&member.layer, kernel.record)
            member.rows, member.row_pixels = image.rows, image.columns.outputs
            member.row_bytes = member.row_pixels * member.layer.epilogue.pixel_bytes
            self.scratch_bytes = max(self.scratch_bytes, round_up(kernel.scratch_bytes, CACHE_LINE))
            if "residual" in kernel.roles:
                extents["residual"] = kernel.extents[RESIDUAL]
        self.parts += kernels
        self.units = images[-1]["batch"] * record.layers[record.count - 1].rows.outputs
        self.set_extents(extents | {"output": kernel.extents[OUTPUT]})
        for i in range(record.count - 1, 0, -1):
            member = &record.layers[i - 1]
            height = min(reach(&record.layers[i].rows, height), member.rows.outputs)
            member.buffer_at = self.scratch_bytes
            self.scratch_bytes += round_up(height * member.row_bytes + OVERREAD, CACHE_LINE)
