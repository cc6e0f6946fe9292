"""Which builds of the kernels this CPU and its operating system can run."""

cdef extern from "host/cpu_features.h":
    bint has_avx2()
    bint has_avxvnni()
    bint has_avx512vnni()
    bint has_neon()
    bint has_neondot()


def supported():
    features = {
        "generic": True,
        "avx2": has_avx2(),
        "avxvnni": has_avxvnni(),
        "avx512vnni": has_avx512vnni(),
        "neon": has_neon(),
        "neondot": has_neondot(),
    }
    return [name for name, present in features.items() if present]
