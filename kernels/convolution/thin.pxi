# A float32 convolution with so few output channels that they would waste much of a tile.
#
# Each channel takes `fold` adjacent lanes, and a step multiplies that many inputs at once. The
# lanes are then added up in pairs, which leaves a tile's pixels side by side, as they are stored.

from libc.stdint cimport uint8_t
from libc.string cimport memcpy

cdef enum:
    THIN_ROWS = 8
    MOST_THIN_VECTORS = 3

cdef struct Folding:
    int fold
    int vectors

cdef struct ThinWeights:
    Folding folding
    Py_ssize_t length  # of a segment
    const vec* steps  # [segment][step][vector][channel][input]

cdef struct ThinRecord:
    StagedLayer staging
    const ThinWeights* weights
    const Py_ssize_t* segment_starts
    Py_ssize_t segments
    const vec* bias  # for a tile's pixels, side by side


cdef inline Folding folding_for(Py_ssize_t channels) noexcept nogil:
    """Its `fold` is 1 if they are too many. Where loads are slow, two vectors halve them."""
    cdef Folding folding = Folding(fold=1, vectors=1)
    if LANES == 16 and 16 < channels <= 24:
        return Folding(fold=2, vectors=3)
    folding.vectors = 2 if LANES == 16 and channels > 2 else 1
    while folding.fold < 8 and 2 * folding.fold * channels <= folding.vectors * LANES:
        folding.fold *= 2
    return folding


cdef inline void add_folded(
    vec* tile, const uint8_t** starts, Py_ssize_t at, const vec* weights, vec mask, Folding by
) noexcept nogil:
    cdef vec held[MOST_THIN_VECTORS]
    cdef vec inputs
    cdef int i
    move_tile(held, weights, by.vectors)
    for i in range(THIN_ROWS):
        inputs = load_repeated(starts[i] + at, by.fold) & mask
        tile[i * by.vectors] = dot_floats(tile[i * by.vectors], inputs, held[0])
        if by.vectors > 1:
            tile[i * by.vectors + 1] = dot_floats(tile[i * by.vectors + 1], inputs, held[1])
        if by.vectors > 2:
            tile[3 * i + 2] = dot_floats(tile[3 * i + 2], inputs, held[2])


cdef inline void multiply_thin_tile(
    const ThinRecord* layer, const uint8_t** starts, vec* sums, Folding by
) noexcept nogil:
    cdef vec tile[THIN_ROWS * MOST_THIN_VECTORS]
    cdef const vec* weights = layer.weights.steps
    cdef Py_ssize_t rest = layer.weights.length % by.fold, segment, at, end
    # What follows a segment could be NaN, which a weight of 0 would not hide.
    cdef vec inside = is_less(lane_numbers() & (by.fold - 1), splat(rest))
    clear_tile(tile, THIN_ROWS * by.vectors)
    for segment in range(layer.segments):
        at = layer.segment_starts[segment]
        end = at + 4 * (layer.weights.length - rest)
        while at != end:
            add_folded(tile, starts, at, weights, splat(-1), by)
            at, weights = at + 4 * by.fold, weights + by.vectors
        if rest:
            add_folded(tile, starts, at, weights, inside, by)
            weights += by.vectors
    move_tile(sums, tile, THIN_ROWS * by.vectors)


