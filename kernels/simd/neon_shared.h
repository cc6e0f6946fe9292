/* What neon and neondot share. A tile's sums take 16 of the 32 registers, and its rows 8. */
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define REGISTERS 32
#define TILE_ROWS 8
#define HAS_LINE_RESCALE 0
#define HAS_MASKED_STORE 0
#define HAS_WIDE_SHUFFLE 0
#define HAS_ROUNDING_SHIFT 1
#define HAS_LANE_PRODUCTS 1
#define STAGED_CENTER 128
#include "types.h"

#define S8(value) ((int8x16_t)(value))
#define U8(value) ((uint8x16_t)(value))
#define S16(value) ((int16x8_t)(value))
#define S32(value) ((int32x4_t)(value))
#define F32(value) ((float32x4_t)(value))

INLINE vec hold(vec value) {
    __asm__("" : "+w"(value));
    return value;
}

INLINE vec min_lanes(vec a, vec b) { return (vec)vminq_s32(S32(a), S32(b)); }
INLINE vec max_lanes(vec a, vec b) { return (vec)vmaxq_s32(S32(a), S32(b)); }
INLINE vec min_bytes(vec a, vec b) { return (vec)vminq_u8(U8(a), U8(b)); }
INLINE vec max_bytes(vec a, vec b) { return (vec)vmaxq_u8(U8(a), U8(b)); }
INLINE int32_t max_of_lanes(vec a) { return vmaxvq_s32(S32(a)); }
INLINE vec high_multiply(vec a, vec b) { return (vec)vqrdmulhq_s32(S32(a), S32(b)); }
INLINE vec rounding_shift(vec value, vec left) { return (vec)vrshlq_s32(S32(value), S32(left)); }
INLINE vec_words load_words(const uint8_t *from) { return (vec_words)vmovl_u8(vld1_u8(from)); }

INLINE vec_float multiply_add(vec_float a, vec_float b, vec_float c) {
    return (vec_float)vfmaq_f32(F32(c), F32(a), F32(b));
}

/* Volatile, or gcc moves all the loads of a depthwise tile ahead of it and spills them. */
INLINE vec dot_floats(vec sums, vec a, vec b) {
    __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
}

/* fmin and fmax would put -0 below 0, which neither x86 nor the reference does. */
INLINE vec_float clamp_float(vec_float value, vec_float low, vec_float high) {
    float32x4_t raised = vbslq_f32(vcltq_f32(F32(value), F32(low)), F32(low), F32(value));
    return (vec_float)vbslq_f32(vcgtq_f32(raised, F32(high)), F32(high), raised);
}

INLINE vec_float at_least(vec_float value, vec_float low) {
    return (vec_float)vmaxq_f32(F32(value), F32(low));
}

/* Four bytes, in the first lane. */
INLINE vec load_first(const uint8_t *from) {
    int32_t value;
    memcpy(&value, from, sizeof value);
    return (vec){value};
}

INLINE vec load_lanes(const uint8_t *from) {
    return (vec)vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8(U8(load_first(from))))));
}

INLINE vec_float load_halves(const uint8_t *from) {
    return (vec_float)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}

/* The bytes of two rows in turn, for one vector of lanes or two. */
INLINE uint8x16_t zip_rows(const uint8_t *a, const uint8_t *b, int vectors) {
    if (vectors == 1) return vzip1q_u8(U8(load_first(a)), U8(load_first(b)));
    return vzip1q_u8(vcombine_u8(vld1_u8(a), vdup_n_u8(0)), vcombine_u8(vld1_u8(b), vdup_n_u8(0)));
}

INLINE vec dot_words(vec sums, vec a, vec b) {
    int32x4_t low = vmull_s16(vget_low_s16(S16(a)), vget_low_s16(S16(b)));
    sums += (vec)vpaddq_s32(low, vmull_high_s16(S16(a), S16(b)));
    __asm__ volatile("" : "+w"(sums)); /* as in dot_floats */
    return sums;
}

INLINE void store_sums_of_lanes(int32_t *to, const vec *four) {
    int32x4_t low = vpaddq_s32(S32(four[0]), S32(four[1]));
    vst1q_s32(to, vpaddq_s32(low, vpaddq_s32(S32(four[2]), S32(four[3]))));
}

INLINE int16x8_t to_words(vec a, vec b) { return vqmovn_high_s32(vqmovn_s32(S32(a)), S32(b)); }
INLINE vec to_bytes(int16x8_t a, int16x8_t b) { return (vec)vqmovun_high_s16(vqmovun_s16(a), b); }
INLINE vec narrow(vec a, vec b, vec c, vec d) { return to_bytes(to_words(a, b), to_words(c, d)); }

