# Finishes a buffer of sums, with any kind of epilogue.


@cython.final
cdef class SumsEpilogue(EpilogueOwner):
    def __init__(self, bias, groups):
        self.begin(SUMS_EPILOGUE, 4, len(bias), groups, bias)


cdef inline void store_sums(const vec* sums, Destination to) noexcept nogil:
    cdef int vectors = vectors_for(to.width), j
    cdef Py_ssize_t row
    for row in range(to.rows):
        for j in range(vectors):
            store_up_to(
                to.start + row * to.stride + j * VECTOR_BYTES,
                sums[row * vectors + j],
                4 * (to.width - j * LANES),
            )


cdef void finish_sums(
    const Epilogue* epilogue, const vec* sums, Py_ssize_t panel, const Destination* to
) noexcept nogil:
    """Writes rows of one panel. It may read up to three vectors of sums too many."""
    if epilogue.kind == BYTE_EPILOGUE:
        if to.width > LANES:
            finish_bytes(epilogue, sums, panel, to[0], 2)
        else:
            finish_bytes(epilogue, sums, panel, to[0], 1)
    elif epilogue.kind == FLOAT_EPILOGUE:
        finish_floats(epilogue, sums, to[0])
    elif epilogue.kind == DYNAMIC_RANGE_EPILOGUE:
        if to.width > LANES:
            finish_dynamic_range(epilogue, sums, panel, to[0], 2)
        else:
            finish_dynamic_range(epilogue, sums, panel, to[0], 1)
    elif epilogue.kind == WIDE_EPILOGUE:
        finish_wide(epilogue, sums, panel, to[0])
    else:
        store_sums(sums, to[0])
