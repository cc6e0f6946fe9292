/* Hides AVX-512, VNNI and AMX from every library in a process, so that all engines use AVX2.
 *
 *   cc -O2 -shared -fPIC benchmarks/hide_avx512.c -o hide_avx512.so
 *   LD_PRELOAD=$PWD/hide_avx512.so pytest -p no:faulthandler benchmarks
 *
 * Linux makes CPUID fault, if /proc/cpuinfo lists cpuid_fault, and the handler answers for it.
 * A program that sets its own handler for SIGSEGV, as gcc does, then crashes.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char CPUID[] = {0x0f, 0xa2};

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *details, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((void *)registers[REG_RIP], CPUID, sizeof CPUID)) {
        signal(SIGSEGV, SIG_DFL); /* a real fault, which now comes again */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && subleaf == 0) b &= ~0xdc230000u, c &= ~0x5842u, d &= ~0x03c0010cu;
    if (leaf == 7 && subleaf == 1) a &= ~0x30u;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof CPUID;
}

__attribute__((constructor)) static void hide(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0)) {
        perror("cannot make CPUID fault");
        exit(1);
    }
}
