/* The symbols by which an exported library finds what it needs in the extensions' object files.
 *
 * Exporting overwrites this prefix with one of the library's own, of the same length, so that any
 * two libraries can be linked together. nnexec/exporting/objects.py has it too.
 */
#include <stddef.h>

#define PUBLISHED_PREFIX "nnexec_PUBLISHED_SYMBOL_"

typedef struct {
    size_t address;
    const char *symbol;
} Published;

/* Cython's functions are static, so each gets a second name. */
#if defined(__ELF__)
#define publish_as(symbol, name) \
    __asm__(".globl " symbol "\n.hidden " symbol "\n.set " symbol ", " name)
#else
#define publish_as(symbol, name) (void)0
#endif

#define publish(function)                                           \
    ({                                                              \
        publish_as(PUBLISHED_PREFIX #function, #function);          \
        (Published){(size_t)function, PUBLISHED_PREFIX #function};  \
    })
