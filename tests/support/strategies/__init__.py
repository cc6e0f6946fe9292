"""Hypothesis strategies for models with their inputs, in families such as "CONV_2D-int8".

Importing a module registers its families.
"""

import re

from tests.support.strategies import (
    convolution,
    convolution_3d,
    elementwise,
    formulas,
    image,
    indexing,
    movement,
    networks,
    recurrent,
    reduction,
    stablehlo,
    suppression,
)
from tests.support.strategies.drawing import FAMILIES, cases

# The forms of layers beyond 8-bit and float convolutional networks.
_LAYER_FORM = (
    r"-(16x|hybrid)|^(TRANSPOSE_CONV|CONV_3D|BATCH_MATMUL|L2_POOL|EMBEDDING)"
    r"|LSTM|RNN|SVDF|Detection|Bias|NON_MAX"
)
LAYER_FORMS = [family for family in FAMILIES if re.search(_LAYER_FORM, family)]
# The forms of the other operators that such networks lack.
TENSOR_FORMS = [
    family
    for family, function in FAMILIES.items()
    if function.__module__ in (formulas.__name__, indexing.__name__)
]
STABLEHLO_FORMS = [
    family for family, function in FAMILIES.items() if function.__module__ == stablehlo.__name__
]

__all__ = [
    "FAMILIES",
    "LAYER_FORMS",
    "STABLEHLO_FORMS",
    "TENSOR_FORMS",
    "cases",
    "convolution",
    "convolution_3d",
    "elementwise",
    "image",
    "movement",
    "networks",
    "recurrent",
    "reduction",
    "stablehlo",
    "suppression",
]
