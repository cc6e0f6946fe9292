# CONV_2D, FULLY_CONNECTED and BATCH_MATMUL as a matrix product.
#
# A block's input is staged once, or read in place if it needs neither padding nor conversion.
# Then each panel multiplies and finishes the block's pixels.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    CHUNK_ROWS = 48  # whose sums stay in L1
    SUMS_BYTES = (CHUNK_ROWS + 4) * 2 * VECTOR_BYTES
    TERMS_AT = 3 * SUMS_BYTES  # after the sums, and room for them in int64

cdef struct ConvolutionRecord:
    const Weights* weights
    const Epilogue* epilogue
    Image image
    Coding coding  # of the input, as it is staged
    Blocking blocking
    bint gather, in_place
    Py_ssize_t growth  # 2 if bytes are staged as words, otherwise 1
    Py_ssize_t weights_at, staged_at  # in scratch
    const Py_ssize_t* row_offsets  # of each of a block's pixels, in its staged input
    const Run* runs
    const Py_ssize_t* first_runs  # where each panel's runs start, and where the last one's end
    const uint8_t* excess  # NULL, or the weights' excess as one more channel of them


cdef const uint8_t* stage_block(
    const ConvolutionRecord* layer, uint8_t** operands, const Block* block, uint8_t* scratch
) noexcept nogil:
    cdef const Image* image = &layer.image
    cdef Py_ssize_t line = image.columns.size * image.pixel_bytes
    cdef const uint8_t* source = operands[INPUT] + block.image * image.rows.size * line
    if layer.in_place:
        source += block.top * image.rows.stride * line
        return source + block.left * image.columns.stride * image.pixel_bytes
    cdef Coding coding = layer.coding
    cdef const RowCoding* quantized = find_codings(layer.epilogue, operands, block.image, 0)
    if quantized:  # padding needs its zero point; layers that code each pixel have no padding
        coding.zero_point = quantized.zero_point
        coding.zero_point ^= STAGED_CENTER if layer.weights.kind == BYTES else 0
    cdef Stager stager = stager_for(scratch + layer.staged_at, &coding, layer.growth)
    if layer.gather:
        stage_windows(stager, source, image, block)
    else:
        stage_band(stager, source, image, block, reach(&image.columns, layer.blocking.width))
    return scratch + layer.staged_at


cdef void multiply_excess(
    const ConvolutionRecord* layer, const uint8_t* staged, int32_t* terms, Py_ssize_t rows
) noexcept nogil:
    """Gives each row's term. It takes rows in fours, so it writes up to three too many."""
    cdef Py_ssize_t row, segment, at, start, length = layer.weights.length
    cdef const uint8_t* starts[4]
    cdef vec totals[4]
    cdef vec excess
    cdef int i
    for row from 0 <= row < rows by 4:
        for i in range(4):
            totals[i] = splat(0)
            starts[i] = staged + layer.row_offsets[min(row + i, rows - 1)]
        for segment in range(layer.weights.segments):
            start = layer.runs[segment].start
            for at from 0 <= at < length by VECTOR_BYTES:
                excess = load(layer.excess + at)
                for i in range(4):
                    totals[i] = dot_full_bytes(totals[i], load(starts[i] + start + at), excess)
        store_sums_of_lanes(terms + row, totals)


cdef inline void compute_panel(
    const ConvolutionRecord* layer,
    Product* product,
    Py_ssize_t panel,
    Destination to,
    uint8_t* scratch,
) noexcept nogil:
    cdef const Epilogue* epilogue = layer.epilogue
    cdef Py_ssize_t row = 0, rows = to.rows
    cdef Elements kind = layer.weights.kind
    cdef int vectors = vectors_for(to.width)
    cdef vec* sums = <vec*>scratch
    if finishes_tiles(epilogue, panel, to.width):
        row = multiply_and_finish(product, epilogue, panel, &to, kind)
        to.start += row * to.stride
    while row < rows:
        to.rows = min(rows - row, CHUNK_ROWS)
        if epilogue.kind == WIDE_EPILOGUE:
            to.carried = <int64_t*>(scratch + SUMS_BYTES)
            multiply_wide(product[0], row, row + to.rows, sums, <int64_t*>to.carried, vectors)
        else:
            multiply(product, row, row + to.rows, sums, vectors, kind)
        finish_sums(epilogue, sums, panel, &to)
        to.start += to.rows * to.stride
        if epilogue.dynamic_range.codes_pixels:
            to.codings += to.rows
        row += to.rows


