"""An SSD's last step as real files have it, with constant anchors."""

from tests.support.strategies.drawing import family
from tests.support.strategies.image import postprocess


@family("TFLite_Detection_PostProcess", types=["anchored"])
def anchored_postprocess(draw, name, _):
    operator = postprocess(draw, name, draw.choice("uint8", "float32"))
    deltas, scores, anchors = operator.inputs
    operator.inputs[2] = draw.feed(anchors, draw.fed[anchors], constant=True)
    for tensor in (deltas, scores) if draw.beyond_litert else ():
        draw.feed(tensor, draw.spiked(draw.fed[tensor]))
    return operator
