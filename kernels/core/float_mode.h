/* Results are defined for rounding to nearest, with subnormals and without traps. */
#include <fenv.h>
#include <stdint.h>

/* The one register that governs the kernels. Setting only that spares an exported library libm. */
#if defined(__x86_64__)
enum { DEFAULT_CONTROL = 0x1f80, CONTROL_BITS = 0xffc0 };
static inline uint64_t read_control(void) { return __builtin_ia32_stmxcsr(); }
static inline void write_control(uint64_t control) { __builtin_ia32_ldmxcsr(control); }
#elif defined(__aarch64__)
enum { DEFAULT_CONTROL = 0, CONTROL_BITS = -1 };
static inline uint64_t read_control(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}
static inline void write_control(uint64_t control) {
    __asm__ volatile("msr fpcr, %0" : : "r"(control));
}
#else
#define NEEDS_FENV
#endif

typedef struct {
    int differs;
    uint64_t control;
    fenv_t environment;
} FloatMode;

/* The whole environment, for where Python or NumPy may run. */
static inline void enter_default_mode(FloatMode *callers) {
    callers->differs = 1;
#ifndef NEEDS_FENV
    callers->differs = (read_control() & CONTROL_BITS) != DEFAULT_CONTROL; /* fegetenv is slow */
#endif
    if (callers->differs) {
        fegetenv(&callers->environment);
        fesetenv(FE_DFL_ENV);
    }
}

static inline void restore_mode(const FloatMode *callers) {
    if (callers->differs) fesetenv(&callers->environment);
}

#ifdef NEEDS_FENV
#define enter_kernel_mode enter_default_mode
#define leave_kernel_mode restore_mode
#else
static inline void enter_kernel_mode(FloatMode *callers) {
    callers->control = read_control();
    callers->differs = (callers->control & CONTROL_BITS) != DEFAULT_CONTROL;
    if (callers->differs) write_control(DEFAULT_CONTROL);
}

static inline void leave_kernel_mode(const FloatMode *callers) {
    if (callers->differs) write_control(callers->control);
}
#endif
