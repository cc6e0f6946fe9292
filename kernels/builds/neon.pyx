cdef extern from "simd/neon.h":
    pass

include "builds/kernels.pxi"
