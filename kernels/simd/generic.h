/* Portable C. It groups bytes in fours, as VNNI does, so any machine tests that layout. */
#define VECTOR_BYTES 16
#define GROUP 4
#define REGISTERS 16
#define TILE_ROWS 3
#define HAS_LINE_RESCALE 0
#define HAS_MASKED_STORE 0
#define HAS_WIDE_SHUFFLE 0
#include "types.h"

#define EACH_LANE(type, count, expression) \
    type result = {0};                     \
    for (int i = 0; i < (count); i++) result[i] = (expression); \
    return (vec)result

INLINE int clamp(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

INLINE vec hold(vec value) {
#ifdef __SSE2__
    __asm__ volatile("" : "+x"(value));
#endif
    return value;
}

INLINE vec low_words(vec pairs) { return (vec)((vec_unsigned)pairs << 16) >> 16; }

INLINE vec dot_words(vec sums, vec a, vec b) {
    return sums + low_words(a) * low_words(b) + (a >> 16) * (b >> 16);
}

/* An unsigned byte times a signed one fits in 16 bits. The sum is held, or gcc takes all the
   products of a tile first and spills them. */
INLINE vec dot(vec sums, vec activations, vec weights) {
    vec_unsigned_words a = (vec_unsigned_words)activations;
    vec_words even_weights = (vec_words)((vec_unsigned_words)weights << 8) >> 8;
    vec even = (vec)((vec_words)(a & 255) * even_weights);
    vec odd = (vec)((vec_words)(a >> 8) * ((vec_words)weights >> 8));
    return hold(sums + low_words(even) + (even >> 16) + low_words(odd) + (odd >> 16));
}

INLINE vec load_lanes(const uint8_t *from) { EACH_LANE(vec, LANES, from[i]); }

INLINE vec_words load_words(const uint8_t *from) {
    vec_words result = {0};
    for (int i = 0; i < 2 * LANES; i++) result[i] = from[i];
    return result;
}

/* Moved into place, the bits are a float that is 2**112 times too small. */
INLINE vec_float load_halves(const uint8_t *from) {
    int16_t __attribute__((vector_size(2 * LANES))) words;
    memcpy(&words, from, sizeof words);
    vec_unsigned moved = (vec_unsigned)__builtin_convertvector(words, vec) << 13 & 0x8fffe000;
    vec special = (vec)((moved & 0x0f800000) == 0x0f800000) & 0x7f800000;
    return (vec_float)((vec)((vec_float)moved * 0x1p112f) | special);
}

INLINE void interleave(vec *to, const uint8_t *const *rows, ptrdiff_t at, vec flip, int vectors) {
    for (int j = 0; j < vectors; j++, at += LANES) {
        vec_bytes result = {0};
        for (int i = 0; i < VECTOR_BYTES; i++) result[i] = rows[i % 4][at + i / 4];
        to[j] = (vec)result ^ flip;
    }
}

INLINE vec high_multiply(vec a, vec b) {
    EACH_LANE(vec, LANES, (int32_t)(((int64_t)a[i] * b[i] + (1 << 30)) >> 31));
}

INLINE vec min_lanes(vec a, vec b) { EACH_LANE(vec, LANES, a[i] < b[i] ? a[i] : b[i]); }
INLINE vec max_lanes(vec a, vec b) { EACH_LANE(vec, LANES, a[i] > b[i] ? a[i] : b[i]); }

INLINE vec min_bytes(vec a, vec b) {
    return b ^ ((a ^ b) & (vec)((vec_bytes)a < (vec_bytes)b));
}

INLINE vec max_bytes(vec a, vec b) { return a ^ b ^ min_bytes(a, b); }

INLINE void store_sums_of_lanes(int32_t *to, const vec *four) {
    for (int i = 0; i < 4; i++) to[i] = four[i][0] + four[i][1] + four[i][2] + four[i][3];
}

INLINE int32_t max_of_lanes(vec a) {
    int32_t low = a[0] > a[1] ? a[0] : a[1], high = a[2] > a[3] ? a[2] : a[3];
    return low > high ? low : high;
}

INLINE vec narrow_above(vec a, vec b, vec c, vec d, vec base) {
    const vec parts[4] = {a, b, c, d};
    const int offset = ((vec_words)base)[0];
    EACH_LANE(vec_bytes, VECTOR_BYTES, clamp(parts[i / 4][i % 4], -offset, 255 - offset) + offset);
}

INLINE vec narrow(vec a, vec b, vec c, vec d) { return narrow_above(a, b, c, d, splat(0)); }

INLINE vec look_up(vec indices, const uint8_t *table) {
    EACH_LANE(vec_bytes, VECTOR_BYTES, table[((vec_bytes)indices)[i]]);
}

INLINE void store_pieces(uint8_t *to, ptrdiff_t stride, vec value, int pieces) {
    const int size = VECTOR_BYTES / pieces;
    for (int i = 0; i < pieces; i++) memcpy(to + i * stride, (uint8_t *)&value + i * size, size);
}

INLINE vec_float multiply_add(vec_float a, vec_float b, vec_float c) { return a * b + c; }

INLINE vec dot_floats(vec sums, vec a, vec b) {
    vec_float total = (vec_float)sums, product = (vec_float)a * (vec_float)b;
#ifdef __SSE2__ /* or clang adds into the product's register, and then has two copies of each sum */
    __asm__ volatile("addps %1, %0" : "+x"(total) : "x"(product));
#else
    total += product;
#endif
    return (vec)total;
}

INLINE vec_float clamp_float(vec_float value, vec_float low, vec_float high) {
    vec below = value < low, above = value > high;
    return (vec_float)(((vec)low & below) | ((vec)high & above) | ((vec)value & ~(below | above)));
}

INLINE vec_float at_least(vec_float value, vec_float low) {
    vec below = value < low;
    return (vec_float)(((vec)low & below) | ((vec)value & ~below));
}

/* Without HAS_LINE_RESCALE no layer takes the form that needs these. */
INLINE unsigned round_toward_zero(void) { return 0; }
INLINE unsigned round_to_nearest(void) { return 0; }
INLINE void restore_rounding(unsigned mode) { (void)mode; }

#include "derived.h"
