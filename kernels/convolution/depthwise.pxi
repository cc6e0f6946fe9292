# DEPTHWISE_CONV_2D on integers, with a multiplier of one. strips.pxi has its loops.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

cdef struct DepthwiseRecord:
    BlockedLayer base
    const vec* weights
    const Py_ssize_t* panel_layers  # those in which each panel has a weight that is not 0
    Coding coding  # of the input, as it is staged
    Elements kind
    Taps taps
    Py_ssize_t panel_vectors, strip_pixels
    Py_ssize_t sums_at, staged_at  # in scratch
    const uint8_t* padding  # one row
    const Py_ssize_t* row_table  # see Strips
    const Py_ssize_t* strip_tops  # each strip's first row, below the block's
    const Py_ssize_t* strips_needed  # by the first so many output rows


cdef Band find_band(
    const DepthwiseRecord* layer, const uint8_t* source, const Block* block, const uint8_t** lines
) noexcept nogil:
    cdef const Axis* rows = &layer.base.image.rows
    cdef const Axis* columns = &layer.base.image.columns
    cdef Py_ssize_t left = block.left * columns.stride - columns.before, i, y
    cdef Py_ssize_t top = block.top * rows.stride - rows.before
    # A strip may have rows that only weights of 0 meet. In a band, those need not exist.
    cdef Py_ssize_t bottom = min(top + reach(rows, block.height), rows.size)
    cdef int group = rows_in_strip(layer.kind)
    cdef Band band
    band.rows, band.strips = lines, layer.strips_needed[block.height]
    band.width = layer.strip_pixels
    band.pixel_bytes, band.coding = layer.base.image.pixel_bytes, layer.coding
    band.start = clip(-left, 0, band.width)
    band.end = clip(columns.size - left, band.start, band.width)
    source += (block.image * rows.size * columns.size + left + band.start) * band.pixel_bytes
    for i in range(band.strips * group):
        y = top + layer.strip_tops[i // group] + i % group * rows.dilation
        lines[i] = (
            source + y * columns.size * band.pixel_bytes if 0 <= y < bottom else layer.padding
        )
    return band


cdef void compute_depthwise_panel(
    const DepthwiseRecord* layer,
    Destination to,
    const Band* band,
    const Block* block,
    Py_ssize_t panel,
    uint8_t* scratch,
) noexcept nogil:
    cdef const Epilogue* epilogue = layer.base.epilogue
    cdef Strips strips
    cdef Taps taps = layer.taps
    taps.layers = layer.panel_layers[panel]
    cdef vec* staged = <vec*>(scratch + layer.staged_at)
    stage_any_strips(band, panel * PANEL, staged, vectors_for(to.width), layer.kind)
    strips.staged, strips.row_table = staged, layer.row_table
    strips.row_table_step = layer.taps.layers + 1
    strips.weights = layer.weights + panel * layer.panel_vectors
    strips.height, strips.row_bytes = block.height, layer.base.image.columns.outputs * to.stride
    strips.bias, strips.limits = epilogue.bias + 2 * panel, &epilogue.limits
    strips.line, strips.form = panel_line(epilogue, panel), panel_form(epilogue, panel)
    strips.sums = <vec*>(scratch + layer.sums_at)
    if block.width >= TILE_PIXELS and finishes_tiles(epilogue, panel, to.width):
        strips.sums = NULL
    choose_loops(&taps, layer.kind)(&strips, &to, &taps)
    if not strips.sums:
        return
    if block.width == layer.base.image.columns.outputs:
        to.rows, strips.height = block.height * block.width, 1
    for _ in range(strips.height):
        finish_sums(epilogue, strips.sums, panel, &to)
        strips.sums += block.width * vectors_for(to.width)
        to.start += strips.row_bytes


cdef void compute_depthwise_block(
    const void* record, uint8_t** operands, const Block* block, Visit visit, uint8_t* scratch
) noexcept nogil:
    cdef const DepthwiseRecord* layer = <const DepthwiseRecord*>record
    cdef const Epilogue* epilogue = layer.base.epilogue
    cdef Band band = find_band(layer, operands[INPUT], block, <const uint8_t**>scratch)
    cdef Py_ssize_t start = first_pixel(&layer.base.image, block) * epilogue.pixel_bytes, panel
    cdef Destination to
    for panel in range(visit.first_panel, visit.end_panel):
        to = destination(epilogue, operands[OUTPUT] + start, panel, block.width)
        to.codings = find_codings(epilogue, operands, block.image, 0)
        compute_depthwise_panel(layer, to, &band, block, panel, scratch)


@cython.final
cdef class DepthwiseWeights(Owner):
    cdef const vec* panels
    cdef Py_ssize_t* panel_layers
    cdef Py_ssize_t phases, strips, layers, panel_vectors

    def __init__(self, packed, Py_ssize_t channels):
        """`packed` is aligned: [panel][phase][pass][strip][column tap][channel][four bytes].

        Weights that `dot` cannot hold are the sum of several passes. A panel of one vector
        has each phase packed densely into the first half of its room.
        """
        cdef Py_ssize_t count = divide_up(channels, PANEL), passes, taps, panel, size, i
        self.phases, passes, self.strips, taps = packed.shape[1:5]
        self.layers = passes * self.strips
        self.panel_vectors = self.phases * self.layers * taps * 2
        self.panels = <vec*>self.borrow(packed, count * self.panel_vectors * VECTOR_BYTES)
        self.panel_layers = <Py_ssize_t*>self.allocate(count * sizeof(Py_ssize_t))
        cdef const int32_t* words
        for panel in range(count):  # most panels have nothing in their later passes
            words = <int32_t*>(self.panels + panel * self.panel_vectors)
            size = taps * vectors_for(channels - panel * PANEL) * LANES
            self.panel_layers[panel] = self.strips
            for i in range(self.strips * size, self.layers * size):
                if words[i]:
                    self.panel_layers[panel] = round_up(i // size + 1, self.strips)


@cython.final
cdef class Depthwise(BlockedKernel):
    def __init__(
        self,
        Image image,
        Coding coding,
        DepthwiseWeights weights,
        EpilogueOwner epilogue,
        Blocking blocking,
    ):
        """Where `dot` multiplies bytes, the input is staged less STAGED_CENTER."""
        cdef DepthwiseRecord* layer = <DepthwiseRecord*>self.new_layer(
            sizeof(DepthwiseRecord), compute_depthwise_block, &image, blocking, epilogue
        )
        self.link(&layer.weights, weights.panels)
        self.link(&layer.panel_layers, weights.panel_layers)
        self.parts.append(weights)
        layer.panel_vectors = weights.panel_vectors
        layer.kind = <Elements>(coding.item_bytes // 2)
        layer.coding = centered(coding) if GROUP == 4 and layer.kind == BYTES else coding
        layer.taps = dense(weights.layers, image.columns.taps, image.columns.stride)
        layer.taps.dilation = image.columns.dilation

        layer.strip_pixels = reach(&image.columns, max(blocking.width, TILE_PIXELS))
        cdef Py_ssize_t line = min(layer.strip_pixels, image.columns.size) * image.pixel_bytes
        self.link(
            &layer.padding, memset(self.allocate(line), coding.zero_point ^ coding.flip, line)
        )
        cdef Py_ssize_t strips = self.list_strips(layer, weights)
        layer.sums_at = round_up(strips * GROUP * sizeof(void*), CACHE_LINE)
        layer.staged_at = layer.sums_at + 2 * VECTOR_BYTES * (
            blocking.height * blocking.width + TILE_PIXELS
        )
        self.scratch_bytes = layer.staged_at + 2 * VECTOR_BYTES * strips * layer.strip_pixels

    cdef Py_ssize_t list_strips(self, DepthwiseRecord* layer, DepthwiseWeights weights) except -1:
        """Finds the strips that each of a block's rows reads, and returns how many there are."""
        cdef const Axis* rows = &layer.base.image.rows
        cdef Py_ssize_t height = layer.base.blocking.height, layers = weights.layers
        cdef Py_ssize_t row, phase, top, i
        cdef int group = rows_in_strip(layer.kind)
        cdef Py_ssize_t* entry = self.new_table(&layer.row_table, height * (layers + 1))
        cdef Py_ssize_t* tops = self.new_table(&layer.strip_tops, height * weights.strips)
        cdef Py_ssize_t* needed = self.new_table(&layer.strips_needed, height + 1)
        cdef dict slots = {}
        for row in range(height):
            phase = row // rows.dilation % weights.phases
            entry[0] = phase * weights.panel_vectors // weights.phases
            for i in range(layers):
                top = row * rows.stride + (i % weights.strips * group - phase) * rows.dilation
                slot = slots.setdefault(top, len(slots))
                tops[slot], entry[i + 1] = top, slot * layer.strip_pixels
            entry += layers + 1
            needed[row + 1] = len(slots)
        return len(slots)

    cdef Py_ssize_t* new_table(self, const Py_ssize_t** field, Py_ssize_t count) except NULL:
        return <Py_ssize_t*>self.link(field, self.allocate(count * sizeof(Py_ssize_t)))
