# What an exported library calls in place of executable.pxi. None of it needs Python.
# nnexec/exporting/runtime.h declares these, and core/published.h explains their names.


cdef public void* open_threads "nnexec_PUBLISHED_SYMBOL_open_threads"(int count) noexcept nogil:
    """NULL if there is no memory. The workers start now, so that no run allocates their stacks."""
    cdef ThreadPool* pool = new_pool(count)
    cdef FloatMode callers
    if pool:
        enter_kernel_mode(&callers)  # which the workers inherit
        start_workers(pool)
        leave_kernel_mode(&callers)
    return pool


cdef public void close_threads "nnexec_PUBLISHED_SYMBOL_close_threads"(void* pool) noexcept nogil:
    free_pool(<ThreadPool*>pool)


cdef public int run_program "nnexec_PUBLISHED_SYMBOL_run_program"(
    const void* program, uint8_t** spaces, void* pool, double loop_seconds
) noexcept nogil:
    """Returns a Status."""
    cdef Status status = PAUSED
    cdef FloatMode callers
    cdef Walk walk
    enter_kernel_mode(&callers)
    walk.spaces, walk.pool, walk.loop_limit = spaces, <ThreadPool*>pool, loop_limit(loop_seconds)
    walk.deadline, walk.step_times, walk.is_timed = 0, NULL, False
    begin_walk(&walk)
    while status == PAUSED:
        status = resume_walk(<const Program*>program, &walk)
    leave_kernel_mode(&callers)
    return status
