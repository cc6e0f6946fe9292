# Kernels along the middle axis of an 8-bit or a 16-bit tensor seen as [outer, count, inner].

cdef enum:
    INDEX_BITS = 23
    INDEX_MASK = (1 << INDEX_BITS) - 1

cdef struct Reduced:
    Py_ssize_t outer
    Py_ssize_t count
    Py_ssize_t inner


cdef inline int32_t row_maximum(
    const uint8_t* row, Py_ssize_t count, int item_bytes, int flip
) noexcept nogil:
    cdef Py_ssize_t step = VECTOR_BYTES if item_bytes == 1 else LANES
    cdef Py_ssize_t last = (count - 1) // step * step, i
    cdef vec peak
    if item_bytes == 2:
        peak = choose(
            first_lanes(count - last), load_items(row + 2 * last, 2, flip), splat(INT32_MIN)
        )
        for i from 0 <= i < last by LANES:
            peak = max_lanes(peak, load_items(row + 2 * i, 2, flip))
        return max_of_lanes(peak)
    peak = (load(row + last) ^ splat_bytes(flip)) & first_bytes(count - last)
    for i from 0 <= i < last by VECTOR_BYTES:
        peak = max_bytes(peak, load(row + i) ^ splat_bytes(flip))
    peak = max_bytes(peak, peak >> 16)
    return max_of_lanes(max_bytes(peak, peak >> 8) & 255)


cdef inline int32_t row_sum(
    const uint8_t* row, Py_ssize_t count, int item_bytes, int flip
) noexcept nogil:
    cdef Py_ssize_t size = count * item_bytes, last = (size - 1) // VECTOR_BYTES * VECTOR_BYTES, i
    cdef vec ones = splat_bytes(1) if item_bytes == 1 else splat_words(1), sums = splat(0), weights
    cdef vec last_ones = ones & first_bytes(size - last)
    for i from 0 <= i <= last by VECTOR_BYTES:
        weights = last_ones if i == last else ones
        if item_bytes == 1:
            sums = dot_full_bytes(sums, load(row + i) ^ splat_bytes(flip ^ STAGED_CENTER), weights)
        else:
            sums = dot_words(sums, load(row + i), weights)
    return sum_of_lanes(sums) + (STAGED_CENTER * count if item_bytes == 1 else 0)


