"""Non-maximum suppression."""

import numpy as np

from tests.support.strategies.drawing import family
from tests.support.writer import Operator, Tensor


@family("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", types=["distinct", "tied"])
def non_max_suppression(draw, name, kind):
    def number(dtype, *options):
        return draw.feed(Tensor((), dtype), draw.choice(*options), constant=not draw.one_in(4))

    count = draw.choice(60, 200, 9, 1, 0)
    starts, scores = draw.rng.integers(0, 12, (count, 2)), draw.rng.uniform(-0.2, 1, count)
    sizes = draw.rng.integers(1, 9, (count, 2)) * draw.rng.choice([1, 1, 1, -1], (count, 2))
    boxes = np.hstack([starts, starts + sizes]) * draw.scale()
    inputs = [
        draw.feed(Tensor((count, 4)), boxes),
        draw.feed(Tensor((count,)), np.round(scores * 8) / 8 if kind == "tied" else scores),
        number(np.int32, 30, 300, 5, 1, 0),
        number(np.float32, 0.5, 0.25, 0.1, 1, 0),
        number(np.float32, 0, 0.25, -np.inf, 0.9),
    ]
    outputs = [Tensor((), np.int32), Tensor((), np.int32)]
    if name.endswith("V5"):
        inputs.append(number(np.float32, 0.5, 0.05, 0))
        outputs.insert(1, Tensor(()))
    return Operator(name, inputs, outputs)
