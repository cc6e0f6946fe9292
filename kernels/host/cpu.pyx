"""Which builds of the kernels this CPU and its operating system can run."""

from libc.string cimport strcmp


cdef extern from "host/cpu_features.h" nogil:
    bint has_avx2()
    bint has_avxvnni()
    bint has_avx512vnni()
    bint has_neon()
    bint has_neondot()
    bint is_zen5()


# An exported library calls this too; see core/published.h.
cdef public bint can_run "nnexec_PUBLISHED_SYMBOL_can_run"(const char* build) noexcept nogil:
    return (
        strcmp(build, "generic") == 0
        or (strcmp(build, "avx2") == 0 and has_avx2())
        or (strcmp(build, "avxvnni") == 0 and has_avxvnni())
        or (strcmp(build, "avx512vnni") == 0 and has_avx512vnni())
        or (strcmp(build, "neon") == 0 and has_neon())
        or (strcmp(build, "neondot") == 0 and has_neondot())
    )


def supported():
    builds = "generic", "avx2", "avxvnni", "avx512vnni", "neon", "neondot"
    return [name for name in builds if can_run(name.encode())]


def prefers_one_stream():
    """Zen 5 reads weights at little over half its rate if they come in several streams."""
    return is_zen5()
