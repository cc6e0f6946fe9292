"""From a .tflite file to a Model."""

from nnexec.tflite import custom_operators
from nnexec.tflite.reader import load

__all__ = ["custom_operators", "load"]
