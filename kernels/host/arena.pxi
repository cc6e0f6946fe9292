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
        self.pool, self.count = new_pool(count), count
        if not self.pool:
            raise MemoryError()

    def __dealloc__(self):
        free_pool(self.pool)


@cython.final
cdef class Arena:
    """The tensors and scratch of one run at a time, whatever programs that run has."""

    cdef readonly object memory
    cdef readonly Threads threads
    cdef readonly dict kept  # what host functions keep from one run to the next
    cdef object allocate
    cdef object host_functions  # by executable, bound to `memory`
    cdef list recyclers  # by the position of an output
    cdef Arena next_idle
    cdef uint8_t* data
    cdef uint8_t** spaces
    cdef uint8_t** inputs  # where the caller has each, until it is in its space
    cdef Py_ssize_t size, address_count, most_needed

    def __init__(self, Threads threads, allocate):
        self.threads, self.allocate, self.recyclers = threads, allocate, []

    def __dealloc__(self):
        free(self.spaces)

    cdef inline int reserve_addresses(self, Py_ssize_t spaces, Py_ssize_t inputs) except -1:
        if spaces + inputs > self.address_count:
            free(self.spaces)
            self.spaces, self.address_count = <uint8_t**>calloc(spaces + inputs, sizeof(void*)), 0
            if not self.spaces:
                raise MemoryError()
            self.address_count = spaces + inputs
        self.inputs = self.spaces + spaces

    cdef inline bint reserve(self, Py_ssize_t size) except -1:
        """Returns whether it had to grow."""
        self.most_needed = max(self.most_needed, size)
        if size <= self.size:
            return False
        # A loop whose shapes grow must not move the arena in each iteration.
        size = max(size, min(self.size + self.size // 2, SMALL_ARENA_BYTES))
        self.size, self.memory, self.kept = 0, None, {}
        self.host_functions = WeakKeyDictionary()
        self.memory = self.allocate(size)
        self.data, self.size = address_of(self.memory, size), size
        return True

    cdef TensorBuffer new_output(self, Py_ssize_t position, Form form):
        while len(self.recyclers) <= position:
            self.recyclers.append(Recycler())
        return (<Recycler>self.recyclers[position]).take(form)


@cython.final
cdef class Arenas:
    """Lends each run an arena. `allocate` gives so many bytes, on a cache line."""

    cdef Threads threads
    cdef object allocate
    cdef Arena idle  # the first of a chain; a list would be reallocated in each run

    def __init__(self, Threads threads, allocate):
        self.threads, self.allocate = threads, allocate

    cdef inline Arena borrow(self):
        cdef Arena arena = self.idle
        if arena is None:
            return Arena(self.threads, self.allocate)
        self.idle, arena.next_idle = arena.next_idle, None
        return arena

    cdef inline int take_back(self, Arena arena) except -1:
        if arena.size <= max(SMALL_ARENA_BYTES, 2 * arena.most_needed):
            arena.most_needed, arena.next_idle, self.idle = 0, self.idle, arena