cdef inline void add_up_pairs(vec* sums, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        sums[i] = add_pairs(sums[2 * i], sums[2 * i + 1])


cdef inline void multiply_thin_rows(
    const ThinRecord* layer, const uint8_t* staged, uint8_t* output, Py_ssize_t rows, Folding by
) noexcept nogil:
    cdef const Epilogue* epilogue = layer.staging.base.epilogue
    cdef const Py_ssize_t* offsets = layer.staging.row_offsets
    cdef Py_ssize_t pixel = epilogue.pixel_bytes, padded = by.vectors * VECTOR_BYTES // by.fold, row
    cdef int count = THIN_ROWS * by.vectors // by.fold, i
    cdef const uint8_t* starts[THIN_ROWS]
    cdef vec sums[THIN_ROWS * MOST_THIN_VECTORS]
    cdef vec spare[THIN_ROWS * MOST_THIN_VECTORS]
    cdef uint8_t* target
    cdef vec_float low, high
    for row from 0 <= row < rows by THIN_ROWS:
        for i in range(THIN_ROWS):
            starts[i] = staged + offsets[min(row + i, rows - 1)]
        multiply_thin_tile(layer, starts, sums, by)
        add_up_pairs(sums, THIN_ROWS * by.vectors // 2)
        if by.fold >= 4:
            add_up_pairs(sums, THIN_ROWS * by.vectors // 4)
        if by.fold == 8:
            add_up_pairs(sums, by.vectors)
        low, high = as_float(epilogue.limits.low), as_float(epilogue.limits.high)
        target = output if pixel == padded and row + THIN_ROWS <= rows else <uint8_t*>spare
        for i in range(count):
            sums[i] = as_bits(as_float(sums[i]) + as_float(layer.bias[i]))
        for i in range(count):
            store(target + i * VECTOR_BYTES, as_bits(clamp_float(as_float(sums[i]), low, high)))
        if target != output:
            copy_thin_rows(output, target, min(rows - row, THIN_ROWS), pixel, padded)
        output += THIN_ROWS * pixel


cdef out_of_line copy_thin_rows(
    uint8_t* target, const uint8_t* source, Py_ssize_t rows, Py_ssize_t pixel, Py_ssize_t padded
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        copy_bytes(target + row * pixel, source + row * padded, pixel)


cdef void compute_thin_block(
    const void* record, uint8_t** operands, const Block* block, Visit visit, uint8_t* scratch
) noexcept nogil:
    cdef const ThinRecord* layer = <const ThinRecord*>record
    cdef const BlockedLayer* base = &layer.staging.base
    cdef const uint8_t* staged = stage_block(&layer.staging, operands, block, scratch)
    cdef uint8_t* output = operands[OUTPUT]
    cdef Py_ssize_t rows = block.height * block.width
    cdef Folding by = layer.weights.folding
    output += first_pixel(&base.image, block) * base.epilogue.pixel_bytes
    if LANES == 16 and by.vectors == 3:
        multiply_thin_rows(layer, staged, output, rows, Folding(fold=2, vectors=3))
    elif by.fold == 2:
        multiply_thin_rows(layer, staged, output, rows, Folding(fold=2, vectors=1 + LANES // 16))
    elif by.fold == 4 or LANES == 4:
        multiply_thin_rows(layer, staged, output, rows, Folding(fold=4, vectors=1 + LANES // 16))
    elif LANES == 16 and by.vectors == 2:
        multiply_thin_rows(layer, staged, output, rows, Folding(fold=8, vectors=2))
    else:
        multiply_thin_rows(layer, staged, output, rows, Folding(fold=8, vectors=1))


def thin_fold(Py_ssize_t channels):
    return folding_for(channels).fold


@cython.final
cdef class FoldedWeights(Owner):
    cdef ThinWeights* data

    def __init__(self, pieces, shape):
        """`pieces` and `shape` are as for PackedWeights."""
        cdef Py_ssize_t channels = shape[0], segments = shape[1], length = shape[2]
        cdef Folding by = folding_for(channels)
        cdef Py_ssize_t step = by.vectors * LANES, channel, segment, i
        cdef Py_ssize_t segment_floats = divide_up(length, by.fold) * step
        self.data = <ThinWeights*>self.allocate(sizeof(ThinWeights))
        self.data.folding, self.data.length = by, length
        cdef float* steps = <float*>self.link(
            &self.data.steps, self.allocate(4 * segments * segment_floats)
        )
        cdef ChannelReader reader = ChannelReader(pieces, 4 * segments * length)
        cdef const float* source
        cdef float* target
        for channel in range(channels):
            source = <const float*>reader.next_channel()
            for segment in range(segments):
                target = steps + segment * segment_floats + channel * by.fold
                for i in range(length):
                    target[i // by.fold * step + i % by.fold] = source[segment * length + i]


@cython.final
cdef class ThinConvolution(StagedKernel):
    def __init__(
        self,
        Image image,
        Coding coding,
        FoldedWeights weights,
        FloatEpilogue epilogue,
        Blocking blocking,
        bint gather,
    ):
        """The weights have a segment for each row of taps, or for each tap."""
        cdef ThinRecord* layer = <ThinRecord*>self.new_layer(
            sizeof(ThinRecord), compute_thin_block, &image, blocking, epilogue
        )
        layer.staging.base.parts, self.units = 1, count_blocks(&image, &blocking)
        self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        cdef Py_ssize_t window = image.rows.taps * image.columns.taps * image.pixel_bytes // 4, i
        layer.segments = window // weights.data.length
        cdef tuple starts = self.plan_staging(coding, FLOATS, gather, layer.segments, 0)
        cdef Py_ssize_t* table = <Py_ssize_t*>self.link(
            &layer.segment_starts, self.allocate(layer.segments * sizeof(Py_ssize_t))
        )
        for i in range(layer.segments):
            table[i] = starts[i]
        cdef Folding by = weights.data.folding
        cdef Py_ssize_t padded = by.vectors * VECTOR_BYTES // by.fold
        cdef uint8_t* bias = <uint8_t*>self.link(&layer.bias, self.allocate(THIN_ROWS * padded))
        for i in range(THIN_ROWS):
            memcpy(bias + i * padded, epilogue.data.bias, epilogue.data.pixel_bytes)
