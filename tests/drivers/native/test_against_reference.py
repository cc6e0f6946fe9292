"""Every build of the kernels, with any number of threads, gives the reference driver's bits.

Float sums are taken in another order, so they agree with the reference only closely, but with each
other in every bit on any number of threads.
"""

import math
import re

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import nnexec
from tests.support.checks import FLOAT_TOLERANCE, assert_same
from tests.support.strategies import FAMILIES, cases


def families(*patterns):
    return [name for name in FAMILIES if any(re.fullmatch(each, name) for each in patterns)]


BYTES = "(u?int8|per_channel)"
TILED = families(f"(CONV_2D|DEPTHWISE_CONV_2D|FULLY_CONNECTED|network)-{BYTES}")
PRODUCTS = families(
    "(CONV_2D|DEPTHWISE_CONV_2D|FULLY_CONNECTED)-(16x8|float32|hybrid)",
    "(CONV_2D|FULLY_CONNECTED)-hybrid_(int.|blocks)",
    f"TRANSPOSE_CONV-({BYTES}|16x8|float32|hybrid)",
    "BATCH_MATMUL-(int8|16x8|16x16|float32|hybrid)",
)
QUANTIZED = "(u?int8|quant16|16x8|shifted16|widened)"
ORDERS = "MAXIMUM|MINIMUM|(LESS|GREATER)(_EQUAL)?"
OTHERS = families(
    f"(ADD|SUB|MUL|SQUARED_DIFFERENCE|PRELU|{ORDERS})-{QUANTIZED}",
    f"(MEAN|SUM|REDUCE_(M..|PROD)|TOPK_V2|(LOG_)?SOFTMAX|L2_NORMALIZATION|ARG_M..)-{QUANTIZED}",
    f"((MAX|AVERAGE)_POOL_2D|RESIZE_.*|RELU.*|HARD_SWISH|LOGISTIC|TANH|(DE)?QUANTIZE)-{QUANTIZED}",
    f"(DIV|(NOT_)?EQUAL)-{BYTES}",
    "DIV-quant16",
    "(RESHAPE|SQUEEZE|EXPAND_DIMS|CONCATENATION|(UN)?PACK|SPLIT.*|PAD.*|GATHER.*|TRANSPOSE)-.*",
    "((STRIDED_)?SLICE|REVERSE_V2|TILE|BROADCAST_TO|.*SPACE.*|MIRROR_PAD|SELECT.*|FILL)-.*",
    "(ADD|SUB|MUL|DIV|POW|PRELU|SQUARED_DIFFERENCE|MAXIMUM|MINIMUM|QUANTIZE)-float32",
    "(.*RELU.*|ELU|HARD_SWISH|ABS|NEG|SQUARE|R?SQRT|EXP|LOG|SIN|COS|LOGISTIC|TANH|GELU)-float32",
    "((MAX|AVERAGE)_POOL_2D|RESIZE_BILINEAR|MEAN|SUM|REDUCE_M..|SOFTMAX)-float32",
    "(FLOOR.*|CEIL|ROUND|SIGN|ATAN2|ADD_N|CUMSUM|TOPK_V2|REDUCE_PROD)-float32",
    "(LOG_SOFTMAX|L2_NORMALIZATION|LOCAL_RESPONSE_NORMALIZATION)-float32",
    "(REAL|IMAG|COMPLEX_ABS)-complex64",
    "UNIDIRECTIONAL_SEQUENCE_LSTM-(float32|hybrid)",
    "(ADD.*|SUB|MUL|DIV|FLOOR_...|SQUARED_DIFFERENCE|NEG|ABS|SIGN)-(plain_int8|int16|int32|int64)",
    "(BITWISE_XOR|RIGHT_SHIFT)-(plain_int8|int32)",
    "(MAXIMUM|MINIMUM|MEAN|SUM|REDUCE_(M..|PROD)|CUMSUM|TOPK_V2)-(int32|int64)",
    "((NOT_)?EQUAL|(LESS|GREATER)(_EQUAL)?)-(float32|int32|int64|bool)",
    "ARG_M..-(float32|int32|bool)",
    "CAST-(wide|any|float16|uint16|uint32)",
    "QUANTIZE-int32",
    "DEQUANTIZE-(float16|channels)",
    "(ADD|MUL|STABLEHLO_(ADD|MAXIMUM|SORT))-float16",
    "(SCATTER_ND|ONE_HOT|ZEROS_LIKE|BITCAST)-drawn",
    "TFLite_Detection_PostProcess-anchored",
    "NON_MAX_SUPPRESSION_V.-.*",
    "aeq.hadamard_rotation-float32",
    "(STABLEHLO_(GATHER|PAD)|DILATE)-(float32|float16|int64|int8|complex64)",
    "STABLEHLO_(ADD|MULTIPLY|SCATTER|REDUCE_WINDOW|SORT)-(float32|int(16|32|64)|plain_uint8|bool)",
    "DYNAMIC_UPDATE_SLICE-.*",
    "EMBEDDING_LOOKUP-.*",
    "(REDUCE_A..|LOGICAL_.*)-bool",
    ".*LSTM-int8",
)
COMMON = families(
    f"(ADD|SUB|MUL|MEAN|SOFTMAX|(MAX|AVERAGE)_POOL_2D|RESIZE_.*)-{BYTES}", "UNI.*LSTM-int8"
)
INEXACT = families(
    "(.*CONV.*|FULLY_CONNECTED|BATCH_MATMUL|.*LSTM)-(float32|hybrid.*)",
    "(LOGISTIC|TANH|ELU|GELU|(LOG_)?SOFTMAX|STABLEHLO_REDUCE_WINDOW)-float32",
)
DECLINED_FORMS = {  # by words of the refusal
    "NON_MAX_SUPPRESSION_V5": "is not constant",
    "STABLEHLO_REDUCE_WINDOW": "it is logical",
    "STABLEHLO_SCATTER": "partly outside",
    "STABLEHLO_SORT": "several keys",
}


