/* ARMv8.0, as on Cortex-A53 and A72. Two products of bytes overflow 16 bits if all four bytes are
   -128, so `dot` is of words, and weights that are packed as bytes stay above -128. */
#define GROUP 2
#include "neon_shared.h"

INLINE vec dot_full_bytes(vec sums, vec activations, vec weights) {
    int16x8_t low = vmull_s8(vget_low_s8(S8(activations)), vget_low_s8(S8(weights)));
    int16x8_t high = vmull_high_s8(S8(activations), S8(weights));
    return sums + (vec)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
}

/* Unless they stay in order, gcc starts all of a chunk's products at once, and spills them. */
INLINE vec dot_nibbles(vec partial, vec activations, vec nibbles) {
    partial = dot_full_bytes(partial, activations, nibbles);
    __asm__ volatile("" : "+w"(partial));
    return partial;
}

/* Each 16-bit sum takes two products before it is widened: twice the rate of words. */
INLINE void bytes_by_lane(vec *sums, vec row, int lane, const vec *weights, int vectors) {
    vec first, second, low;
#define LOW_HALF                          \
    "dup %[first].8h, %[row].h[%c[at]]\n"    \
    "dup %[second].8h, %[row].h[%c[next]]\n" \
    "smull %[low].8h, %[even].8b, %[first].8b\n" \
    "smlal %[low].8h, %[odd].8b, %[second].8b\n"
#define HIGH_HALF                                    \
    "smull2 %[first].8h, %[even].16b, %[first].16b\n" \
    "smlal2 %[first].8h, %[odd].16b, %[second].16b\n"
#define OPERANDS(i)                                                 \
    [first] "=&w"(first), [second] "=&w"(second), [low] "=&w"(low) \
    : [row] "w"(row), [even] "w"(weights[0]), [odd] "w"(weights[1]), [at] "i"(2 * i), [next] "i"(2 * i + 1)
#define ONE(i) __asm__ volatile(LOW_HALF "sadalp %0.4s, %[low].8h" : "+w"(sums[0]), OPERANDS(i))
#define TWO(i)                                                                                 \
    __asm__ volatile(LOW_HALF HIGH_HALF "sadalp %0.4s, %[low].8h\n sadalp %1.4s, %[first].8h" \
                     : "+w"(sums[0]), "+w"(sums[1]), OPERANDS(i))
    if (vectors == 1) FOR_LANE(lane, ONE)
    else FOR_LANE(lane, TWO)
}

INLINE void interleave(vec *to, const uint8_t *const *rows, ptrdiff_t at, vec flip, int vectors) {
    uint8x16_t both = zip_rows(rows[0] + at, rows[1] + at, vectors);
    to[0] = (vec)vmovl_u8(vget_low_u8(both)) ^ flip;
    if (vectors == 2) to[1] = (vec)vmovl_high_u8(both) ^ flip;
}

#include "derived.h"
