/* Under AddressSanitizer, makes any use of these bytes an error. */
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#define poison(start, end) __asan_poison_memory_region(start, (end) - (start))
#else
#define poison(start, end) ((void)0)
#endif
