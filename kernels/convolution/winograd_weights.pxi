# Winograd's weights. Their transforms take four times the room of float32 taps, and eight times
# that of bytes. So a large layer keeps only its taps, and transforms a panel's as they are used.
#
# A tile's rows of positions are transformed in twos, which share most of their arithmetic.

from libc.stdint cimport INT32_MAX, int32_t, uint8_t

cdef struct WinogradWeights:
    Elements kind  # WORDS or FLOATS
    int side
    Py_ssize_t lane_groups  # of one position
    Py_ssize_t position_vectors  # each has room for two vectors, and starts on another cache set
    const Weights* taps  # with a segment for each; NULL for integers that are `transformed`
    const vec* transformed  # NULL, or [panel][two rows][position][lane group][vector]
    # For integers:
    const vec* centers  # each channel's sum for an input of 128 throughout
    # For floats. An input channel's gain is the largest sum of squares of nine taps that read it.
    const float* gains  # for each input channel, as a share of the largest
    double largest_gain


cdef inline int paired_row(int twos, int second, int side) noexcept nogil:
    """The first and the last row go together, and the others in their order."""
    return 2 * twos - 1 + second if twos else second * (side + 1)


cdef inline void evaluate_taps(
    const vec_float* taps, vec_float* out, float point, float divisor
) noexcept nogil:
    """At a point and at its negative."""
    cdef vec_float even = taps[0] * splat_float(1 / divisor)
    even = add_times(even, point * point / divisor, taps[2])
    out[0] = add_times(even, point / divisor, taps[1])
    out[1] = add_times(even, -point / divisor, taps[1])


cdef inline void transform_taps(const Pixels* taps, Pixels* out, int twos, int side) noexcept nogil:
    """Two values of the transform of three taps. On words it is scaled to whole numbers. The last
    for side 4 should then be 24 * c, but `transform_sums` makes up the factor of 4."""
    cdef Pixels a = taps[0], b = taps[1], c = taps[2]
    cdef float near = NEAR * NEAR, far = FAR * FAR
    if Pixels is vec_float:
        if twos == 0:
            out[0], out[1] = a if side == 2 else a * splat_float(1 / (near * far)), c
        elif side == 2:
            evaluate_taps(taps, out, 1, 2)
        elif twos == 1:
            evaluate_taps(taps, out, NEAR, 2 * near * (near - far))
        else:
            evaluate_taps(taps, out, FAR, 2 * far * (far - near))
    elif twos == 0:
        out[0] = a * as_words(splat_words(2 * side - 2))
        out[1] = c * as_words(splat_words(2 * side - 2))
    elif side == 2:
        out[0] = a + c + b
        out[1] = a + c - b
    elif twos == 1:
        out[0] = (a + c + b) * -4
        out[1] = (a + c - b) * -4
    else:
        out[0] = a + c * 4 + b * 2
        out[1] = a + c * 4 - b * 2


cdef inline vec_words load_taps(
    const Weights* taps, const vec* panel, Py_ssize_t at
) noexcept nogil:
    return load_words(<uint8_t*>panel + at * PANEL) - as_words(splat_words(taps.coding.zero_point))


