# DEPTHWISE_CONV_2D on float32. Nothing is staged: a table points at each of a block's input pixels,
# or at zeros for its padding.
#
#   for each tile, a run of output pixels in one or two vectors:  the sums stay in registers
#     for each row of taps:                                       so do its weights
#       for each input pixel under the tile:                      load it once, for all its taps

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

cdef enum:
    LONG_TILE = 8  # pixels
    SHORT_TILE = 4
    MOST_TAPS_AT_ONCE = 7
    PAIRS_VECTORS = REGISTERS // 32

cdef struct Sweep:  # what is constant in each copy of the loops
    int taps  # that a step takes: a whole row of them, a part or one
    Py_ssize_t stride

cdef struct Sheet:  # some of a block's channels, in slices of one or two vectors
    const uint8_t** pixels
    Py_ssize_t channel_bytes  # where the first lies in a pixel
    const vec* weights  # [slice][step][tap][vector]
    const vec* bias
    uint8_t* output
    Py_ssize_t slices, channels  # in each slice
    Py_ssize_t height, width

cdef struct FloatDepthwiseRecord:
    BlockedLayer base
    const vec* weights
    const Py_ssize_t* steps  # where each starts in the table, from a tile's first pixel
    Py_ssize_t step_count, table_width
    Sweep sweep
    const uint8_t* padding  # one pixel


cdef inline int long_tile(int taps) noexcept nogil:
    return LONG_TILE - 1 if taps == MOST_TAPS_AT_ONCE else LONG_TILE  # or its sums would spill


cdef inline void weigh_pixel(
    vec* tile, const vec* held, const Sheet* at, int pixel, int width, int vectors, Sweep sweep
) noexcept nogil:
    """Adds an input pixel to each output that has a tap on it."""
    if pixel >= (width - 1) * sweep.stride + sweep.taps:
        return
    cdef const uint8_t* source = at.pixels[pixel] + at.channel_bytes
    cdef vec low = load(source), high = load(source + (vectors - 1) * VECTOR_BYTES)
    cdef int tap, i
    for tap in range(sweep.taps):
        if 0 <= pixel - tap < width * sweep.stride and (pixel - tap) % sweep.stride == 0:
            i = (pixel - tap) // sweep.stride * vectors
            tile[i] = dot_floats(tile[i], low, held[tap * vectors])
            if vectors == 2:
                tile[i + 1] = dot_floats(tile[i + 1], high, held[2 * tap + 1])


cdef inline void weigh_four(
    vec* tile, const vec* held, const Sheet* at, int first, int width, int vectors, Sweep sweep
) noexcept nogil:
    """It is written out, since a loop that was not unrolled would put the tile in memory."""
    weigh_pixel(tile, held, at, first, width, vectors, sweep)
    weigh_pixel(tile, held, at, first + 1, width, vectors, sweep)
    weigh_pixel(tile, held, at, first + 2, width, vectors, sweep)
    weigh_pixel(tile, held, at, first + 3, width, vectors, sweep)


cdef inline void weigh_step(
    vec* tile, const Sheet* at, int width, int vectors, Sweep sweep
) noexcept nogil:
    cdef vec held[2 * MOST_TAPS_AT_ONCE]
    cdef const uint8_t** pixel = at.pixels
    cdef const uint8_t* source
    cdef int i
    move_tile(held, at.weights, sweep.taps * vectors)
    if sweep.taps == 1:  # whose stride is not a constant
        for i in range(width):
            source, pixel = pixel[0] + at.channel_bytes, pixel + sweep.stride
            tile[i * vectors] = dot_floats(tile[i * vectors], load(source), held[0])
            if vectors == 2:
                tile[2 * i + 1] = dot_floats(tile[2 * i + 1], load(source + VECTOR_BYTES), held[1])
        return
    weigh_four(tile, held, at, 0, width, vectors, sweep)
    weigh_four(tile, held, at, 4, width, vectors, sweep)
    weigh_four(tile, held, at, 8, width, vectors, sweep)
    weigh_four(tile, held, at, 12, width, vectors, sweep)
    weigh_four(tile, held, at, 16, width, vectors, sweep)


cdef out_of_line store_last_channels(
    const Epilogue* epilogue, const vec* sums, uint8_t* output, Py_ssize_t pixels, Py_ssize_t width
) noexcept nogil:
    cdef Destination to
    to.start, to.stride, to.rows, to.width = output, epilogue.pixel_bytes, pixels, width
    finish_floats(epilogue, sums, to)


