# TFLite_Detection_PostProcess, as one unit.
#
# Scores are compared by their keys, so quantized ones stay as they are stored. Candidates leave a
# heap best first, and only those that leave it are decoded. So after one pass over the scores, the
# work follows the number of detections and not that of the anchors.

from libc.math cimport INFINITY, exp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

cdef enum:  # the operands of Detection
    DETECTION_RESULTS  # the four outputs, one after another
    DETECTION_DELTAS
    DETECTION_SCORES
    DETECTION_ANCHORS  # float32: a center and a size, with y before x

cdef struct Detector:
    Py_ssize_t anchors
    Py_ssize_t encoding  # an anchor's deltas, of which the first four count
    Py_ssize_t labels  # an anchor's scores, of which the last `classes` count
    Py_ssize_t classes
    Py_ssize_t max_detections
    Py_ssize_t max_classes  # for each detection
    Py_ssize_t max_per_class  # 0 if boxes compete by their best class
    double scales[4]
    float score_threshold
    float iou_threshold

cdef struct DetectionRecord:
    Detector detector
    Ranking ranking  # of the scores
    int64_t least_key  # of a score that reaches the threshold
    const float* delta_values  # what each byte stands for, or NULL if they are float32
    const float* score_values

cdef struct Candidates:  # in scratch
    int64_t* peaks  # for each anchor that may still count, its best key above its index
    int64_t* pending  # a heap of inverted entries, so that the best is first
    int64_t* chosen  # the entries that survive suppression, in order
    Box* boxes  # theirs
    int64_t* best  # a heap of detections, or of one anchor's classes


cdef inline float real_at(const uint8_t* items, Py_ssize_t at, const float* values) noexcept nogil:
    return values[items[at]] if values else (<const float*>items)[at]


cdef inline int32_t key_of_float(float value) noexcept nogil:
    return lane(float_keys(as_bits(splat_float(value))), 0)


cdef inline const uint8_t* scores_of(
    const DetectionRecord* record, uint8_t** operands, Py_ssize_t anchor
) noexcept nogil:
    cdef Py_ssize_t first = (anchor + 1) * record.detector.labels - record.detector.classes
    return operands[DETECTION_SCORES] + first * record.ranking.item_bytes


cdef Box decode_box(
    const DetectionRecord* record, uint8_t** operands, Py_ssize_t anchor
) noexcept nogil:
    cdef const float* prior = <const float*>operands[DETECTION_ANCHORS] + 4 * anchor
    cdef Py_ssize_t first = anchor * record.detector.encoding
    cdef double moves[4]
    cdef float center, half
    cdef Box box
    cdef int i
    for i in range(4):
        moves[i] = real_at(operands[DETECTION_DELTAS], first + i, record.delta_values)
        moves[i] /= record.detector.scales[i]
    for i in range(2):
        center = moves[i] * prior[i + 2] + prior[i]
        half = 0.5 * exp(moves[i + 2]) * prior[i + 2]
        box.low[i], box.high[i] = center - half, center + half
    return box


cdef Py_ssize_t find_peaks(
    const DetectionRecord* record, uint8_t** operands, int64_t* peaks
) noexcept nogil:
    """Lists the anchors whose best score reaches the threshold. Where boxes compete by that score,
    one NaN rules an anchor out."""
    cdef Py_ssize_t classes = record.detector.classes, count = 0, anchor
    cdef int32_t keeps_nan = 0 if record.detector.max_per_class else -1, key
    cdef FloatFold fold = FloatFold(False, 1, 0, keeps_nan, -INFINITY, -INFINITY, INFINITY)
    cdef const uint8_t* scores
    for anchor in range(record.detector.anchors):
        scores = scores_of(record, operands, anchor)
        if record.ranking.are_floats:
            key = key_of_float(largest_float(<const float*>scores, classes, &fold))
        else:
            key = row_maximum(scores, classes, 1, record.ranking.flip)
        peaks[count] = entry_of(key, anchor)
        count += key >= record.least_key
    return count


cdef Py_ssize_t suppress(
    const DetectionRecord* record,
    uint8_t** operands,
    const Candidates* room,
    Py_ssize_t pending,
    Py_ssize_t limit,
) noexcept nogil:
    """Chooses up to `limit` of the pending entries, whose tags are their anchors' inverted."""
    cdef Py_ssize_t count = 0, i
    cdef int64_t entry
    make_heap(room.pending, pending, NULL, NULL)
    while pending and count < limit:
        entry, pending = ~pop_least(room.pending, pending, NULL, NULL), pending - 1
        room.boxes[count] = decode_box(record, operands, ~<uint32_t>entry)
        for i in range(count):
            if overlap_of(room.boxes + i, room.boxes + count) > record.detector.iou_threshold:
                break
        else:
            room.chosen[count], count = entry, count + 1
    return count


cdef void write_detection(
    const DetectionRecord* record,
    uint8_t** operands,
    Py_ssize_t place,
    Py_ssize_t anchor,
    Py_ssize_t label,
    Box box,
) noexcept nogil:
    cdef Py_ssize_t rows = record.detector.max_detections * record.detector.max_classes
    cdef float* out = <float*>operands[DETECTION_RESULTS]
    memcpy(out + 4 * place, &box, sizeof(Box))
    out[4 * rows + place] = label
    out[5 * rows + place] = real_at(scores_of(record, operands, anchor), label, record.score_values)


