# A matrix times one vector. Each weight is read once, so 8-bit weights stay bytes on every build.

from libc.stdint cimport int32_t, uint8_t

cdef enum:
    # One row has too few sums to hide a dot product's latency, so each is split. Where the product
    # takes several instructions, they need the registers and have little latency to hide.
    PARTS = GROUP
    FLOAT_PARTS = 4
    FEWEST_PREFETCHED = 1 << 17  # weights

cdef struct MatrixVectorRecord:
    const Weights* weights
    const Epilogue* epilogue
    uint8_t flip  # of an 8-bit input, to stage it


cdef inline void add_lane_group(
    vec* sums, const uint8_t* values, const vec* weights, Py_ssize_t at, int vectors
) noexcept nogil:
    cdef vec four = load_splat(values + 4 * at)
    cdef int j
    for j in range(vectors):
        sums[j] = dot_full_bytes(sums[j], four, hold(weights[at * vectors + j]))


cdef inline void multiply_vector(
    const uint8_t* values,
    const vec* weights,
    Py_ssize_t lane_groups,
    vec* sums,
    int vectors,
    bint prefetches,
) noexcept nogil:
    cdef vec parts[PARTS][2]
    cdef Py_ssize_t whole = lane_groups // 4 * 4, at
    cdef int i, j
    for j in range(vectors):
        for i in range(PARTS):
            parts[i][j] = splat(0)
    for at from 0 <= at < whole by 4:
        prefetch_ahead(weights + at * vectors, 4 * vectors * prefetches)
        for i in range(4):
            add_lane_group(parts[i % PARTS], values, weights, at + i, vectors)
    for j in range(vectors):
        for i in range(PARTS):
            sums[j] = sums[j] + parts[i][j]
    for i in range(3):
        if whole + i < lane_groups:
            add_lane_group(sums, values, weights, whole + i, vectors)


