# Reductions of int32 and int64, the product of float32, and CUMSUM, along the middle axis.
#
# Values are taken in order. A unit is up to STRIP_COLUMNS columns of one outer index.

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef enum:
    STRIP_COLUMNS = 64

cdef enum Accumulation:
    ACCUMULATE_SUM
    ACCUMULATE_MEAN
    ACCUMULATE_PRODUCT
    ACCUMULATE_MAX
    ACCUMULATE_MIN

cdef list ACCUMULATIONS = "REDUCE_SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN".split()

cdef struct AccumulateRecord:
    Reduced shape
    int item_bytes
    bint are_floats
    Accumulation accumulation
    bint exclusive  # this and the next are CUMSUM's
    bint reverse

cdef struct Strip:  # where a unit lies, in items
    Py_ssize_t input
    Py_ssize_t output  # of a reduction
    Py_ssize_t width

ctypedef fused Number:
    int32_t
    int64_t
    float


cdef inline Strip strip_of(const Reduced* shape, Py_ssize_t unit) noexcept nogil:
    if shape.inner == 1:  # saves a division for each row
        return Strip(unit * shape.count, unit, 1)
    cdef Py_ssize_t strips = divide_up(shape.inner, STRIP_COLUMNS)
    cdef Py_ssize_t first = unit // strips * shape.inner, column = unit % strips * STRIP_COLUMNS
    return Strip(
        first * shape.count + column, first + column, min(shape.inner - column, STRIP_COLUMNS)
    )


cdef inline int64_t accumulate_column(
    const Item* values, Py_ssize_t count, Py_ssize_t step, Accumulation accumulation
) noexcept nogil:
    cdef int64_t total = values[0]
    cdef Py_ssize_t i
    if accumulation == ACCUMULATE_PRODUCT:
        for i in range(1, count):
            total *= values[i * step]
    elif accumulation == ACCUMULATE_MAX:
        for i in range(1, count):
            total = max(total, values[i * step])
    elif accumulation == ACCUMULATE_MIN:
        for i in range(1, count):
            total = min(total, values[i * step])
    else:
        for i in range(1, count):
            total += values[i * step]
    return total // count if accumulation == ACCUMULATE_MEAN else total  # toward zero


cdef inline float product_of_column(
    const float* values, Py_ssize_t count, Py_ssize_t step
) noexcept nogil:
    cdef double total = 1
    cdef Py_ssize_t i
    for i in range(count):
        total *= values[i * step]
    return total


cdef Status run_accumulate(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const AccumulateRecord* record = <const AccumulateRecord*>data
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, unit, column, at, to
    cdef Strip strip
    for unit in range(begin, end):
        strip = strip_of(&record.shape, unit)
        for column in range(strip.width):
            at, to = strip.input + column, strip.output + column
            if record.are_floats:
                (<float*>operands[0])[to] = product_of_column(
                    <float*>operands[1] + at, count, inner
                )
            elif record.item_bytes == 4:
                (<int32_t*>operands[0])[to] = <int32_t>accumulate_column[int32_t](
                    <int32_t*>operands[1] + at, count, inner, record.accumulation
                )
            else:
                (<int64_t*>operands[0])[to] = accumulate_column[int64_t](
                    <int64_t*>operands[1] + at, count, inner, record.accumulation
                )
    return OK


cdef inline void sum_strip(
    const AccumulateRecord* record, Number* out, const Number* values, Py_ssize_t width
) noexcept nogil:
    """The first sum is the first value itself, so that -0.0 stays."""
    cdef Py_ssize_t count = record.shape.count, step = record.shape.inner, i, column
    cdef Number total
    if record.reverse:
        out, values, step = out + (count - 1) * step, values + (count - 1) * step, -step
    if record.exclusive:
        for column in range(width):
            out[column] = 0
        if count == 1:
            return
        out, count = out + step, count - 1
    for column in range(width):
        out[column] = values[column]
    if width == 1:
        total = values[0]
        for i in range(1, count):
            total += values[i * step]
            out[i * step] = total
        return
    for i in range(1, count):
        for column in range(width):
            out[i * step + column] = out[(i - 1) * step + column] + values[i * step + column]


cdef Status run_cumulative_sum(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const AccumulateRecord* record = <const AccumulateRecord*>data
    cdef Py_ssize_t unit
    cdef uint8_t* out
    cdef const uint8_t* values
    cdef Strip strip
    for unit in range(begin, end):
        strip = strip_of(&record.shape, unit)
        out = operands[0] + strip.input * record.item_bytes
        values = operands[1] + strip.input * record.item_bytes
        if record.are_floats:
            sum_strip[float](record, <float*>out, <const float*>values, strip.width)
        elif record.item_bytes == 4:
            sum_strip[int32_t](record, <int32_t*>out, <const int32_t*>values, strip.width)
        else:
            sum_strip[int64_t](record, <int64_t*>out, <const int64_t*>values, strip.width)
    return OK


@cython.final
cdef class Accumulate(Kernel):
    """`name` is the operation's. The middle axis is not empty."""

    def __init__(
        self, Reduced shape, str name, item_bytes, are_floats, exclusive=False, reverse=False
    ):
        cdef bint is_running = name == "CUMSUM"
        cdef AccumulateRecord* record = <AccumulateRecord*>self.new_record(
            sizeof(AccumulateRecord), run_cumulative_sum if is_running else run_accumulate
        )
        record.shape, record.item_bytes, record.are_floats = shape, item_bytes, are_floats
        record.exclusive, record.reverse = exclusive, reverse
        if not is_running:
            record.accumulation = <Accumulation><int>ACCUMULATIONS.index(name)
        self.units = shape.outer * divide_up(shape.inner, STRIP_COLUMNS)
        size = shape.outer * shape.inner * item_bytes
        self.extents = size * (shape.count if is_running else 1), size * shape.count