cdef Py_ssize_t detect_by_best_class(
    const DetectionRecord* record, uint8_t** operands, const Candidates* room, Py_ssize_t count
) noexcept nogil:
    cdef const Detector* detector = &record.detector
    cdef Py_ssize_t k = min(detector.max_classes, detector.classes), i, j, anchor, place
    for i in range(count):
        room.pending[i] = ~entry_of(room.peaks[i] >> 32, ~<uint32_t>room.peaks[i])
    count = suppress(record, operands, room, count, detector.max_detections)
    for i in range(count):
        anchor, place = ~<uint32_t>room.chosen[i], i * detector.max_classes
        rank_highest(
            room.best, k, scores_of(record, operands, anchor), detector.classes, &record.ranking
        )
        for j in range(k):
            write_detection(
                record, operands, place + j, anchor, ~<uint32_t>room.best[j], room.boxes[i]
            )
    return count


cdef Py_ssize_t list_candidates(
    const DetectionRecord* record,
    uint8_t** operands,
    const Candidates* room,
    Py_ssize_t* peak_count,
    Py_ssize_t label,
    int64_t least_key,
) noexcept nogil:
    """Those of one class. It also drops the anchors that have none left in any class."""
    cdef Py_ssize_t kept = 0, count = 0, i
    cdef const uint8_t* scores
    cdef int64_t peak
    cdef int32_t key
    for i in range(peak_count[0]):
        peak = room.peaks[i]
        room.peaks[kept], kept = peak, kept + (peak >> 32 >= least_key)
        scores = scores_of(record, operands, <uint32_t>peak)
        if record.ranking.are_floats:
            key = key_of_float((<const float*>scores)[label])
        else:
            key = scores[label] ^ record.ranking.flip
        room.pending[count], count = ~entry_of(key, ~<uint32_t>peak), count + (key >= least_key)
    peak_count[0] = kept
    return count


cdef Py_ssize_t detect_by_class(
    const DetectionRecord* record, uint8_t** operands, const Candidates* room, Py_ssize_t peak_count
) noexcept nogil:
    """A detection's tag counts down through the classes, and within each through the anchors."""
    cdef Py_ssize_t anchors = record.detector.anchors, most = record.detector.max_detections
    cdef Py_ssize_t limit = min(record.detector.max_per_class, most), count = 0
    cdef Py_ssize_t label, pending, anchor, i
    cdef int64_t least_key = record.least_key, entry
    for label in range(record.detector.classes):
        pending = list_candidates(record, operands, room, &peak_count, label, least_key)
        for i in range(suppress(record, operands, room, pending, limit)):
            entry = room.chosen[i] - label * anchors
            if count < most:
                room.best[count], count = entry, count + 1
                if count == most:
                    make_heap(room.best, count, NULL, NULL)
            elif room.best[0] < entry:
                sift_down(room.best, count, 0, entry, NULL, NULL)
        if count == most:  # only a higher score can get in now
            least_key = (room.best[0] >> 32) + 1
    make_heap(room.best, count, NULL, NULL)
    sort_heap(room.best, count, NULL, NULL)
    for i in range(count):
        label, anchor = ~<uint32_t>room.best[i] // anchors, ~<uint32_t>room.best[i] % anchors
        write_detection(record, operands, i, anchor, label, decode_box(record, operands, anchor))
    return count


cdef Status run_detection(
    const void* data, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const DetectionRecord* record = <const DetectionRecord*>data
    cdef Py_ssize_t anchors = record.detector.anchors, most = record.detector.max_detections
    cdef Py_ssize_t rows = most * record.detector.max_classes
    cdef Candidates room
    room.peaks = <int64_t*>scratch
    room.pending, room.chosen = room.peaks + anchors, room.peaks + 2 * anchors
    room.boxes = <Box*>(room.chosen + most)
    room.best = <int64_t*>(room.boxes + most)
    memset(operands[DETECTION_RESULTS], 0, 4 * 6 * rows)
    cdef Py_ssize_t count = find_peaks(record, operands, room.peaks)
    if record.detector.max_per_class:
        count = detect_by_class(record, operands, &room, count)
    else:
        count = detect_by_best_class(record, operands, &room, count)
    (<float*>operands[DETECTION_RESULTS])[6 * rows] = count
    return OK


@cython.final
cdef class Detection(Kernel):
    """The tables are None for float32. Scores must rise with their bytes' keys, and `ranking` puts
    the first of equal ones higher."""

    def __init__(self, Detector detector, Ranking ranking, delta_values, score_values):
        cdef DetectionRecord* record = <DetectionRecord*>self.new_record(
            sizeof(DetectionRecord), run_detection
        )
        cdef float threshold = detector.score_threshold
        cdef int byte
        record.detector, record.ranking = detector, ranking
        if delta_values is not None:
            self.link(&record.delta_values, self.borrow(delta_values, 4 * 256))
        if score_values is None:
            record.least_key = key_of_float(threshold) if threshold == threshold else INT32_MAX
        else:
            self.link(&record.score_values, self.borrow(score_values, 4 * 256))
            for byte in range(256):
                record.least_key += not record.score_values[byte] >= threshold
        most, anchors = detector.max_detections, detector.anchors
        self.units = 1
        self.scratch_bytes = 16 * anchors + 24 * most + 8 * max(most, detector.max_classes)
        self.extents = (
            4 * (6 * most * detector.max_classes + 1),
            anchors * detector.encoding * (4 if delta_values is None else 1),
            anchors * detector.labels * ranking.item_bytes,
            anchors * sizeof(Box),
        )
