cdef extern from "simd/avx2.h":
    pass

include "builds/kernels.pxi"
