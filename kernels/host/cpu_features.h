/* What the CPU can run and its operating system allows. */
#if defined(__x86_64__)
#include <cpuid.h>

/* __builtin_cpu_supports would make an exported library need libgcc, and its constructor. */
#define has_all(word, bits) (((word) & (bits)) == (bits))

enum { YMM_STATE = 0x6, ZMM_STATE = 0xe6 };

/* The registers that the operating system saves. The CPU must have OSXSAVE. */
static unsigned saved_state(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static int has_avx2(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) &&
           has_all(saved_state(), YMM_STATE) && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
           (ebx & bit_AVX2);
}

/* Not every compiler knows the names of the VNNI sets. */
static int has_avxvnni(void) {
    unsigned eax, ebx, ecx, edx;
    return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> 4 & 1);
}

static int has_avx512vnni(void) {
    unsigned eax, ebx, ecx, edx;
    return has_avx2() && has_all(saved_state(), ZMM_STATE) &&
           __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx >> 11 & 1) &&
           has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
}

static int is_zen5(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_AMD_ebx &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (eax >> 8 & 15) + (eax >> 20 & 255) == 26;
}
#else
#define is_zen5() 0
#define has_avx2() 0
#define has_avxvnni() 0
#define has_avx512vnni() 0
#endif

#if defined(__aarch64__)
#define has_neon() 1 /* the calling convention needs it */
#else
#define has_neon() 0
#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

/* HWCAP_ASIMDDP, which old headers lack. Linux sets it only if every core has the set. */
static int has_neondot(void) { return getauxval(AT_HWCAP) >> 20 & 1; }
#elif defined(__aarch64__) && defined(__APPLE__)
#include <sys/sysctl.h>

/* The name is missing before macOS 12, and every ARM Mac has the set. */
static int has_neondot(void) {
    int present = 0;
    size_t size = sizeof present;
    return sysctlbyname("hw.optional.arm.FEAT_DotProd", &present, &size, NULL, 0) != 0 || present;
}
#else
#define has_neondot() 0
#endif
