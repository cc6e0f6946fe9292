# One row or a few, times constant weights that come from memory, to float32.
#
# The weights are float32, narrow floats, or the int8 of a dynamic range layer. The first and the
# last are in the form that the matrix product reads, so a prefill and a decode share them.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

cdef struct StreamedRecord:
    const Weights* weights
    const Epilogue* epilogue
    Py_ssize_t rows, staged_rows, streams
    Py_ssize_t segment  # in lane groups


cdef inline void add_narrowed_group(
    vec* tile,
    const uint8_t* values,
    Py_ssize_t stride,
    const uint8_t* weights,
    int rows,
    int vectors,
) noexcept nogil:
    cdef vec low = <vec>load_words(weights), high = <vec>load_words(weights + (vectors - 1) * PANEL)
    cdef vec pair
    cdef int row
    for row in range(rows):
        pair = load_splat(values + row * stride)
        tile[row * vectors] = dot_words(tile[row * vectors], pair, low)
        if vectors == 2:
            tile[2 * row + 1] = dot_words(tile[2 * row + 1], pair, high)


cdef inline int multiply_narrowed_tile(
    vec* totals,
    const uint8_t* values,
    Py_ssize_t stride,
    const uint8_t* weights,
    Py_ssize_t lane_groups,
    int rows,
    int vectors,
) noexcept nogil:
    cdef const uint8_t* end = values + 4 * lane_groups
    cdef vec tile[2 * STREAMED_ROWS]
    cdef int i
    move_tile(tile, totals, rows * vectors)
    if lane_groups & 1:
        add_narrowed_group(tile, values, stride, weights, rows, vectors)
        values, weights = values + 4, weights + vectors * PANEL
    while values != end:
        prefetch_ahead(weights, vectors)
        for i in range(2):
            add_narrowed_group(tile, values, stride, weights, rows, vectors)
            values, weights = values + 4, weights + vectors * PANEL
    move_tile(totals, tile, rows * vectors)
    return rows


cdef inline void multiply_narrowed(
    vec* totals,
    const uint8_t* values,
    Py_ssize_t stride,
    const uint8_t* weights,
    Py_ssize_t lane_groups,
    int rows,
    int vectors,
) noexcept nogil:
    """The weights keep their zero point, which the sums began without."""
    cdef int done
    while rows:
        if vectors == 1:
            done = multiply_narrowed_tile(totals, values, stride, weights, lane_groups, 1, 1)
        elif rows == 4:
            done = multiply_narrowed_tile(totals, values, stride, weights, lane_groups, 4, 2)
        elif rows >= 2:
            done = multiply_narrowed_tile(totals, values, stride, weights, lane_groups, 2, 2)
        else:
            done = multiply_narrowed_tile(totals, values, stride, weights, lane_groups, 1, 2)
        totals, values, rows = totals + done * vectors, values + done * stride, rows - done


cdef out_of_line multiply_segment(
    const Weights* weights,
    vec* totals,
    const uint8_t* staged,
    int rows,
    Py_ssize_t panel,
    Py_ssize_t first,
    Py_ssize_t count,
) noexcept nogil:
    """Adds `count` lane groups of a packed or a narrowed panel."""
    cdef int vectors = vectors_for(weights.channels - panel * PANEL), row
    cdef Py_ssize_t stride = 4 * weights.lane_groups
    cdef const vec* at = packed_panel(weights, panel)
    staged += 4 * first
    if GROUP == 2 and weights.source == NARROWED_CONSTANT:
        at += first * vectors // 2
        multiply_narrowed(totals, staged, stride, <const uint8_t*>at, count, rows, vectors)
        return
    at += first * vectors
    for row in range(rows):
        if weights.kind == FLOATS and vectors == 2:  # its loads come so fast that prefetches cost
            multiply_float_vector(staged, <uint8_t*>at, 4 * PANEL, count, totals, 2, 0)
        elif weights.kind == FLOATS:
            multiply_float_vector(staged, <uint8_t*>at, 4 * LANES, count, totals, 1, 0)
        elif vectors == 2:
            multiply_vector(staged, at, count, totals, 2, True)
        else:
            multiply_vector(staged, at, count, totals, 1, False)
        staged, totals = staged + stride, totals + vectors


cdef inline int32_t stage_streamed_row(
    const Weights* weights, uint8_t* target, const uint8_t* source
) noexcept nogil:
    """Returns what narrowed weights' zero point adds to the row's sums. Integers may be written a
    vector too far; what follows a row of them meets weights of 0."""
    cdef Py_ssize_t length = weights.length, i
    cdef vec totals = splat(0), words
    if weights.kind == FLOATS:
        memcpy(target, source, 4 * length)
        memset(target + 4 * length, 0, 4 * (weights.lane_groups - length))
    elif weights.kind == BYTES:
        for i from 0 <= i < length by VECTOR_BYTES:
            store(target + i, load(source + i) ^ splat_bytes(STAGED_CENTER))
    else:
        for i from 0 <= i < length by PANEL:
            words = <vec>load_words(source + i)
            if length - i < PANEL:
                words = words & first_bytes(2 * (length - i))
            store(target + 2 * i, words)
            totals = dot_words(totals, words, splat_words(weights.coding.zero_point))
    return sum_of_lanes(totals)


