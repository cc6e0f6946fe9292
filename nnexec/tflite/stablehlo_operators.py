"""The options of the StableHLO operators."""

from nnexec.tflite.builtin import Builtin

BUILTINS: dict[str, Builtin] = {}
