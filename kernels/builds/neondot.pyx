cdef extern from "simd/neondot.h":
    pass

include "builds/kernels.pxi"
