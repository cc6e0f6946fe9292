/* Results are defined for rounding to nearest, with subnormals and without traps. */
#include <fenv.h>
#include <stdint.h>

typedef struct {
    int differs;
    fenv_t environment;
} FloatMode;

/* Far quicker than fegetenv. */
static inline int float_mode_may_differ(void) {
#if defined(__x86_64__)
    return (__builtin_ia32_stmxcsr() & 0xffc0) != 0x1f80;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control != 0;
#else
    return 1;
#endif
}

static inline void enter_default_mode(FloatMode *callers) {
    if ((callers->differs = float_mode_may_differ())) {
        fegetenv(&callers->environment);
        fesetenv(FE_DFL_ENV);
    }
}

static inline void restore_mode(const FloatMode *callers) {
    if (callers->differs) fesetenv(&callers->environment);
}
