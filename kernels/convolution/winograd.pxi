# 3x3 convolution with stride 1 by Winograd's F(2x2, 3x3) or F(4x4, 3x3).
#
# A tile of side x side outputs takes (side + 2)**2 products for each pair of channels in place
# of 9 * side**2: one matrix product for each position of the transformed tiles.

cdef enum:
    MAX_SPAN = 6

ctypedef fused Pixels:
    vec_words
    vec_float

ctypedef fused Sums:
    vec
    vec_float

cdef struct Tile:
    Py_ssize_t image
    Py_ssize_t top
    Py_ssize_t left


cdef inline void transform_pixels(
    const Pixels* d, Pixels* out, Py_ssize_t step, int side
) noexcept nogil:
    """On words, twice over, it multiplies a magnitude of 255 by at most 100, which fits."""
    cdef Pixels even, odd, outer, inner
    if side == 2:
        out[0] = d[0] - d[2]
        out[step] = d[1] + d[2]
        out[2 * step] = d[2] - d[1]
        out[3 * step] = d[1] - d[3]
    elif Pixels is vec_float:
        transform_float_pixels(d, out, step)
    else:
        even = d[4] - d[2] * 4
        odd = d[3] - d[1] * 4
        outer, inner = d[4] - d[2], d[3] - d[1]
        out[0] = (d[0] - d[2]) * 4 + outer
        out[step] = even + odd
        out[2 * step] = even - odd
        out[3 * step] = outer + inner * 2
        out[4 * step] = outer - inner * 2
        out[5 * step] = d[5] - d[3] - inner * 4


cdef inline void transform_sums(const Sums* m, Py_ssize_t step, Sums* out, int side) noexcept nogil:
    cdef Sums near_sum = m[step] + m[2 * step], near_difference = m[step] - m[2 * step]
    cdef Sums far_sum, far_difference
    if side == 2:
        out[0] = m[0] + near_sum
        out[1] = near_difference - m[3 * step]
    elif Sums is vec_float:
        transform_float_sums(m, step, out)
    else:
        far_sum = m[3 * step] + m[4 * step]
        far_difference = (m[3 * step] - m[4 * step]) * 2
        out[0] = m[0] + near_sum + far_sum
        out[1] = near_difference + far_difference
        out[2] = near_sum + far_sum * 4
        out[3] = near_difference + (far_difference + m[5 * step]) * 4


cdef inline vec_float transform_tile(
    Pixels* target, Py_ssize_t plane, const uint8_t** pixels, Py_ssize_t at, int flip, int side
) noexcept nogil:
    """One vector of channels, from `at` bytes into each of the tile's pixels.

    For floats it returns each channel's `weigh_squares` over the transformed tile.
    """
    cdef Pixels line[MAX_SPAN]
    cdef Pixels half[MAX_SPAN * MAX_SPAN]
    cdef vec_float squares = splat_float(0)
    cdef int i, j
    for j in range(side + 2):
        for i in range(side + 2):
            if Pixels is vec_words:
                line[i] = load_words(pixels[i * MAX_SPAN + j] + at) ^ as_words(splat_words(flip))
            else:
                line[i] = as_float(load(pixels[i * MAX_SPAN + j] + at))
        transform_pixels(line, &half[j], MAX_SPAN, side)
    for i in range(side + 2):
        transform_pixels(&half[i * MAX_SPAN], line, 1, side)
        for j in range(side + 2):
            target[(i * (side + 2) + j) * plane] = line[j]
        if Pixels is vec_float:
            squares = weigh_squares(squares, line, i, side)
    return squares


