# DEPTHWISE_CONV_2D with a multiplier of one.


@cython.final
cdef class Depthwise(Kernel):
    cdef Output output
    cdef Image image
    cdef Coding coding
    cdef Blocking blocking
    cdef const vec* weights
    cdef const uint8_t* padding
    cdef Elements kind
    cdef Taps taps
    cdef Py_ssize_t panel_vectors, strips, strip_pixels, sums_at, staged_at
    cdef Py_ssize_t* program
    cdef Py_ssize_t* panel_layers
    cdef Py_ssize_t* strip_tops  # each strip's first row, below the block's
    cdef Py_ssize_t* strips_needed  # by the first so many output rows

    def __init__(self, Image image, Coding coding, weights, Output output, Blocking blocking):
        """`weights` is aligned: [panel][phase][pass][strip][column tap][channel][four bytes].

        Weights that `dot` cannot hold are the sum of several passes. A panel of one vector
        has each phase packed densely into the first half of its room.
        """
        self.image, self.coding, self.output, self.blocking = image, coding, output, blocking
        self.kind = <Elements>(coding.item_bytes // 2)
        phases, passes, strips = weights.shape[1:4]
        self.taps = dense(passes * strips, image.columns.taps, image.columns.stride)
        self.taps.dilation = image.columns.dilation
        self.panel_vectors = phases * self.taps.layers * image.columns.taps * 2
        self.weights = <vec*>self.borrow(
            weights, output.panel_count * self.panel_vectors * VECTOR_BYTES
        )
        self.units = count_blocks(&image, &blocking) * output.panel_count
        self.extents = image_extents(&image, output.pixel_bytes)
        self.extents += output.term_extents(image.batch, 0)

        self.strip_pixels = reach(&image.columns, max(blocking.width, TILE_PIXELS))
        cdef Py_ssize_t line = min(self.strip_pixels, image.columns.size) * image.pixel_bytes
        self.padding = <uint8_t*>memset(self.allocate(line), coding.zero_point ^ coding.flip, line)
        self.write_program(phases, strips)
        self.count_layers(strips)
        if STAGED_CENTER and GROUP == 4 and self.kind == BYTES:
            self.center()
        self.sums_at = round_up(self.strips * GROUP * sizeof(void*), CACHE_LINE)
        self.staged_at = self.sums_at + 2 * VECTOR_BYTES * (
            blocking.height * blocking.width + TILE_PIXELS
        )
        self.scratch_bytes = self.staged_at + 2 * VECTOR_BYTES * self.strips * self.strip_pixels

    cdef int write_program(self, Py_ssize_t phases, Py_ssize_t strips) except -1:
        cdef const Axis* rows = &self.image.rows
        cdef Py_ssize_t height = self.blocking.height, row, phase, layer, top
        cdef int group = rows_in_strip(self.kind)
        self.program = <Py_ssize_t*>self.allocate(
            height * (self.taps.layers + 1) * sizeof(Py_ssize_t)
        )
        self.strip_tops = <Py_ssize_t*>self.allocate(height * strips * sizeof(Py_ssize_t))
        self.strips_needed = <Py_ssize_t*>self.allocate((height + 1) * sizeof(Py_ssize_t))
        cdef Py_ssize_t* entry = self.program
        cdef dict slots = {}
        for row in range(height):
            phase = row // rows.dilation % phases
            entry[0] = phase * self.panel_vectors // phases
            for layer in range(self.taps.layers):
                top = row * rows.stride + (layer % strips * group - phase) * rows.dilation
                slot = slots.setdefault(top, len(slots))
                self.strip_tops[slot], entry[layer + 1] = top, slot * self.strip_pixels
            entry += self.taps.layers + 1
            self.strips = self.strips_needed[row + 1] = len(slots)

    cdef void center(self) noexcept:
        """Stages bytes as signed, and adds to the bias what the sums lose by that."""
        cdef Py_ssize_t panel, i
        cdef int vectors
        cdef vec* bias
        self.coding = centered(self.coding)
        for panel in range(self.output.panel_count):
            vectors, bias = vectors_for(self.output.width(panel)), self.output.panels[panel].bias
            for i in range(self.taps.layers * self.taps.count * vectors):
                bias[i % vectors] = bias[i % vectors] + STAGED_CENTER * dot(
                    splat(0), splat_bytes(1), self.weights[panel * self.panel_vectors + i]
                )

    cdef int count_layers(self, Py_ssize_t strips) except -1:
        """Most panels have nothing in their later passes."""
        cdef Py_ssize_t panel, size, layers, i
        cdef const int32_t* words
        self.panel_layers = <Py_ssize_t*>self.allocate(self.output.panel_count * sizeof(Py_ssize_t))
        for panel in range(self.output.panel_count):
            words = <int32_t*>(self.weights + panel * self.panel_vectors)
            size, layers = self.taps.count * vectors_for(self.output.width(panel)) * LANES, strips
            for i in range(strips * size, self.taps.layers * size):
                if words[i]:
                    layers = round_up(i // size + 1, strips)
            self.panel_layers[panel] = layers

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t panel
        cdef Visit visit
        cdef uint8_t* target
        cdef Block block
        cdef Band band
        cdef Destination to
        cdef unsigned rounding = self.output.enter()
        while begin < end:
            visit = next_visit(&begin, end, self.output.panel_count)
            block = find_block(&self.image, &self.blocking, visit.block)
            band = self.find_band(operands[1], &block, <const uint8_t**>scratch)
            target = operands[0] + first_pixel(&self.image, &block) * self.output.pixel_bytes
            for panel in range(visit.first_panel, visit.end_panel):
                to = self.output.destination(target, panel, block.width)
                if self.output.image_term_bytes:
                    to.terms = operands[2] + block.image * self.output.image_term_bytes
                self.run_panel(to, &band, &block, panel, scratch)
        restore_rounding(rounding)
        return OK

    cdef Band find_band(
        self, const uint8_t* source, const Block* block, const uint8_t** lines
    ) noexcept nogil:
        cdef const Axis* rows = &self.image.rows
        cdef const Axis* columns = &self.image.columns
        cdef Py_ssize_t left = block.left * columns.stride - columns.before, i, y
        cdef int group = rows_in_strip(self.kind)
        cdef Band band
        band.rows, band.strips = lines, self.strips_needed[block.height]
        band.width = self.strip_pixels
        band.pixel_bytes, band.coding = self.image.pixel_bytes, self.coding
        band.start = clip(-left, 0, band.width)
        band.end = clip(columns.size - left, band.start, band.width)
        source += (block.image * rows.size * columns.size + left + band.start) * band.pixel_bytes
        for i in range(band.strips * group):
            y = block.top * rows.stride + self.strip_tops[i // group] - rows.before
            y += i % group * rows.dilation
            lines[i] = (
                source + y * columns.size * band.pixel_bytes if 0 <= y < rows.size else self.padding
            )
        return band

    cdef void run_panel(
        self, Destination to, Band* band, Block* block, Py_ssize_t panel, uint8_t* scratch
    ) noexcept nogil:
        cdef Strips strips
        cdef Taps taps = self.taps
        taps.layers = self.panel_layers[panel]
        cdef vec* staged = <vec*>(scratch + self.staged_at)
        stage_any_strips(band, panel * PANEL, staged, vectors_for(to.width), self.kind)
        strips.staged, strips.program = staged, self.program
        strips.program_step = self.taps.layers + 1
        strips.weights = self.weights + panel * self.panel_vectors
        strips.height, strips.line = block.height, self.image.columns.outputs * to.stride
        strips.panel, strips.limits = self.output.panels + panel, self.output.narrowing
        strips.sums = <vec*>(scratch + self.sums_at)
        if block.width >= TILE_PIXELS and self.output.finishes_tiles(panel, to.width):
            strips.sums = NULL
        choose_loops(&taps, self.kind)(&strips, &to, &taps, self.kind)
        if not strips.sums:
            return
        if block.width == self.image.columns.outputs:
            to.rows, strips.height = block.height * block.width, 1
        for _ in range(strips.height):
            self.output.finish(strips.sums, panel, to)
            strips.sums += block.width * vectors_for(to.width)
            to.start += strips.line
