# The memory and the threads that a compilation's runs borrow. Plans own neither.

from weakref import WeakKeyDictionary

cdef enum:
    SMALL_ARENA_BYTES = 1 << 26  # a larger arena is freed after a run that used under half of it


@cython.final
cdef class Threads:
    """A thread pool, whose size counts the caller."""

    cdef ThreadPool* pool
    cdef readonly int count

    def __cinit__(self, int count):
        self.pool = <ThreadPool*>calloc(1, sizeof(ThreadPool) + count * sizeof(Member))
        if not self.pool:
            raise MemoryError()
        self.count = count
        open_pool(self.pool, <Member*>(self.pool + 1), count)

    def __dealloc__(self):
        if self.pool:
            close_pool(self.pool)
            free(self.pool)


@cython.final
cdef class Arena:
    """The tensors and scratch of one run at a time, whatever programs that run has."""

    cdef readonly object memory
    cdef readonly Threads threads
    cdef readonly dict kept  # what host functions keep from one run to the next
    cdef object allocate
    cdef object host_functions  # by executable, bound to `memory`
    cdef list recyclers  # by the position of an output
    cdef uint8_t* data
    cdef uint8_t** spaces
    cdef Py_ssize_t size, space_count, most_needed

    def __init__(self, Threads threads, allocate):
        self.threads, self.allocate, self.recyclers = threads, allocate, []

    def __dealloc__(self):
        free(self.spaces)

    cdef int reserve(self, Py_ssize_t size, Py_ssize_t spaces) except -1:
        self.most_needed = max(self.most_needed, size)
        if spaces > self.space_count:
            free(self.spaces)
            self.spaces, self.space_count = <uint8_t**>calloc(spaces, sizeof(uint8_t*)), 0
            if not self.spaces:
                raise MemoryError()
            self.space_count = spaces
        if size > self.size:
            # A loop whose shapes grow must not move the arena in each iteration.
            size = max(size, min(self.size + self.size // 2, SMALL_ARENA_BYTES))
            self.size, self.memory, self.kept = 0, None, {}
            self.host_functions = WeakKeyDictionary()
            self.memory = self.allocate(size)
            self.data, self.size = address_of(self.memory, size), size

    cdef TensorBuffer new_output(self, Py_ssize_t position, Form form):
        while len(self.recyclers) <= position:
            self.recyclers.append(Recycler())
        return (<Recycler>self.recyclers[position]).take(form)


@cython.final
cdef class Arenas:
    """Lends each run an arena. `allocate` gives so many bytes, on a cache line."""

    cdef Threads threads
    cdef object allocate
    cdef list idle

    def __init__(self, Threads threads, allocate):
        self.threads, self.allocate, self.idle = threads, allocate, []

    cdef inline Arena borrow(self):
        return self.idle.pop() if self.idle else Arena(self.threads, self.allocate)

    cdef inline int take_back(self, Arena arena) except -1:
        if arena.size <= max(SMALL_ARENA_BYTES, 2 * arena.most_needed):
            arena.most_needed = 0
            self.idle.append(arena)
