/* Sequentially consistent operations on words that threads share. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>

#define shared_load(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#define shared_store(word, value) __atomic_store_n(word, value, __ATOMIC_SEQ_CST)
#define shared_subtract(word, value) __atomic_fetch_sub(word, value, __ATOMIC_SEQ_CST)
#define shared_replace(word, expected, value) __sync_bool_compare_and_swap(word, expected, value)

#if defined(__x86_64__)
#define spin_pause() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define spin_pause() __asm__ volatile("isb") /* yield takes no time on most cores */
#else
#define spin_pause() ((void)0)
#endif
