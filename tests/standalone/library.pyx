# The walker, the thread pool and every kernel, behind two C functions. Whatever those two do not
# reach, the linker drops, and all that needs Python goes with it.

cdef extern from "chosen_build.h":
    pass

include "builds/kernels.pxi"
include "core/thread_pool.pxi"
include "core/walker.pxi"

from libc.stdlib cimport calloc, free


cdef public void* nnexec_function(size_t number) noexcept nogil:
    return numbered_function(number)


cdef public int nnexec_run(const void* program, uint8_t** spaces, int threads) noexcept nogil:
    """Returns a Status, or -1 if there is no memory for the pool."""
    cdef ThreadPool* pool = <ThreadPool*>calloc(1, sizeof(ThreadPool) + threads * sizeof(Member))
    cdef Status status = PAUSED
    cdef Walk walk
    if not pool:
        return -1
    open_pool(pool, <Member*>(pool + 1), threads)
    memset(&walk, 0, sizeof(Walk))
    walk.spaces, walk.pool = spaces, pool if threads > 1 else NULL
    begin_walk(&walk)
    while status == PAUSED:
        status = resume_walk(<const Program*>program, &walk)
    close_pool(pool)
    free(pool)
    return status
