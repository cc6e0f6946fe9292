"""Takes one mutant as far as it goes."""

import math

import numpy as np

import nnexec
from tests.support.checks import assert_same

LIMITS = nnexec.Limits(tensor_bytes=2**17, arena_bytes=2**22, loop_seconds=0.005)
_COMPARED_SHARE = 0.25
_NOISE = np.random.default_rng(0).integers(0, 256, LIMITS.tensor_bytes, np.uint8)


def filled(shape, dtype):
    """Any bytes for quantized types, and small numbers for those that may be indices."""
    if (size := math.prod(filter(None, shape))) * dtype.itemsize > LIMITS.tensor_bytes:
        return np.zeros(1, dtype)
    if dtype.hasobject:
        return np.resize(np.array([b"a b c", b"", b"fir"], object), shape)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return _NOISE.view(dtype)[: math.prod(shape)].reshape(shape)
    return np.resize((_NOISE[:size] % 3).astype(dtype), shape)


def _is_exact(model):
    """Float sums are taken in each driver's own order."""
    operands = (each for graph in model.subgraphs for each in graph.operands)
    return not any(each.type.is_tensor and "float" in each.type.dtype_name for each in operands)


class Trial:
    """`reached` lists the stages that the mutant passed."""

    def __init__(self, rng):
        self.rng, self.reached = rng, ["tried"]

    def compile(self, model):
        self.reached.append("loaded")
        threads = 2 if self.rng.random() < 0.03 else 1
        compiled = nnexec.compile(model, threads=threads, limits=LIMITS)
        self.reached.append("compiled")
        return compiled

    def run(self, model, compiled, inputs, signature=None):
        results = compiled.run(*inputs, signature=signature)
        self.reached.append("ran")
        is_native = any(step.driver == "native" for step in compiled.steps)
        if is_native and self.rng.random() < _COMPARED_SHARE and _is_exact(model):
            try:
                reference = nnexec.compile(model, drivers=["reference"], limits=LIMITS)
                expected = reference.run(*inputs, signature=signature)
            except (nnexec.DeadlineError, nnexec.UnsupportedError):
                return  # it is slower, and keeps tensors that fusion spares
            except nnexec.NnexecError as error:
                raise AssertionError(f"only the reference driver refuses: {error}") from None
            assert_same(results, expected)
            self.reached.append("compared")
