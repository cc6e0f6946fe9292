"""Each of the schema's types, with each way to quantize it."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.support.writer import Tensor, constant, subbyte

_NUMPYS = (
    *("float16", "float32", "float64", "complex64", "complex128", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)
_DTYPES = {
    **{name: np.dtype(name) for name in _NUMPYS},
    **{k: np.dtype(getattr(ml_dtypes, k)) for k in ("bfloat16", "float8_e4m3fn", "float8_e5m2")},
    "int4": np.dtype(np.int8),
    "uint4": np.dtype(np.uint8),
    "int2": np.dtype(np.int8),
    "string": np.dtype(object),
}
_NARROW = {"int4": 4, "uint4": 4, "int2": 2}
_SCALED = {
    "quantized": "int8 uint8 int16 int32 int64 int4 uint4 int2",
    "rescaled": "int8 uint8 int16",  # with another scale and zero point than "quantized"
    "per-channel": "int8 uint8 int16 int32 int64 int4 uint4 int2",
    "offset per-channel": "int8 int4",  # the zero points differ too
    "blockwise": "int8 int4 int2",
}


class Kind(NamedTuple):
    scaling: str
    type: str

    def __repr__(self):
        return f"{self.scaling} {self.type}".strip()

    @property
    def dtype(self):
        return _DTYPES[self.type]

    @property
    def narrow_bits(self):
        return _NARROW.get(self.type)

    @property
    def ends(self):
        """Of an integer type."""
        bits = self.narrow_bits or 8 * self.dtype.itemsize
        low = 0 if self.dtype.kind == "u" else -(2 ** (bits - 1))
        return low, low + 2**bits - 1


def kind(name):
    """A leading "q" stands for "quantized"."""
    return Kind("quantized" * name.startswith("q"), name.removeprefix("q"))


KINDS = [
    *map(kind, _DTYPES),
    *(Kind(scaling, name) for scaling, names in _SCALED.items() for name in names.split()),
]


class Coding(NamedTuple):
    """How one tensor holds real numbers. `scales` and `zero_points` broadcast against it."""

    kind: Kind
    scales: np.ndarray
    zero_points: np.ndarray
    axis: int

    def stored(self, reals):
        dtype = self.kind.dtype
        if dtype.kind == "O":
            return np.vectorize(lambda x: b"w%g" % x, [object])(reals)
        if dtype.kind == "b":
            return np.asarray(reals > 0)
        if dtype.kind == "c":
            return np.asarray(reals + 1j * np.flip(reals), dtype)
        if dtype.kind not in "iu":
            return np.asarray(reals, dtype)
        if dtype.kind == "u" and not self.kind.scaling:
            reals = np.abs(reals)
        steps = np.round(reals / self.scales) + self.zero_points
        return np.asarray(np.clip(steps, *map(float, self.kind.ends)), dtype)

    def reals(self, stored):
        return (numbers(stored) - self.zero_points) * self.scales

    def tensor(self, shape, value=None, **fields):
        """For the writer."""
        if value is not None and self.kind.narrow_bits:
            value = subbyte(value, self.kind.type.upper()).value
        if self.kind.scaling == "blockwise":
            grid = constant(np.broadcast_to(self.scales, (*shape[:-1], 1)), np.float16)
            fields |= {"scale": grid, "block": shape[-1]}
        elif self.kind.scaling:
            zero_points = self.zero_points.ravel()
            fields |= {"scale": self.scales.ravel(), "zero_point": zero_points, "axis": self.axis}
        return Tensor(shape, self.kind.type.upper(), value=value, **fields)


def numbers(stored):
    """In float64, whatever their type. A string that is no number of ours is NaN."""
    if stored.dtype.kind in "OS":
        known = {b"w%g" % (k / 8): k / 8 for k in range(-64, 65)}
        return np.vectorize(lambda word: known.get(word, np.nan), [float])(stored)
    return stored.real.astype(np.float64)


def coding(kind, shape, span, axis=0, scales=None):
    """Its steps cover `span`, the least and the greatest real value, unless `scales` are given."""
    axis = 0 if kind.scaling == "blockwise" else axis
    one, zero = np.array(1.0), np.array(0)
    if not kind.scaling:
        return Coding(kind, one, zero, axis)
    (low, high), (least, most) = span, kind.ends
    if kind.scaling == "rescaled":
        low, high = 1.5 * low, 3 * high
    scale = (high - low) / (most - least + 1)
    zero_point = least - round(low / scale)
    if most > 255:
        scale, zero_point = max(-low, high) / (2**15 if most < 2**15 else 16), 0
    ranks = np.zeros((), int)
    if kind.scaling not in ("quantized", "rescaled") and shape:
        ranks = (np.arange(shape[axis]) % 2).reshape(-1, *[1] * (len(shape) - 1 - axis))
        zero_point = 0 if least else (most + 1) // 2
    if scales is not None:
        return Coding(kind, np.float32(scales).astype(float), zero, axis)
    offsets = ranks * kind.scaling.startswith("offset") * (most // 3)
    return Coding(kind, np.float32(scale * (1 + ranks)).astype(float), zero_point + offsets, axis)
