# Computes again, by the direct product, the float32 tiles that Winograd's method may have got too
# far wrong.
#
# A tile's error grows with the root of its energy, whatever its outputs are. It is allowed to reach
# 1e-4 of the image's largest output. But a later operation may clamp that output, and the errors
# around it would then stand out. So a tile whose energy is an outlier is held to 1e-4 of a typical
# pixel's largest output instead. A NaN or an infinity in a tile makes its energy not finite, so the
# tile is computed again, and only the windows that hold that value are affected.

from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

cdef enum:
    REPAIRED_AT_ONCE = 12  # tiles, which share each panel of weights
    OUTLIER_RATIO = 64  # of energies

cdef extern from *:
    const double FLOAT_TOLERANCE "1e-4"
    const double ROUNDING_ERROR "0x1p-24"
    const double HIGHEST_PEAK "1e30"  # above it, the transforms might overflow

cdef struct RepairRecord:
    const WinogradRecord* layer
    double error_ratio  # to the root of the energy
    Py_ssize_t tile_bytes, staged_at
    const Py_ssize_t* row_offsets
    Run runs[3]


cdef float geometric_mean(
    const float* values, Py_ssize_t count, Py_ssize_t step, float most
) noexcept nogil:
    """Of those above 0 and up to `most`, or 0. A float's bits are nearly its logarithm."""
    cdef int64_t total = 0, counted = 0
    cdef Py_ssize_t i
    for i in range(count):
        if 0 < values[i * step] <= most:
            total, counted = total + (<const int32_t*>values)[i * step], counted + 1
    cdef int32_t bits = total // max(counted, 1)
    return (<float*>&bits)[0]


cdef double typical(const float* values, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Outliers raise the mean of all the values, but not that of those below it."""
    return geometric_mean(values, count, step, geometric_mean(values, count, step, FLT_MAX))


cdef double energy_for(const RepairRecord* repair, double peak) noexcept nogil:
    """At which the error may be the tolerated share of `peak`."""
    cdef double root = FLOAT_TOLERANCE * min(peak, HIGHEST_PEAK) / repair.error_ratio
    return root * root


cdef double most_energy(const RepairRecord* repair, float* survey, Py_ssize_t tiles) noexcept nogil:
    """The most that a tile of this image may have. It merges each tile's peaks into one."""
    cdef Py_ssize_t step = repair.layer.survey_step, tile, i
    cdef float largest = 0, peak
    for tile in range(tiles):
        peak = 0
        for i in range(1, step):
            peak = max(peak, survey[tile * step + i])
        peak -= repair.error_ratio * sqrt(survey[tile * step])  # that much may be error
        survey[tile * step + 1] = peak = peak if 0 < peak <= FLT_MAX else 0
        largest = max(largest, peak)
    if not largest:
        return 0
    cdef double limit = min(
        energy_for(repair, largest),
        max(
            energy_for(repair, typical(survey + 1, tiles, step)),
            OUTLIER_RATIO * typical(survey, tiles, step),
        ),
        FLT_MAX,
    )
    return limit if limit >= FLT_MIN else -1  # smaller squares may have vanished


cdef void copy_tile_pixels(
    const WinogradRecord* layer, uint8_t* target, const uint8_t* source, Py_ssize_t tile
) noexcept nogil:
    cdef const uint8_t* pixels[MAX_SPAN * MAX_SPAN]
    cdef Py_ssize_t pixel = layer.image.pixel_bytes
    cdef int span = layer.side + 2, i
    find_tile_pixels(layer, pixels, source, tile, layer.side)
    for i in range(span * span):
        memcpy(target + i * pixel, pixels[i // span * MAX_SPAN + i % span], pixel)


cdef void repair_tiles(
    const RepairRecord* repair,
    uint8_t** operands,
    const Py_ssize_t* tiles,
    Py_ssize_t count,
    uint8_t* scratch,
) noexcept nogil:
    cdef const WinogradRecord* layer = repair.layer
    cdef Py_ssize_t area = layer.side * layer.side, panel, i
    cdef uint8_t* staged = scratch + repair.staged_at
    cdef vec* sums = <vec*>scratch
    cdef int vectors
    cdef Product product
    for i in range(count):
        copy_tile_pixels(layer, staged + i * repair.tile_bytes, operands[INPUT], tiles[i])
    product.staged, product.row_offsets, product.row_terms = staged, repair.row_offsets, NULL
    product.runs = &repair.runs[0]
    product.runs_end = product.runs + 3
    product.upcoming, product.upcoming_step = scratch, 0
    for panel in range(layer.epilogue.panel_count):
        vectors = vectors_for(panel_width(layer.epilogue, panel))
        product.weights = packed_panel(layer.weights.taps, panel)
        product.bias = layer.epilogue.bias + 2 * panel
        multiply(&product, 0, count * area, sums, vectors, FLOATS)
        for i in range(count):
            store_tiles(layer, operands[OUTPUT], sums + i * area * vectors, tiles[i], 1, panel)


cdef Status run_winograd_repair(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const RepairRecord* repair = <const RepairRecord*>record
    cdef Py_ssize_t tiles = repair.layer.down * repair.layer.across, step = repair.layer.survey_step
    cdef Py_ssize_t doubtful[REPAIRED_AT_ONCE]
    cdef Py_ssize_t count = 0, image, tile
    cdef float* survey = <float*>operands[SURVEY]
    cdef double limit
    for image in range(begin, end):
        limit = most_energy(repair, survey + image * tiles * step, tiles)
        for tile in range(image * tiles, (image + 1) * tiles):
            if not survey[tile * step] <= limit:
                doubtful[count], count = tile, count + 1
            if count == REPAIRED_AT_ONCE:
                repair_tiles(repair, operands, doubtful, count, scratch)
                count = 0
    if count:
        repair_tiles(repair, operands, doubtful, count, scratch)
    return OK


@cython.final
cdef class WinogradRepair(LayerKernel):
    """It takes the operands of a Winograd kernel on float32. A unit is an image."""

    def __init__(self, Winograd first):
        cdef RepairRecord* repair = <RepairRecord*>self.new_record(
            sizeof(RepairRecord), run_winograd_repair
        )
        cdef const WinogradRecord* layer = <WinogradRecord*>self.link(&repair.layer, first.record)
        self.parts.append(first)
        cdef Py_ssize_t pixel = layer.image.pixel_bytes, side = layer.side, span = side + 2, i
        cdef Py_ssize_t rows = REPAIRED_AT_ONCE * side * side
        self.units, self.roles, self.extents = layer.image.batch, first.roles, first.extents
        # The worst case is one large input in the first channel, at whose size every later sum is
        # rounded. The factors are a fifth above the largest errors simulated for it.
        repair.error_ratio = ROUNDING_ERROR * (0.85 if side == 2 else 0.6) * sqrt(pixel // 4 + 12)
        repair.error_ratio *= sqrt(layer.weights.largest_gain)
        repair.tile_bytes = span * span * pixel
        repair.staged_at = 2 * rows * VECTOR_BYTES
        self.scratch_bytes = repair.staged_at + REPAIRED_AT_ONCE * repair.tile_bytes
        cdef Py_ssize_t* offsets = <Py_ssize_t*>self.link(
            &repair.row_offsets, self.allocate(rows * sizeof(Py_ssize_t))
        )
        for i in range(rows):
            offsets[i] = ((i // side // side * span + i // side % side) * span + i % side) * pixel
        for i in range(3):
            repair.runs[i] = Run(start=i * span * pixel, end=(i * span + 3) * pixel)
