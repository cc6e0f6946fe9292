# Pools and reductions of float32.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MIN, uint8_t

cdef struct FloatPoolingRecord:
    Image image
    bint average
    float low
    float high
    bint keeps_nan


cdef inline void pool_float_row(
    const FloatPoolingRecord* record, uint8_t** operands, Py_ssize_t unit, bint sums, bint keeps_nan
) noexcept nogil:
    cdef Axis rows = record.image.rows, columns = record.image.columns
    cdef Py_ssize_t size = record.image.pixel_bytes, x, left
    cdef Py_ssize_t top = unit % rows.outputs * rows.stride - rows.before
    cdef uint8_t* out = operands[0] + unit * columns.outputs * size
    cdef FloatFold fold = FloatFold(sums, 1, 0, -keeps_nan, -INFINITY, record.low, record.high)
    cdef Patch patch
    patch.down, patch.across = columns.size * size, size
    patch.height = max(min(top + rows.taps, rows.size) - max(top, 0), 0)
    cdef const uint8_t* line = (
        operands[1] + (unit // rows.outputs * rows.size + max(top, 0)) * patch.down
    )
    for x in range(columns.outputs):
        left = x * columns.stride - columns.before
        patch.width = max(min(left + columns.taps, columns.size) - max(left, 0), 0)
        patch.start, fold.divisor = line + max(left, 0) * size, patch.height * patch.width
        fold_float_patch(<float*>(out + x * size), &patch, 0, size // 4, &fold)


cdef Status run_float_pooling(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatPoolingRecord* record = <const FloatPoolingRecord*>data
    cdef Py_ssize_t unit
    for unit in range(begin, end):
        if record.average:
            pool_float_row(record, operands, unit, True, False)
        elif record.keeps_nan:
            pool_float_row(record, operands, unit, False, True)
        else:
            pool_float_row(record, operands, unit, False, False)
    return OK


@cython.final
cdef class FloatPooling(Kernel):
    """A unit is a row of output pixels."""

    def __init__(self, Image image, bint average, float low, float high, bint keeps_nan):
        cdef FloatPoolingRecord* record = <FloatPoolingRecord*>self.new_record(
            sizeof(FloatPoolingRecord), run_float_pooling
        )
        record.image, record.average, record.low, record.high = image, average, low, high
        record.keeps_nan = keeps_nan
        self.units = image.batch * image.rows.outputs
        self.extents = image_extents(&image, image.pixel_bytes)


cdef struct FloatReduceRecord:
    Reduced shape
    FloatFold fold


cdef Status run_float_reduce(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const FloatReduceRecord* record = <const FloatReduceRecord*>data
    cdef Py_ssize_t count = record.shape.count, inner = record.shape.inner, unit, first
    cdef Py_ssize_t pieces = divide_up(inner, PANEL)
    cdef Patch patch = Patch(start=NULL, height=1, width=count, down=0, across=4 * inner)
    cdef FloatFold fold = record.fold
    cdef float* out = <float*>operands[0]
    cdef const float* source = <float*>operands[1]
    for unit in range(begin, end):
        if inner > 1:
            patch.start = <uint8_t*>(source + unit // pieces * count * inner)
            first = unit % pieces * PANEL
            fold_float_patch(
                out + unit // pieces * inner, &patch, first, min(first + PANEL, inner), &fold
            )
        elif fold.sums:
            out[unit] = sum_floats(source + unit * count, count) / fold.divisor
        else:
            out[unit] = largest_float(source + unit * count, count, &fold)
    return OK


@cython.final
cdef class FloatReduce(Kernel):
    """Along the middle axis. A unit is up to a panel of outputs."""

    def __init__(
        self, Reduced shape, double divisor, bint least=False, float start=0, bint keeps_nan=False
    ):
        """With a divisor it sums; otherwise it finds an extreme, from `start` or its negative."""
        cdef FloatReduceRecord* record = <FloatReduceRecord*>self.new_record(
            sizeof(FloatReduceRecord), run_float_reduce
        )
        record.shape = shape
        record.fold = FloatFold(
            divisor > 0, divisor, INT32_MIN * least, -keeps_nan, start, -INFINITY, INFINITY
        )
        self.units = shape.outer * divide_up(shape.inner, PANEL)
        self.extents = 4 * shape.outer * shape.inner, 4 * shape.outer * shape.count * shape.inner
