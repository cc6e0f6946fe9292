# 3x3 convolution with stride 1 by Winograd's F(2x2, 3x3) or F(4x4, 3x3).
#
# A tile of side x side outputs takes (side + 2)**2 products for each pair of channels in place
# of 9 * side**2: one matrix product for each position of the transformed tiles.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset


cdef inline Py_ssize_t first_tile(const WinogradRecord* layer, Py_ssize_t block) noexcept nogil:
    return min(divide_up(layer.tiles, TILE_ROWS) * block // layer.blocks * TILE_ROWS, layer.tiles)


cdef inline vec* panel_products(
    const WinogradRecord* layer, vec* scratch, int second
) noexcept nogil:
    cdef int span = layer.side + 2
    return scratch + layer.products_at + second * span * span * layer.product_plane


cdef inline void multiply_position(
    const WinogradRecord* layer, PanelPair* pair, Py_ssize_t count, int panels
) noexcept nogil:
    cdef Py_ssize_t done = 0
    cdef Elements kind = layer.weights.kind
    cdef int vectors, j
    if panels == 2:
        multiply_pair(pair, layer.epilogue, &done, count, kind)
    for j in range(panels if done < count else 0):
        vectors = vectors_for(pair.to[j].width)
        multiply(&pair.product, done, count, pair.sums[j] + done * vectors, vectors, kind)
        pair.product.weights = pair.second_weights


cdef out_of_line multiply_positions(
    const WinogradRecord* layer, vec* scratch, Py_ssize_t count, Py_ssize_t panel, int panels
) noexcept nogil:
    """Of one panel, or of two."""
    cdef const WinogradWeights* weights = layer.weights
    cdef int span = layer.side + 2, twos, position, i, j
    cdef const vec* rows[2]
    cdef vec zeros[4]
    cdef PanelPair pair
    cdef Product* product = &pair.product
    clear_tile(zeros, 4)
    product.row_offsets, product.bias, product.row_terms = layer.row_offsets, zeros, NULL
    product.runs, product.runs_end = &layer.depth, &layer.depth + 1
    product.upcoming_step = prefetch_step(count)
    if not weights.transformed:  # the taps are a quarter of the transforms, or an eighth
        product.upcoming = <uint8_t*>packed_panel(weights.taps, panel + panels)
        product.upcoming_step = divide_up(
            panels * product.upcoming_step * 9, span * span * (1 if weights.kind == FLOATS else 2)
        )
    for twos in range(span // 2):
        for j in range(panels):
            pair.to[j].width = panel_width(layer.epilogue, panel + j)
            rows[j] = find_rows(
                weights, scratch + layer.weights_at + j * two_rows_vectors(weights), panel + j, twos
            )
        for i in range(2 * span):
            position = paired_row(twos, i >= span, layer.side) * span + i % span
            product.staged = <uint8_t*>(scratch + position * layer.pixel_plane)
            product.weights = rows[0] + i * weights.position_vectors
            pair.second_weights = rows[panels - 1] + i * weights.position_vectors
            if weights.transformed:
                product.upcoming = <uint8_t*>(product.weights + weights.position_vectors)
            for j in range(panels):
                pair.sums[j] = panel_products(layer, scratch, j) + position * layer.product_plane
            multiply_position(layer, &pair, count, panels)


cdef void finish_winograd_tiles(
    const WinogradRecord* layer,
    uint8_t** operands,
    const vec* products,
    vec* sums,
    Py_ssize_t first,
    Py_ssize_t end,
    Py_ssize_t panel,
) noexcept nogil:
    """Takes one row of tiles at a time, so that it finishes runs of pixels."""
    cdef int32_t* survey
    cdef int vectors = vectors_for(panel_width(layer.epilogue, panel))
    cdef Py_ssize_t count
    while first < end:
        count = min(end - first, layer.across - first % layer.across)
        if layer.weights.kind == FLOATS:
            survey = <int32_t*>operands[SURVEY] + first * layer.survey_step
            untransform_float_tiles(layer, products, sums, count, panel, survey)
        else:
            untransform_integer_tiles(layer, products, sums, count, panel)
        store_tiles(layer, operands[OUTPUT], sums, first, count, panel)
        products += count * vectors
        first += count


cdef Status run_winograd(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const WinogradRecord* layer = <const WinogradRecord*>record
    cdef Visit visit
    cdef Py_ssize_t first, last, panel
    cdef float* survey
    cdef vec* products
    cdef vec* sums = <vec*>scratch + layer.sums_at
    cdef int panels, j
    cdef unsigned rounding = set_rounding_for(layer.epilogue)
    while begin < end:
        visit = next_visit(&begin, end, layer.epilogue.panel_count)
        first, last = first_tile(layer, visit.block), first_tile(layer, visit.block + 1)
        if layer.weights.kind == FLOATS:
            # Threads that share a block each transform it, so only the first writes its energies.
            survey = NULL if visit.first_panel else <float*>operands[SURVEY]
            transform_float_tiles(layer, operands[INPUT], <vec*>scratch, first, last, survey)
        else:
            transform_integer_tiles(layer, operands[INPUT], <vec*>scratch, first, last)
        panel = visit.first_panel
        while panel < visit.end_panel:
            panels = 1 + starts_pair(layer.epilogue, panel, visit.end_panel)
            multiply_positions(layer, <vec*>scratch, last - first, panel, panels)
            for j in range(panels):
                products = panel_products(layer, <vec*>scratch, j)
                finish_winograd_tiles(layer, operands, products, sums, first, last, panel + j)
            panel += panels
    restore_rounding(rounding)
    return OK


@cython.final
cdef class Winograd(ImageLayerKernel):
    """A unit is one panel of one block. On float32, WinogradRepair must follow it."""

    cdef readonly Py_ssize_t survey_floats

    def __init__(
        self,
        Image image,
        Coding coding,
        WinogradWeightsOwner weights,
        EpilogueOwner epilogue,
        Py_ssize_t blocks,
    ):
        cdef WinogradRecord* layer = <WinogradRecord*>self.new_record(
            sizeof(WinogradRecord), run_winograd
        )
        cdef int side = weights.data.side
        cdef Py_ssize_t pixel = image.pixel_bytes
        self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        layer.image, layer.flip, layer.side, layer.blocks = image, coding.flip, side, blocks
        layer.depth = Run(start=0, end=round_up(pixel // coding.item_bytes << weights.data.kind, 4))
        layer.across = divide_up(image.columns.outputs, side)
        layer.down = divide_up(image.rows.outputs, side)
        layer.tiles = image.batch * layer.down * layer.across
        self.units = blocks * epilogue.data.panel_count
        cdef dict extents = self.use_image(&layer.epilogue, epilogue, &image)
        if weights.data.kind == FLOATS:
            layer.survey_step = 1 + epilogue.data.panel_count
            self.survey_floats = layer.tiles * layer.survey_step
            extents["survey"] = 4 * self.survey_floats
        self.set_extents(extents)

        # Planes are an odd number of vectors or rows apart, to spread them over the cache's sets.
        cdef Py_ssize_t rows = TILE_ROWS * divide_up(divide_up(layer.tiles, TILE_ROWS), blocks)
        cdef Py_ssize_t positions = (side + 2) * (side + 2), i
        layer.tile_vectors = divide_up(layer.depth.end, VECTOR_BYTES)
        layer.pixel_plane, layer.product_plane = rows * layer.tile_vectors | 1, 2 * (rows | 1)
        layer.products_at = positions * layer.pixel_plane
        layer.sums_at = layer.products_at + (1 + PAIRS_PANELS) * positions * layer.product_plane
        layer.weights_at = layer.sums_at + 2 * rows * side * side + 4
        self.scratch_bytes = VECTOR_BYTES * layer.weights_at
        if not weights.data.transformed:
            self.scratch_bytes += VECTOR_BYTES * (1 + PAIRS_PANELS) * two_rows_vectors(weights.data)
        cdef Py_ssize_t* offsets = <Py_ssize_t*>self.link(
            &layer.row_offsets, self.allocate(rows * sizeof(Py_ssize_t))
        )
        for i in range(rows):
            offsets[i] = i * layer.tile_vectors * VECTOR_BYTES
        self.link(
            &layer.padding, memset(self.allocate(pixel), coding.zero_point ^ coding.flip, pixel)
        )
