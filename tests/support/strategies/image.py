"""Pools and resizes."""

import numpy as np

from tests.support.layers import window
from tests.support.strategies.drawing import REAL, family, like
from tests.support.writer import NONE, SAME, VALID, Operator, Tensor, constant


def _output(draw, image, kind):
    """These operators ignore the output's quantization, but for an activation's bounds."""
    return draw.tensor((), kind) if kind in REAL and draw.one_in(6) else like(image)


def _image(draw, kind, feed):
    shape = draw.image_shape(draw.channels())
    if kind == "16x8":
        return draw.feed(Tensor(shape, np.int16, float(draw.scale(2e-4))))
    if kind == "unscaled":
        return draw.input(shape, draw.choice("plain_uint8", "plain_int8", "int16"))
    return feed(shape, kind)


@family("AVERAGE_POOL_2D", "MAX_POOL_2D", types=(*REAL, "16x8", "unscaled"))
@family("L2_POOL_2D", types=["float32"])
def pool(draw, name, kind):
    # An average of huge values depends on the order of the sum.
    feed = draw.spiked_input if name == "MAX_POOL_2D" else draw.input
    image = _image(draw, kind, feed)
    padding, (_, height, width, _) = draw.choice(SAME, VALID), image.shape
    kernel = draw.choice((2, 2), (3, 3), (draw.integer(1, 12), draw.integer(1, 12)), None)
    if kernel is None:
        padding, kernel = VALID, (height, width)
    elif padding == VALID:
        kernel = min(kernel[0], height), min(kernel[1], width)
    stride = draw.choice(1, 2, (draw.integer(1, 5), draw.integer(1, 5)))
    _, options = window(image, kernel, stride, padding=padding)
    options["filter_height"], options["filter_width"] = kernel
    output = _output(draw, image, kind)
    activation = NONE if kind == "unscaled" else draw.activation()
    return Operator(name, [image], [output], fused_activation_function=activation, **options)


@family("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", types=(*REAL, "16x8", "unscaled"))
def resize(draw, name, kind):
    image = _image(draw, kind, draw.input)
    _, height, width, _ = image.shape
    size = draw.choice(
        (2 * height, 2 * width),
        (draw.integer(1, 40), draw.integer(1, 40)),
        (draw.integer(1, 40), draw.integer(1, 40)),
        (draw.integer(1, 4), draw.integer(300, 520) if draw.beyond_litert else width),
    )
    corners, centers = draw.choice((False, False), (True, False), (False, True), (True, True))
    options = {"align_corners": corners, "half_pixel_centers": centers}
    if name == "RESIZE_BILINEAR" and corners:
        options["half_pixel_centers"] = False
    return Operator(
        name, [image, constant(size, np.int32)], [_output(draw, image, kind)], **options
    )


@family("TFLite_Detection_PostProcess", types=["float32", "uint8"])
def postprocess(draw, name, kind):
    count, classes, most = draw.integer(1, 200), draw.integer(1, 12), draw.choice(1, 1, 1, 2, 4)
    regular, labels = draw.one_in(2), classes + draw.choice(1, 0)
    reals = [
        draw.rng.normal(0, 2, (1, count, draw.choice(4, 4, 6))),
        draw.rng.random((1, count, labels)),
        draw.rng.uniform(0.1, 0.9, (count, 4)),
    ]
    # Among a box's equal scores, LiteRT's order is that of the C++ library's heap.
    may_tie = kind == "uint8" and (regular or most == 1)
    codes = [(0.05, 128), (2.0 ** -draw.choice(4, 8), 0) if may_tie else None, (0.004, 0)]
    inputs = [
        draw.feed(Tensor(each.shape, np.uint8, *code), (each / code[0] + code[1]).clip(0, 255))
        if code and kind == "uint8"
        else draw.feed(Tensor(each.shape), each)
        for each, code in zip(reals, codes, strict=True)
    ]
    options = {
        "num_classes": classes,
        "max_detections": draw.integer(1, 30),
        "max_classes_per_detection": most,
        "nms_score_threshold": draw.choice(0.0, 0.5, 0.9375),
        "nms_iou_threshold": draw.choice(0.6, 0.3, 0.05, 1.0),
        **dict(zip(["y_scale", "x_scale", "h_scale", "w_scale"], [10.0, 8, 5.0, 4.0], strict=True)),
    }
    if regular:
        options["use_regular_nms"] = True
    if draw.one_in(2):
        options["detections_per_class"] = draw.integer(1, 6)
    return Operator(name, inputs, [Tensor(()) for _ in range(4)], custom=options)
