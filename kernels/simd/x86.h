/* What the 256-bit and the 512-bit sets share. X(name) is the intrinsic for the width. */
#include <immintrin.h>

#define HAS_LINE_RESCALE 1
#include "types.h"

INLINE vec min_lanes(vec a, vec b) { return (vec)X(min_epi32)((reg)a, (reg)b); }
INLINE vec max_lanes(vec a, vec b) { return (vec)X(max_epi32)((reg)a, (reg)b); }
INLINE vec min_bytes(vec a, vec b) { return (vec)X(min_epu8)((reg)a, (reg)b); }
INLINE vec max_bytes(vec a, vec b) { return (vec)X(max_epu8)((reg)a, (reg)b); }
INLINE vec_float multiply_add(vec_float a, vec_float b, vec_float c) { return X(fmadd_ps)(a, b, c); }

/* Around the intrinsic, gcc keeps an integer and a float copy of each sum, and spills them. */
INLINE vec dot_floats(vec sums, vec a, vec b) {
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

/* Given a NaN, these instructions return their second operand. */
INLINE vec_float clamp_float(vec_float value, vec_float low, vec_float high) {
    return X(min_ps)(high, X(max_ps)(low, value));
}

INLINE vec_float at_least(vec_float value, vec_float low) { return X(max_ps)(low, value); }

/* As assembly, it needs no flag for F16C. */
INLINE vec_float load_halves(const uint8_t *from) {
    vec_float values;
    __asm__("vcvtph2ps %1, %0" : "=v"(values) : "m"(*(const uint8_t(*)[2 * LANES])from));
    return values;
}

INLINE vec hold(vec value) {
    __asm__("" : "+v"(value));
    return value;
}

INLINE vec high_multiply(vec a, vec b) {
    const reg half = X(srli_epi64)((reg)splat(1 << 30), 32);
    const vec odd_lanes = (vec)X(slli_epi64)((reg)splat(-1), 32);
    reg even = X(mul_epi32)((reg)a, (reg)b);
    reg odd = X(mul_epi32)(X(srli_epi64)((reg)a, 32), X(srli_epi64)((reg)b, 32));
    even = X(srli_epi64)(X(add_epi64)(even, half), 31);
    odd = X(slli_epi64)(X(add_epi64)(odd, half), 1);
    return ((vec)odd & odd_lanes) | ((vec)even & ~odd_lanes);
}

/* The packs work within 128-bit blocks; this puts their result in order. */
INLINE vec order_packed(reg packed);

INLINE vec narrow(vec a, vec b, vec c, vec d) {
    return order_packed(
        X(packus_epi16)(X(packs_epi32)((reg)a, (reg)b), X(packs_epi32)((reg)c, (reg)d)));
}

INLINE vec narrow_above(vec a, vec b, vec c, vec d, vec base) {
    reg low = X(adds_epi16)(X(packs_epi32)((reg)a, (reg)b), (reg)base);
    reg high = X(adds_epi16)(X(packs_epi32)((reg)c, (reg)d), (reg)base);
    return order_packed(X(packus_epi16)(low, high));
}

/* The clobber keeps loads and stores, and so the arithmetic between them, on their side. */
INLINE void restore_rounding(unsigned mode) { __asm__ volatile("vldmxcsr %0" ::"m"(mode) : "memory"); }

INLINE unsigned change_rounding(unsigned direction) {
    unsigned mode = _mm_getcsr();
    restore_rounding((mode & ~_MM_ROUND_MASK) | direction);
    return mode;
}

INLINE unsigned round_toward_zero(void) { return change_rounding(_MM_ROUND_TOWARD_ZERO); }
INLINE unsigned round_to_nearest(void) { return change_rounding(_MM_ROUND_NEAREST); }

INLINE __m128i add_blocks(reg blocks); /* those of 128 bits */

INLINE void store_sums_of_lanes(int32_t *to, const vec *four) {
    reg a = (reg)four[0], b = (reg)four[1], c = (reg)four[2], d = (reg)four[3];
    reg ab = X(add_epi32)(X(unpacklo_epi32)(a, b), X(unpackhi_epi32)(a, b));
    reg cd = X(add_epi32)(X(unpacklo_epi32)(c, d), X(unpackhi_epi32)(c, d));
    reg all = X(add_epi32)(X(unpacklo_epi64)(ab, cd), X(unpackhi_epi64)(ab, cd));
    _mm_storeu_si128((__m128i *)to, add_blocks(all));
}

/* Transposes each 128-bit block as four rows of four bytes. */
#define TRANSPOSE_BYTES _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)
