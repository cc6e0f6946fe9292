# Computes again, by the direct product, the tiles that FloatWinograd may have got too far wrong.
#
# A tile's error grows with the root of its energy, whatever its outputs are. It may reach 1e-4 of
# the image's largest output. A later operation may clamp that output and bare the errors around it,
# so a tile whose energy is an outlier is held to 1e-4 of a typical pixel's largest instead.
# A NaN or an infinity makes the energy one too, and so stays in its own windows.

from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport sqrt

cdef enum:
    REPAIRED_AT_ONCE = 12  # tiles, which share each panel of weights
    OUTLIER_RATIO = 64  # of energies

cdef extern from *:
    const double FLOAT_TOLERANCE "1e-4"
    const double ROUNDING_ERROR "0x1p-24"
    const double HIGHEST_PEAK "1e30"  # above it, the transforms might overflow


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


@cython.final
cdef class WinogradRepair(Kernel):
    """It takes FloatWinograd's operands. A unit is an image."""

    cdef FloatWinograd layer
    cdef double error_ratio  # to the root of the energy
    cdef Py_ssize_t tile_bytes, weights_at, staged_at
    cdef Py_ssize_t* row_offsets
    cdef Run runs[3]

    def __init__(self, FloatWinograd layer):
        cdef Py_ssize_t pixel = layer.image.pixel_bytes, side = layer.side, span = side + 2, i
        cdef Py_ssize_t rows = REPAIRED_AT_ONCE * side * side
        self.layer, self.units, self.extents = layer, layer.image.batch, layer.extents
        # The worst case is one large input in the first channel, at whose size every later sum is
        # rounded. The factors are a fifth above the largest errors simulated for it.
        self.error_ratio = ROUNDING_ERROR * (0.85 if side == 2 else 0.6) * sqrt(pixel // 4 + 12)
        self.error_ratio *= sqrt(layer.weights.largest_gain)
        self.tile_bytes = span * span * pixel
        self.weights_at = 2 * rows * VECTOR_BYTES
        self.staged_at = self.weights_at + 9 * pixel * PANEL
        self.scratch_bytes = self.staged_at + REPAIRED_AT_ONCE * self.tile_bytes
        self.row_offsets = <Py_ssize_t*>self.allocate(rows * sizeof(Py_ssize_t))
        for i in range(rows):
            self.row_offsets[i] = (i // side // side * span + i // side % side) * span + i % side
            self.row_offsets[i] *= pixel
        for i in range(3):
            self.runs[i] = Run(start=i * span * pixel, end=(i * span + 3) * pixel)

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t tiles = self.layer.down * self.layer.across, step = self.layer.survey_step
        cdef Py_ssize_t doubtful[REPAIRED_AT_ONCE]
        cdef Py_ssize_t count = 0, image, tile
        cdef float* survey = <float*>operands[2]
        cdef double limit
        for image in range(begin, end):
            limit = self.most_energy(survey + image * tiles * step, tiles)
            for tile in range(image * tiles, (image + 1) * tiles):
                if not survey[tile * step] <= limit:
                    doubtful[count], count = tile, count + 1
                if count == REPAIRED_AT_ONCE:
                    self.repair(operands, doubtful, count, scratch)
                    count = 0
        if count:
            self.repair(operands, doubtful, count, scratch)
        return OK

    cdef double most_energy(self, float* survey, Py_ssize_t tiles) noexcept nogil:
        """The most that a tile of this image may have. It merges each tile's peaks into one."""
        cdef Py_ssize_t step = self.layer.survey_step, tile, i
        cdef float largest = 0, peak
        for tile in range(tiles):
            peak = 0
            for i in range(1, step):
                peak = max(peak, survey[tile * step + i])
            peak -= self.error_ratio * sqrt(survey[tile * step])  # that much may be error
            survey[tile * step + 1] = peak = peak if 0 < peak <= FLT_MAX else 0
            largest = max(largest, peak)
        if not largest:
            return 0
        cdef double limit = min(
            self.energy_for(largest),
            max(
                self.energy_for(typical(survey + 1, tiles, step)),
                OUTLIER_RATIO * typical(survey, tiles, step),
            ),
            FLT_MAX,
        )
        return limit if limit >= FLT_MIN else -1  # smaller squares may have vanished

    cdef double energy_for(self, double peak) noexcept nogil:
        """At which the error may be the tolerated share of `peak`."""
        cdef double root = FLOAT_TOLERANCE * min(peak, HIGHEST_PEAK) / self.error_ratio
        return root * root

    cdef void repair(
        self, uint8_t** operands, const Py_ssize_t* tiles, Py_ssize_t count, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t area = self.layer.side * self.layer.side, panel, i
        cdef vec* sums = <vec*>scratch
        cdef int vectors
        cdef Product product
        for i in range(count):
            self.stage(scratch + self.staged_at + i * self.tile_bytes, operands[1], tiles[i])
        product.staged, product.row_offsets = scratch + self.staged_at, self.row_offsets
        product.runs, product.runs_end = self.runs, self.runs + 3
        product.weights = <vec*>(scratch + self.weights_at)
        product.upcoming, product.upcoming_step = scratch, 0
        for panel in range(self.layer.output.panel_count):
            vectors = vectors_for(self.layer.output.width(panel))
            self.pack(<int32_t*>product.weights, panel, vectors * LANES)
            product.bias = self.layer.output.panels[panel].bias
            multiply(&product, 0, count * area, sums, vectors, FLOATS)
            for i in range(count):
                self.layer.store_tiles(operands[0], sums + i * area * vectors, tiles[i], 1, panel)

    cdef void stage(self, uint8_t* target, const uint8_t* source, Py_ssize_t tile) noexcept nogil:
        cdef const uint8_t* pixels[MAX_SPAN * MAX_SPAN]
        cdef Py_ssize_t pixel = self.layer.image.pixel_bytes
        cdef int span = self.layer.side + 2, i
        self.layer.find_pixels(pixels, source, tile, self.layer.side)
        for i in range(span * span):
            memcpy(target + i * pixel, pixels[i // span * MAX_SPAN + i % span], pixel)

    cdef void pack(self, int32_t* target, Py_ssize_t panel, Py_ssize_t lanes) noexcept nogil:
        """Repairs are rare, so their weights are packed as needed and take no lasting memory."""
        cdef Py_ssize_t length = 9 * self.layer.image.pixel_bytes // 4, channel
        cdef const int32_t* plain = <int32_t*>self.layer.weights.plain + panel * PANEL * length
        memset(target, 0, 4 * length * lanes)
        for channel in range(self.layer.output.width(panel)):
            deal(target + channel, lanes, plain + channel * length, length)
