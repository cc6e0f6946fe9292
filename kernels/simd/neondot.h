/* ARMv8.2 with SDOT, as on Cortex-A55 and A76. */
#define GROUP 4
#include "neon_shared.h"

INLINE vec dot(vec sums, vec activations, vec weights) {
    return (vec)vdotq_s32(S32(sums), S8(activations), S8(weights));
}

INLINE vec dot_nibbles(vec partial, vec activations, vec nibbles) {
    __asm__ volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(partial) : "w"(activations), "w"(nibbles));
    return partial;
}

INLINE void bytes_by_lane(vec *sums, vec row, int lane, const vec *weights, int vectors) {
#define SDOT(i) \
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[" #i "]" : "+w"(sums[j]) : "w"(weights[j]), "w"(row))
    for (int j = 0; j < vectors; j++) FOR_LANE(lane, SDOT)
}

INLINE void interleave(vec *to, const uint8_t *const *rows, ptrdiff_t at, vec flip, int vectors) {
    int16x8_t upper = S16(zip_rows(rows[0] + at, rows[1] + at, vectors));
    int16x8_t lower = S16(zip_rows(rows[2] + at, rows[3] + at, vectors));
    to[0] = (vec)vzip1q_s16(upper, lower) ^ flip;
    if (vectors == 2) to[1] = (vec)vzip2q_s16(upper, lower) ^ flip;
}

#include "derived.h"
