/* What the library and the Cython module share. */
#include <stdarg.h>

#define BRIDGE_MODULE "nnexec.capi._bridge"
#define BRIDGE_CAPSULE BRIDGE_MODULE ".ENTRY"

struct call {
    const char* name;    /* of the C function, for the log */
    const char* target;  /* in nnexec.capi.calls */
    const char* letters; /* one for each argument */
    void* function;      /* the target, once it has been looked up */
};

typedef int (*bridge)(struct call* call, va_list* arguments);

/* Finds or starts Python, and makes the call. Returns a ResultCode. */
__attribute__((visibility("hidden"))) int nnexec_call(struct call* call, ...);
