/* What avx2 and avxvnni share. */
#define VECTOR_BYTES 32
#define REGISTERS 16
#define TILE_ROWS 6
#define HAS_MASKED_STORE 0
#define HAS_WIDE_SHUFFLE 0
#define X(name) _mm256_##name
#define reg __m256i
#include "x86.h"

INLINE vec order_packed(reg packed) {
    return (vec)_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE vec load_lanes(const uint8_t *from) {
    return (vec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
}

INLINE vec_words load_words(const uint8_t *from) {
    return (vec_words)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
}

INLINE reg load_splat8(const uint8_t *from) {
    int64_t value;
    memcpy(&value, from, sizeof value);
    return _mm256_set1_epi64x(value);
}

INLINE vec load_blocks(const void *from, int lanes) {
    return (vec)_mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

INLINE __m128i add_blocks(reg blocks) {
    return _mm_add_epi32(_mm256_castsi256_si128(blocks), _mm256_extracti128_si256(blocks, 1));
}

INLINE int32_t max_of_lanes(vec a) {
    __m128i part = _mm_max_epi32(_mm256_castsi256_si128((reg)a), _mm256_extracti128_si256((reg)a, 1));
    part = _mm_max_epi32(part, _mm_shuffle_epi32(part, 0x4e));
    return _mm_cvtsi128_si32(_mm_max_epi32(part, _mm_shuffle_epi32(part, 0xb1)));
}

/* vpshufb gives 0 where an index's top bit is set, which picks between the table's halves. */
INLINE reg look_up_row(reg indices, const uint8_t *row) {
    reg low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)row));
    reg high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(row + 128)));
    reg flipped = indices ^ _mm256_set1_epi8(-128);
    return _mm256_shuffle_epi8(low, indices) | _mm256_shuffle_epi8(high, flipped);
}

INLINE reg look_up_rows(reg indices, const uint8_t *rows) {
    reg bit4 = _mm256_slli_epi16(indices, 3), bit5 = _mm256_slli_epi16(indices, 2);
    reg low = _mm256_blendv_epi8(look_up_row(indices, rows), look_up_row(indices, rows + 16), bit4);
    reg high =
        _mm256_blendv_epi8(look_up_row(indices, rows + 32), look_up_row(indices, rows + 48), bit4);
    return _mm256_blendv_epi8(low, high, bit5);
}

INLINE vec look_up(vec indices, const uint8_t *table) {
    reg low = look_up_rows((reg)indices, table), high = look_up_rows((reg)indices, table + 64);
    return (vec)_mm256_blendv_epi8(low, high, _mm256_slli_epi16((reg)indices, 1));
}

INLINE void store_pieces(uint8_t *to, ptrdiff_t stride, vec value, int pieces) {
    __m128i low = _mm256_castsi256_si128((reg)value);
    __m128i high = _mm256_extracti128_si256((reg)value, 1);
    if (pieces == 2) {
        _mm_storeu_si128((__m128i *)to, low);
        _mm_storeu_si128((__m128i *)(to + stride), high);
    } else {
        _mm_storel_epi64((__m128i *)to, low);
        _mm_storeh_pi((__m64 *)(to + stride), _mm_castsi128_ps(low));
        _mm_storel_epi64((__m128i *)(to + 2 * stride), high);
        _mm_storeh_pi((__m64 *)(to + 3 * stride), _mm_castsi128_ps(high));
    }
}
