"""Non-maximum suppression at a real detector's size, and on boxes that are not numbers."""

import numpy as np
import pytest
from PIL import Image

import nnexec
from tests.drivers.native.test_long_rows import check
from tests.support.checks import assert_same
from tests.support.writer import Operator, Tensor, constant


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(("most", "threshold"), [(10, 1e-8), (100, 0.3), (3000, 0.9), (5, 2.0)])
def test_a_detector_with_many_classes(isa, dtype, regular, most, threshold):
    rng = np.random.default_rng(0)
    anchors = constant(rng.integers(0, 200, (1917, 4)), np.uint8, 0.004)
    deltas = rng.integers(100, 156, (1, 1917, 4), np.uint8)
    scores = (rng.random((1, 1917, 91)) ** 40 * 256).astype(np.uint8)
    inputs = [Tensor(deltas.shape, np.uint8, 0.08, 128), Tensor(scores.shape, np.uint8, 2**-8)]
    if dtype is np.float32:
        scores, inputs[1] = scores / dtype(256), Tensor(scores.shape)
        scores.flat[::997] = np.nan
    options = {
        "num_classes": 90,
        "max_detections": most,
        "max_classes_per_detection": 3,
        "detections_per_class": 7,
        "use_regular_nms": regular,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.4,
        **{f"{axis}_scale": scale for axis, scale in zip("yxhw", (10.0, 9, 5, 4), strict=True)},
    }
    outputs = [Tensor(()) for _ in range(4)]
    detect = Operator("TFLite_Detection_PostProcess", [*inputs, anchors], outputs, custom=options)
    check(detect, inputs=[deltas, scores], runs=2)


def test_a_real_detector(isa, shared):
    folder = shared / "models/described"
    model = nnexec.load(folder / "coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite")
    with Image.open(folder / "cats_and_dogs.jpg") as image:
        pixels = np.asarray(image.resize((300, 300)))[None]
    found, expected = (
        nnexec.compile(model, drivers=[k]).run(pixels) for k in ("native", "reference")
    )
    assert_same(found, expected)
    assert found[3] == 10


@pytest.mark.parametrize("sigma", [0, 0.4])
@pytest.mark.parametrize("overlap", [0.0, 0.3, np.nan])
def test_suppression_of_many_tied_and_spoiled_boxes(isa, sigma, overlap):
    rng = np.random.default_rng(0)
    boxes, scores = rng.random((900, 4), np.float32), rng.integers(0, 40, 900).astype(np.float32)
    for values in boxes, scores:
        values.flat[::53] = np.resize([np.nan, np.inf, -np.inf], values.flat[::53].shape)
    numbers = [constant(200, np.int32), *(constant(k, np.float32) for k in (overlap, 3, sigma))]
    outputs = Tensor((), np.int32), Tensor(()), Tensor((), np.int32)
    inputs = Tensor(boxes.shape), Tensor(scores.shape), *numbers
    check(Operator("NON_MAX_SUPPRESSION_V5", inputs, outputs), inputs=[boxes, scores])
