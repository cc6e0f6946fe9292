/* Vector types. The set's header defines VECTOR_BYTES first. Arithmetic on them is plain C. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define LANES (VECTOR_BYTES / 4)
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES), may_alias))

#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 24")
#endif

typedef VECTOR_OF(int32_t) vec;
typedef VECTOR_OF(uint32_t) vec_unsigned;
typedef VECTOR_OF(float) vec_float;
typedef VECTOR_OF(int16_t) vec_words;
typedef VECTOR_OF(uint16_t) vec_unsigned_words;
typedef VECTOR_OF(uint8_t) vec_bytes;

INLINE vec splat(int32_t value) { return (vec){0} + value; }
INLINE vec_float splat_float(float value) { return value - (vec_float){0}; }
INLINE vec splat_words(int value) { return (vec)((vec_words){0} + (int16_t)value); }
INLINE vec splat_bytes(int value) { return (vec)((vec_bytes){0} + (uint8_t)value); }

INLINE vec load(const void *from) {
    vec value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(void *to, vec value) { memcpy(to, &value, sizeof value); }

/* Four bytes, in every lane. */
INLINE vec load_splat(const void *from) {
    int32_t value;
    memcpy(&value, from, sizeof value);
    return splat(value);
}
