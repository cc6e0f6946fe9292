"""The custom operators of stock LiteRT that a user's own function may replace.

Programs registered these names before nnexec had them, and such a function needs the file's bytes.
So the operations keep their custom types and their raw options, which are parsed as they resolve.
"""

import struct
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from nnexec.ops.definitions import argmax_pooling, audio, quantizer
from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.types import F16, F32, I32, PER_CHANNEL, QS8, QS16, QU8, Typing
from nnexec.tflite.custom import custom_type, flex_map, flex_numbers

_Options = TypeVar("_Options")
_POOLING = struct.Struct("<6i")


def _flex(kind: Any, options: bytes) -> Any:
    """A named tuple, from the options that have its fields' names. An absent one is 0."""
    zeros = {name: number() for name, number in kind.__annotations__.items()}
    return kind(**flex_numbers(flex_map(options), zeros))


def _pooling(options: bytes) -> argmax_pooling.Pooling:
    least = _POOLING.size - 4  # the activation may be left off
    require(len(options) >= least, f"it has {len(options)} bytes of options, but needs {least}")
    return argmax_pooling.Pooling(*_POOLING.unpack_from(options.ljust(_POOLING.size, b"\0")))


def _define(
    name: str,
    rule: Callable[[Arguments, _Options], Resolved],
    parse: Callable[[bytes], _Options],
    data: str,
    typings: Iterable[Typing],
) -> None:
    @litert(custom_type(name), data=data, parameters="options", typings=typings)
    def resolve(arguments: Arguments) -> Resolved:
        return rule(arguments, parse(arguments.array("options").tobytes()))


_define(
    "AudioSpectrogram", audio.spectrogram, partial(_flex, audio.Spectrogram), "input", [(F32, F32)]
)
_define("Mfcc", audio.mfcc, partial(_flex, audio.Mfcc), "input sample_rate", [(F32, I32, F32)])
_define(
    "aeq.hadamard_rotation",
    quantizer.hadamard_rotation,
    partial(_flex, quantizer.Rotation),
    "input",
    [(F32, F32)],
)
_define(
    "NumericVerify",
    quantizer.numeric_verify,
    partial(_flex, quantizer.Verification),
    "input reference",
    [(kind, F32, F32) for kind in (QU8, QS8, QS16, PER_CHANNEL, F16)],
)
_define(
    "MaxPoolingWithArgmax2D", argmax_pooling.pool, _pooling, "input", [(F32, F32), (F32, F32, I32)]
)
_define(
    "MaxUnpooling2D",
    argmax_pooling.unpool,
    _pooling,
    "input indices",
    [(F32, indices, F32) for indices in (F32, I32)],
)
