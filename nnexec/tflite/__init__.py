"""From a .tflite file to a Model."""

from nnexec.tflite.loading import load

__all__ = ["load"]
