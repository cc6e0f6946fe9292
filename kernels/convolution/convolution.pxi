# CONV_2D, FULLY_CONNECTED and BATCH_MATMUL as a matrix product.
#
# A block's input is staged, and then each panel multiplies and finishes the block's pixels.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    CHUNK_ROWS = 48  # whose sums stay in L1
    SUMS_BYTES = (CHUNK_ROWS + 4) * 2 * VECTOR_BYTES
    TERMS_AT = 3 * SUMS_BYTES  # after the sums, and room for them in int64

cdef struct ConvolutionRecord:
    StagedLayer staging
    const Weights* weights
    Py_ssize_t weights_at  # in scratch
    const Route* route
    const uint8_t* excess  # NULL, or the weights' excess as one more channel of them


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
            starts[i] = staged + layer.staging.row_offsets[min(row + i, rows - 1)]
        for segment in range(layer.weights.segments):
            start = layer.route.runs[segment].start
            for at from 0 <= at < length by VECTOR_BYTES:
                excess = load(layer.excess + at)
                for i in range(4):
                    totals[i] = dot_full_bytes(totals[i], load(starts[i] + start + at), excess)
        store_sums_of_lanes(terms + row, totals)


cdef inline void skip_rows(
    const Epilogue* epilogue, Destination* to, Py_ssize_t rows
) noexcept nogil:
    to.start += rows * to.stride
    if epilogue.dynamic_range.codes_pixels:
        to.codings += rows


cdef inline void compute_panel(
    const ConvolutionRecord* layer,
    Product* product,
    Py_ssize_t panel,
    Destination to,
    Py_ssize_t row,
    uint8_t* scratch,
) noexcept nogil:
    """From `row` on."""
    cdef const Epilogue* epilogue = layer.staging.base.epilogue
    cdef Py_ssize_t rows = to.rows
    cdef Elements kind = layer.weights.kind
    cdef int vectors = vectors_for(to.width)
    cdef vec* sums = <vec*>scratch
    if not row and finishes_tiles(epilogue, panel, to.width):
        row = multiply_and_finish(product, epilogue, panel, &to, kind)
    skip_rows(epilogue, &to, row)
    while row < rows:
        to.rows = min(rows - row, CHUNK_ROWS)
        if epilogue.kind == WIDE_EPILOGUE:
            to.carried = <int64_t*>(scratch + SUMS_BYTES)
            multiply_wide(product[0], row, row + to.rows, sums, <int64_t*>to.carried, vectors)
        else:
            multiply(product, row, row + to.rows, sums, vectors, kind)
        finish_sums(epilogue, sums, panel, &to)
        skip_rows(epilogue, &to, to.rows)
        row += to.rows


cdef inline bint may_pair(const ConvolutionRecord* layer, Py_ssize_t panel) noexcept nogil:
    """Whether it and the next panel are read as they lie, and run through the same activations."""
    cdef const Weights* weights = layer.weights
    cdef const Py_ssize_t* first_runs = layer.route.first_runs
    return (
        weights.source == PACKED_CONSTANT
        and weights.groups == 1
        and not layer.excess
        and layer.staging.base.epilogue.kind != WIDE_EPILOGUE
        and first_runs[panel + 2] - first_runs[panel] == 2 * weights.segments
    )


cdef Py_ssize_t compute_pair(
    const ConvolutionRecord* layer,
    const Product* product,
    Py_ssize_t panel,
    Destination to,
    uint8_t* scratch,
) noexcept nogil:
    """Returns how many rows of the two panels it has done."""
    cdef const Epilogue* epilogue = layer.staging.base.epilogue
    cdef const Weights* weights = layer.weights
    cdef Py_ssize_t rows = to.rows, row = 0, first
    cdef PanelPair pair
    cdef int j
    pair.product, pair.panel = product[0], panel
    pair.product.upcoming = <const uint8_t*>packed_panel(weights, panel + 2)
    pair.product.upcoming_step = min(2 * product.upcoming_step, CACHE_LINE)
    pair.second_weights = packed_panel(weights, panel + 1)
    pair.to[0] = pair.to[1] = to
    pair.to[1].start += PANEL * epilogue.item_bytes
    pair.to[1].width = panel_width(epilogue, panel + 1)
    if finishes_tiles(epilogue, panel, PANEL) and finishes_tiles(epilogue, panel + 1, PANEL):
        pair.sums[0] = NULL
        multiply_pair(&pair, epilogue, &row, rows, weights.kind)
        return row
    pair.sums[0], pair.sums[1] = <vec*>scratch, <vec*>(scratch + SUMS_BYTES)
    while True:
        first = row
        multiply_pair(&pair, epilogue, &row, min(row + CHUNK_ROWS, rows), weights.kind)
        if row == first:
            return row
        for j in range(2):
            pair.to[j].rows = row - first
            finish_sums(epilogue, pair.sums[j], panel + j, &pair.to[j])
            skip_rows(epilogue, &pair.to[j], row - first)


