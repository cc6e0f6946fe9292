# CONV_2D, FULLY_CONNECTED and BATCH_MATMUL as a matrix product.
#
# A block's input is staged once, or read in place if it needs neither padding nor conversion.
# Then each panel multiplies and finishes the block's pixels.

cdef enum:
    CHUNK_ROWS = 48  # whose sums stay in L1
    SUMS_BYTES = (CHUNK_ROWS + 4) * 2 * VECTOR_BYTES
    TERMS_AT = 3 * SUMS_BYTES  # after the sums, and room for them in int64


cdef inline bint is_unpadded(const Axis* axis) noexcept nogil:
    return axis.before == 0 and reach(axis, axis.outputs) <= axis.size


@cython.final
cdef class Convolution(Kernel):
    """With `gather`, each pixel's window is staged by itself, which suits wide strides."""

    cdef Weights weights
    cdef Output output
    cdef Image image
    cdef Coding coding
    cdef Blocking blocking
    cdef bint gather, in_place, is_wide
    cdef Py_ssize_t growth, weights_at, staged_at
    cdef Py_ssize_t* row_offsets
    cdef Run** runs  # where each panel's start, and where the last one's end
    cdef const uint8_t* excess  # the weights', as one more channel

    def __init__(
        self,
        Image image,
        Coding coding,
        Weights weights,
        Output output,
        Blocking blocking,
        bint gather,
    ):
        """The weights have a segment for each row of taps, or for each tap."""
        if STAGED_CENTER and weights.kind == BYTES:
            coding = centered(coding)
            output.make_up_center(weights.totals)
        self.image, self.coding, self.blocking = image, coding, blocking
        self.weights, self.output, self.is_wide = weights, output, coding.item_bytes == 2
        self.growth = weights.element_bytes // coding.item_bytes
        self.in_place = (
            self.growth == 1
            and not coding.flip
            and is_unpadded(&image.rows)
            and is_unpadded(&image.columns)
        )
        self.gather = gather and not self.in_place
        self.units = count_blocks(&image, &blocking) * output.panel_count
        self.extents = image_extents(&image, output.pixel_bytes)
        self.extents += output.term_extents(image.batch, self.extents[0] // output.pixel_bytes)
        if weights.live_bytes:
            self.extents += (image.batch * weights.live_bytes,)
        if weights.excess:
            self.excess = <uint8_t*>memset(
                self.allocate(weights.length), weights.excess, weights.length
            )
        self.weights_at = (
            TERMS_AT + round_up(4 * (blocking.height * blocking.width + 3), CACHE_LINE)
        )
        self.staged_at = self.weights_at + round_up(weights.scratch_bytes, CACHE_LINE)
        self.scratch_bytes = self.staged_at + self.list_offsets() + OVERREAD

    cdef Py_ssize_t list_offsets(self) except -1:
        """Returns the size of a staged block."""
        cdef const Axis* rows = &self.image.rows
        cdef const Axis* columns = &self.image.columns
        cdef Py_ssize_t height = self.blocking.height, width = self.blocking.width, i
        cdef Py_ssize_t pixel = self.image.pixel_bytes * self.growth
        cdef Py_ssize_t line = pixel * (columns.size if self.in_place else reach(columns, width))
        cdef Py_ssize_t size = 0 if self.in_place else line * reach(rows, height)
        cdef Py_ssize_t down = line * rows.stride, across = pixel * columns.stride
        cdef Py_ssize_t tap_down = line * rows.dilation, tap_across = pixel * columns.dilation
        if self.gather:
            tap_across, tap_down = pixel, pixel * columns.taps
            across = tap_down * rows.taps
            down, size = across * width, across * width * height
        self.row_offsets = <Py_ssize_t*>self.allocate(height * width * sizeof(Py_ssize_t))
        for i in range(height * width):
            self.row_offsets[i] = i // width * down + i % width * across
        cdef Py_ssize_t segments = self.weights.segments, per_row = segments // rows.taps
        self.list_runs(
            [i // per_row * tap_down + i % per_row * tap_across for i in range(segments)]
        )
        return size

    cdef int list_runs(self, list segment_starts) except -1:
        """A panel runs through every segment, and then through its extra lane groups."""
        cdef Py_ssize_t panels = self.output.panel_count, size = self.weights.segment_bytes
        cdef Py_ssize_t longest = WIDEST_RUN if self.is_wide else size, panel, start, at, i
        cdef Py_ssize_t count = panels * self.weights.segments * divide_up(size, longest)
        for panel in range(panels):
            count += self.weights.extra_counts[panel]
        cdef Run* run = <Run*>self.allocate(count * sizeof(Run))
        self.runs = <Run**>self.allocate((panels + 1) * sizeof(Run*))
        self.runs[0] = run
        for panel in range(panels):
            for start in segment_starts:
                for at from 0 <= at < size by longest:
                    run[0] = Run(start=start + at, end=start + min(at + longest, size))
                    run += 1
            for i in range(self.weights.extra_counts[panel]):
                at = 4 * self.weights.extras[panel][i]
                start = self.runs[0][at // size].start + at % size
                run[0] = Run(start=start, end=start + 4)
                run += 1
            self.runs[panel + 1] = run

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Visit visit
        cdef Block block
        cdef unsigned rounding = self.output.enter()
        while begin < end:
            visit = next_visit(&begin, end, self.output.panel_count)
            block = find_block(&self.image, &self.blocking, visit.block)
            self.compute(operands, self.stage(operands, &block, scratch), &block, visit, scratch)
        restore_rounding(rounding)
        return OK

    cdef const uint8_t* stage(
        self, uint8_t** operands, const Block* block, uint8_t* scratch
    ) noexcept nogil:
        cdef const Image* image = &self.image
        cdef Py_ssize_t line = image.columns.size * image.pixel_bytes
        cdef const uint8_t* source = operands[1] + block.image * image.rows.size * line
        if self.in_place:
            source += block.top * image.rows.stride * line
            return source + block.left * image.columns.stride * image.pixel_bytes
        cdef Coding coding = self.coding
        if self.output.image_term_bytes:
            coding.zero_point = (<RowCoding*>operands[2])[block.image].zero_point
            coding.zero_point ^= STAGED_CENTER if self.weights.kind == BYTES else 0
        cdef Stager stager = stager_for(scratch + self.staged_at, &coding, self.growth)
        if self.gather:
            stage_windows(stager, source, image, block)
        else:
            stage_band(stager, source, image, block, reach(&image.columns, self.blocking.width))
        return scratch + self.staged_at

    cdef void sum_rows(self, const uint8_t* staged, int32_t* terms, Py_ssize_t rows) noexcept nogil:
        """Takes rows in fours, so it writes up to three too many."""
        cdef Py_ssize_t row, segment, at, start, length = self.weights.length
        cdef const uint8_t* starts[4]
        cdef vec totals[4]
        cdef vec excess
        cdef int i
        for row from 0 <= row < rows by 4:
            for i in range(4):
                totals[i] = splat(0)
                starts[i] = staged + self.row_offsets[min(row + i, rows - 1)]
            for segment in range(self.weights.segments):
                start = self.runs[0][segment].start
                for at from 0 <= at < length by VECTOR_BYTES:
                    excess = load(self.excess + at)
                    for i in range(4):
                        totals[i] = dot_full_bytes(totals[i], load(starts[i] + start + at), excess)
            store_sums_of_lanes(terms + row, totals)

    cdef void compute(
        self, uint8_t** operands, const uint8_t* staged, Block* block, Visit visit, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t pixel = first_pixel(&self.image, block)
        cdef uint8_t* target = operands[0] + pixel * self.output.pixel_bytes
        cdef Destination to
        cdef const uint8_t* live = operands[2] + block.image * self.weights.live_bytes
        cdef int32_t* terms = <int32_t*>(scratch + TERMS_AT)
        cdef Py_ssize_t group_bytes = self.image.pixel_bytes // self.weights.groups * self.growth
        cdef Py_ssize_t rows = block.height * block.width, group_end = visit.first_panel, panel
        cdef Product product
        product.row_offsets, product.row_terms = self.row_offsets, terms if self.excess else NULL
        product.upcoming_step = prefetch_step(rows)
        for panel in range(visit.first_panel, visit.end_panel):
            if panel == group_end:
                product.staged = staged + panel // self.output.group_panels * group_bytes
                group_end = round_up(panel + 1, self.output.group_panels)
                if self.excess:
                    self.sum_rows(product.staged, terms, rows)
            product.runs, product.runs_end = self.runs[panel], self.runs[panel + 1]
            product.bias = self.output.panels[panel].bias
            self.weights.fetch(&product, panel, live, <vec*>(scratch + self.weights_at))
            to = self.output.destination(target, panel, rows)
            to.terms = (
                operands[2]
                + block.image * self.output.image_term_bytes
                + pixel * self.output.pixel_term_bytes
            )
            self.compute_panel(&product, panel, to, scratch)

    cdef inline void compute_panel(
        self, Product* product, Py_ssize_t panel, Destination to, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t row = 0, rows = to.rows
        cdef Elements kind = self.weights.kind
        cdef int vectors = vectors_for(to.width)
        cdef vec* sums = <vec*>scratch
        if self.output.finishes_tiles(panel, to.width):
            row = multiply_and_finish(
                product, self.output.panels + panel, self.output.narrowing, &to, kind
            )
            to.start += row * to.stride
        while row < rows:
            to.rows = min(rows - row, CHUNK_ROWS)
            if self.is_wide:
                to.terms = scratch + SUMS_BYTES
                multiply_wide(product[0], row, row + to.rows, sums, <int64_t*>to.terms, vectors)
            else:
                multiply(product, row, row + to.rows, sums, vectors, kind)
            self.output.finish(sums, panel, to)
            to.start += to.rows * to.stride
            to.terms = <uint8_t*>to.terms + to.rows * self.output.pixel_term_bytes
            row += to.rows
