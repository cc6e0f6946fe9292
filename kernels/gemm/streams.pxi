# The order in which a product of few rows reads its weights.
#
# A core may get half as much again from memory if it reads in several places at once. So a task's
# panels are dealt into a few *streams*, which lie far apart and advance a segment at a time:
#
#   for each turn:                          every stream has one panel
#     for each segment, for each stream:    add to that panel's sums
#     finish the panels

from libc.stdint cimport uint8_t

cdef enum:
    STREAMS = 4  # at most
    SEGMENT_VECTORS = 32
    BYTES_AHEAD = 24 * VECTOR_BYTES  # that a stream prefetches
    STREAMED_ROWS = 4  # at most


cdef inline void prefetch_ahead(const void* weights, int vectors) noexcept nogil:
    """A loop calls it for the vectors that it reads. All of a segment at once would stall it."""
    cdef Py_ssize_t at
    for at from 0 <= at < vectors * VECTOR_BYTES by CACHE_LINE:
        prefetch(<const uint8_t*>weights + BYTES_AHEAD + at)