cdef void compute_block(
    const ConvolutionRecord* layer,
    uint8_t** operands,
    const Block* block,
    Visit visit,
    uint8_t* scratch,
) noexcept nogil:
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = layer.epilogue
    cdef const uint8_t* staged = stage_block(layer, operands, block, scratch)
    cdef Py_ssize_t pixel = first_pixel(&layer.image, block)
    cdef uint8_t* target = operands[OUTPUT] + pixel * epilogue.pixel_bytes
    cdef const RowCoding* codings = find_codings(epilogue, operands, block.image, pixel)
    cdef const uint8_t* biases = find_bias(epilogue, operands)
    cdef int32_t* terms = <int32_t*>(scratch + TERMS_AT)
    cdef Py_ssize_t group_bytes = layer.image.pixel_bytes // weights.groups * layer.growth
    cdef Py_ssize_t rows = block.height * block.width, group_end = visit.first_panel, panel
    cdef vec* room = <vec*>(scratch + layer.weights_at)  # for a panel that is not read as it lies
    cdef vec bias[2]
    cdef int j
    cdef Destination to
    cdef Product product
    product.row_offsets, product.row_terms = layer.row_offsets, terms if layer.excess else NULL
    product.weights, product.bias, product.upcoming_step = room, bias, prefetch_step(rows)
    if weights.source == NARROWED_CONSTANT:
        product.upcoming_step = divide_up(product.upcoming_step, 2)
    elif weights.source == SUBBYTE_CONSTANT:
        product.upcoming_step = divide_up(product.upcoming_step * weights.bits, 8)
    for panel in range(visit.first_panel, visit.end_panel):
        if panel == group_end:
            product.staged = staged + panel // epilogue.group_panels * group_bytes
            group_end = round_up(panel + 1, epilogue.group_panels)
            if layer.excess:
                multiply_excess(layer, product.staged, terms, rows)
        product.runs = layer.runs + layer.first_runs[panel]
        product.runs_end = layer.runs + layer.first_runs[panel + 1]
        for j in range(2):
            bias[j] = load(biases + (2 * panel + j) * VECTOR_BYTES)
        to = destination(epilogue, target, panel, rows)
        if weights.source == PACKED_CONSTANT:
            product.weights = packed_panel(weights, panel)
            product.upcoming = <const uint8_t*>packed_panel(weights, panel + 1)
        elif weights.source == NARROWED_CONSTANT:
            widen_panel(weights, room, panel, vectors_for(to.width))
            product.upcoming = <const uint8_t*>packed_panel(weights, panel + 1)
        elif weights.source == SUBBYTE_CONSTANT:
            unpack_panel(weights, room, panel, vectors_for(to.width))
            product.upcoming = <const uint8_t*>packed_panel(weights, panel + 1)
        else:
            product.upcoming = operands[WEIGHTS] + block.image * weights.image_bytes
            pack_runtime_panel(weights, room, bias, product.upcoming, panel)
            if weights.source == OPERAND_BY_CHANNEL:  # the next panel's rows lie together
                product.upcoming += 4 * PANEL * weights.length * (panel + 1)
        to.codings = codings
        compute_panel(layer, &product, panel, to, scratch)


