"""Writes a model as a C library that needs no Python. docs/deployment.md is the guide."""

from nnexec.exporting.library import export

__all__ = ["export"]
