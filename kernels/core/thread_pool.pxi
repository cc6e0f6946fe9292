# A fork-join thread pool in which the caller works too.
#
# Each thread has a share of the tasks, takes from its front, and then steals from the back of
# the others'. A job ends when its tasks are done, not when every thread has reported, so a worker
# that is asleep or has lost its core delays nobody unless it holds a task.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset
from posix.signal cimport SIG_SETMASK, sigfillset, sigset_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "core/shared_words.h" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_atfork(void*, void*, void (*)() noexcept nogil)
    int pthread_sigmask(int, const sigset_t*, sigset_t*)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_broadcast(pthread_cond_t*)
    int sched_yield()

    uint64_t shared_load(uint64_t* word)
    void shared_store(uint64_t* word, uint64_t value)
    void shared_subtract(uint64_t* word, uint64_t value)
    bint shared_replace(uint64_t* word, uint64_t expected, uint64_t value)
    void spin_pause()

cdef enum:
    SPINS_BEFORE_YIELD = 64
    NANOSECONDS_BEFORE_SLEEP = 300_000

ctypedef void (*Task)(void* job, uint32_t task, int thread) noexcept nogil

cdef struct Member:
    uint64_t share  # the next task in the low half, the end in the high half
    void* pool
    int index
    pthread_t thread
    uint8_t apart[2 * CACHE_LINE]

cdef struct ThreadPool:
    Member* members
    int size
    int started  # the members that have a thread, the caller included
    # A forked child has none of its parent's threads, so these two hold a `generation`.
    uint64_t started_in
    uint64_t lent_in
    uint64_t stopping
    uint8_t apart[2 * CACHE_LINE]
    Task task
    void* job
    uint64_t unfinished
    uint64_t anyone_asleep
    pthread_mutex_t mutex
    pthread_cond_t wakeup

cdef uint64_t forks, counts_forks


cdef void count_fork() noexcept nogil:
    global forks
    forks += 1


cdef inline uint64_t generation() noexcept nogil:
    """Never 0, and different in a forked child."""
    return forks + 1


cdef inline bint has_tasks(uint64_t share) noexcept nogil:
    return <uint32_t>share < (share >> 32)


cdef uint64_t work(ThreadPool* pool, int thread) noexcept nogil:
    """Runs tasks until none is left to claim, and returns how many."""
    cdef uint64_t share, done = 0
    cdef uint64_t* word
    cdef int turn
    for turn in range(pool.size):
        word = &pool.members[(thread + turn) % pool.size].share
        share = shared_load(word)
        while has_tasks(share):
            # The job is read after the claim, and cannot change until the task is reported.
            if turn == 0 and shared_replace(word, share, share + 1):
                pool.task(pool.job, <uint32_t>share, thread)
                done += 1
            elif turn and shared_replace(word, share, share - (<uint64_t>1 << 32)):
                pool.task(pool.job, (share >> 32) - 1, thread)
                done += 1
            share = shared_load(word)
    if done:
        shared_subtract(&pool.unfinished, done)
    return done


cdef int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1_000_000_000 + now.tv_nsec


cdef void sleep_until_woken(Member* member) noexcept nogil:
    cdef ThreadPool* pool = <ThreadPool*>member.pool
    pthread_mutex_lock(&pool.mutex)
    shared_store(&pool.anyone_asleep, 1)
    if not has_tasks(shared_load(&member.share)) and not shared_load(&pool.stopping):
        pthread_cond_wait(&pool.wakeup, &pool.mutex)
    pthread_mutex_unlock(&pool.mutex)


cdef void wake(ThreadPool* pool) noexcept nogil:
    if shared_load(&pool.anyone_asleep):
        pthread_mutex_lock(&pool.mutex)
        shared_store(&pool.anyone_asleep, 0)
        pthread_mutex_unlock(&pool.mutex)
        pthread_cond_broadcast(&pool.wakeup)


cdef void* serve(void* argument) noexcept nogil:
    cdef Member* member = <Member*>argument
    cdef ThreadPool* pool = <ThreadPool*>member.pool
    cdef int64_t spins = 0, deadline = 0
    while not shared_load(&pool.stopping):
        spins = 0 if work(pool, member.index) else spins + 1
        if spins < SPINS_BEFORE_YIELD:
            spin_pause()
        elif spins == SPINS_BEFORE_YIELD:
            deadline = nanoseconds() + NANOSECONDS_BEFORE_SLEEP
        elif nanoseconds() < deadline:
            sched_yield()
        else:
            sleep_until_woken(member)
            spins = 0
    return NULL


cdef void fork_join(ThreadPool* pool, Task task, void* job, uint64_t tasks) noexcept nogil:
    cdef uint64_t size = pool.size, index
    cdef int64_t spins = 0
    pool.task, pool.job = task, job
    shared_store(&pool.unfinished, tasks)
    for index in range(size):
        shared_store(
            &pool.members[index].share,
            (tasks * index // size) | (tasks * (index + 1) // size) << 32,
        )
    wake(pool)
    work(pool, 0)
    while shared_load(&pool.unfinished):
        spins += 1
        if spins < SPINS_BEFORE_YIELD:
            spin_pause()
        else:
            sched_yield()


cdef ThreadPool* new_pool(int size) noexcept nogil:
    """NULL if there is no memory. Its workers start on first use."""
    cdef ThreadPool* pool = <ThreadPool*>calloc(1, sizeof(ThreadPool) + size * sizeof(Member))
    if shared_replace(&counts_forks, 0, 1):
        pthread_atfork(NULL, NULL, count_fork)
    if pool:
        pool.members, pool.size = <Member*>(pool + 1), size
    return pool


cdef void start_workers(ThreadPool* pool) noexcept nogil:
    cdef Member* members = pool.members
    cdef sigset_t every_signal, previous
    cdef int index
    pool.started_in, pool.started = generation(), 1
    memset(members, 0, pool.size * sizeof(Member))
    pthread_mutex_init(&pool.mutex, NULL)
    pthread_cond_init(&pool.wakeup, NULL)
    sigfillset(&every_signal)
    pthread_sigmask(SIG_SETMASK, &every_signal, &previous)
    for index in range(1, pool.size):
        members[index].pool, members[index].index = pool, index
        # If the system has no more threads, the others steal the missing ones' shares.
        if pthread_create(&members[index].thread, NULL, serve, &members[index]):
            break
        pool.started += 1
    pthread_sigmask(SIG_SETMASK, &previous, NULL)


cdef bint borrow_pool(ThreadPool* pool) noexcept nogil:
    """Fails while another run has the pool."""
    cdef uint64_t lent_in = shared_load(&pool.lent_in)
    if lent_in == generation() or not shared_replace(&pool.lent_in, lent_in, generation()):
        return False
    if pool.started_in != generation():
        start_workers(pool)
    return True


cdef inline void return_pool(ThreadPool* pool) noexcept nogil:
    shared_store(&pool.lent_in, 0)


cdef void free_pool(ThreadPool* pool) noexcept nogil:
    cdef int index
    if pool and pool.started_in == generation():
        shared_store(&pool.stopping, 1)
        wake(pool)
        for index in range(1, pool.started):
            pthread_join(pool.members[index].thread, NULL)
    free(pool)
