/* AVX2 and FMA. vpmaddubsw saturates on full-range weights, so `dot` is of 16-bit words. */
#define GROUP 2
#define SATURATES_BYTES 1
#include "ymm.h"

/* One statement, or gcc hoists the products and spills the sums. */
INLINE vec dot_words(vec sums, vec a, vec b) {
    vec products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(a), "x"(b));
    return sums;
}

/* A tile leaves no register for them. */
static const vec_words word_ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

INLINE vec dot_bytes(vec sums, const uint8_t *four, vec weights) {
    vec products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "x"(load_splat(four)), "x"(weights), "m"(word_ones));
    return sums;
}

/* Volatile, or gcc would load them early, and keep them in a register through `dot_bytes`. */
INLINE vec load_ones(void) { return (vec)*(const volatile vec_words *)&word_ones; }

/* Each product loads its own activations, which frees a register for the ones. */
INLINE vec dot_flipped_bytes(vec sums, const uint8_t *four, vec mask, vec weights, vec ones) {
    vec products;
    __asm__("vpbroadcastd %2, %1\n\tvpxor %5, %1, %1\n\tvpmaddubsw %3, %1, %1\n\t"
            "vpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sums), "=&x"(products)
            : "m"(*(const uint8_t(*)[4])four), "x"(weights), "x"(ones), "x"(mask));
    return sums;
}

/* Sixteen products of up to 128 * 15 fit in a word. */
INLINE vec dot_nibbles(vec partial, vec activations, vec nibbles) {
    vec products;
    __asm__("vpmaddubsw %2, %3, %1\n\tvpaddw %1, %0, %0"
            : "+x"(partial), "=&x"(products)
            : "x"(activations), "x"(nibbles));
    return partial;
}

INLINE vec widen_partial(vec partial) {
    __asm__("vpmaddwd %1, %0, %0" : "+x"(partial) : "m"(word_ones));
    return partial;
}

INLINE void interleave(vec *to, const uint8_t *const *rows, ptrdiff_t at, vec flip, int vectors) {
    const reg spread = _mm256_setr_epi8(0, -1, 8, -1, 1, -1, 9, -1, 2, -1, 10, -1, 3, -1, 11, -1, 4,
                                        -1, 12, -1, 5, -1, 13, -1, 6, -1, 14, -1, 7, -1, 15, -1);
    for (int j = 0; j < vectors; j++, at += LANES) {
        reg both = _mm256_blend_epi32(load_splat8(rows[0] + at), load_splat8(rows[1] + at), 0xcc);
        to[j] = (vec)_mm256_shuffle_epi8(both, spread) ^ flip;
    }
}

#include "derived.h"
