# The overlap of boxes, and NON_MAX_SUPPRESSION_V4 and V5 as one unit.
#
# Candidates wait in a binary heap whose history settles the order of equal scores, so it moves
# them exactly as the reference's does. A box meets each chosen one once, when it is next the best.

from libc.math cimport expf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

cdef enum:  # the operands of Suppression
    SUPPRESSION_RESULTS  # the indices, their scores and their count, one after another
    SUPPRESSION_BOXES
    SUPPRESSION_SCORES
    SUPPRESSION_THRESHOLDS  # of the overlap and of the score

cdef struct Box:  # two opposite corners
    float low[2]
    float high[2]

cdef struct Contender:
    float score
    int32_t box
    int32_t seen  # how many of the chosen boxes it has met, or -1 if it is one of them

cdef struct SuppressionRecord:
    Py_ssize_t boxes
    Py_ssize_t most
    bint is_soft
    float decay  # the factor of an overlap's square in the exponent


cdef inline float area_of(const Box* box) noexcept nogil:
    return (box.high[0] - box.low[0]) * (box.high[1] - box.low[1])


cdef inline float shared_side(const Box* a, const Box* b, int axis) noexcept nogil:
    """NaN if any of the four ends is."""
    cdef float high = a.high[axis], low = a.low[axis]
    high = high if high < b.high[axis] or high != high else b.high[axis]
    low = low if low > b.low[axis] or low != low else b.low[axis]
    return 0 if high < low else high - low


cdef inline float overlap_of(const Box* a, const Box* b) noexcept nogil:
    """Intersection over union, which is 0 for boxes that share no area."""
    cdef float shared = shared_side(a, b, 0) * shared_side(a, b, 1)
    return shared / (area_of(a) + area_of(b) - shared) if shared > 0 else shared


cdef inline Box ordered_box(const float* corners) noexcept nogil:
    """From either pair of opposite corners."""
    cdef Box box
    cdef int axis, swaps
    for axis in range(2):
        swaps = corners[axis + 2] < corners[axis]
        box.low[axis], box.high[axis] = corners[axis + 2 * swaps], corners[axis + 2 - 2 * swaps]
    return box


cdef inline void sift_up(Contender* heap, Py_ssize_t at, Contender contender) noexcept nogil:
    while at and heap[(at - 1) // 2].score < contender.score:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = contender


cdef inline Contender pop_contender(Contender* heap, Py_ssize_t last) noexcept nogil:
    """The gap sinks to a leaf, and the last contender rises from there."""
    cdef Contender best = heap[0]
    cdef Py_ssize_t at = 0, child = 1
    while child < last:
        child += child + 1 < last and heap[child + 1].score >= heap[child].score
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    sift_up(heap, at, heap[last])
    return best


cdef Status run_suppression(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const SuppressionRecord* record = <const SuppressionRecord*>data
    cdef const float* scores = <const float*>operands[SUPPRESSION_SCORES]
    cdef const float* thresholds = <const float*>operands[SUPPRESSION_THRESHOLDS]
    cdef int32_t* results = <int32_t*>operands[SUPPRESSION_RESULTS]
    cdef Contender* heap = <Contender*>scratch
    cdef Box* chosen = <Box*>(heap + record.boxes)
    cdef Py_ssize_t size = 0, count = 0, i
    cdef float score, overlap
    cdef Contender best
    cdef bint wins
    memset(results, 0, 8 * record.most)
    for i in range(record.boxes):
        if scores[i] > thresholds[1]:
            sift_up(heap, size, Contender(scores[i], i, 0))
            size += 1
    while size and count < record.most:
        size -= 1
        best = pop_contender(heap, size)
        if best.seen < 0:
            continue
        score = best.score
        chosen[count] = ordered_box(<const float*>operands[SUPPRESSION_BOXES] + 4 * best.box)
        for i in range(count - 1, best.seen - 1, -1):
            overlap = overlap_of(chosen + i, chosen + count)
            if overlap >= thresholds[0]:
                break
            if record.is_soft and overlap != 0:
                score *= expf(record.decay * overlap * overlap)
        else:
            wins = score == best.score
            if score > thresholds[1]:  # a chosen one goes back too, which reorders ties
                sift_up(heap, size, Contender(score, best.box, -1 if wins else count))
                size += 1
            if wins:
                results[count], (<float*>results)[record.most + count] = best.box, score
                count += 1
    results[2 * record.most] = count
    return OK


@cython.final
cdef class Suppression(Kernel):
    """It is soft if `sigma` is positive."""

    def __init__(self, Py_ssize_t boxes, Py_ssize_t most, double sigma):
        cdef SuppressionRecord* record = <SuppressionRecord*>self.new_record(
            sizeof(SuppressionRecord), run_suppression
        )
        record[0] = SuppressionRecord(boxes, most, sigma > 0, -0.5 / sigma if sigma > 0 else 0)
        self.units = 1
        self.scratch_bytes = boxes * sizeof(Contender) + min(boxes, most) * sizeof(Box)
        self.extents = 4 * (2 * most + 1), boxes * sizeof(Box), 4 * boxes, 8