cdef inline void transform_row(
    const Pixels* row, Pixels* target, Py_ssize_t step, int side
) noexcept nogil:
    cdef Pixels two[2]
    cdef int twos
    for twos in range(side // 2 + 1):
        transform_taps(row, two, twos, side)
        target[paired_row(twos, 0, side) * step] = two[0]
        target[paired_row(twos, 1, side) * step] = two[1]


cdef inline void transform_two_rows(
    const WinogradWeights* weights, Pixels* target, Py_ssize_t panel, int twos, int side
) noexcept nogil:
    cdef Weights taps = weights.taps[0]
    cdef const vec* source = packed_panel(&taps, panel)
    cdef Py_ssize_t size = weights.lane_groups * vectors_for(taps.channels - panel * PANEL), at
    cdef Py_ssize_t step = weights.position_vectors
    cdef Pixels column[3]
    cdef Pixels two[2]
    cdef Pixels rows[6]
    cdef int i, j
    for at in range(size):
        for j in range(3):
            for i in range(3):
                if Pixels is vec_float:
                    column[i] = as_float(source[(3 * i + j) * size + at])
                else:
                    column[i] = load_taps(&taps, source, (3 * i + j) * size + at)
            transform_taps(column, two, twos, side)
            rows[j], rows[3 + j] = two[0], two[1]
        transform_row(rows, target + at, step, side)
        transform_row(&rows[3], target + (side + 2) * step + at, step, side)


cdef inline void transform_weights_of(
    const WinogradWeights* weights, Pixels* target, Py_ssize_t panel, int twos
) noexcept nogil:
    if weights.side == 2:
        transform_two_rows(weights, target, panel, twos, 2)
    elif twos == 0:
        transform_two_rows(weights, target, panel, 0, 4)
    elif twos == 1:
        transform_two_rows(weights, target, panel, 1, 4)
    else:
        transform_two_rows(weights, target, panel, 2, 4)


cdef out_of_line transform_weights(
    const WinogradWeights* weights, vec* target, Py_ssize_t panel, int twos
) noexcept nogil:
    if weights.kind == FLOATS:
        transform_weights_of(weights, <vec_float*>target, panel, twos)
    else:
        transform_weights_of(weights, <vec_words*>target, panel, twos)


cdef inline Py_ssize_t two_rows_vectors(const WinogradWeights* weights) noexcept nogil:
    return 2 * (weights.side + 2) * weights.position_vectors


cdef inline vec* stored_rows(
    const WinogradWeights* weights, Py_ssize_t panel, int twos
) noexcept nogil:
    cdef Py_ssize_t index = panel * (weights.side // 2 + 1) + twos
    return <vec*>weights.transformed + index * two_rows_vectors(weights)


cdef inline const vec* find_rows(
    const WinogradWeights* weights, vec* room, Py_ssize_t panel, int twos
) noexcept nogil:
    if weights.transformed:
        return stored_rows(weights, panel, twos)
    transform_weights(weights, room, panel, twos)
    return room


cdef bint is_exact(const WinogradWeights* weights, Py_ssize_t panel) noexcept nogil:
    """Whether a panel's transforms fit int16, and its sums keep their top bits."""
    cdef const Weights* taps = weights.taps
    cdef int vectors = vectors_for(taps.channels - panel * PANEL), tap, j
    cdef Py_ssize_t size = weights.lane_groups * vectors, at
    cdef vec overflow = splat(0), magnitude, pair, even, odd
    for j in range(vectors):
        magnitude = splat(0)
        for at from j <= at < size by vectors:
            even = odd = splat(0)
            for tap in range(9):
                pair = <vec>load_taps(taps, packed_panel(taps, panel), tap * size + at)
                even = even + max_lanes(pair << 16 >> 16, -(pair << 16 >> 16))
                odd = odd + max_lanes(pair >> 16, -(pair >> 16))
            # Only the transforms that are 16 times a sum of all nine taps can overflow.
            overflow = overflow | (even | odd) >> (11 if weights.side == 4 else 13)
            magnitude = min_lanes(magnitude + even + odd, splat(1 << 30))
        # A sum lies within 128 * magnitude of 128 * total, and keeps 30 bits, or 26 for side 4.
        overflow = overflow | magnitude >> (22 if weights.side == 2 else 18)
    return not max_of_lanes(overflow & INT32_MAX)


cdef class WinogradWeightsOwner(Owner):
    cdef WinogradWeights* data
    cdef readonly bint fits  # false if these weights are too large for this side

    cdef int begin(self, PackedWeights taps, int side) except -1:
        cdef WinogradWeights* data = <WinogradWeights*>self.allocate(sizeof(WinogradWeights))
        self.data, data.kind, data.side, data.taps = data, taps.data.kind, side, taps.data
        data.lane_groups = taps.data.lane_groups // 9
        data.position_vectors = 2 * (data.lane_groups | 1)

    cdef int finish(self, PackedWeights taps, bint transforms) except -1:
        cdef WinogradWeights* data = self.data
        cdef Py_ssize_t count = data.side // 2 + 1, i
        cdef Py_ssize_t size = taps.panel_count * count * two_rows_vectors(data) * VECTOR_BYTES
        if transforms:
            self.link(&data.transformed, self.allocate(size))
            for i in range(taps.panel_count * count):
                transform_weights(data, stored_rows(data, 0, i), i // count, i % count)
        data.taps, self.fits = NULL, True
        if data.kind == FLOATS or not transforms:
            self.link(&data.taps, taps.data)
            self.parts.append(taps)


@cython.final
cdef class IntegerWinogradWeights(WinogradWeightsOwner):
    def __init__(self, PackedWeights taps, int side, bint transforms, totals):
        """`taps` are "narrowed", and `totals` is what packing them gave."""
        cdef Py_ssize_t channels = taps.data.channels, i
        cdef const int32_t* sums = <int32_t*>address(totals, 4 * channels)
        self.begin(taps, side)
        for i in range(taps.panel_count):
            if not is_exact(self.data, i):
                return
        cdef int32_t* centers = <int32_t*>self.link(
            &self.data.centers, self.allocate(4 * round_up(channels, PANEL))
        )
        for i in range(channels):
            centers[i] = 128 * sums[i]
        self.finish(taps, transforms)


@cython.final
cdef class FloatWinogradWeights(WinogradWeightsOwner):
    def __init__(self, PackedWeights taps, int side, bint transforms, list gains):
        self.begin(taps, side)
        cdef Py_ssize_t depth = self.data.lane_groups, i
        cdef float* shares = <float*>self.link(&self.data.gains, self.allocate(4 * depth))
        self.data.largest_gain = max(gains)
        for i in range(depth if self.data.largest_gain else 0):
            shares[i] = gains[i] / self.data.largest_gain
        self.finish(taps, transforms)
