# The benchmarks' yardsticks: products with nothing to load or store, and loads with no products.

cdef enum:
    PEAK_SUMS = 12


cdef inline int32_t spin(Py_ssize_t rounds, bint floats) noexcept nogil:
    cdef vec sums[PEAK_SUMS]
    cdef vec ends[PEAK_SUMS]
    cdef vec factor = splat(0)
    cdef int i
    for i in range(PEAK_SUMS):
        ends[i] = splat(0x3F800000 + i)
    move_tile(sums, ends, PEAK_SUMS)
    for _ in range(rounds):
        for i in range(PEAK_SUMS):
            factor = hold(factor)  # or plain C would multiply once, before the loop
            if floats:
                sums[i] = dot_floats(sums[i], factor, factor)
            else:
                sums[i] = dot(sums[i], factor, factor)
    move_tile(ends, sums, PEAK_SUMS)
    for i in range(1, PEAK_SUMS):
        ends[0] = ends[0] ^ ends[i]
    return lane(ends[0], 0)


cdef int32_t spun  # so that the compiler keeps the loop


def multiply_in_registers(Py_ssize_t rounds, bint floats):
    """Returns how many multiply-accumulates that was."""
    global spun
    spun ^= spin(rounds, True) if floats else spin(rounds, False)
    return rounds * PEAK_SUMS * LANES * (1 if floats else GROUP)


def read_in_streams(memory, Py_ssize_t streams):
    """Reads an array in so many equal parts side by side, and returns how many bytes that was."""
    global spun
    cdef Py_ssize_t part = memory.nbytes // streams & -CACHE_LINE, at, stream
    cdef const uint8_t* start = <uint8_t*>address(memory, part * streams)
    cdef vec seen = splat(0)
    for at from 0 <= at < part by CACHE_LINE:
        for stream in range(streams):
            seen = seen ^ load(start + stream * part + at)
    spun ^= lane(seen, 0)
    return part * streams
