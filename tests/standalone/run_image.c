/* usage: run_image IMAGE THREADS < inputs > outputs
 *
 * Runs an image, whose format nnexec/program/image.py describes. The image is trusted, and must
 * have been compiled for at least so many threads. Tensors lie end to end in both streams.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *nnexec_function(size_t number);
int nnexec_run(const void *program, uint8_t **spaces, int threads);

enum { ARENA_SPACE = 1 };

typedef struct {
    char magic[8];
    uint64_t program, constants, memory_bytes, spaces, inputs, outputs, links, function_links;
} Header;

typedef struct {
    uint64_t space, offset, size;
} Port;

static void require(int holds, const char *fault) {
    if (!holds) {
        fprintf(stderr, "run_image: %s\n", fault);
        exit(1);
    }
}

/* The constants are never writable, and nothing is once this returns. */
static const Header *map_image(const char *path) {
    struct stat status;
    int file = open(path, O_RDONLY);
    require(file >= 0 && fstat(file, &status) == 0, "cannot open the image");
    uint8_t *image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    require(image != MAP_FAILED && memcmp(image, "nnexec\0\1", 8) == 0, "that is no image");
    const Header *header = (const Header *)image;
    const Port *ports = (const Port *)(header + 1);
    const uint64_t *link = (const uint64_t *)(ports + header->inputs + header->outputs);

    require(mprotect(image, header->constants, PROT_READ | PROT_WRITE) == 0, "cannot relocate");
    for (uint64_t k = 0; k < header->links + header->function_links; k++) {
        uintptr_t *field = (uintptr_t *)(image + link[k]);
        *field = k < header->links ? (uintptr_t)image + *field : (uintptr_t)nnexec_function(*field);
        require(*field != 0, "the library lacks a function");
    }
    require(mprotect(image, header->constants, PROT_READ) == 0, "cannot protect the records");
    return header;
}

int main(int count, char **arguments) {
    require(count == 3, "usage: run_image IMAGE THREADS < inputs > outputs");
    const Header *header = map_image(arguments[1]);
    const Port *inputs = (const Port *)(header + 1), *outputs = inputs + header->inputs;
    uint8_t **spaces = calloc(header->spaces, sizeof *spaces);
    uint8_t *arena = aligned_alloc(64, header->memory_bytes);
    require(spaces && arena, "out of memory");
    memset(arena, 0xa5, header->memory_bytes); /* no program may count on what it holds */

    spaces[ARENA_SPACE] = arena;
    for (const Port *port = inputs; port < outputs + header->outputs; port++)
        if (port->space) spaces[port->space] = arena + port->offset;
    for (const Port *port = inputs; port < outputs; port++)
        require(fread(arena + port->offset, 1, port->size, stdin) == port->size, "too few inputs");
    int status = nnexec_run((const uint8_t *)header + header->program, spaces, atoi(arguments[2]));
    require(status == 0, "the run failed");
    for (const Port *port = outputs; port < outputs + header->outputs; port++)
        require(fwrite(arena + port->offset, 1, port->size, stdout) == port->size, "cannot write");
    return 0;
}