@cython.final
cdef class Reduce(Kernel):
    """Rescales sums or, with no Scaling, takes extremes. A unit is up to VECTOR_BYTES outputs."""

    cdef Reduced shape
    cdef Coding input, output
    cdef Scaling by
    cdef bint adds
    cdef int inversion  # a minimum is the maximum of values whose bits are inverted

    def __init__(self, Reduced shape, Coding input, Coding output, by=None, bint least=False):
        self.shape, self.input, self.output, self.adds = shape, input, output, by is not None
        self.inversion = least * (255 if input.item_bytes == 1 else -1)
        if self.adds:
            self.by = by
        else:
            self.output.zero_point = 0
        self.units = shape.outer * divide_up(shape.inner, VECTOR_BYTES)
        if shape.inner == 1:
            self.units = divide_up(shape.outer, LANES)
        size = shape.outer * shape.inner * input.item_bytes
        self.extents = size, size * shape.count

    cdef inline void finish(self, uint8_t* out, vec totals, Py_ssize_t count) noexcept nogil:
        if self.adds:
            totals = scale_lanes(
                totals - <int32_t>(self.shape.count * self.input.zero_point), self.by
            )
        store_steps(out, totals ^ self.inversion, &self.output, count)

    cdef inline void reduce_rows(
        self, uint8_t** operands, Py_ssize_t first, int size
    ) noexcept nogil:
        cdef Py_ssize_t count = self.shape.count, rows = min(self.shape.outer - first, LANES), i
        cdef const uint8_t* source = operands[1] + first * count * size
        cdef int flip = self.input.flip ^ self.inversion
        cdef int32_t totals[LANES]
        store(totals, splat(0))
        for i in range(rows):
            if self.adds:
                totals[i] = row_sum(source + i * count * size, count, size, flip)
            else:
                totals[i] = row_maximum(source + i * count * size, count, size, flip)
        self.finish(operands[0] + first * size, load(totals), rows)

    cdef inline void reduce_columns(self, uint8_t** operands, Py_ssize_t unit) noexcept nogil:
        cdef Py_ssize_t inner = self.shape.inner, pieces = divide_up(inner, VECTOR_BYTES)
        cdef Py_ssize_t size = self.input.item_bytes, channel = unit % pieces * VECTOR_BYTES, i
        cdef Patch patch = Patch(
            start=NULL, height=1, width=self.shape.count, down=0, across=inner * size
        )
        cdef uint8_t* out = operands[0] + (unit // pieces * inner + channel) * size
        cdef int flip = self.input.flip ^ self.inversion
        cdef uint8_t peaks[VECTOR_BYTES]
        cdef vec sums[4]
        cdef vec totals
        patch.start = operands[1] + unit // pieces * patch.width * patch.across + channel * size
        for i in range(4):
            sums[i] = splat(0)
        if size == 1 and self.adds:
            sum_patch(&patch, 0, flip, sums)
        elif size == 1:
            store(peaks, patch_maximum(&patch, 0, splat_bytes(flip)))
        for i from 0 <= i < min(inner - channel, VECTOR_BYTES) by LANES:
            if size == 2:
                totals = fold_patch(&patch, 2 * i, flip, self.adds)
            else:
                totals = sums[i // LANES] if self.adds else load_lanes(peaks + i)
            self.finish(out + i * size, totals, inner - channel - i)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t unit
        for unit in range(begin, end):
            if self.shape.inner > 1:
                self.reduce_columns(operands, unit)
            elif self.input.item_bytes == 1:
                self.reduce_rows(operands, unit * LANES, 1)
            else:
                self.reduce_rows(operands, unit * LANES, 2)
        return OK


@cython.final
cdef class ReduceProduct(Kernel):
    """A unit is an output. Each factor brings its `share` of the rescale, a 16-bit multiplier."""

    cdef Reduced shape
    cdef Coding input, output
    cdef Scaling share

    def __init__(self, Reduced shape, Coding input, Coding output, Scaling share):
        self.shape, self.input, self.output, self.share = shape, input, output, share
        self.units = shape.outer * shape.inner
        self.extents = self.units * output.item_bytes, self.units * shape.count * input.item_bytes

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t count = self.shape.count, inner = self.shape.inner, unit, first, i
        cdef int shift = 15 - self.share.exponent
        cdef int64_t product, half = <int64_t>1 << (shift - 1)
        for unit in range(begin, end):
            first, product = unit // inner * count * inner + unit % inner, 1
            for i in range(count + 1):
                if i < count:
                    product *= (
                        read_item(operands[1], first + i * inner, &self.input)
                        - self.input.zero_point
                    )
                if i:
                    product = <int32_t>((product * self.share.mantissa + half) >> shift)
            store_steps(
                operands[0] + unit * self.output.item_bytes, splat(product), &self.output, 1
            )
        return OK


@cython.final
cdef class ArgMax(Kernel):
    """Takes the maximum of keys that hold a value above its index, inverted so that the first wins.

    `flip` makes the wanted value the largest unsigned byte. `count` is under 2**INDEX_BITS.
    """

    cdef Reduced shape
    cdef int flip, index_bytes

    def __init__(self, Reduced shape, int flip, int index_bytes):
        self.shape, self.flip, self.index_bytes, self.units = shape, flip, index_bytes, shape.outer
        self.extents = (
            shape.outer * shape.inner * index_bytes,
            shape.outer * shape.count * shape.inner,
        )

    cdef inline void write(self, uint8_t* out, Py_ssize_t position, int32_t key) noexcept nogil:
        if self.index_bytes == 4:
            (<int32_t*>out)[position] = ~key & INDEX_MASK
        else:
            (<int64_t*>out)[position] = ~key & INDEX_MASK

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t count = self.shape.count, inner = self.shape.inner, unit, i, channel
        cdef Py_ssize_t whole = (count - 1) // LANES * LANES
        cdef int32_t first_tag = self.flip << INDEX_BITS | INDEX_MASK
        cdef vec last_lanes = is_less(lane_numbers(), splat(count - whole)), best, tags
        cdef uint8_t* out = operands[0]
        cdef const uint8_t* source = operands[1] + begin * count * inner
        for unit in range(begin, end):
            if inner == 1:
                tags = first_tag - lane_numbers()
                best = (
                    (load_lanes(source + whole) << INDEX_BITS ^ tags - <int32_t>whole) & last_lanes
                )
                for i from 0 <= i < whole by LANES:
                    best = max_lanes(best, load_lanes(source + i) << INDEX_BITS ^ tags)
                    tags = tags - LANES
                self.write(out, unit, max_of_lanes(best))
            else:
                for channel from 0 <= channel < inner by LANES:
                    best = splat(0)
                    for i in range(count):
                        best = max_lanes(
                            best,
                            load_lanes(source + i * inner + channel) << INDEX_BITS
                            ^ splat(first_tag - i),
                        )
                    for i in range(min(inner - channel, LANES)):
                        self.write(out, unit * inner + channel + i, lane(best, i))
            source += count * inner
        return OK
