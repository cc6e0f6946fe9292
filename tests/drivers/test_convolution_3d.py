"""What CONV_3D and its transpose refuse. test_layer_forms.py compares them with LiteRT."""

import numpy as np

import nnexec
from tests.support.refusals import refusal_test
from tests.support.writer import VALID, Operator, Tensor, constant

VOLUME, WEIGHTS = Tensor((1, 4, 4, 4, 2)), Tensor((3, 1, 1, 2, 2))


def layer(*inputs, output_shape=None, **options):
    options = {"padding": VALID, "stride_d": 1, "stride_h": 1, "stride_w": 1} | options
    if output_shape is None:
        return Operator("CONV_3D", inputs, [Tensor(())], **options)
    inputs = [constant(output_shape, np.int32), WEIGHTS, VOLUME]
    return Operator("CONV_3D_TRANSPOSE", inputs, [Tensor(())], **options)


test_a_refusal_says_why = refusal_test(
    nnexec.ModelError,
    (layer(Tensor((4, 4, 4, 2)), WEIGHTS), "has shape [4, 4, 4, 2], but needs rank 5"),
    (layer(VOLUME, Tensor((3, 1, 1, 3, 2))), "do not fit 2 input channels"),
    (layer(VOLUME, Tensor((0, 1, 1, 2, 2))), "are empty"),
    (layer(VOLUME, WEIGHTS, Tensor((3,))), "has 3 values for 2 channels"),
    (layer(VOLUME, WEIGHTS, stride_d=0), "its stride_depth must be positive, not 0"),
    (layer(VOLUME, WEIGHTS, dilation_d_factor=4), "depth of 9 exceeds the input's 4"),
    (layer(output_shape=[1, 6, 4, 4, 3]), "but needs [1, ?, ?, ?, 2]"),
    (layer(output_shape=[1, 7, 4, 4, 2]), "depth 7 needs an input of depth 5, not 4"),
)
