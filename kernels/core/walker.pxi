# Runs a program: an array of instructions that call kernels, copy and jump. It needs no Python.
#
# A program never changes, and holds no address of a tensor. An operand is an offset into a *space*,
# and each run says where the spaces lie. So any number of runs may share a program.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MAX_LOOP_DEPTH = 101
    MOST_TASKS_PER_THREAD = 8
    NANOSECONDS_BEFORE_PAUSE = 50_000_000  # in a loop, so that the caller can look for signals

cpdef enum Space:
    CONSTANT_SPACE  # it starts at 0, so its offsets are addresses
    ARENA_SPACE
    FIRST_PORT_SPACE  # each input and output has a space, so it can lie outside the arena

cpdef enum Opcode:
    CALL  # computes `count` units of a kernel
    COPY  # `count` bytes, from operand 1 to operand 0
    HOST  # has the walker's caller run its function number `target`
    MARK  # stands for a step that has no work, such as a reshape
    JUMP  # to `target`
    BRANCH  # to `target`, if the byte at operand 0 is false
    REPEAT  # from `target` to here, `count` times in all, with operands moving by their strides
    START_LOOP  # starts the clock of a WHILE that lies `target` loops deep
    CHECK_LOOP  # reads that clock

cdef struct Operand:
    Py_ssize_t offset
    int32_t space
    int32_t stride

cdef struct Instruction:
    Opcode opcode
    int32_t step  # the step of the plan that it belongs to
    int32_t target
    int32_t grains  # how many tasks the call is worth, or 0 if threads should not share it
    Py_ssize_t count
    KernelFunction function
    const void* record
    Operand operands[MAX_OPERANDS]

cdef struct Program:
    const Instruction* instructions
    Py_ssize_t length
    Py_ssize_t scratch_offset  # in the arena
    Py_ssize_t scratch_bytes  # for each thread
    bint has_grains

cdef struct Walk:
    # The caller sets these. Times are those of `nanoseconds`.
    uint8_t** spaces
    ThreadPool* pool
    int64_t deadline  # or 0; it is checked before each step
    int64_t loop_limit  # for each WHILE, or 0
    int64_t* step_times  # or NULL; each step that runs adds at least 1 to its entry
    bint is_timed  # whether those are real times
    # `begin_walk` sets these.
    Py_ssize_t position  # of the next instruction
    Py_ssize_t repeats  # how many of the present REPEAT are done
    int32_t step
    int64_t step_start
    int64_t next_pause
    int64_t loop_starts[MAX_LOOP_DEPTH]

cdef struct SharedCall:
    const Instruction* call
    uint8_t** operands
    uint8_t* scratch
    Py_ssize_t scratch_bytes
    Py_ssize_t tasks
    uint64_t status


cdef void run_task(void* job, uint32_t task, int thread) noexcept nogil:
    cdef SharedCall* shared = <SharedCall*>job
    cdef const Instruction* call = shared.call
    cdef Status status = call.function(
        call.record,
        shared.operands,
        call.count * task // shared.tasks,
        call.count * (task + 1) // shared.tasks,
        shared.scratch + thread * shared.scratch_bytes,
    )
    if status != OK:
        shared_store(&shared.status, status)


cdef inline uint8_t* locate(const Walk* walk, const Operand* operand) noexcept nogil:
    cdef size_t start = <size_t>walk.spaces[operand.space]
    return <uint8_t*>(start + operand.offset + walk.repeats * operand.stride)


cdef inline Status run_call(
    const Program* program, const Instruction* call, const Walk* walk, ThreadPool* pool
) noexcept nogil:
    cdef uint8_t* scratch = walk.spaces[<int>ARENA_SPACE] + program.scratch_offset
    cdef uint8_t* operands[MAX_OPERANDS]
    cdef SharedCall shared
    cdef int i
    for i in range(MAX_OPERANDS):
        operands[i] = locate(walk, &call.operands[i])
    if not pool or not call.grains:
        return call.function(call.record, operands, 0, call.count, scratch)
    shared.call, shared.operands, shared.status = call, operands, OK
    shared.scratch, shared.scratch_bytes = scratch, program.scratch_bytes
    cdef int each = min(max(call.grains // pool.size, 1), <int>MOST_TASKS_PER_THREAD)
    shared.tasks = min(pool.size * each, call.count)
    fork_join(pool, run_task, &shared, shared.tasks)
    return <Status>shared.status


cdef int64_t change_step(Walk* walk, int32_t step) noexcept nogil:
    """Credits the last step with its time. Returns the present time, if the walk needs it."""
    cdef int64_t now = nanoseconds() if walk.is_timed or walk.deadline else 0
    if walk.step_times and walk.step >= 0:
        walk.step_times[walk.step] += max(now - walk.step_start, 1)
    walk.step, walk.step_start = step, now
    return now


cdef inline Status check_loop(Walk* walk, int32_t depth) noexcept nogil:
    cdef int64_t now = nanoseconds()
    if walk.loop_limit and now - walk.loop_starts[depth] > walk.loop_limit:
        return LOOP_TIMED_OUT
    if walk.deadline and now > walk.deadline:
        return DEADLINE_PASSED
    if not walk.next_pause:
        walk.next_pause = now + NANOSECONDS_BEFORE_PAUSE
    elif now > walk.next_pause:
        walk.next_pause = 0
        return PAUSED
    return OK


cdef inline Status follow(const Program* program, Walk* walk, ThreadPool* pool) noexcept nogil:
    cdef bint is_watched = walk.deadline or walk.step_times
    cdef const Instruction* at
    cdef Status status = OK
    cdef int64_t now
    while status == OK and walk.position < program.length:
        at = program.instructions + walk.position
        walk.position += 1
        if is_watched and at.step != walk.step:
            now = change_step(walk, at.step)
            if walk.deadline and now > walk.deadline:
                return DEADLINE_PASSED
        if at.opcode == MARK:
            continue
        if at.opcode == CALL:
            status = run_call(program, at, walk, pool)
        elif at.opcode == COPY:
            memcpy(locate(walk, &at.operands[0]), locate(walk, &at.operands[1]), at.count)
        elif at.opcode == HOST:
            status = HOST_CALL
        elif at.opcode == JUMP or (at.opcode == BRANCH and not locate(walk, &at.operands[0])[0]):
            walk.position = at.target
        elif at.opcode == REPEAT:
            walk.repeats = walk.repeats + 1 if walk.repeats + 1 < at.count else 0
            if walk.repeats:
                walk.position = at.target
        elif at.opcode == START_LOOP:
            walk.loop_starts[at.target] = nanoseconds()
        elif at.opcode == CHECK_LOOP:
            status = check_loop(walk, at.target)
    if status == OK and is_watched:
        change_step(walk, -1)
    return status


cdef inline void begin_walk(Walk* walk) noexcept nogil:
    walk.position, walk.repeats, walk.step, walk.next_pause = 0, 0, -1, 0


cdef Status resume_walk(const Program* program, Walk* walk) noexcept nogil:
    """Runs to the end, or until the instruction before `walk.position` gives another status."""
    cdef bint has_pool = program.has_grains and walk.pool.size > 1 and borrow_pool(walk.pool)
    cdef Status status = follow(program, walk, walk.pool if has_pool else NULL)
    if has_pool:
        return_pool(walk.pool)
    return status
