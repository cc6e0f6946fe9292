# What every header in simd/ provides. Each build's .pyx names its header.

from libc.stdint cimport int32_t, int64_t, uint8_t


cdef extern from * nogil:
    # Declared as scalars so that Cython passes their operators on to the C compiler.
    ctypedef int vec  # LANES int32 values, or just bits
    ctypedef int vec_words  # 2 * LANES int16 values
    ctypedef float vec_float
    ctypedef double vec_double  # DOUBLE_LANES values
    ctypedef int64_t vec_long

    enum:
        VECTOR_BYTES
        LANES
        DOUBLE_LANES  # half as many
        GROUP  # the elements that `dot` multiplies in a lane: 4 bytes, or 2 words
        REGISTERS  # for vectors
        TILE_ROWS  # a matrix tile is this many rows of two vectors
        HAS_LINE_RESCALE
        HAS_MASKED_STORE  # store_span is one instruction
        HAS_WIDE_SHUFFLE  # look_up takes few instructions and registers
        HAS_ROUNDING_SHIFT  # with high_multiply, it rescales in two instructions
        HAS_LANE_PRODUCTS  # multiply_by_lanes
        SATURATES_BYTES  # see dot_bytes
        STAGED_CENTER  # 128 where products of bytes take activations signed, less this; or 0

    vec splat(int32_t value)
    vec splat_words(int value)
    vec splat_bytes(int value)
    vec splat_staged(int value)
    vec_float splat_float(float value)
    vec lane_numbers()

    # None of these needs alignment.
    vec load(const void* source)
    vec hold(vec value)  # hides where a value came from, so that it is not loaded or made again
    void move_tile(vec* target, const vec* source, int count)  # surely unrolled, up to 24
    void clear_tile(vec* target, int count)  # likewise
    vec load_splat(const void* source)  # four bytes, in every lane
    vec load_repeated(const void* source, int count)  # 2, 4 or 8 lanes, again and again
    vec load_lanes(const uint8_t* source)  # LANES bytes, zero-extended
    vec load_signed_words(const uint8_t* source)  # LANES int16 values, sign-extended
    vec_float load_halves(const uint8_t* source)  # LANES float16 values
    vec_words load_words(const uint8_t* source)  # 2 * LANES bytes, zero-extended
    # One vector or two. Lane i of them holds rows[0][at + i] to rows[GROUP - 1][at + i], staged.
    void interleave(vec* target, const uint8_t** rows, Py_ssize_t at, vec flip, int vectors)
    void prefetch(const void* source)  # into L2; any address will do
    void store(void* target, vec value)
    void store_up_to(uint8_t* target, vec value, Py_ssize_t count)
    # Up to `count` lanes, as the unsigned bytes, int16 or int32 values that they hold.
    void store_items(uint8_t* target, vec value, int item_bytes, Py_ssize_t count)
    void store_span(uint8_t* target, vec value, int first, Py_ssize_t count)  # not all its bytes
    void store_pieces(uint8_t* target, Py_ssize_t stride, vec value, int pieces)  # 2 or 4
    # A square of 16 bytes a side, in place. An item has 1, 2 or 4 bytes.
    void transpose_square(uint8_t* square, int item_bytes)
    void copy_short(uint8_t* target, const uint8_t* source, Py_ssize_t count)  # up to a vector

    # Each lane gains the sum of its elements' products. Nothing saturates.
    vec dot(vec sums, vec staged, vec weights)
    vec dot_full_bytes(vec sums, vec staged_bytes, vec signed_bytes)
    vec dot_words(vec sums, vec a, vec b)
    vec dot_floats(vec sums, vec a, vec b)  # all three hold the bits of floats
    # Four activations for every lane. If it SATURATES_BYTES, no two weights may add up past 128.
    vec dot_bytes(vec sums, const uint8_t* four, vec weights)
    # Only such a set has this, which first xors the activations with the mask.
    vec dot_flipped_bytes(vec sums, const uint8_t* four, vec mask, vec weights, vec ones)
    vec load_ones()  # what that takes as `ones`
    # Signed activations times weights from 0 to 15. Partial sums start from 0, take up to eight of
    # these, and are then widened to a sum for each lane.
    vec dot_nibbles(vec partial, vec signed_bytes, vec nibbles)
    vec widen_partial(vec partial)
    # A tile gains the products of 1 or LANES lane groups of each row. Where GROUP is 2, no weight
    # of one byte may be -128.
    void multiply_by_lanes(
        vec* tile,
        const uint8_t** starts,
        Py_ssize_t at,
        const vec* weights,
        int lane_groups,
        int rows,
        int vectors,
        int item_bytes,
    )

    vec high_multiply(vec a, vec b)  # (a * b + 2**30) >> 31
    vec rounding_shift(vec value, vec left)  # right where `left` is negative, ties up
    vec round_product(vec value, const double* ratios)  # in float64, ties away, saturating
    vec min_lanes(vec a, vec b)
    vec max_lanes(vec a, vec b)
    vec min_bytes(vec a, vec b)  # unsigned
    vec max_bytes(vec a, vec b)
    vec add_bytes(vec a, vec b)
    vec look_up(vec indices, const uint8_t* table)  # each byte, in 256 entries
    vec permute_lanes(vec value, vec indices)  # modulo LANES
    vec add_pairs(vec a, vec b)  # of adjacent floats: a's sums, and then b's
    int32_t lane(vec value, int index)
    void store_sums_of_lanes(int32_t* target, const vec* four)
    int32_t max_of_lanes(vec value)

    # Comparisons give -1 or 0 in each lane.
    vec is_equal(vec a, vec b)
    vec is_less(vec a, vec b)
    vec is_less_float(vec_float a, vec_float b)
    vec choose(vec mask, vec yes, vec no)

    # The lanes of a, b, c and d in order, as bytes that saturate at 0 and 255.
    vec narrow(vec a, vec b, vec c, vec d)
    vec narrow_above(vec a, vec b, vec c, vec d, vec base)  # first adds splat_words(base)

    vec_float to_float(vec value)
    vec truncate_to_int(vec_float value)
    vec_float as_float(vec bits)
    vec as_bits(vec_float value)
    vec_words as_words(vec bits)
    vec_float with_sign_of(vec_float magnitude, vec sign)
    vec_float multiply_add(vec_float a, vec_float b, vec_float c)  # rounded once, if it can
    vec_float clamp_float(vec_float value, vec_float low, vec_float high)  # NaN stays
    vec_float at_least(vec_float value, vec_float low)  # NaN stays; one in `low` may win
    unsigned round_toward_zero()  # returns the mode to restore
    unsigned round_to_nearest()
    void restore_rounding(unsigned mode)

    vec_double splat_double(double value)
    vec_double as_double(vec_long bits)
    vec_long as_long_bits(vec_double value)
    double double_lane(vec_double value, int index)
    vec_double widen_half(vec_float value, int half)  # 0 is the low lanes
    vec_float round_doubles(vec_double low, vec_double high)
    vec_double clamp_double(vec_double value, double low, double high)  # NaN stays
    # Lane i is rows[i][at]; a complex number's imaginary part goes after it.
    vec_double gather_doubles(const float** rows, Py_ssize_t at)
    void scatter_complex(float** rows, Py_ssize_t at, vec_double real, vec_double imag)
