"""A template or two for each builtin operator. Importing a module registers its templates."""

from tests.coverage.samples import calls, layers, stablehlo, tensors

__all__ = ["calls", "layers", "stablehlo", "tensors"]
