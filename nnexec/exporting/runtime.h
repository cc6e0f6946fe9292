/* What every exported library has besides its kernels: contexts, and the way that values get into a
 * program and out of it. source.py puts the error codes before this, and the tables after it.
 *
 * No name here may end in _create, _run, _reset, _free, _error or _context, as the library's do.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* From kernels/host/cpu.pyx and kernels/host/embedding.pxi. */
#pragma GCC visibility push(hidden)
int nnexec_PUBLISHED_SYMBOL_can_run(const char *build);
void *nnexec_PUBLISHED_SYMBOL_open_threads(int count);
void nnexec_PUBLISHED_SYMBOL_close_threads(void *pool);
int nnexec_PUBLISHED_SYMBOL_run_program(
    const void *program, uint8_t **spaces, void *pool, double loop_seconds);
#pragma GCC visibility pop

/* From kernels/core/interface.pxi and kernels/core/walker.pxi. */
enum { CacheLine = 64, Overread = 128, ArenaSpace = 1 };
enum { StatusOk, StatusBadIndex, StatusDivisionByZero };

enum { MostThreads = 256, Page = 4096, HugePage = 1 << 21 };
enum { PopulateWrite = 23 }; /* older headers lack its name */

typedef struct {
    int space;
    size_t offset, bytes; /* in the arena */
    int variable;         /* or -1 for a caller's tensor */
    size_t alignment;     /* at which an input may be read where it lies, or 0 if it is copied */
    int low, high;        /* the range of an input of fewer than 8 bits */
    int is_in_place;      /* a variable's new value takes the place of the old one */
} Port;

typedef struct {
    const void *program;
    size_t scratch_offset, scratch_bytes;
    int spaces;
    const Port *ports; /* the inputs and then the outputs, each with its variables last */
    int inputs, outputs;
    int next_state; /* or -1 to stay */
} Plan;

typedef struct {
    size_t bytes; /* the most that it ever has */
    int has_spare;
    size_t first_bytes; /* before the first run it has `first`, or else so many of `fill` */
    const char *first;
    int fill;
} Variable;

typedef struct {
    const char *name;
    const Plan *const *plans; /* by state and then by entry point; see runtime/programs.py */
    int states, entries;
    const Variable *variables;
    int variable_count;
    double loop_seconds;
} Build;

/* A run writes a variable's spare, so that one which fails has changed nothing. */
typedef struct {
    uint8_t *present, *spare;
} Value;

typedef struct {
    const Build *build;
    pthread_mutex_t turn;
    void *pool;
    uint8_t *memory; /* the arena, and then the variables */
    uint8_t **spaces;
    int state;
    Value values[];
} Context;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static size_t padded(size_t bytes) { return round_up(bytes + Overread, CacheLine); }

static void start_again(Context *context) {
    if (!context) return;
    pthread_mutex_lock(&context->turn);
    context->state = 0;
    for (int k = 0; k < context->build->variable_count; k++) {
        const Variable *variable = &context->build->variables[k];
        if (variable->first)
            memcpy(context->values[k].present, variable->first, variable->first_bytes);
        else
            memset(context->values[k].present, variable->fill, variable->first_bytes);
    }
    pthread_mutex_unlock(&context->turn);
}

static void delete_instance(Context *context) {
    if (!context) return;
    nnexec_PUBLISHED_SYMBOL_close_threads(context->pool);
    pthread_mutex_destroy(&context->turn);
    free(context->memory);
    free(context->spaces);
    free(context);
}

/* A fault on each page would add half to a first run, and a huge page comes as quickly as forty
 * small ones. What it has to spare is given back. Linux may refuse any of this advice, at no cost. */
static uint8_t *claim_pages(size_t bytes) {
    size_t used = round_up(bytes, Page), whole = round_up(bytes, HugePage);
    int is_large = bytes >= HugePage / 4;
    void *memory;
    if (posix_memalign(&memory, is_large ? HugePage : Page, is_large ? whole : bytes)) return NULL;
    if (is_large) madvise(memory, whole, MADV_HUGEPAGE);
    madvise(memory, bytes / Page * Page, PopulateWrite);
    if (is_large) {
        madvise((uint8_t *)memory + used, whole - used, MADV_NOHUGEPAGE);
        madvise((uint8_t *)memory + used, whole - used, MADV_DONTNEED);
    }
    return memory;
}

