# The right side of BATCH_MATMUL, which is packed a panel at a time as it is needed.


@cython.final
cdef class LiveWeights(Weights):
    """For each image, a matrix of [depth, channels]: float32, or 8-bit as `dot` takes it."""

    cdef Py_ssize_t channels
    cdef Coding coding
    cdef int left_zero_point
    cdef const uint8_t* zeros  # a row of bytes that are packed as 0

    def __init__(self, Py_ssize_t depth, Py_ssize_t channels, Coding coding, int left_zero_point):
        self.lay_out(FLOATS if coding.item_bytes == 4 else BYTES if GROUP == 4 else WORDS, 1, depth)
        left_zero_point -= STAGED_CENTER if self.kind == BYTES else 0
        self.channels, self.coding, self.left_zero_point = channels, coding, left_zero_point
        self.excess, self.groups = coding.zero_point - 128 if self.kind == BYTES else 0, 1
        self.extra_counts = <Py_ssize_t*>self.allocate(
            divide_up(channels, PANEL) * sizeof(Py_ssize_t)
        )
        self.live_bytes = depth * channels * coding.item_bytes
        self.scratch_bytes = 2 * (self.lane_groups + 1) * VECTOR_BYTES
        self.zeros = <uint8_t*>memset(
            self.allocate(PANEL), (coding.zero_point - self.excess) ^ coding.flip, PANEL
        )

    cdef void fetch(
        self, Product* product, Py_ssize_t panel, const uint8_t* live, vec* scratch
    ) noexcept nogil:
        cdef int vectors = vectors_for(self.channels - panel * PANEL), j
        cdef Py_ssize_t k
        product.weights, product.upcoming = scratch + 2, live
        live += panel * PANEL * self.coding.item_bytes
        if self.kind == FLOATS:
            for k in range(self.length):
                for j in range(vectors):
                    scratch[2 + k * vectors + j] = load(live + 4 * (k * self.channels + j * LANES))
        elif vectors == 2:
            product.bias = self.pack(scratch, product.bias, live, 2)
        else:
            product.bias = self.pack(scratch, product.bias, live, 1)

    cdef inline vec* pack(
        self, vec* bias, const vec* given, const uint8_t* source, int vectors
    ) noexcept nogil:
        """Writes the panel after its bias, which takes out the left side's zero point."""
        cdef vec flip = splat_staged(self.coding.flip ^ (128 if GROUP == 4 else 0))
        cdef vec_words center = as_words(splat_words(self.coding.zero_point))
        cdef vec zero_point = splat_staged(self.left_zero_point)
        cdef const uint8_t* rows[GROUP]
        cdef vec totals[2]
        cdef vec* target = bias + 2
        cdef Py_ssize_t depth = self.length, channels = self.channels, k
        cdef int i, j
        for j in range(vectors):
            totals[j] = splat(-self.left_zero_point * self.excess * depth)
        for k from 0 <= k < depth by GROUP:
            for i in range(GROUP):
                rows[i] = source + (k + i) * channels if k + i < depth else self.zeros
            interleave(target, rows, 0, flip, vectors)
            for j in range(vectors):
                if GROUP == 2:
                    target[j] = <vec>(as_words(target[j]) - center)
                totals[j] = dot(totals[j], zero_point, target[j])
            target += vectors
        for j in range(vectors):
            bias[j] = given[j] - totals[j]
        return bias
