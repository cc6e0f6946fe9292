"""Hypothesis strategies for models with their inputs, in families such as "CONV_2D-int8".

Importing a module registers its families.
"""

import re

from tests.support.strategies import (
    conversion,
    convolution,
    convolution_3d,
    custom,
    dense_forms,
    detectors,
    elementwise,
    formulas,
    image,
    indexing,
    lookup,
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


def _families_of(*modules):
    names = [module.__name__ for module in modules]
    return [family for family, function in FAMILIES.items() if function.__module__ in names]


# The forms of the other operators that such networks lack.
TENSOR_FORMS = _families_of(conversion, formulas, indexing, lookup)
STABLEHLO_FORMS = _families_of(stablehlo)
CUSTOM_FORMS = _families_of(custom)

__all__ = [
    "CUSTOM_FORMS",
    "FAMILIES",
    "LAYER_FORMS",
    "STABLEHLO_FORMS",
    "TENSOR_FORMS",
    "cases",
    "conversion",
    "convolution",
    "convolution_3d",
    "custom",
    "dense_forms",
    "detectors",
    "elementwise",
    "image",
    "lookup",
    "movement",
    "networks",
    "recurrent",
    "reduction",
    "stablehlo",
    "suppression",
]