cdef void compute_block(
    const void* record, uint8_t** operands, const Block* block, Visit visit, uint8_t* scratch
) noexcept nogil:
    cdef const ConvolutionRecord* layer = <const ConvolutionRecord*>record
    cdef const StagedLayer* left = &layer.staging
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = left.base.epilogue
    cdef const uint8_t* staged = stage_block(left, operands, block, scratch)
    cdef Py_ssize_t pixel = first_pixel(&left.base.image, block)
    cdef uint8_t* target = operands[OUTPUT] + pixel * epilogue.pixel_bytes
    cdef const RowCoding* codings = find_codings(epilogue, operands, block.image, pixel)
    cdef const uint8_t* biases = find_bias(epilogue, operands)
    cdef int32_t* terms = <int32_t*>(scratch + TERMS_AT)
    cdef Py_ssize_t group_bytes = left.base.image.pixel_bytes // weights.groups * left.growth
    cdef Py_ssize_t rows = block.height * block.width, group_end = visit.first_panel, panel
    cdef vec* room = <vec*>(scratch + layer.weights_at)  # for a panel that is not read as it lies
    cdef Py_ssize_t pair_end = visit.first_panel, paired_rows = 0
    cdef vec bias[4]
    cdef int j
    cdef Destination to
    cdef Product product
    product.row_offsets, product.row_terms = left.row_offsets, terms if layer.excess else NULL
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
        follow_route(&product, layer.route, panel, rows)
        for j in range(2):
            bias[j] = load(biases + (2 * panel + j) * VECTOR_BYTES)
        to = destination(epilogue, target, panel, rows)
        if weights.source == PACKED_CONSTANT:
            product.weights = packed_panel(weights, panel)
            product.upcoming = <const uint8_t*>packed_panel(weights, panel + 1)
            for j in range(vectors_for(to.width) if SATURATES_BYTES and weights.is_flipped else 0):
                bias[j] = bias[j] + product.weights[0]
                product.weights += 1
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
        if panel >= pair_end:
            paired_rows = 0
            if starts_pair(epilogue, panel, visit.end_panel) and may_pair(layer, panel):
                for j in range(2, 4):
                    bias[j] = load(biases + (2 * panel + j) * VECTOR_BYTES)
                pair_end, paired_rows = panel + 2, compute_pair(layer, &product, panel, to, scratch)
        compute_panel(layer, &product, panel, to, paired_rows, scratch)


@cython.final
cdef class Convolution(StagedKernel):
    def __init__(
        self,
        Image image,
        Coding coding,
        WeightsOwner weights,
        EpilogueOwner epilogue,
        Blocking blocking,
        bint gather,
    ):
        """The weights have a segment for each row of taps, or for each tap."""
        cdef ConvolutionRecord* layer = <ConvolutionRecord*>self.new_layer(
            sizeof(ConvolutionRecord), compute_block, &image, blocking, epilogue
        )
        cdef const Weights* right = <Weights*>self.link(&layer.weights, weights.data)
        if right.source >= OPERAND_BY_DEPTH:
            self.add_extent("weights", image.batch * right.image_bytes)
        if right.excess:
            self.link(
                &layer.excess, memset(self.allocate(right.length), right.excess, right.length)
            )
        layer.weights_at = (
            TERMS_AT + round_up(4 * (blocking.height * blocking.width + 3), CACHE_LINE)
        )
        cdef Py_ssize_t staged_at = layer.weights_at + round_up(weights.scratch_bytes, CACHE_LINE)
        cdef RunTable table = weights.run_table(
            self.plan_staging(coding, right.kind, gather, right.segments, staged_at),
            WIDEST_RUN if epilogue.data.kind == WIDE_EPILOGUE else right.segment_bytes,
        )
        self.link(&layer.route, table.route)
        self.parts += [weights, table]
