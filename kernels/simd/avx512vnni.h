/* AVX-512 F, BW, DQ, VL and VNNI, as on Cascade Lake. It does without VBMI. */
#define VECTOR_BYTES 64
#define GROUP 4
#define REGISTERS 32
#define TILE_ROWS 8
#define HAS_MASKED_STORE 1
#define HAS_WIDE_SHUFFLE 1
#define X(name) _mm512_##name
#define reg __m512i
#include "x86.h"

/* gcc 12 copies and spills the sums around the intrinsics. */
INLINE vec dot(vec sums, vec activations, vec weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(activations), "v"(weights));
    return sums;
}

INLINE vec dot_words(vec sums, vec a, vec b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

INLINE vec order_packed(reg packed) {
    const reg transpose = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return (vec)_mm512_permutexvar_epi32(transpose, packed);
}

INLINE __m128i load16(const uint8_t *from) { return _mm_loadu_si128((const __m128i *)from); }
INLINE vec load_lanes(const uint8_t *from) { return (vec)_mm512_cvtepu8_epi32(load16(from)); }

INLINE vec_words load_words(const uint8_t *from) {
    return (vec_words)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from));
}

INLINE vec load_blocks(const void *from, int lanes) {
    if (lanes == 4) return (vec)_mm512_broadcast_i32x4(load16(from));
    return (vec)_mm512_broadcast_i64x4(_mm256_loadu_si256(from));
}

INLINE reg load_two(const uint8_t *low, const uint8_t *high) {
    reg both = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)low));
    return _mm512_inserti64x4(both, _mm256_loadu_si256((const __m256i *)high), 1);
}

INLINE void interleave(vec *to, const uint8_t *const *rows, ptrdiff_t at, vec flip, int vectors) {
    const vec quads = {0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27};
    reg upper = load_two(rows[0] + at, rows[1] + at), lower = load_two(rows[2] + at, rows[3] + at);
    for (int j = 0; j < vectors; j++) {
        reg all = _mm512_permutex2var_epi32(upper, (reg)(quads + 4 * j), lower);
        to[j] = (vec)_mm512_shuffle_epi8(all, _mm512_broadcast_i32x4(TRANSPOSE_BYTES)) ^ flip;
    }
}

INLINE __m128i add_blocks(reg blocks) {
    __m256i half = _mm256_add_epi32(_mm512_castsi512_si256(blocks), _mm512_extracti64x4_epi64(blocks, 1));
    return _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
}

INLINE int32_t max_of_lanes(vec a) { return _mm512_reduce_max_epi32((reg)a); }

/* The table as 128 words; each word of `indices` picks one by its low seven bits. */
INLINE reg look_up_words(reg indices, const uint8_t *table) {
    reg low = _mm512_permutex2var_epi16((reg)load(table), indices, (reg)load(table + 64));
    reg high = _mm512_permutex2var_epi16((reg)load(table + 128), indices, (reg)load(table + 192));
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, (reg)splat_words(64)), low, high);
}

INLINE vec look_up(vec bytes, const uint8_t *table) {
    reg indices = (reg)bytes;
    reg even = look_up_words(_mm512_srli_epi16(indices, 1), table);
    reg odd = look_up_words(_mm512_srli_epi16(indices, 9), table);
    even = _mm512_mask_srli_epi16(even, _mm512_test_epi16_mask(indices, (reg)splat_words(1)), even, 8);
    odd = _mm512_mask_slli_epi16(odd, _mm512_testn_epi16_mask(indices, (reg)splat_words(256)), odd, 8);
    return (vec)_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, even, odd);
}

INLINE void store_span(uint8_t *to, vec value, int first, ptrdiff_t count) {
    _mm512_mask_storeu_epi8(to - first, (((uint64_t)1 << count) - 1) << first, (reg)value);
}

/* gcc 12 would extract to a register first, which takes a shuffle unit. */
#define EXTRACT(instruction, bytes, piece) \
    __asm__(instruction " $" #piece ", %1, %0" : "=m"(*(uint8_t(*)[bytes])(to + piece * stride)) : "v"(value))

INLINE void store_pieces(uint8_t *to, ptrdiff_t stride, vec value, int pieces) {
    if (pieces == 2) {
        _mm256_storeu_si256((__m256i *)to, _mm512_castsi512_si256((reg)value));
        EXTRACT("vextracti64x4", 32, 1);
    } else {
        _mm_storeu_si128((__m128i *)to, _mm512_castsi512_si128((reg)value));
        EXTRACT("vextracti32x4", 16, 1);
        EXTRACT("vextracti32x4", 16, 2);
        EXTRACT("vextracti32x4", 16, 3);
    }
}

#include "derived.h"