cdef inline void weigh_tile(
    const FloatDepthwiseRecord* layer, Sheet at, int width, int vectors, Sweep sweep
) noexcept nogil:
    """It stores up to `at.width` of its pixels."""
    cdef vec tile[2 * LONG_TILE]
    cdef vec sums[2 * LONG_TILE]
    cdef vec spare[2 * LONG_TILE]
    cdef const uint8_t** first = at.pixels
    cdef const Py_ssize_t* step = layer.steps
    cdef const Py_ssize_t* end = step + layer.step_count
    cdef int i
    for i in range(width * vectors):
        sums[i] = at.bias[i % vectors]
    move_tile(tile, sums, width * vectors)
    while True:
        at.pixels = first + step[0]
        weigh_step(tile, &at, width, vectors, sweep)
        at.weights += sweep.taps * vectors
        step += 1
        if step == end:
            break
    cdef const Epilogue* epilogue = layer.base.epilogue
    cdef Py_ssize_t stride = epilogue.pixel_bytes
    cdef vec low = epilogue.limits.low, high = epilogue.limits.high
    if at.channels < vectors * LANES and not HAS_MASKED_STORE:
        move_tile(spare, tile, width * vectors)
        store_last_channels(epilogue, spare, at.output, min(at.width, width), at.channels)
        return
    move_tile(sums, tile, width * vectors)
    if at.channels == vectors * LANES or not HAS_MASKED_STORE:
        for i in range(width):
            if i < at.width:
                store_floats(at.output, sums + i * vectors, low, high, vectors * LANES, vectors)
            at.output += stride
        return
    for i in range(width):
        if i < at.width:
            store_floats(at.output, sums + i * vectors, low, high, min(at.channels, PANEL), vectors)
        at.output += stride


cdef inline void weigh_slices(
    const FloatDepthwiseRecord* layer, Sheet at, int width, int vectors, Sweep sweep
) noexcept nogil:
    for _ in range(at.slices):
        weigh_tile(layer, at, width, vectors, sweep)
        at.weights += layer.step_count * sweep.taps * vectors
        at.bias += vectors
        at.channel_bytes += vectors * VECTOR_BYTES
        at.output += vectors * VECTOR_BYTES


cdef inline void weigh_tiles(
    const FloatDepthwiseRecord* layer, Sheet sheet, int vectors, Sweep sweep
) noexcept nogil:
    cdef const Image* image = &layer.base.image
    cdef Py_ssize_t stride = layer.base.epilogue.pixel_bytes
    cdef int width = long_tile(sweep.taps)
    cdef Sheet at
    for _ in range(sheet.height):
        at = sheet
        while at.width > SHORT_TILE:
            weigh_slices(layer, at, width, vectors, sweep)
            at.pixels += width * sweep.stride
            at.output += width * stride
            at.width -= width
        if at.width > 0:
            weigh_slices(layer, at, SHORT_TILE, vectors, sweep)
        sheet.pixels += image.rows.stride * layer.table_width
        sheet.output += image.columns.outputs * stride


cdef inline void weigh_sheet_of(
    const FloatDepthwiseRecord* layer, const Sheet* sheet, Sweep sweep
) noexcept nogil:
    if PAIRS_VECTORS and sheet.channels > LANES:
        weigh_tiles(layer, sheet[0], 2, sweep)
    else:
        weigh_tiles(layer, sheet[0], 1, sweep)


cdef out_of_line weigh_sheet(const FloatDepthwiseRecord* layer, const Sheet* sheet) noexcept nogil:
    cdef Sweep sweep = layer.sweep
    if sweep.taps == 1:
        weigh_sheet_of(layer, sheet, Sweep(taps=1, stride=sweep.stride))
    elif sweep.taps == 3 and sweep.stride == 1:
        weigh_sheet_of(layer, sheet, Sweep(taps=3, stride=1))
    elif sweep.taps == 3:
        weigh_sheet_of(layer, sheet, Sweep(taps=3, stride=2))
    elif sweep.taps == 7:
        weigh_sheet_of(layer, sheet, Sweep(taps=7, stride=1))
    elif sweep.stride == 1:
        weigh_sheet_of(layer, sheet, Sweep(taps=5, stride=1))
    else:
        weigh_sheet_of(layer, sheet, Sweep(taps=5, stride=2))


