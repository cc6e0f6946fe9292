# Quantized rows times weights of 4 or 2 bits, which are unpacked in registers.
#
#   for each band of rows:                 stage it as signed bytes, with a term for each chunk
#     for each panel, for each tile of rows:
#       for each chunk of 32 values:       partial sums in registers
#         add them to the tile's totals:   as they are, or times the scales of their block

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    # Of a tile. The portable and the ARM products need more registers for themselves.
    SUBBYTE_ROWS = REGISTERS // 4 >> (LANES == 4)
    BAND_ROWS = 64  # a band reads all the weights

cdef struct SubbyteRecord:
    const Weights* weights
    const Epilogue* epilogue
    Py_ssize_t rows

cdef struct StagedTiles:
    # Both hold one tile after another, each by chunk and then by row.
    const uint8_t* values
    const int32_t* terms  # what `center` adds to a chunk's sums, negated


cdef inline int tile_height(Py_ssize_t rows) noexcept nogil:
    return SUBBYTE_ROWS if rows >= SUBBYTE_ROWS else min(rows, 2)


cdef void stage_tiles(
    const Weights* weights, const uint8_t* source, Py_ssize_t rows, uint8_t* values, int32_t* terms
) noexcept nogil:
    """What follows a row meets weights of 0, so it need not be cleared."""
    cdef Py_ssize_t chunk, row
    cdef const uint8_t* given
    cdef uint8_t staged[CHUNK_VALUES]
    cdef int32_t total
    cdef int height, i
    while rows:
        height = tile_height(rows)
        for chunk in range(weights.chunks):
            for row in range(height):
                given, total = source + row * weights.length + chunk * CHUNK_VALUES, 0
                for i in range(CHUNK_VALUES):
                    total += given[i]
                for i in range(CHUNK_VALUES):
                    staged[i] = given[i] ^ 128
                memcpy(values, staged, CHUNK_VALUES)
                terms[0] = (128 * CHUNK_VALUES - total) * weights.center
                values, terms = values + CHUNK_VALUES, terms + 1
        source, rows = source + height * weights.length, rows - height


