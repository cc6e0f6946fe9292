/* The part of the vocabulary that is the same on every set. vocabulary.pxd documents it. */

#ifndef STAGED_CENTER /* ARM's features, which the other sets lack */
#define STAGED_CENTER 0
#define HAS_ROUNDING_SHIFT 0
#define HAS_LANE_PRODUCTS 0
#define rounding_shift(value, left) (__builtin_trap(), value)
#define multiply_by_lanes(...) __builtin_trap()
#endif

#ifndef SATURATES_BYTES
#define SATURATES_BYTES 0
#define load_ones() splat(0)
#define dot_flipped_bytes(sums, four, mask, weights, ones) (__builtin_trap(), mask | weights | ones)
#endif

#if GROUP == 4
#define splat_staged splat_bytes
#define dot_full_bytes dot
#define dot_bytes(sums, four, weights) dot(sums, load_splat(four), weights)
#else
#define splat_staged splat_words
#define dot dot_words
#endif

#if GROUP == 2 && STAGED_CENTER
#define dot_bytes(sums, four, weights) dot_full_bytes(sums, load_splat(four), weights)
#elif GROUP == 2
INLINE vec dot_full_bytes(vec sums, vec activations, vec weights) {
    vec_unsigned_words a = (vec_unsigned_words)activations;
    vec_words even_weights = (vec_words)((vec_unsigned_words)weights << 8) >> 8;
    sums = dot_words(sums, (vec)(a & 255), (vec)even_weights);
    return dot_words(sums, (vec)(a >> 8), (vec)((vec_words)weights >> 8));
}
#endif

#if !STAGED_CENTER && GROUP == 4
#define dot_nibbles(partial, activations, nibbles) dot(partial, nibbles, activations)
#endif
#if STAGED_CENTER || GROUP == 4
#define widen_partial(partial) (partial)
#endif

INLINE vec_float to_float(vec value) { return __builtin_convertvector(value, vec_float); }
INLINE vec truncate_to_int(vec_float value) { return __builtin_convertvector(value, vec); }
INLINE vec_float as_float(vec bits) { return (vec_float)bits; }
INLINE vec as_bits(vec_float value) { return (vec)value; }
INLINE vec_words as_words(vec bits) { return (vec_words)bits; }
INLINE vec add_bytes(vec a, vec b) { return (vec)((vec_bytes)a + (vec_bytes)b); }
INLINE vec is_equal(vec a, vec b) { return a == b; }
INLINE vec is_less(vec a, vec b) { return a < b; }
INLINE vec is_less_float(vec_float a, vec_float b) { return a < b; }
INLINE vec choose(vec mask, vec yes, vec no) { return (yes & mask) | (no & ~mask); }
INLINE void prefetch(const void *from) { __builtin_prefetch(from, 0, 2); }
INLINE int32_t lane(vec value, int index) { return value[index]; }

INLINE void move_tile(vec *to, const vec *from, int count) {
    UNROLLED for (int i = 0; i < count; i++) to[i] = hold(from[i]);
}

INLINE void clear_tile(vec *to, int count) {
    UNROLLED for (int i = 0; i < count; i++) to[i] = hold(splat(0));
}

INLINE vec_float with_sign_of(vec_float magnitude, vec sign) {
    return (vec_float)((vec)magnitude | (sign & INT32_MIN));
}

INLINE vec load_signed_words(const uint8_t *from) {
    int16_t __attribute__((vector_size(VECTOR_BYTES / 2))) words;
    memcpy(&words, from, sizeof words);
    return __builtin_convertvector(words, vec);
}

/* The items of the low or the high halves of two rows of 16 bytes, in turn. */
#define ZIPPED(i) (8 * high + (i) / (2 * size) * size + (i) % size + (i) / size % 2 * 16)
#define ZIPPED_4(i) ZIPPED(i), ZIPPED(i + 1), ZIPPED(i + 2), ZIPPED(i + 3)
typedef uint8_t row __attribute__((vector_size(16)));

INLINE row zip(row a, row b, int high, int size) {
#ifdef __clang__
    const uint8_t order[16] = {ZIPPED_4(0), ZIPPED_4(4), ZIPPED_4(8), ZIPPED_4(12)};
    row zipped;
    for (int i = 0; i < 16; i++) zipped[i] = order[i] < 16 ? a[order[i]] : b[order[i] - 16];
    return zipped;
#else
    return __builtin_shuffle(a, b, (row){ZIPPED_4(0), ZIPPED_4(4), ZIPPED_4(8), ZIPPED_4(12)});
#endif
}

