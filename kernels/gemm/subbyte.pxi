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
    Py_ssize_t rows, blocks, streams

cdef struct StagedTiles:
    # Both hold one tile after another, each by chunk and then by row.
    const uint8_t* values
    const int32_t* terms  # what `center` adds to a chunk's sums, negated

cdef struct SubbyteCursor:  # how far one tile has come
    vec totals[2 * SUBBYTE_ROWS + 3]  # floats, if there are `scales`
    StagedTiles band
    const vec* packed
    const vec* scales
    Py_ssize_t block_chunks, block_left
    Destination to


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
    SubbyteCursor* cursor, Py_ssize_t chunks, int rows, int vectors, int bits
) noexcept nogil:
    cdef StagedTiles band = cursor.band
    cdef const vec* packed = cursor.packed
    cdef const vec* scales = cursor.scales
    cdef vec* totals = cursor.totals
    cdef Py_ssize_t left = cursor.block_left
    cdef vec sums[2 * SUBBYTE_ROWS]
    cdef int i
    for _ in range(chunks):
        prefetch_ahead(packed, bits * vectors)
        multiply_chunk(sums, band.values, packed, rows, vectors, bits)
        for i in range(rows * vectors):
            sums[i] = widen_partial(sums[i]) + splat(band.terms[i // vectors])
        if scales:
            prefetch_ahead(scales, 2)
            for i in range(rows * vectors):
                totals[i] = dot_floats(totals[i], as_bits(to_float(sums[i])), scales[i % vectors])
            left -= 1
            if not left:
                scales, left = scales + 2, cursor.block_chunks
        else:
            for i in range(rows * vectors):
                totals[i] = totals[i] + sums[i]
        band.values, band.terms = band.values + rows * CHUNK_VALUES, band.terms + rows
        packed += bits * vectors
    cursor.band, cursor.packed, cursor.scales, cursor.block_left = band, packed, scales, left


cdef inline void multiply_in_height(
    SubbyteCursor* cursor, Py_ssize_t chunks, int vectors, int bits
) noexcept nogil:
    if cursor.to.rows >= SUBBYTE_ROWS:
        multiply_subbyte_tile(cursor, chunks, SUBBYTE_ROWS, vectors, bits)
    elif cursor.to.rows == 2:
        multiply_subbyte_tile(cursor, chunks, 2, vectors, bits)
    else:
        multiply_subbyte_tile(cursor, chunks, 1, vectors, bits)


cdef out_of_line multiply_subbyte(
    SubbyteCursor* cursor, Py_ssize_t chunks, int bits
) noexcept nogil:
    """Adds the next chunks to the tile's totals."""
    if cursor.to.width > LANES and bits == 4:
        multiply_in_height(cursor, chunks, 2, 4)
    elif cursor.to.width > LANES:
        multiply_in_height(cursor, chunks, 2, 2)
    elif bits == 4:
        multiply_in_height(cursor, chunks, 1, 4)
    else:
        multiply_in_height(cursor, chunks, 1, 2)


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


cdef inline void begin_subbyte_tile(
    const SubbyteRecord* layer, SubbyteCursor* cursor, Py_ssize_t panel
) noexcept nogil:
    cdef int vectors = vectors_for(cursor.to.width), i
    cdef vec starts[2]
    cursor.packed, cursor.scales = packed_panel(layer.weights, panel), layer.weights.block_scales
    cursor.block_left = cursor.block_chunks = layer.weights.block_chunks
    for i in range(vectors):  # the epilogue expects the sums of unsigned activations
        starts[i] = splat(0)
        if not cursor.scales:
            starts[i] = load(layer.epilogue.dynamic_range.totals + panel * PANEL + i * LANES) * 128
    if cursor.scales:
        cursor.scales += 2 * (layer.blocks + 1) * panel
    for i in range(cursor.to.rows * vectors):
        cursor.totals[i] = starts[i & vectors - 1]


cdef inline void finish_subbyte_tile(
    const SubbyteRecord* layer, SubbyteCursor* cursor, Py_ssize_t panel
) noexcept nogil:
    cdef const vec* scales = layer.weights.block_scales
    if scales:
        scales += 2 * ((layer.blocks + 1) * panel + layer.blocks)
        rescale_blockwise(cursor.totals, scales, layer.epilogue.bias + 2 * panel, &cursor.to)
    finish_sums(layer.epilogue, cursor.totals, panel, &cursor.to)


cdef void compute_subbyte_panels(
    const SubbyteRecord* layer,
    uint8_t** operands,
    StagedTiles band,
    Py_ssize_t first_row,
    Py_ssize_t rows,
    Py_ssize_t panel,
    Py_ssize_t panel_step,
    int streams,
) noexcept nogil:
    """A panel of each stream. The first tile brings them from memory."""
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = layer.epilogue
    cdef Py_ssize_t chunks = weights.chunks, row = first_row, first
    cdef Py_ssize_t segment = SEGMENT_VECTORS // 2 // weights.bits if streams > 1 else chunks
    cdef SubbyteCursor cursors[STREAMS]
    cdef SubbyteCursor* cursor
    cdef int height, stream
    while rows:
        height = tile_height(rows)
        for stream in range(streams):
            cursor = cursors + stream
            cursor.band, cursor.to = band, destination(
                epilogue,
                operands[OUTPUT] + row * epilogue.pixel_bytes,
                panel + stream * panel_step,
                height,
            )
            cursor.to.codings = <RowCoding*>operands[ROW_CODINGS] + row
            begin_subbyte_tile(layer, cursor, panel + stream * panel_step)
            if streams > 1:
                prefetch_panel_constants(epilogue, panel + stream * panel_step + 1)
        for first from 0 <= first < chunks by segment:
            for stream in range(streams):
                multiply_subbyte(cursors + stream, min(chunks - first, segment), weights.bits)
        for stream in range(streams):
            finish_subbyte_tile(layer, cursors + stream, panel + stream * panel_step)
        band, row, rows = cursors[0].band, row + height, rows - height


cdef Status run_subbyte_product(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const SubbyteRecord* layer = <const SubbyteRecord*>record
    cdef const Weights* weights = layer.weights
    cdef Py_ssize_t panels = layer.epilogue.panel_count, first, rows, panel, last, turns, turn
    cdef int32_t* terms = <int32_t*>(
        scratch + min(layer.rows, BAND_ROWS) * weights.chunks * CHUNK_VALUES
    )
    cdef StagedTiles band = StagedTiles(values=scratch, terms=terms)
    while begin < end:
        first, panel = begin // panels * BAND_ROWS, begin % panels
        rows, last = min(layer.rows - first, BAND_ROWS), min(panel + end - begin, panels)
        stage_tiles(weights, operands[INPUT] + first * weights.length, rows, scratch, terms)
        turns = divide_up(last - panel, layer.streams)
        for turn in range(panel, panel + turns):
            compute_subbyte_panels(
                layer, operands, band, first, rows, turn, turns, divide_up(last - turn, turns)
            )
        begin += last - panel
    return OK


@cython.final
cdef class SubbyteProduct(LayerKernel):
    """A unit is a panel of one band. The input is what QuantizeRows writes.

    Blockwise weights need a FloatEpilogue, and others a DynamicRangeEpilogue. Few rows read them in
    several streams, if it `spreads` its reads.
    """

    def __init__(self, rows, SubbyteWeights weights, EpilogueOwner epilogue, bint spreads):
        cdef SubbyteRecord* layer = <SubbyteRecord*>self.new_record(
            sizeof(SubbyteRecord), run_subbyte_product
        )
        layer.rows, layer.streams = rows, STREAMS if spreads and rows <= STREAMED_ROWS else 1
        if weights.data.block_scales:
            layer.blocks = divide_up(weights.data.chunks, weights.data.block_chunks)
        self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        self.units = divide_up(rows, BAND_ROWS) * weights.panel_count
        self.scratch_bytes = min(rows, BAND_ROWS) * weights.data.chunks * (CHUNK_VALUES + 4)
        cdef dict extents = self.use_epilogue(&layer.epilogue, epilogue, rows, rows)
        extents["input"] = rows * weights.data.length
        extents["row_codings"] = rows * sizeof(RowCoding)
        self.set_extents(extents)