cdef inline void point_at_pixels(
    const FloatDepthwiseRecord* layer, const uint8_t** table, const uint8_t* source, Block block
) noexcept nogil:
    cdef Axis rows = layer.base.image.rows, columns = layer.base.image.columns
    cdef Py_ssize_t pixel = layer.base.image.pixel_bytes, width = layer.table_width, y, x
    cdef Py_ssize_t top = block.top * rows.stride - rows.before
    cdef Py_ssize_t left = block.left * columns.stride - columns.before
    cdef Py_ssize_t start = clip(-left, 0, width), end = clip(columns.size - left, start, width)
    cdef const uint8_t* padding = layer.padding
    cdef const uint8_t* line
    cdef bint is_inside
    for y in range(top, top + reach(&rows, block.height)):
        is_inside = 0 <= y < rows.size
        for x in range(start if is_inside else end):
            table[x] = padding
        if is_inside:
            line = source + ((block.image * rows.size + y) * columns.size + left + start) * pixel
            for x in range(start, end):
                table[x], line = line, line + pixel
        for x in range(end, width):
            table[x] = padding
        table += width


cdef void compute_float_depthwise_block(
    const void* record, uint8_t** operands, const Block* block, Visit visit, uint8_t* scratch
) noexcept nogil:
    cdef const FloatDepthwiseRecord* layer = <const FloatDepthwiseRecord*>record
    cdef const Epilogue* epilogue = layer.base.epilogue
    cdef Py_ssize_t end = min(visit.end_panel * PANEL, epilogue.channels)
    cdef Py_ssize_t channel = visit.first_panel * PANEL
    cdef Py_ssize_t together = PANEL if PAIRS_VECTORS else LANES
    cdef uint8_t* output = operands[OUTPUT]
    cdef Sheet sheet
    sheet.pixels, sheet.height, sheet.width = <const uint8_t**>scratch, block.height, block.width
    point_at_pixels(layer, sheet.pixels, operands[INPUT], block[0])
    output += first_pixel(&layer.base.image, block) * epilogue.pixel_bytes
    while channel < end:
        sheet.channel_bytes, sheet.channels = 4 * channel, min(end - channel, together)
        sheet.slices = max((end - channel) // together, 1)
        sheet.weights = layer.weights + channel // LANES * layer.step_count * layer.sweep.taps
        sheet.bias, sheet.output = epilogue.bias + channel // LANES, output + 4 * channel
        weigh_sheet(layer, &sheet)
        channel += sheet.slices * together


cdef int taps_at_once(const Axis* columns) noexcept:
    cdef int taps
    if columns.dilation > 1:
        return 1
    for taps in (7, 5, 3):
        if columns.taps % taps == 0 and columns.stride <= (1 if taps == 7 else 2):
            return taps
    return 1


def float_depthwise_tile(Axis columns):
    return long_tile(taps_at_once(&columns))


@cython.final
cdef class FloatDepthwiseWeights(Owner):
    cdef vec* sheets

    def __init__(self, rows, Py_ssize_t taps, Py_ssize_t channels):
        """`rows` yields each tap's weights, as contiguous float32."""
        cdef Py_ssize_t together = PANEL if PAIRS_VECTORS else LANES, tap, first, width
        cdef const float* row
        self.sheets = <vec*>self.allocate(4 * taps * round_up(channels, LANES))
        for tap, array in enumerate(rows):
            row = <float*>address(array, 4 * channels)
            for first from 0 <= first < channels by together:
                width = min(channels - first, together)
                memcpy(
                    self.sheets + first // LANES * taps + tap * vectors_for(width),
                    row + first,
                    4 * width,
                )


@cython.final
cdef class FloatDepthwise(BlockedKernel):
    def __init__(
        self, Image image, FloatDepthwiseWeights weights, FloatEpilogue epilogue, Blocking blocking
    ):
        cdef FloatDepthwiseRecord* layer = <FloatDepthwiseRecord*>self.new_layer(
            sizeof(FloatDepthwiseRecord), compute_float_depthwise_block, &image, blocking, epilogue
        )
        self.link(&layer.weights, weights.sheets)
        self.parts.append(weights)
        self.link(&layer.padding, self.allocate(image.pixel_bytes))
        cdef Axis rows = image.rows, columns = image.columns
        layer.sweep = Sweep(taps=taps_at_once(&columns), stride=columns.stride)
        cdef Py_ssize_t across = columns.taps // layer.sweep.taps, i
        layer.table_width = reach(&columns, blocking.width + SHORT_TILE - 1)  # a tile may overhang
        layer.step_count = rows.taps * across
        cdef Py_ssize_t* steps = <Py_ssize_t*>self.link(
            &layer.steps, self.allocate(layer.step_count * sizeof(Py_ssize_t))
        )
        for i in range(layer.step_count):
            steps[i] = i // across * rows.dilation * layer.table_width
            steps[i] += i % across * layer.sweep.taps * columns.dilation
        self.scratch_bytes = reach(&rows, blocking.height) * layer.table_width * sizeof(void*)