cdef class Winograd(Kernel):
    """Its blocks are runs of tiles, in raster order. A subclass has the weights."""

    cdef Output output
    cdef Image image
    cdef Elements kind
    cdef int flip, side
    cdef Run depth
    cdef Py_ssize_t across, down, tiles, blocks
    cdef Py_ssize_t tile_vectors, pixel_plane, product_plane, products_at, sums_at
    cdef Py_ssize_t* row_offsets
    cdef const uint8_t* padding
    cdef const vec* zeros

    def __cinit__(self, Image image, Coding coding, Output output, int side, Py_ssize_t blocks, *_):
        self.image, self.flip, self.output, self.side = image, coding.flip, output, side
        self.kind = WORDS if coding.item_bytes == 1 else FLOATS
        self.depth = Run(
            start=0, end=round_up(image.pixel_bytes // coding.item_bytes << self.kind, 4)
        )
        self.across = divide_up(image.columns.outputs, side)
        self.down = divide_up(image.rows.outputs, side)
        self.tiles = image.batch * self.down * self.across
        self.blocks, self.units = blocks, blocks * output.panel_count
        self.extents = image_extents(&image, output.pixel_bytes)

        # Planes are an odd number of vectors or rows apart, to spread them over the cache's sets.
        cdef Py_ssize_t rows = TILE_ROWS * divide_up(divide_up(self.tiles, TILE_ROWS), blocks)
        cdef Py_ssize_t positions = (side + 2) * (side + 2), i
        self.tile_vectors = divide_up(self.depth.end, VECTOR_BYTES)
        self.pixel_plane, self.product_plane = rows * self.tile_vectors | 1, 2 * (rows | 1)
        self.products_at = positions * self.pixel_plane
        self.sums_at = self.products_at + positions * self.product_plane
        self.scratch_bytes = (self.sums_at + 2 * rows * side * side + 4) * VECTOR_BYTES
        self.row_offsets = <Py_ssize_t*>self.allocate(rows * sizeof(Py_ssize_t))
        for i in range(rows):
            self.row_offsets[i] = i * self.tile_vectors * VECTOR_BYTES
        self.zeros = <vec*>self.allocate(2 * VECTOR_BYTES)
        self.padding = <uint8_t*>memset(
            self.allocate(image.pixel_bytes), coding.zero_point ^ coding.flip, image.pixel_bytes
        )

    cdef const vec* weights_at(self, Py_ssize_t panel, int position) noexcept nogil:
        """`position` may be one past the last."""
        return NULL

    cdef void transform(
        self, uint8_t** operands, vec* target, Py_ssize_t first, Py_ssize_t count, Py_ssize_t panel
    ) noexcept nogil:
        """Stages a block's tiles, for the panels from `panel` on."""

    cdef void untransform(
        self,
        uint8_t** operands,
        const vec* products,
        vec* sums,
        Py_ssize_t first,
        Py_ssize_t count,
        Py_ssize_t panel,
    ) noexcept nogil:
        """From the products of tiles that lie side by side to the sums of their rows of pixels."""

    cdef inline Py_ssize_t first_tile(self, Py_ssize_t block) noexcept nogil:
        return min(divide_up(self.tiles, TILE_ROWS) * block // self.blocks * TILE_ROWS, self.tiles)

    cdef inline Tile find_tile(self, Py_ssize_t index) noexcept nogil:
        return Tile(
            image=index // self.across // self.down,
            top=index // self.across % self.down * self.side,
            left=index % self.across * self.side,
        )

    cdef inline void find_pixels(
        self, const uint8_t** pixels, const uint8_t* source, Py_ssize_t index, int side
    ) noexcept nogil:
        cdef Tile tile = self.find_tile(index)
        cdef Py_ssize_t top = tile.top - self.image.rows.before, height = self.image.rows.size
        cdef Py_ssize_t left = tile.left - self.image.columns.before
        cdef Py_ssize_t width = self.image.columns.size
        cdef int i, j
        source += ((tile.image * height + top) * width + left) * self.image.pixel_bytes
        for i in range(side + 2):
            for j in range(side + 2):
                pixels[i * MAX_SPAN + j] = (
                    source + (i * width + j) * self.image.pixel_bytes
                    if <size_t>(top + i) < <size_t>height and <size_t>(left + j) < <size_t>width
                    else self.padding
                )

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Visit visit
        cdef Py_ssize_t first, count, panel
        cdef unsigned rounding = self.output.enter()
        while begin < end:
            visit = next_visit(&begin, end, self.output.panel_count)
            first = self.first_tile(visit.block)
            count = self.first_tile(visit.block + 1) - first
            self.transform(operands, <vec*>scratch, first, count, visit.first_panel)
            for panel in range(visit.first_panel, visit.end_panel):
                self.multiply_tiles(<vec*>scratch, count, panel)
                self.finish_tiles(operands, <vec*>scratch, first, count, panel)
        restore_rounding(rounding)
        return OK

    cdef void multiply_tiles(self, vec* scratch, Py_ssize_t count, Py_ssize_t panel) noexcept nogil:
        cdef int vectors = vectors_for(self.output.width(panel)), position
        cdef vec* products = scratch + self.products_at
        cdef Product product
        product.row_offsets, product.bias = self.row_offsets, self.zeros
        product.runs, product.runs_end = &self.depth, &self.depth + 1
        product.upcoming_step = prefetch_step(count)
        for position in range((self.side + 2) * (self.side + 2)):
            product.staged = <uint8_t*>(scratch + position * self.pixel_plane)
            product.weights = self.weights_at(panel, position)
            product.upcoming = <uint8_t*>self.weights_at(panel, position + 1)
            multiply(
                &product, 0, count, products + position * self.product_plane, vectors, self.kind
            )

    cdef void finish_tiles(
        self, uint8_t** operands, vec* scratch, Py_ssize_t first, Py_ssize_t count, Py_ssize_t panel
    ) noexcept nogil:
        """Takes one row of tiles at a time, so that it finishes runs of pixels."""
        cdef const vec* products = scratch + self.products_at
        cdef vec* sums = scratch + self.sums_at
        cdef int vectors = vectors_for(self.output.width(panel))
        cdef Py_ssize_t run
        while count:
            run = min(count, self.across - first % self.across)
            self.untransform(operands, products, sums, first, run, panel)
            self.store_tiles(operands[0], sums, first, run, panel)
            products += run * vectors
            first += run
            count -= run

    cdef inline void store_tiles(
        self, uint8_t* output, const vec* sums, Py_ssize_t first, Py_ssize_t count, Py_ssize_t panel
    ) noexcept nogil:
        """From the sums of tiles that lie side by side, leaving out pixels beyond the image."""
        cdef Py_ssize_t height = self.image.rows.outputs, width = self.image.columns.outputs
        cdef Py_ssize_t pixels = count * self.side, row
        cdef Tile tile = self.find_tile(first)
        cdef Destination to = self.output.destination(output, panel, min(pixels, width - tile.left))
        to.start += to.stride * ((tile.image * height + tile.top) * width + tile.left)
        for row in range(min(self.side, height - tile.top)):
            self.output.finish(sums + row * pixels * vectors_for(to.width), panel, to)
            to.start += width * to.stride