/* As many perfect shuffles as the side has bits transpose a square. */
INLINE void transpose_square(uint8_t *square, int item_bytes) {
    const int side = 16 / item_bytes;
    row rows[16], next[16];
    memcpy(rows, square, side * sizeof(row));
#pragma GCC unroll 4
    for (int round = 1; round < side; round *= 2) {
#pragma GCC unroll 16
        for (int i = 0; i < side; i++) next[i] = zip(rows[i / 2], rows[(i + side) / 2], i % 2, item_bytes);
        memcpy(rows, next, side * sizeof(row));
    }
    memcpy(square, rows, side * sizeof(row));
}

INLINE vec permute_lanes(vec value, vec indices) {
#ifdef __clang__
    vec permuted = {0};
    for (int i = 0; i < LANES; i++) permuted[i] = value[indices[i] & (LANES - 1)];
    return permuted;
#else
    return __builtin_shuffle(value, indices);
#endif
}

INLINE vec lane_numbers(void) {
    vec numbers = {0};
    UNROLLED for (int i = 0; i < LANES; i++) numbers[i] = i;
    return numbers;
}

INLINE vec add_pairs(vec a, vec b) {
#ifdef __clang__
    vec even = {0}, odd = {0};
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        even[i] = a[2 * i], even[LANES / 2 + i] = b[2 * i];
        odd[i] = a[2 * i + 1], odd[LANES / 2 + i] = b[2 * i + 1];
    }
    return (vec)((vec_float)even + (vec_float)odd);
#else
    vec_float left = (vec_float)a, right = (vec_float)b;
    vec even = 2 * lane_numbers();
    return (vec)(__builtin_shuffle(left, right, even) + __builtin_shuffle(left, right, even + 1));
#endif
}

INLINE vec load_repeated(const void *from, int count) {
    int64_t two;
    memcpy(&two, from, sizeof two);
    if (count == 2) return (vec)((VECTOR_OF(int64_t)){0} + two);
#if LANES > 4
    if (count < LANES) return load_blocks(from, count);
#endif
    return load(from);
}

/* Two overlapping moves cover any length without a loop over bytes. */
#define COPY_ENDS(size) (memcpy(to, from, size), memcpy(to + count - size, from + count - size, size))

INLINE void copy_short(uint8_t *to, const uint8_t *from, ptrdiff_t count) {
    if (VECTOR_BYTES > 32 && count >= 32) COPY_ENDS(32);
    else if (VECTOR_BYTES > 16 && count >= 16) COPY_ENDS(16);
    else if (count >= 8) COPY_ENDS(8);
    else if (count >= 4) COPY_ENDS(4);
    else if (count >= 2) COPY_ENDS(2);
    else if (count > 0) *to = *from;
}

#if !HAS_MASKED_STORE
INLINE void store_span(uint8_t *to, vec value, int first, ptrdiff_t count) {
    const uint8_t *bytes = (const uint8_t *)&value + first;
    __asm__("" : "+r"(bytes) : "m"(value)); /* or gcc warns of counts that never come */
    copy_short(to, bytes, count);
}
#endif

INLINE void store_up_to(uint8_t *to, vec value, ptrdiff_t count) {
    if (__builtin_expect(count >= VECTOR_BYTES, 1)) store(to, value);
    else store_span(to, value, 0, count);
}

INLINE void store_items(uint8_t *to, vec value, int item_bytes, ptrdiff_t count) {
    typedef int16_t words __attribute__((vector_size(2 * LANES)));
    uint8_t part[VECTOR_BYTES], *whole = count >= LANES ? to : part;
    if (item_bytes == 1) {
        vec low = narrow(value, value, value, value);
        memcpy(whole, &low, LANES);
    } else if (item_bytes == 2) {
        words low = __builtin_convertvector(value, words);
        memcpy(whole, &low, sizeof low);
    } else {
        store(whole, value);
    }
    if (__builtin_expect(count < LANES, 0)) copy_short(to, whole, count * item_bytes);
}

INLINE vec round_product(vec value, const double *ratios) {
    typedef double doubles __attribute__((vector_size(VECTOR_BYTES * 2)));
    typedef int64_t masks __attribute__((vector_size(VECTOR_BYTES * 2)));
    const doubles zero = {0};
    doubles ratio;
    memcpy(&ratio, ratios, sizeof ratio);
    doubles product = __builtin_convertvector(value, doubles) * ratio;
    masks half = (masks)(zero + 0x1.fffffffffffffp-2) | ((masks)product & INT64_MIN);
    /* Whatever is past 2**20 saturates the output; the conversion must not overflow first. */
    vec_float rough = __builtin_convertvector(product, vec_float);
    vec huge = (vec_float)((vec)rough & INT32_MAX) > 0x1p20f;
    masks finite = (masks)(product + (doubles)half) & ~__builtin_convertvector(huge, masks);
    return choose(huge, (value >> 31) ^ (1 << 20), __builtin_convertvector((doubles)finite, vec));
}

#include "doubles.h"
