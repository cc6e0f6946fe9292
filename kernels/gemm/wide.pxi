# Products of int16 activations, whose sums need 64 bits.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

cdef enum:
    MOST_WIDE_PRODUCTS = 510  # of int16 and int8, whose sum surely fits int32
    WIDEST_RUN = 2 * MOST_WIDE_PRODUCTS  # in bytes

most_wide_products = MOST_WIDE_PRODUCTS

cdef struct WideMatmulRecord:
    const Epilogue* epilogue
    Py_ssize_t rows, depth


cdef void multiply_wide(
    Product product, Py_ssize_t row, Py_ssize_t end, vec* sums, int64_t* carried, int vectors
) noexcept nogil:
    """Takes as many runs at a time as int32 can sum. The total is `carried` plus `sums`."""
    cdef const Run* last = product.runs_end
    cdef Py_ssize_t count = (end - row) * vectors * LANES, size, i
    memset(carried, 0, count * sizeof(int64_t))
    while True:
        product.runs_end, size = product.runs, 0
        while product.runs_end != last and size + run_bytes(product.runs_end) <= WIDEST_RUN:
            size += run_bytes(product.runs_end)
            product.runs_end += 1
        multiply(&product, row, end, sums, vectors, WORDS)
        if product.runs_end == last:
            return
        for i in range(count):
            carried[i] += (<int32_t*>sums)[i]
        product.runs, product.weights = product.runs_end, product.weights + size // 4 * vectors


cdef Status run_wide_matmul(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef WideMatmulRecord layer = (<const WideMatmulRecord*>record)[0]
    cdef const Epilogue* epilogue = layer.epilogue
    cdef Py_ssize_t channels = epilogue.channels, depth = layer.depth, row, panel, k, i
    cdef const int16_t* left
    cdef const int16_t* right
    cdef int64_t totals[PANEL]
    cdef Destination to
    for row in range(begin, end):
        left = <int16_t*>operands[INPUT] + row * depth
        right = <int16_t*>operands[WEIGHTS] + row // layer.rows * depth * channels
        for panel in range(epilogue.panel_count):
            memset(totals, 0, sizeof(totals))
            for k in range(depth):
                for i in range(PANEL):
                    totals[i] += <int32_t>left[k] * right[k * channels + i]
            to = destination(epilogue, operands[OUTPUT] + 2 * row * channels, panel, 1)
            to.carried = totals
            finish_sums(epilogue, epilogue.bias + 2 * panel, panel, &to)
            right += PANEL
    return OK


@cython.final
cdef class WideMatmul(LayerKernel):
    """int16 [images, rows, depth] times int16 [images, depth, channels]. A unit is a row."""

    def __init__(self, Py_ssize_t images, Py_ssize_t rows, Py_ssize_t depth, WideEpilogue epilogue):
        cdef WideMatmulRecord* layer = <WideMatmulRecord*>self.new_record(
            sizeof(WideMatmulRecord), run_wide_matmul
        )
        self.units, layer.rows, layer.depth = images * rows, rows, depth
        cdef dict extents = self.use_epilogue(&layer.epilogue, epilogue, images, self.units)
        extents["input"] = 2 * self.units * depth
        extents["weights"] = images * depth * epilogue.data.pixel_bytes
        self.set_extents(extents)
