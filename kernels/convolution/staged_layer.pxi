# The left side of a convolution's product. A block's input is staged once, or read in place if it
# needs neither padding nor conversion.

from libc.stdint cimport INT32_MAX, uint8_t

cdef struct StagedLayer:  # the start of such a kernel's record
    BlockedLayer base
    Coding coding  # of the input, as it is staged
    bint gather, in_place
    int center  # what staging takes from each activation
    Py_ssize_t growth  # 2 if bytes are staged as words, otherwise 1
    Py_ssize_t staged_at  # in scratch
    const Py_ssize_t* row_offsets  # of each of a block's pixels, in its staged input


cdef const uint8_t* stage_block(
    const StagedLayer* layer, uint8_t** operands, const Block* block, uint8_t* scratch
) noexcept nogil:
    cdef const Image* image = &layer.base.image
    cdef Py_ssize_t line = image.columns.size * image.pixel_bytes
    cdef const uint8_t* source = operands[INPUT] + block.image * image.rows.size * line
    if layer.in_place:
        source += block.top * image.rows.stride * line
        return source + block.left * image.columns.stride * image.pixel_bytes
    cdef Coding coding = layer.coding
    cdef const RowCoding* quantized = find_codings(layer.base.epilogue, operands, block.image, 0)
    if quantized:  # padding needs its zero point; layers that code each pixel have no padding
        coding.zero_point = quantized.zero_point ^ layer.center
    cdef Stager stager = stager_for(scratch + layer.staged_at, &coding, layer.growth)
    if layer.gather:
        stage_windows(stager, source, image, block)
    else:
        stage_band(stager, source, image, block, reach(&image.columns, layer.base.blocking.width))
    return scratch + layer.staged_at


cdef inline bint is_unpadded(const Axis* axis) noexcept nogil:
    return axis.before == 0 and reach(axis, axis.outputs) <= axis.size


cdef class StagedKernel(BlockedKernel):
    cdef tuple plan_staging(
        self, Coding coding, Elements kind, bint gather, Py_ssize_t segments, Py_ssize_t staged_at
    ):
        """Fills in the StagedLayer, and returns where each of a window's segments starts.

        With `gather`, each pixel's window is staged by itself, which suits wide strides.
        """
        cdef StagedLayer* layer = <StagedLayer*>self.record
        cdef const Axis* rows = &layer.base.image.rows
        cdef const Axis* columns = &layer.base.image.columns
        if kind == BYTES:
            coding, layer.center = centered(coding), STAGED_CENTER
        layer.coding, layer.growth = coding, (1 << kind) // coding.item_bytes
        layer.in_place = (
            layer.growth == 1 and not coding.flip and is_unpadded(rows) and is_unpadded(columns)
        )

        cdef Py_ssize_t height = layer.base.blocking.height, width = layer.base.blocking.width, i
        cdef Py_ssize_t pixel = layer.base.image.pixel_bytes * layer.growth
        cdef Py_ssize_t line = pixel * (columns.size if layer.in_place else reach(columns, width))
        cdef Py_ssize_t size = 0 if layer.in_place else line * reach(rows, height)
        # A StepList's offsets are int32, and those within one window fit.
        layer.gather = (gather or size > INT32_MAX) and not layer.in_place
        layer.staged_at = staged_at
        cdef Py_ssize_t down = line * rows.stride, across = pixel * columns.stride
        cdef Py_ssize_t tap_down = line * rows.dilation, tap_across = pixel * columns.dilation
        if layer.gather:
            tap_across, tap_down = pixel, pixel * columns.taps
            across = tap_down * rows.taps
            down, size = across * width, across * width * height
        self.scratch_bytes = staged_at + size + OVERREAD
        cdef Py_ssize_t* offsets = <Py_ssize_t*>self.link(
            &layer.row_offsets, self.allocate(height * width * sizeof(Py_ssize_t))
        )
        for i in range(height * width):
            offsets[i] = i // width * down + i % width * across
        cdef Py_ssize_t per_row = segments // rows.taps
        return tuple([i // per_row * tap_down + i % per_row * tap_across for i in range(segments)])