cdef inline void begin_streamed_panel(
    const StreamedRecord* layer,
    uint8_t** operands,
    vec* totals,
    Py_ssize_t panel,
    const int32_t* terms,
) noexcept nogil:
    cdef const Epilogue* epilogue = layer.epilogue
    cdef const uint8_t* bias = find_bias(epilogue, operands) + 4 * PANEL * panel
    cdef int vectors = vectors_for(epilogue.channels - panel * PANEL), row, j
    if layer.weights.source == NARROW_FLOAT_CONSTANT:
        vectors = 2
    prefetch_panel_constants(epilogue, panel + 1)
    for row in range(layer.staged_rows):
        for j in range(vectors):
            totals[row * vectors + j] = load(bias + j * VECTOR_BYTES) - splat(terms[row])


cdef inline void finish_streamed_panel(
    const StreamedRecord* layer, uint8_t** operands, vec* totals, Py_ssize_t panel
) noexcept nogil:
    cdef Destination to = destination(layer.epilogue, operands[OUTPUT], panel, layer.rows)
    cdef int row
    to.codings = find_codings(layer.epilogue, operands, 0, 0)
    if layer.weights.source == NARROW_FLOAT_CONSTANT and to.width <= LANES:
        for row in range(layer.rows):
            totals[row] = totals[2 * row]
    finish_sums(layer.epilogue, totals, panel, &to)


cdef Status run_streamed_product(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const StreamedRecord* layer = <const StreamedRecord*>record
    cdef const Weights* weights = layer.weights
    cdef bint is_narrow = weights.source == NARROW_FLOAT_CONSTANT
    cdef Py_ssize_t groups = weights.lane_groups, turns = divide_up(end - begin, layer.streams)
    cdef Py_ssize_t row_bytes = weights.length * (4 if weights.kind == FLOATS else 1)
    cdef Py_ssize_t turn, first, count, panel
    cdef int rows = layer.rows, streams, stream, row
    cdef int32_t terms[STREAMED_ROWS]
    cdef vec totals[STREAMS][2 * STREAMED_ROWS]
    cdef vec* sums
    for panel from begin <= panel < end by turns:
        prefetch_panel_constants(layer.epilogue, panel)
        if not is_narrow:
            prefetch_ahead(<uint8_t*>packed_panel(weights, panel) - BYTES_AHEAD, 8)
    for row in range(layer.staged_rows):
        terms[row] = stage_streamed_row(
            weights, scratch + 4 * groups * row, operands[INPUT] + min(row, rows - 1) * row_bytes
        )
    for turn in range(begin, begin + turns):
        streams = divide_up(end - turn, turns)
        for stream in range(streams):
            begin_streamed_panel(layer, operands, totals[stream], turn + stream * turns, terms)
        for first from 0 <= first < groups by layer.segment:
            count = min(groups - first, layer.segment)
            for stream in range(streams):
                panel, sums = turn + stream * turns, totals[stream]
                if is_narrow:
                    multiply_narrow_floats(weights, sums, scratch, rows, panel, first, count)
                else:
                    multiply_segment(weights, sums, scratch, rows, panel, first, count)
        for stream in range(streams):
            finish_streamed_panel(layer, operands, totals[stream], turn + stream * turns)
    return OK


@cython.final
cdef class StreamedProduct(LayerKernel):
    """A unit is a panel. int8 weights have no zero point, and their input is what QuantizeRows
    writes. If it `spreads` its reads, they are in several streams."""

    def __init__(self, Py_ssize_t rows, WeightsOwner weights, EpilogueOwner epilogue, bint spreads):
        cdef StreamedRecord* layer = <StreamedRecord*>self.new_record(
            sizeof(StreamedRecord), run_streamed_product
        )
        if not 0 < rows <= STREAMED_ROWS:
            raise BufferError(f"a streamed product cannot have {rows} rows")
        layer.rows = layer.staged_rows = rows
        layer.streams = STREAMS if spreads else 1
        layer.segment = SEGMENT_VECTORS if weights.is_narrowed else SEGMENT_VECTORS // 2
        if weights.data.source == NARROW_FLOAT_CONSTANT:
            layer.staged_rows += rows == 3
            layer.segment = SEGMENT_VECTORS * 16 // weights.data.bits
        self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        self.units = weights.panel_count
        self.scratch_bytes = 4 * weights.data.lane_groups * layer.staged_rows + OVERREAD
        cdef dict extents = self.use_epilogue(&layer.epilogue, epilogue, 1, rows)
        extents["input"] = rows * weights.data.length * (4 if weights.data.kind == FLOATS else 1)
        self.set_extents(extents)