cdef Status run_convolution(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ConvolutionRecord* layer = <const ConvolutionRecord*>record
    cdef Visit visit
    cdef Block block
    cdef unsigned rounding = set_rounding_for(layer.epilogue)
    while begin < end:
        visit = next_visit(&begin, end, layer.epilogue.panel_count)
        block = find_block(&layer.image, &layer.blocking, visit.block)
        compute_block(layer, operands, &block, visit, scratch)
    restore_rounding(rounding)
    return OK


cdef inline bint is_unpadded(const Axis* axis) noexcept nogil:
    return axis.before == 0 and reach(axis, axis.outputs) <= axis.size


cdef class ImageLayerKernel(LayerKernel):
    cdef dict use_image(self, const Epilogue** field, EpilogueOwner epilogue, const Image* image):
        """Like `use_epilogue`, and adds the input's extent."""
        cdef Py_ssize_t pixels = image.batch * image.rows.outputs * image.columns.outputs
        cdef dict extents = self.use_epilogue(field, epilogue, image.batch, pixels)
        extents["input"] = image.batch * image.rows.size * image.columns.size * image.pixel_bytes
        return extents


@cython.final
cdef class Convolution(ImageLayerKernel):
    def __init__(
        self,
        Image image,
        Coding coding,
        WeightsOwner weights,
        EpilogueOwner epilogue,
        Blocking blocking,
        bint gather,
    ):
        """The weights have a segment for each row of taps, or for each tap.

        With `gather`, each pixel's window is staged by itself, which suits wide strides.
        """
        cdef ConvolutionRecord* layer = <ConvolutionRecord*>self.new_record(
            sizeof(ConvolutionRecord), run_convolution
        )
        cdef const Weights* right = <Weights*>self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        if right.kind == BYTES:
            coding = centered(coding)
        layer.image, layer.coding, layer.blocking = image, coding, blocking
        layer.growth = (1 << right.kind) // coding.item_bytes
        layer.in_place = (
            layer.growth == 1
            and not coding.flip
            and is_unpadded(&image.rows)
            and is_unpadded(&image.columns)
        )
        layer.gather = gather and not layer.in_place
        self.units = count_blocks(&image, &blocking) * weights.panel_count
        cdef dict extents = self.use_image(&layer.epilogue, epilogue, &image)
        if right.source >= OPERAND_BY_DEPTH:
            extents["weights"] = image.batch * right.image_bytes
        self.set_extents(extents)
        if right.excess:
            self.link(
                &layer.excess, memset(self.allocate(right.length), right.excess, right.length)
            )
        layer.weights_at = (
            TERMS_AT + round_up(4 * (blocking.height * blocking.width + 3), CACHE_LINE)
        )
        layer.staged_at = layer.weights_at + round_up(weights.scratch_bytes, CACHE_LINE)
        self.scratch_bytes = layer.staged_at + self.list_offsets(layer, weights) + OVERREAD

    cdef Py_ssize_t list_offsets(self, ConvolutionRecord* layer, WeightsOwner weights) except -1:
        """Lists where rows and runs lie in a staged block, and returns its size."""
        cdef const Axis* rows = &layer.image.rows
        cdef const Axis* columns = &layer.image.columns
        cdef Py_ssize_t height = layer.blocking.height, width = layer.blocking.width, i
        cdef Py_ssize_t pixel = layer.image.pixel_bytes * layer.growth
        cdef Py_ssize_t line = pixel * (columns.size if layer.in_place else reach(columns, width))
        cdef Py_ssize_t size = 0 if layer.in_place else line * reach(rows, height)
        cdef Py_ssize_t down = line * rows.stride, across = pixel * columns.stride
        cdef Py_ssize_t tap_down = line * rows.dilation, tap_across = pixel * columns.dilation
        if layer.gather:
            tap_across, tap_down = pixel, pixel * columns.taps
            across = tap_down * rows.taps
            down, size = across * width, across * width * height
        cdef Py_ssize_t* offsets = <Py_ssize_t*>self.link(
            &layer.row_offsets, self.allocate(height * width * sizeof(Py_ssize_t))
        )
        for i in range(height * width):
            offsets[i] = i // width * down + i % width * across
        cdef Py_ssize_t segments = weights.data.segments, per_row = segments // rows.taps
        cdef RunTable table = weights.run_table(
            tuple([i // per_row * tap_down + i % per_row * tap_across for i in range(segments)]),
            WIDEST_RUN if layer.epilogue.kind == WIDE_EPILOGUE else weights.data.segment_bytes,
        )
        self.link(&layer.runs, table.runs)
        self.link(&layer.first_runs, table.firsts)
        self.parts.append(table)
        return size
