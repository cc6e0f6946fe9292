"""The forms that LiteRT runs with no usable answer. nnexec refuses them, or gives the right one."""

from collections.abc import Callable
from typing import NamedTuple


class Excuse(NamedTuple):
    """One that names no operators holds only where LiteRT's answer is seen to make no sense."""

    reason: str
    applies: Callable
    operators: str = ""

    def covers(self, form, makes_sense):
        is_named = form.template.name in self.operators.split()
        return (is_named if self.operators else not makes_sense) and self.applies(form)


def _kinds(form, *variables):
    """Of those variables' tensors, or of all."""
    return {
        kind for slot, kind in form.kind_of.items() if slot.variable in variables or not variables
    }


def _types(form, *variables):
    return {kind.type for kind in _kinds(form, *variables)}


def _has_other_types(form):
    """Than any seed has, in a template whose tensors' types could disagree."""
    types = [[kind.type for kind in kinds] for kinds in (form.kinds, *form.template.seeds)]
    return form.is_mixed or (len(form.template.variables) > 1 and types[0] not in types[1:])


def _lacks_one_scale(form, *variables):
    return any(
        kind.scaling not in ("quantized", "rescaled")
        and (kind.scaling or (kind.dtype.kind in "iu" and kind.dtype.itemsize < 4))
        for kind in _kinds(form, *variables)
    )


def _has_channels(form):
    return any("channel" in kind.scaling for kind in _kinds(form, "T"))


def _has_offset_weights(form):
    weights = _kinds(form, "W")
    return any(k.scaling.startswith(("rescaled", "offset")) or k.dtype.kind == "u" for k in weights)


def _is_narrow(form):
    return any(kind.narrow_bits for kind in form.kinds)


def _is_half_scaled(form, variable="T"):
    return len(_kinds(form, variable)) > 1 and _lacks_one_scale(form, variable)


def _has(name, *variables):
    """The test that some tensor has this type, and another has not."""
    return lambda form: name in _types(form, *variables) and len(_types(form)) > 1


def _is_not(name, *variables):
    return lambda form: _types(form, *variables) != {name}


def _copies_another_type(form):
    return form.kinds[-1].dtype.kind != "f" and len(_types(form, "T", "W")) > 1


def _lacks_diagonal(form):
    return _types(form) - {"float32", "int8", "uint8", "int16", "int32", "int64"}


def _is_rescaled(form):
    return {"quantized", "rescaled"} <= {kind.scaling for kind in form.kinds}


_RECURRENT = """RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN SVDF
    LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM"""
_CURVES = "ABS LOG SQRT RSQRT TANH RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH"
_MISREAD = "it takes one tensor's bytes for another type's"
_UNSCALED = "it computes with one scale: 0 or the first, if the tensor has none or several"
_PACKED = "it takes packed values for bytes"
_OFFSET = "it drops the weights' zero points, or takes uint8 weights for int8"
_COPIES = "it copies values between different scales"

EXCUSES = [
    Excuse(_MISREAD, _has_other_types),
    Excuse(_UNSCALED, _lacks_one_scale),
    Excuse(_OFFSET, _has_offset_weights),
    Excuse(_PACKED, _is_narrow),
    # The same faults, where a small sample can come out nearly right.
    Excuse(
        _MISREAD, lambda form: form.is_mixed, f"REDUCE_ANY REDUCE_ALL STABLEHLO_AND {_RECURRENT}"
    ),
    Excuse(_MISREAD, _has("bool", "T", "U"), f"BITCAST SOFTMAX BATCH_MATMUL {_RECURRENT}"),
    Excuse(_MISREAD, _has("string", "P", "Q"), "SPLIT SPLIT_V"),
    Excuse(_MISREAD, _has("string"), "LSH_PROJECTION"),
    Excuse(_MISREAD, _is_not("float32", "W", "U"), "LSH_PROJECTION"),
    Excuse(_MISREAD, _is_not("int32", "O"), "LSH_PROJECTION"),
    Excuse(_MISREAD, _is_not("float32", "B", "S"), _RECURRENT),
    Excuse(_MISREAD, _copies_another_type, "EMBEDDING_LOOKUP"),
    Excuse(_MISREAD, lambda form: _types(form, "T") == {"int8", "uint8"}, "FULLY_CONNECTED"),
    Excuse(_UNSCALED, _has_channels, f"L2_NORMALIZATION {_CURVES}"),
    Excuse(_UNSCALED, _is_half_scaled, f"ADD MUL DIV EQUAL REDUCE_PROD {_CURVES}"),
    Excuse(_UNSCALED, lambda form: _is_half_scaled(form, "W"), _RECURRENT),
    Excuse(_OFFSET, _has_offset_weights, _RECURRENT),
    Excuse(_OFFSET, _has("uint8", "W"), "PRELU"),
    Excuse(_PACKED, _is_narrow, "BITCAST DILATE STABLEHLO_PAD HASHTABLE_LOOKUP LSH_PROJECTION"),
    # Faults of single kernels.
    Excuse("it takes every type for float32", _is_not("float32"), "FAKE_QUANT"),
    Excuse("it copies other types as float32", _lacks_diagonal, "MATRIX_DIAG MATRIX_SET_DIAG"),
    Excuse("it pads with 0, and not the zero point", _has_channels, "SPACE_TO_BATCH_ND"),
    Excuse(_COPIES, _is_rescaled, "REDUCE_MAX REDUCE_MIN"),
    Excuse(_COPIES, lambda form: _is_narrow(form) and _is_half_scaled(form), "CONCATENATION"),
]
