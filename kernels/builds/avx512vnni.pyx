cdef extern from "simd/avx512vnni.h":
    pass

include "builds/kernels.pxi"