/* Whether there was memory for it. */
static int furnish(Context *context, int threads) {
    const Build *build = context->build;
    size_t arena_bytes = 0;
    int spaces = ArenaSpace + 1;
    for (int k = 0; k < build->states * build->entries; k++) {
        const Plan *plan = build->plans[k];
        if (!plan) continue;
        size_t needed = padded(plan->scratch_offset + (size_t)threads * plan->scratch_bytes);
        if (needed > arena_bytes) arena_bytes = needed;
        if (plan->spaces > spaces) spaces = plan->spaces;
    }
    size_t bytes = arena_bytes;
    for (int k = 0; k < build->variable_count; k++)
        bytes += padded(build->variables[k].bytes) << build->variables[k].has_spare;
    if (!(context->spaces = calloc((size_t)spaces, sizeof(uint8_t *)))) return 0;
    if (!(context->memory = claim_pages(bytes))) return 0;

    uint8_t *next = context->memory + arena_bytes;
    for (int k = 0; k < build->variable_count; k++) {
        size_t each = padded(build->variables[k].bytes);
        context->values[k].present = next;
        context->values[k].spare = next + each;
        next += each << build->variables[k].has_spare;
    }
    context->spaces[ArenaSpace] = context->memory;
    return (context->pool = nnexec_PUBLISHED_SYMBOL_open_threads(threads)) != NULL;
}

/* `builds` has the fastest first. */
static int new_instance(const Build *builds, int count, int threads, Context **made) {
    const Build *build = builds;
    if (threads < 1 || threads > MostThreads) return BadThreads;
    while (!nnexec_PUBLISHED_SYMBOL_can_run(build->name))
        if (++build == builds + count) return UnsupportedCpu;
    Context *context = calloc(1, sizeof(Context) + (size_t)build->variable_count * sizeof(Value));
    if (!context) return OutOfMemory;
    context->build = build;
    pthread_mutex_init(&context->turn, NULL);
    if (!furnish(context, threads)) {
        delete_instance(context);
        return OutOfMemory;
    }
    start_again(context);
    *made = context;
    return Ok;
}

static int check_arguments(const Plan *plan, const void *const *inputs, void *const *outputs) {
    for (int k = 0; k < plan->inputs + plan->outputs; k++) {
        const Port *port = &plan->ports[k];
        if (port->variable >= 0 || !port->bytes) continue;
        if (k < plan->inputs ? !inputs || !inputs[k] : !outputs || !outputs[k - plan->inputs])
            return NullPointer;
        for (size_t at = 0; port->high && at < port->bytes; at++) {
            int8_t value = ((const int8_t *)inputs[k])[at];
            if (value < port->low || value > port->high) return BadValue;
        }
    }
    return Ok;
}

static uint8_t *new_value(const Context *context, const Port *port) {
    const Value *value = &context->values[port->variable];
    return port->is_in_place ? value->present : value->spare;
}

/* Points each space at a variable or at the caller's input where that is safe, or else copies. */
static void place_values(Context *context, const Plan *plan, const void *const *inputs) {
    const Port *results = plan->ports + plan->inputs, *end = results + plan->outputs;
    uint8_t **spaces = context->spaces;
    for (const Port *port = plan->ports; port < end; port++)
        spaces[port->space] = context->memory + port->offset;
    for (const Port *port = results; port < end; port++)
        if (port->variable >= 0) spaces[port->space] = new_value(context, port);
    for (int k = 0; k < plan->inputs; k++) {
        const Port *port = &plan->ports[k];
        if (!port->bytes) continue;
        const void *given = port->variable < 0 ? inputs[k] : context->values[port->variable].present;
        int is_claimed = spaces[port->space] != context->memory + port->offset;
        if (port->alignment && (uintptr_t)given % port->alignment == 0 && !is_claimed)
            spaces[port->space] = (uint8_t *)(uintptr_t)given;
        else if (spaces[port->space] != given)
            memcpy(spaces[port->space], given, port->bytes);
    }
}

static void collect_values(Context *context, const Plan *plan, void *const *outputs) {
    for (int k = 0; k < plan->outputs; k++) {
        const Port *port = &plan->ports[plan->inputs + k];
        if (!port->bytes) continue;
        void *target = port->variable < 0 ? outputs[k] : new_value(context, port);
        if (target != context->spaces[port->space])
            memcpy(target, context->spaces[port->space], port->bytes);
        if (port->variable >= 0 && !port->is_in_place) {
            Value *value = &context->values[port->variable];
            value->spare = value->present;
            value->present = target;
        }
    }
    if (plan->next_state >= 0) context->state = plan->next_state;
}

static int run_plan(
    Context *context, const Plan *plan, const void *const *inputs, void *const *outputs) {
    int code = check_arguments(plan, inputs, outputs);
    if (code != Ok) return code;
    place_values(context, plan, inputs);
    switch (nnexec_PUBLISHED_SYMBOL_run_program(
        plan->program, context->spaces, context->pool, context->build->loop_seconds)) {
    case StatusOk: collect_values(context, plan, outputs); return Ok;
    case StatusBadIndex: return BadIndex;
    case StatusDivisionByZero: return DivisionByZero;
    default: return LoopTimedOut; /* it has no deadline, and no host calls */
    }
}

static int run_entry(Context *context, int entry, const void *const *inputs, void *const *outputs) {
    if (!context) return NullPointer;
    pthread_mutex_lock(&context->turn);
    const Plan *plan = context->build->plans[context->state * context->build->entries + entry];
    int code = plan ? run_plan(context, plan, inputs, outputs) : BadState;
    pthread_mutex_unlock(&context->turn);
    return code;
}
