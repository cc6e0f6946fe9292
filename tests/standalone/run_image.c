/* usage: run_image IMAGE THREADS < inputs > outputs
 *
 * Runs one program's image, as images.py writes it: a header, the ports and the links; the records;
 * and the constants. It must have been compiled for at least so many threads. Tensors lie end to end
 * in both streams. This is far quicker than exporting, so every kernel is tried with it.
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

enum { ARENA_SPACE = 1, PAGE = 1 << 16 };

typedef struct {
    uint64_t program, record_bytes, memory_bytes, spaces, inputs, outputs;
    uint64_t to_records, to_constants, to_functions;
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

static size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

/* The constants are never writable, and nothing is once this returns. */
static const Header *map_image(const char *path, const void **program) {
    struct stat status;
    int file = open(path, O_RDONLY);
    require(file >= 0 && fstat(file, &status) == 0, "cannot open the image");
    uint8_t *image = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    require(image != MAP_FAILED, "cannot map the image");
    const Header *header = (const Header *)image;
    const Port *ports = (const Port *)(header + 1);
    const uint64_t *link = (const uint64_t *)(ports + header->inputs + header->outputs);
    const uint64_t *end = link + header->to_records + header->to_constants + header->to_functions;
    uint8_t *records = image + whole_pages((const uint8_t *)end - image);
    uint8_t *constants = records + whole_pages(header->record_bytes);
    uintptr_t *words = (uintptr_t *)records;

    require(mprotect(records, constants - records, PROT_READ | PROT_WRITE) == 0, "cannot relocate");
    for (uint64_t k = 0; k < header->to_records; k++) words[*link++] += (uintptr_t)records;
    for (uint64_t k = 0; k < header->to_constants; k++) words[*link++] += (uintptr_t)constants;
    for (; link < end; link++) {
        words[*link] = (uintptr_t)nnexec_function(words[*link]);
        require(words[*link] != 0, "the library lacks a function");
    }
    require(mprotect(records, constants - records, PROT_READ) == 0, "cannot protect the records");
    *program = records + header->program;
    return header;
}

int main(int count, char **arguments) {
    require(count == 3, "usage: run_image IMAGE THREADS < inputs > outputs");
    const void *program;
    const Header *header = map_image(arguments[1], &program);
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
    int status = nnexec_run(program, spaces, atoi(arguments[2]));
    require(status == 0, "the run failed");
    for (const Port *port = outputs; port < outputs + header->outputs; port++)
        require(fwrite(arena + port->offset, 1, port->size, stdout) == port->size, "cannot write");
    return 0;
}
