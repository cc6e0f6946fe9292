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


def _any(test):
    return lambda form: any(test(slot, kind) for slot, kind in form.kind_of.items())


def _is_short(kind):
    return kind.dtype.kind in "iu" and kind.dtype.itemsize < 4


def _lacks_one_scale(_, kind):
    return kind.scaling not in ("quantized", "rescaled") and (_is_short(kind) or bool(kind.scaling))


def _has_offset_weights(slot, kind):
    is_offset = kind.scaling.startswith(("rescaled", "offset")) or kind.dtype.kind == "u"
    return slot.variable == "W" and is_offset


def _is_narrow(_, kind):
    return kind.narrow_bits


def _has_unlike_weights(form):
    weights = {kind for slot, kind in form.kind_of.items() if slot.variable == "W"}
    return len(weights) > 1 and any(_lacks_one_scale(None, kind) for kind in weights)


def _copies_another_type(form):
    _, table, rows = form.kinds
    return rows.dtype.kind != "f" and rows.type != table.type


def _hashes_other_types(form):
    """It takes any input but strings, of which it would hash the offsets."""
    seeds, source, weights, result = (kind.type for kind in form.kinds)
    return (seeds, weights, result) != ("float32", "float32", "int32") or source == "string"


def _has_other_types(form):
    """Than any seed has, in a template whose tensors' types could disagree."""
    types = [[kind.type for kind in kinds] for kinds in (form.kinds, *form.template.seeds)]
    return form.is_mixed or (len(form.template.variables) > 1 and types[0] not in types[1:])


def _is_not_float32(*variables):
    return _any(lambda slot, kind: slot.variable in variables and kind.type != "float32")


def _lacks_diagonal(form):
    known = "float32", "int8", "uint8", "int16", "int32", "int64"
    return any(kind.type not in known for kind in form.kinds)


def _is_rescaled(form):
    return {"quantized", "rescaled"} <= {kind.scaling for kind in form.kinds}


_RECURRENT = """RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN SVDF
    LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM"""
_MISREAD = "it takes one tensor's bytes for another type's"
_UNSCALED = "it computes with one scale: 0 or the first, if the tensor has none or several"
_PACKED = "it takes packed values for bytes"
_OFFSET = "it drops the weights' zero points, or takes uint8 weights for int8"

EXCUSES = [
    Excuse(_MISREAD, _has_other_types),
    Excuse(_UNSCALED, _any(_lacks_one_scale)),
    Excuse(_OFFSET, _any(_has_offset_weights)),
    Excuse(_PACKED, _any(_is_narrow)),
    # The same faults, where a small sample can come out nearly right.
    Excuse(_MISREAD, _has_other_types, "REDUCE_ANY REDUCE_ALL BITCAST"),
    Excuse(_MISREAD, _is_not_float32("T", "B", "S"), _RECURRENT),
    Excuse(_MISREAD, _hashes_other_types, "LSH_PROJECTION"),
    Excuse(_MISREAD, _copies_another_type, "EMBEDDING_LOOKUP"),
    Excuse(_UNSCALED, _any(_lacks_one_scale), "ABS LOG SQRT RSQRT TANH RELU_N1_TO_1 RELU_0_TO_1"),
    Excuse(_UNSCALED, _has_unlike_weights, _RECURRENT),
    Excuse(_PACKED, _any(_is_narrow), "DILATE STABLEHLO_PAD HASHTABLE_LOOKUP LSH_PROJECTION"),
    Excuse(_UNSCALED, _any(lambda _, kind: "channel" in kind.scaling), "L2_NORMALIZATION"),
    Excuse(_OFFSET, _any(_has_offset_weights), f"PRELU {_RECURRENT}"),
    # Faults of single kernels.
    Excuse("it takes every type for float32", _is_not_float32("T"), "FAKE_QUANT"),
    Excuse("it copies other types as float32", _lacks_diagonal, "MATRIX_DIAG MATRIX_SET_DIAG"),
    Excuse("it pads with 0, not the zero point", _any(_lacks_one_scale), "SPACE_TO_BATCH_ND"),
    Excuse("XNNPACK ignores the output's scale", _is_rescaled, "REDUCE_MAX REDUCE_MIN"),
]