INLINE vec narrow_above(vec a, vec b, vec c, vec d, vec base) {
    return to_bytes(vqaddq_s16(to_words(a, b), S16(base)), vqaddq_s16(to_words(c, d), S16(base)));
}

/* tbx keeps the bytes whose index is past its 64 entries. */
INLINE vec look_up(vec indices, const uint8_t *table) {
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), U8(indices));
    for (int at = 64; at < 256; at += 64)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + at), U8(indices ^ splat_bytes(at)));
    return (vec)found;
}

INLINE void store_pieces(uint8_t *to, ptrdiff_t stride, vec value, int pieces) {
    for (int i = 0; i < pieces; i++) {
        int32_t quarter = value[i];
        int64_t half = ((int64x2_t)value)[i % 2];
        if (pieces == 2) memcpy(to + i * stride, &half, sizeof half);
        else memcpy(to + i * stride, &quarter, sizeof quarter);
    }
}

/* Rescaling is in integers, so the rounding mode is never changed. */
INLINE unsigned round_toward_zero(void) { return 0; }
INLINE unsigned round_to_nearest(void) { return 0; }
INLINE void restore_rounding(unsigned mode) { (void)mode; }

/* An instruction's lane must be a constant in the source, before inlining makes it one. */
#define FOR_LANE(lane, statement) \
    switch (lane) {               \
    case 0: statement(0); break;  \
    case 1: statement(1); break;  \
    case 2: statement(2); break;  \
    default: statement(3);        \
    }

/* Each gives the sums of one row the products of one of its lane groups. They are assembly because
   compilers hoist the products of intrinsics and then spill. */
INLINE void bytes_by_lane(vec *sums, vec row, int lane, const vec *weights, int vectors);

INLINE void floats_by_lane(vec *sums, vec row, int lane, const vec *weights, int vectors) {
#define FMLA(i) \
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #i "]" : "+w"(sums[j]) : "w"(weights[j]), "w"(row))
    for (int j = 0; j < vectors; j++) FOR_LANE(lane, FMLA)
}

/* Takes one word of the lane group, with a vector of that word's weights for all channels. */
INLINE void word_by_lane(vec *sums, vec row, int lane, int odd, vec weights, int vectors) {
#define SMLAL_OF(name, width, j, i)                                                           \
    __asm__ volatile(name " %0.4s, %1." width ", %2.h[%c3]" : "+w"(sums[j]) : "w"(weights), "x"(row), "i"(i))
#define SMLAL_BOTH(i) do { SMLAL_OF("smlal", "4h", 0, i); if (vectors == 2) SMLAL_OF("smlal2", "8h", 1, i); } while (0)
#define SMLAL(i) if (odd) SMLAL_BOTH(2 * i + 1); else SMLAL_BOTH(2 * i)
    FOR_LANE(lane, SMLAL)
}

INLINE void multiply_by_lanes(vec *tile, const uint8_t *const *starts, ptrdiff_t at,
                              const vec *weights, int lane_groups, int rows, int vectors,
                              int item_bytes) {
    vec values[TILE_ROWS];
    /* Only the low sixteen registers can give a word by lane. This keeps the sums out of most. */
    if (item_bytes == 2)
        __asm__ volatile("" ::: "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11");
    UNROLLED for (int i = 0; i < rows; i++)
        values[i] = lane_groups == LANES ? load(starts[i] + at) : load_splat(starts[i] + at);
    UNROLLED for (int lane = 0; lane < lane_groups; lane++, weights += vectors) {
        vec column[2] = {weights[0], weights[vectors - 1]};
        if (item_bytes == 2 || (item_bytes == 1 && GROUP == 2)) {
            /* Every channel's first two bytes, then every channel's last two. */
            int16x8_t low = S16(column[0]), high = S16(column[1]);
            column[0] = (vec)vuzp1q_s16(low, high), column[1] = (vec)vuzp2q_s16(low, high);
        }
        UNROLLED for (int i = 0; i < rows; i++) {
            vec *sums = tile + i * vectors;
            if (item_bytes == 1) bytes_by_lane(sums, values[i], lane, column, vectors);
            else if (item_bytes == 2) word_by_lane(sums, values[i], lane, 0, column[0], vectors);
            else floats_by_lane(sums, values[i], lane, column, vectors);
        }
        if (item_bytes != 2) continue;
        UNROLLED for (int i = 0; i < rows; i++)
            word_by_lane(tile + i * vectors, values[i], lane, 1, column[1], vectors);
    }
}