cdef Status run_matrix_vector(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const MatrixVectorRecord* layer = <const MatrixVectorRecord*>record
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = layer.epilogue
    cdef Py_ssize_t length = weights.length, lane_groups = weights.lane_groups, panel, i
    cdef bint is_large = length * weights.channels >= FEWEST_PREFETCHED
    cdef int32_t term = 0
    cdef vec sums[4]
    cdef Destination to
    cdef Form form
    for i from 0 <= i < length by VECTOR_BYTES:
        store(scratch + i, load(operands[INPUT] + i) ^ splat_bytes(layer.flip))
    for i in range(length if weights.excess else 0):
        term += (scratch[i] ^ STAGED_CENTER) - STAGED_CENTER
    term *= weights.excess

    cdef unsigned rounding = set_rounding_for(epilogue)
    for panel in range(begin, end):
        to, form = destination(epilogue, operands[OUTPUT], panel, 1), panel_form(epilogue, panel)
        for i in range(4):
            sums[i] = epilogue.bias[2 * panel + i % 2] - splat(term)
        if to.width > LANES and is_large:
            multiply_vector(scratch, packed_panel(weights, panel), lane_groups, sums, 2, True)
        elif to.width > LANES:
            multiply_vector(scratch, packed_panel(weights, panel), lane_groups, sums, 2, False)
        else:
            multiply_vector(scratch, packed_panel(weights, panel), lane_groups, sums, 1, False)
        if form == POSITIVE_LINE:
            sums[0] = follow_line(
                sums, &epilogue.rescales[panel].line, &epilogue.limits, 2, POSITIVE_LINE
            )
            store_span(to.start, sums[0], 0, to.width)
        elif form == SIGNED_LINE and not to.table:
            sums[0] = follow_line(
                sums, &epilogue.rescales[panel].line, &epilogue.limits, 2, SIGNED_LINE
            )
            store_span(to.start, sums[0], 0, to.width)
        else:
            to.codings = find_codings(epilogue, operands, 0, 0)
            finish_sums(epilogue, sums, panel, &to)
    restore_rounding(rounding)
    return OK


cdef inline void multiply_float_vector(
    const uint8_t* values,
    const uint8_t* weights,
    Py_ssize_t step,
    Py_ssize_t depth,
    vec* sums,
    int vectors,
    Py_ssize_t ahead,
) noexcept nogil:
    """`step` is the bytes from one value's weights to the next one's. It prefetches those that lie
    `ahead` bytes on, unless that is 0."""
    cdef vec parts[2 * FLOAT_PARTS]
    cdef vec ends[2 * FLOAT_PARTS]
    cdef const uint8_t* end = values + 4 * depth
    cdef vec low = sums[0], high = sums[vectors - 1], value
    cdef int i, j
    for _ in range(depth & (FLOAT_PARTS - 1)):
        value = load_splat(values)
        low = dot_floats(low, value, load(weights))
        if vectors == 2:
            high = dot_floats(high, value, load(weights + VECTOR_BYTES))
        values, weights = values + 4, weights + step
    for i in range(FLOAT_PARTS * vectors):
        ends[i] = low if i == 0 else high if i < vectors else splat(0)
    move_tile(parts, ends, FLOAT_PARTS * vectors)
    while values != end:
        for i in range(FLOAT_PARTS):
            for j from 0 <= j < (vectors * VECTOR_BYTES if ahead else 0) by CACHE_LINE:
                prefetch(weights + ahead + j)
            value = load_splat(values + 4 * i)
            parts[i * vectors] = dot_floats(parts[i * vectors], value, load(weights))
            if vectors == 2:
                parts[2 * i + 1] = dot_floats(parts[2 * i + 1], value, load(weights + VECTOR_BYTES))
            weights += step
        values += 4 * FLOAT_PARTS
    move_tile(ends, parts, FLOAT_PARTS * vectors)
    for j in range(vectors):
        sums[j] = as_bits(
            (as_float(ends[j]) + as_float(ends[vectors + j]))
            + (as_float(ends[2 * vectors + j]) + as_float(ends[3 * vectors + j]))
        )


cdef inline void compute_float_panel(
    const MatrixVectorRecord* layer,
    uint8_t** operands,
    Py_ssize_t image,
    Py_ssize_t panel,
    Py_ssize_t width,
    int vectors,
) noexcept nogil:
    cdef const Weights* weights = layer.weights
    cdef const Epilogue* epilogue = layer.epilogue
    cdef Py_ssize_t first = 4 * PANEL * panel, step = vectors * VECTOR_BYTES
    cdef const uint8_t* matrix
    cdef vec sums[2]
    cdef int j
    if weights.source == PACKED_CONSTANT:
        matrix = <const uint8_t*>packed_panel(weights, panel)
    else:
        matrix, step = operands[WEIGHTS] + image * weights.image_bytes + first, epilogue.pixel_bytes
    for j in range(vectors):
        sums[j] = load(find_bias(epilogue, operands) + first + j * VECTOR_BYTES)
    cdef const uint8_t* values = operands[INPUT] + 4 * image * weights.length
    multiply_float_vector(values, matrix, step, weights.length, sums, vectors, 0)
    cdef uint8_t* target = operands[OUTPUT] + image * epilogue.pixel_bytes + first
    store_floats(target, sums, epilogue.limits.low, epilogue.limits.high, width, vectors)


cdef Status run_float_matrix_vector(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const MatrixVectorRecord* layer = <const MatrixVectorRecord*>record
    cdef Py_ssize_t panels = layer.epilogue.panel_count, channels = layer.epilogue.channels, width
    cdef Py_ssize_t image = begin // panels if begin else 0, panel = begin - image * panels
    for _ in range(end - begin):
        width = min(channels - panel * PANEL, PANEL)
        if width > LANES:
            compute_float_panel(layer, operands, image, panel, width, 2)
        else:
            compute_float_panel(layer, operands, image, panel, width, 1)
        panel += 1
        if panel == panels:
            image, panel = image + 1, 0
    return OK


@cython.final
cdef class MatrixVector(LayerKernel):
    """A unit is a panel of one image, whose input is one row.

    8-bit weights are in the "offset" form, and have one image. float32 weights are packed, or are
    an operand of [depth, channels] for each image, which is read as it lies.
    """

    def __init__(self, Coding coding, WeightsOwner weights, EpilogueOwner epilogue, images=1):
        cdef bint is_float = weights.data.kind == FLOATS
        cdef MatrixVectorRecord* layer = <MatrixVectorRecord*>self.new_record(
            sizeof(MatrixVectorRecord), run_float_matrix_vector if is_float else run_matrix_vector
        )
        layer.flip = coding.flip ^ STAGED_CENTER
        self.link(&layer.weights, weights.data)
        self.parts.append(weights)
        self.units = images * weights.panel_count
        self.scratch_bytes = 0 if is_float else weights.data.length + OVERREAD
        cdef dict extents = self.use_epilogue(&layer.epilogue, epilogue, images, images)
        extents["input"] = images * weights.data.length * coding.item_bytes
        if weights.data.source != PACKED_CONSTANT:
            extents["weights"] = images * weights.data.image_bytes
        self.set_extents(extents)
