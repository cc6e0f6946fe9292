# A fork-join thread pool in which the caller works too.
#
# Each thread has a share of the tasks, takes from its front, and then steals from the back of
# the others'. A job ends when its tasks are done, not when every thread has reported, so a worker
# that is asleep or has lost its core delays nobody unless it holds a task.

from libc.stdint cimport uint64_t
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
    void* team
    int index
    pthread_t thread
    uint8_t apart[2 * CACHE_LINE]

cdef struct Team:
    Member* members
    int size
    uint64_t stopping
    uint8_t apart[2 * CACHE_LINE]
    Task task
    void* job
    uint64_t unfinished
    uint64_t anyone_asleep
    pthread_mutex_t mutex
    pthread_cond_t wakeup

cdef uint64_t forks = 1


cdef void count_fork() noexcept nogil:
    global forks
    forks += 1


pthread_atfork(NULL, NULL, count_fork)


cdef inline bint has_tasks(uint64_t share) noexcept nogil:
    return <uint32_t>share < (share >> 32)


cdef uint64_t work(Team* team, int thread) noexcept nogil:
    """Runs tasks until none is left to claim, and returns how many."""
    cdef uint64_t share, done = 0
    cdef uint64_t* word
    cdef int turn
    for turn in range(team.size):
        word = &team.members[(thread + turn) % team.size].share
        share = shared_load(word)
        while has_tasks(share):
            # The job is read after the claim, and cannot change until the task is reported.
            if turn == 0 and shared_replace(word, share, share + 1):
                team.task(team.job, <uint32_t>share, thread)
                done += 1
            elif turn and shared_replace(word, share, share - (<uint64_t>1 << 32)):
                team.task(team.job, (share >> 32) - 1, thread)
                done += 1
            share = shared_load(word)
    if done:
        shared_subtract(&team.unfinished, done)
    return done


cdef int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1_000_000_000 + now.tv_nsec


cdef void sleep_until_woken(Member* member) noexcept nogil:
    cdef Team* team = <Team*>member.team
    pthread_mutex_lock(&team.mutex)
    shared_store(&team.anyone_asleep, 1)
    if not has_tasks(shared_load(&member.share)) and not shared_load(&team.stopping):
        pthread_cond_wait(&team.wakeup, &team.mutex)
    pthread_mutex_unlock(&team.mutex)


cdef void wake(Team* team) noexcept nogil:
    if shared_load(&team.anyone_asleep):
        pthread_mutex_lock(&team.mutex)
        shared_store(&team.anyone_asleep, 0)
        pthread_mutex_unlock(&team.mutex)
        pthread_cond_broadcast(&team.wakeup)


cdef void* serve(void* argument) noexcept nogil:
    cdef Member* member = <Member*>argument
    cdef Team* team = <Team*>member.team
    cdef int64_t spins = 0, deadline = 0
    while not shared_load(&team.stopping):
        spins = 0 if work(team, member.index) else spins + 1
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


cdef void fork_join(Team* team, Task task, void* job, uint64_t tasks) noexcept nogil:
    cdef uint64_t size = team.size, index
    cdef int64_t spins = 0
    team.task, team.job = task, job
    shared_store(&team.unfinished, tasks)
    for index in range(size):
        shared_store(
            &team.members[index].share,
            (tasks * index // size) | (tasks * (index + 1) // size) << 32,
        )
    wake(team)
    work(team, 0)
    while shared_load(&team.unfinished):
        spins += 1
        if spins < SPINS_BEFORE_YIELD:
            spin_pause()
        else:
            sched_yield()


@cython.final
cdef class Pool(Owner):
    """`threads` - 1 workers. They start on first use, and again in a forked child."""

    cdef Team* team
    cdef readonly int threads
    cdef int started
    cdef uint64_t started_after_forks
    cdef bint lent

    def __cinit__(self, int threads):
        self.threads = threads
        self.team = <Team*>self.allocate(sizeof(Team))
        self.team.members = <Member*>self.allocate(threads * sizeof(Member))
        self.team.size = threads

    def __dealloc__(self):
        if self.started_after_forks == forks:
            shared_store(&self.team.stopping, 1)
            wake(self.team)
            for index in range(1, self.started):
                pthread_join(self.team.members[index].thread, NULL)

    cdef Team* lend(self) noexcept:
        """The team, or NULL while another run has it. The GIL guards the loan."""
        if self.started_after_forks != forks:
            self.start()
        if self.lent:
            return NULL
        self.lent = True
        return self.team

    cdef void start(self) noexcept:
        cdef Member* members = self.team.members
        cdef sigset_t every_signal, previous
        self.started_after_forks, self.lent, self.started = forks, False, 1
        memset(members, 0, self.threads * sizeof(Member))
        pthread_mutex_init(&self.team.mutex, NULL)
        pthread_cond_init(&self.team.wakeup, NULL)
        sigfillset(&every_signal)
        pthread_sigmask(SIG_SETMASK, &every_signal, &previous)
        for index in range(1, self.threads):
            members[index].team, members[index].index = self.team, index
            # If the system has no more threads, the others steal the missing ones' shares.
            if pthread_create(&members[index].thread, NULL, serve, &members[index]):
                break
            self.started += 1
        pthread_sigmask(SIG_SETMASK, &previous, NULL)