def may_decline(family, case):
    """Whether it has one of the few forms that the native driver may leave to the reference."""
    if not all(array.size for array in case.inputs):
        return True
    if family not in ("BATCH_MATMUL-16x8", "BATCH_MATMUL-hybrid"):
        return False
    (product,) = case.operators
    weights = product.inputs[1]
    is_one_constant = weights.value is not None and math.prod(weights.shape[:-2]) == 1
    return not is_one_constant or (family.endswith("hybrid") and product.options["adj_x"])


def is_declined(model, inputs, cause=""):
    try:
        nnexec.compile(model, drivers=["native"]).run(*inputs)
    except nnexec.UnsupportedError as error:
        return cause in str(error)
    return False


def check(family, data, isa):
    case = data.draw(cases(family, beyond_litert=True))
    model = nnexec.load(case.content)
    reference = nnexec.compile(model, drivers=["reference"])
    expected = reference.run(*case.inputs)
    tolerance = FLOAT_TOLERANCE if family in INEXACT else 0
    declined = may_decline(family, case) and is_declined(model, case.inputs)
    if cause := DECLINED_FORMS.get(family.partition("-")[0]):
        declined = declined or is_declined(model, case.inputs, cause)
    drivers = None if declined else ["native"]
    for threads in 1, 2, 3:
        native = nnexec.compile(model, drivers=drivers, threads=threads)
        assert native.isa == isa
        actual = native.run(*case.inputs)
        assert_same(actual, expected, tolerance)
        expected, tolerance = actual, 0
    if "LSTM" in family:  # it goes on from its state
        expected, tolerance = reference.run(*case.inputs), FLOAT_TOLERANCE * (family in INEXACT)
    # The arena is no longer zeroed.
    assert_same(native.run(*case.inputs), expected, tolerance)
    # A case that was declined, or folded for want of inputs, ran no kernel. Another is drawn.
    assume(case.inputs and not declined)


@pytest.mark.parametrize("family", TILED)
@given(data=st.data())
def test_tiled_kernels(isa, family, data):
    check(family, data, isa)


@pytest.mark.parametrize("family", PRODUCTS)
@settings(
    max_examples=settings().max_examples // 2,
    suppress_health_check=[*settings().suppress_health_check, HealthCheck.filter_too_much],
)
@given(data=st.data())
def test_other_products(isa, family, data):
    check(family, data, isa)


@pytest.mark.parametrize("family", COMMON)
@settings(max_examples=settings().max_examples // 4)  # they have far fewer paths
@given(data=st.data())
def test_common_kernels(isa, family, data):
    check(family, data, isa)


@pytest.mark.parametrize("family", [each for each in OTHERS if each not in COMMON])
@settings(
    max_examples=settings().max_examples // 10,  # many families share each kernel
    suppress_health_check=[*settings().suppress_health_check, HealthCheck.filter_too_much],
)
@given(data=st.data())
def test_other_kernels(isa, family, data):
    check(family, data, isa)
