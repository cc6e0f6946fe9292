# Sums, extremes and products along the middle axis of an 8-bit or a 16-bit tensor.

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct ReduceRecord:
    Reduced shape
    Coding input
    Coding output
    Scaling by
    bint adds
    int inversion  # a minimum is the maximum of values whose bits are inverted


cdef inline void store_totals(
    const ReduceRecord* record, uint8_t* out, vec totals, Py_ssize_t count
) noexcept nogil:
    if record.adds:
        totals = totals - <int32_t>(record.shape.count * record.input.zero_point)
        totals = scale_lanes(totals, record.by)
    store_steps(out, totals ^ record.inversion, &record.output, count)


cdef inline void reduce_rows(
    const ReduceRecord* record, uint8_t** operands, Py_ssize_t first, int size
) noexcept nogil:
    cdef Py_ssize_t count = record.shape.count, rows = min(record.shape.outer - first, LANES), i
    cdef const uint8_t* source = operands[1] + first * count * size
    cdef int flip = record.input.flip ^ record.inversion
    cdef int32_t totals[LANES]
    store(totals, splat(0))
    for i in range(rows):
        if record.adds:
            totals[i] = row_sum(source + i * count * size, count, size, flip)
        else:
            totals[i] = row_maximum(source + i * count * size, count, size, flip)
    store_totals(record, operands[0] + first * size, load(totals), rows)


cdef inline void reduce_columns(
    const ReduceRecord* record, uint8_t** operands, Py_ssize_t unit
) noexcept nogil:
    cdef Py_ssize_t inner = record.shape.inner, pieces = divide_up(inner, VECTOR_BYTES)
    cdef Py_ssize_t size = record.input.item_bytes, channel = unit % pieces * VECTOR_BYTES, i
    cdef Patch patch = Patch(
        start=NULL, height=1, width=record.shape.count, down=0, across=inner * size
    )
    cdef uint8_t* out = operands[0] + (unit // pieces * inner + channel) * size
    cdef int flip = record.input.flip ^ record.inversion
    cdef uint8_t peaks[VECTOR_BYTES]
    cdef vec sums[4]
    cdef vec totals
    patch.start = operands[1] + unit // pieces * patch.width * patch.across + channel * size
    for i in range(4):
        sums[i] = splat(0)
    if size == 1 and record.adds:
        sum_patch(&patch, 0, flip, sums)
    elif size == 1:
        store(peaks, patch_maximum(&patch, 0, splat_bytes(flip)))
    for i from 0 <= i < min(inner - channel, VECTOR_BYTES) by LANES:
        if size == 2:
            totals = fold_patch(&patch, 2 * i, flip, record.adds)
        else:
            totals = sums[i // LANES] if record.adds else load_lanes(peaks + i)
        store_totals(record, out + i * size, totals, inner - channel - i)


cdef Status run_reduce(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ReduceRecord* record = <const ReduceRecord*>data
    cdef Py_ssize_t unit
    for unit in range(begin, end):
        if record.shape.inner > 1:
            reduce_columns(record, operands, unit)
        elif record.input.item_bytes == 1:
            reduce_rows(record, operands, unit * LANES, 1)
        else:
            reduce_rows(record, operands, unit * LANES, 2)
    return OK


@cython.final
cdef class Reduce(Kernel):
    """Rescales sums or, with no Scaling, takes extremes. A unit is up to VECTOR_BYTES outputs."""

    def __init__(self, Reduced shape, Coding input, Coding output, by=None, bint least=False):
        cdef ReduceRecord* record = <ReduceRecord*>self.new_record(sizeof(ReduceRecord), run_reduce)
        record.shape, record.input, record.output = shape, input, output
        record.adds = by is not None
        record.inversion = least * (255 if input.item_bytes == 1 else -1)
        if record.adds:
            record.by = by
        else:
            record.output.zero_point = 0
        self.units = shape.outer * divide_up(shape.inner, VECTOR_BYTES)
        if shape.inner == 1:
            self.units = divide_up(shape.outer, LANES)
        size = shape.outer * shape.inner * input.item_bytes
        self.extents = size, size * shape.count


cdef struct ReduceProductRecord:
    Reduced shape
    Coding input
    Coding output
    Scaling share


cdef Status run_reduce_product(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const ReduceProductRecord* record = <const ReduceProductRecord*>data
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, unit, first, i
    cdef int shift = 15 - record.share.exponent
    cdef int64_t product, half = <int64_t>1 << (shift - 1)
    cdef const Coding* input = &record.input
    for unit in range(begin, end):
        first, product = unit // inner * count * inner + unit % inner, 1
        for i in range(count + 1):
            if i < count:
                product *= read_item(operands[1], first + i * inner, input) - input.zero_point
            if i:
                product = <int32_t>((product * record.share.mantissa + half) >> shift)
        store_steps(
            operands[0] + unit * record.output.item_bytes, splat(product), &record.output, 1
        )
    return OK


@cython.final
cdef class ReduceProduct(Kernel):
    """A unit is an output. Each factor brings its `share` of the rescale, a 16-bit multiplier."""

    def __init__(self, Reduced shape, Coding input, Coding output, Scaling share):
        cdef ReduceProductRecord* record = <ReduceProductRecord*>self.new_record(
            sizeof(ReduceProductRecord), run_reduce_product
        )
        record.shape, record.input, record.output, record.share = shape, input, output, share
        self.units = shape.outer * shape.inner
        self.extents = self.units * output.item_bytes, self.units * shape.count * input.item_bytes
