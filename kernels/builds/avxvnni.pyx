cdef extern from "simd/avxvnni.h":
    pass

include "builds/kernels.pxi"