cdef inline void multiply_chunk(
    vec* sums, const uint8_t* values, const vec* weights, int rows, int vectors, int bits
) noexcept nogil:
    cdef vec tile[2 * SUBBYTE_ROWS]
    cdef vec low, high, four
    cdef int lane_group, i
    for i in range(rows * vectors):
        sums[i] = splat(0)
    move_tile(tile, sums, rows * vectors)
    for _ in range(bits):
        for lane_group in range(8 // bits):
            low = bit_field(weights[0], lane_group, bits)
            high = bit_field(weights[vectors - 1], lane_group, bits)
            for i in range(rows):
                four = load_splat(values + i * CHUNK_VALUES + 4 * lane_group)
                if vectors == 2:
                    tile[2 * i + 1] = dot_nibbles(tile[2 * i + 1], four, high)
                tile[i * vectors] = dot_nibbles(tile[i * vectors], four, low)
        values, weights = values + 4 * (8 // bits), weights + vectors
    move_tile(sums, tile, rows * vectors)


cdef inline void multiply_subbyte_tile(
    const Weights* weights,
    StagedTiles band,
    Py_ssize_t panel,
    const vec* scales,
    vec* totals,
    int rows,
    int vectors,
    int bits,
) noexcept nogil:
    """Adds to `totals`, which are floats if there are `scales`."""
    cdef const vec* packed = packed_panel(weights, panel)
    cdef Py_ssize_t left = weights.block_chunks
    cdef vec sums[2 * SUBBYTE_ROWS]
    cdef int i
    for _ in range(weights.chunks):
        multiply_chunk(sums, band.values, packed, rows, vectors, bits)
        for i in range(rows * vectors):
            sums[i] = widen_partial(sums[i]) + splat(band.terms[i // vectors])
        if scales:
            for i in range(rows * vectors):
                totals[i] = dot_floats(totals[i], as_bits(to_float(sums[i])), scales[i % vectors])
            left -= 1
            if not left:
                scales, left = scales + 2, weights.block_chunks
        else:
            for i in range(rows * vectors):
                totals[i] = totals[i] + sums[i]
        band.values, band.terms = band.values + rows * CHUNK_VALUES, band.terms + rows
        packed += bits * vectors


cdef inline void multiply_in_height(
    const Weights* weights,
    StagedTiles band,
    Py_ssize_t panel,
    const vec* scales,
    vec* totals,
    int rows,
    int vectors,
    int bits,
) noexcept nogil:
    if rows >= SUBBYTE_ROWS:
        multiply_subbyte_tile(weights, band, panel, scales, totals, SUBBYTE_ROWS, vectors, bits)
    elif rows == 2:
        multiply_subbyte_tile(weights, band, panel, scales, totals, 2, vectors, bits)
    else:
        multiply_subbyte_tile(weights, band, panel, scales, totals, 1, vectors, bits)


cdef out_of_line multiply_subbyte(
    const Weights* weights,
    StagedTiles band,
    Py_ssize_t panel,
    const vec* scales,
    vec* totals,
    int rows,
    int vectors,
) noexcept nogil:
    if vectors == 2 and weights.bits == 4:
        multiply_in_height(weights, band, panel, scales, totals, rows, 2, 4)
    elif vectors == 2:
        multiply_in_height(weights, band, panel, scales, totals, rows, 2, 2)
    elif weights.bits == 4:
        multiply_in_height(weights, band, panel, scales, totals, rows, 1, 4)
    else:
        multiply_in_height(weights, band, panel, scales, totals, rows, 1, 2)


cdef inline void rescale_blockwise(
    vec* totals, const vec* real_totals, const vec* bias, const Destination* to
) noexcept nogil:
    """Takes out what is left of each row's zero point, then applies its scale and the bias."""
    cdef int vectors = vectors_for(to.width), j
    cdef vec_float real
    cdef Py_ssize_t row
    for row in range(to.rows):
        for j in range(vectors):
            real = as_float(real_totals[j]) * splat_float(128 - to.codings[row].zero_point)
            real = (as_float(totals[j]) + real) * splat_float(to.codings[row].scale)
            totals[j] = as_bits(real + as_float(bias[j]))
        totals += vectors


cdef inline void compute_subbyte_panel(
    const SubbyteRecord* layer, StagedTiles band, Py_ssize_t panel, Destination to
) noexcept nogil:
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = layer.epilogue
    cdef const vec* scales = weights.block_scales
    cdef Py_ssize_t rows = to.rows, blocks = 0
    cdef int vectors = vectors_for(to.width), i
    cdef vec totals[2 * SUBBYTE_ROWS + 3]
    cdef vec starts[2]
    if scales:
        blocks = divide_up(weights.chunks, weights.block_chunks)
        scales += 2 * (blocks + 1) * panel
    for i in range(vectors):  # the epilogue expects the sums of unsigned activations
        starts[i] = splat(0)
        if not scales:
            starts[i] = load(epilogue.dynamic_range.totals + panel * PANEL + i * LANES) * 128
    while rows:
        to.rows = tile_height(rows)
        for i in range(to.rows * vectors):
            totals[i] = starts[i & vectors - 1]
        multiply_subbyte(weights, band, panel, scales, totals, to.rows, vectors)
        if scales:
            rescale_blockwise(totals, scales + 2 * blocks, epilogue.bias + 2 * panel, &to)
        finish_sums(epilogue, totals, panel, &to)
        band.values += to.rows * weights.chunks * CHUNK_VALUES
        band.terms += to.rows * weights.chunks
        to.start, to.codings = to.start + to.rows * to.stride, to.codings + to.rows
        rows -= to.rows


cdef Status run_subbyte_product(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const SubbyteRecord* layer = <const SubbyteRecord*>record
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = layer.epilogue
    cdef Py_ssize_t unit, panel, first, rows = 0
    cdef int32_t* terms = <int32_t*>(
        scratch + min(layer.rows, BAND_ROWS) * weights.chunks * CHUNK_VALUES
    )
    cdef Destination to
    first, panel = begin // epilogue.panel_count * BAND_ROWS, begin % epilogue.panel_count
    for unit in range(begin, end):
        if unit == begin or not panel:
            rows = min(layer.rows - first, BAND_ROWS)
            stage_tiles(weights, operands[INPUT] + first * weights.length, rows, scratch, terms)
        to = destination(epilogue, operands[OUTPUT] + first * epilogue.pixel_bytes, panel, rows)
        to.codings = <RowCoding*>operands[ROW_CODINGS] + first
        compute_subbyte_panel(layer, StagedTiles(values=scratch, terms=terms), panel, to)
        panel += 1
        if panel == epilogue.panel_count:
            first, panel = first + BAND_ROWS, 0
    return OK


@cython.final
cdef class SubbyteProduct(LayerKernel):
    """A unit is a panel of one band. The input is what QuantizeRows writes.

    Blockwise weights need a FloatEpilogue, and others a DynamicRangeEpilogue.
    """

    def __init__(self, Py_ssize_t rows, SubbyteWeights weights, EpilogueOwner epilogue):
        cdef SubbyteRecord* layer = <SubbyteRecord*>self.new_record(
            sizeof(SubbyteRecord), run_subbyte_product
        )
        layer.rows = rows
        self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        self.units = divide_up(rows, BAND_ROWS) * weights.panel_count
        self.scratch_bytes = min(rows, BAND_ROWS) * weights.data.chunks * (CHUNK_VALUES + 4)
        cdef dict extents = self.use_epilogue(&layer.epilogue, epilogue, rows, rows)
        extents["input"] = rows * weights.data.length
        extents["row_codings"] = rows * sizeof(RowCoding)
        self.set_extents(extents)
