cdef extern from "simd/generic.h":
    pass

include "builds/kernels.pxi"
