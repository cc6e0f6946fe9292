/* usage: run_library LIBRARY THREADS end|start|odd < calls > results
 *
 * Makes calls on one context of a library whose name is `net`; libraries.py writes them. Each tensor
 * has pages of its own between two that cannot be touched, and lies at their end, at their start or
 * at an odd address. Inputs are read-only. It fails if a run allocates.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { UNWRITTEN = 0xa5 };

static void require(int holds, const char *fault) {
    if (!holds) {
        fprintf(stderr, "run_library: %s\n", fault);
        _exit(1);
    }
}

static int is_running;

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define FORBID(result, name, parameters, arguments)   \
    result name parameters {                          \
        require(!is_running, "a run called " #name);  \
        return ((result(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
    }
FORBID(void *, malloc, (size_t bytes), (bytes))
FORBID(void *, calloc, (size_t count, size_t bytes), (count, bytes))
FORBID(void *, realloc, (void *old, size_t bytes), (old, bytes))
FORBID(void *, aligned_alloc, (size_t unit, size_t bytes), (unit, bytes))
FORBID(int, posix_memalign, (void **made, size_t unit, size_t bytes), (made, unit, bytes))
#endif

typedef struct {
    uint8_t *pages, *data;
    size_t page_bytes, bytes;
} Tensor;

static uint64_t read_number(void) {
    uint64_t number;
    require(fread(&number, sizeof number, 1, stdin) == 1, "the calls are cut short");
    return number;
}

static Tensor new_tensor(size_t bytes, const char *place) {
    size_t page = sysconf(_SC_PAGESIZE), page_bytes = (bytes / page + 1) * page;
    uint8_t *all = mmap(NULL, page_bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(all != MAP_FAILED, "out of memory");
    uint8_t *pages = all + page;
    require(mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) == 0, "out of memory");
    memset(pages, UNWRITTEN, page_bytes);
    size_t offset = strcmp(place, "end") == 0 ? page_bytes - bytes : strcmp(place, "odd") == 0;
    return (Tensor){pages, pages + offset, page_bytes, bytes};
}

static void check_margins(Tensor tensor) {
    memset(tensor.data, UNWRITTEN, tensor.bytes);
    for (size_t at = 0; at < tensor.page_bytes; at++)
        require(tensor.pages[at] == UNWRITTEN, "a run wrote outside an output");
}

static void call(int (*run)(void *, void **, void **), void *context, const char *place) {
    size_t inputs = read_number(), count = inputs + read_number();
    Tensor tensors[count + 1];
    void *pointers[count + 1];
    for (size_t k = 0; k < count; k++) {
        Tensor tensor = tensors[k] = new_tensor(read_number(), place);
        pointers[k] = tensor.data;
        if (k >= inputs) continue;
        require(fread(tensor.data, 1, tensor.bytes, stdin) == tensor.bytes, "an input is short");
        mprotect(tensor.pages, tensor.page_bytes, PROT_READ);
    }
    is_running = 1;
    int code = run(context, pointers, pointers + inputs);
    is_running = 0;
    putchar(code);
    for (size_t k = 0; k < count; k++) {
        if (k >= inputs) {
            fwrite(tensors[k].data, 1, tensors[k].bytes, stdout);
            check_margins(tensors[k]);
        }
        /* So that a pointer which the context kept is a fault. */
        mmap(tensors[k].pages, tensors[k].page_bytes, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
}

static void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    require(function != NULL, name);
    return function;
}

int main(int count, char **arguments) {
    require(count == 4, "usage: run_library LIBRARY THREADS end|start|odd < calls > results");
    void *library = dlopen(arguments[1], RTLD_NOW), *context;
    if (!library) require(0, dlerror());
    int code = ((int (*)(int, void **))find(library, "net_create"))(atoi(arguments[2]), &context);
    require(code == 0, ((const char *(*)(int))find(library, "net_error"))(code));

    char name[256];
    while (fgets(name, sizeof name, stdin)) {
        name[strlen(name) - 1] = '\0';
        if (strcmp(name, "net_reset") == 0)
            ((void (*)(void *))find(library, name))(context);
        else
            call(find(library, name), context, arguments[3]);
    }
    ((void (*)(void *))find(library, "net_free"))(context);
    return dlclose(library);
}
