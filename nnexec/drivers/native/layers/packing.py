"""Weights in the forms that the kernels read. Each is packed once and shared by all plans."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nnexec.drivers.native.descriptions import coding
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.target import Target
from nnexec.graph import Array
from nnexec.memory.allocation import allocate


def _evaluation(points: list[float]) -> Array:
    """Winograd's transform of three taps, for these points and infinity."""
    divisors = [math.prod(point - other for other in points if other != point) for point in points]
    return np.vstack([np.vander(points, 3, increasing=True) / np.c_[divisors], [0, 0, 1]])


# The kernel has the matching transforms of pixels and sums.
_TAP_TRANSFORMS = {
    2: np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
    4: _evaluation([0, 0.75, -0.75, 1.5, -1.5]),
}
_MAX_GAIN = 1e60  # of float weights whose transforms surely stay finite


class Packed(NamedTuple):
    weights: Any
    totals: Array  # each channel's sum of weights, less their zero point


def _once(target: Target, job: Job, form: str, pack: Callable[[Array, Array], Any]) -> Packed:
    key = job.node.index, job.variant, form
    if key not in target.packed:
        values = job.node.inputs[1].value
        assert values is not None
        totals = np.zeros(job.node.output.shape[-1], np.int32)
        target.packed[key] = Packed(pack(values, totals), totals)
    packed: Packed = target.packed[key]
    return packed


def pack_vector(target: Target, job: Job) -> Packed:
    def pack(values: Array, totals: Array) -> Any:
        rows = values.reshape(len(values), 1, -1)
        return target.kernels.PackedWeights(rows, coding(job.node.inputs[1]), 1, totals, "offset")

    return _once(target, job, "vector", pack)


def pack_matrix(target: Target, job: Job, segments: int, groups: int) -> Packed:
    def pack(values: Array, totals: Array) -> Any:
        rows = values.reshape(len(values), segments, -1)
        arguments = rows, coding(job.node.inputs[1]), groups, totals
        if job.node.input.dtype.itemsize > 1:
            form = "floats" if values.dtype.kind == "f" else "words"
            return target.kernels.PackedWeights(*arguments, form)
        # Bytes may take as many extra lane groups as make them no slower than the other form.
        if target.kernels.group == 2:
            other, allowance = "words", 0.33
        else:
            other, allowance = "offset", 0.04 + 8 / rows[0].size
        weights = target.kernels.PackedWeights(*arguments, "bytes", allowance)
        return weights if weights.fits else target.kernels.PackedWeights(*arguments, other)

    return _once(target, job, f"matrix{segments}x{groups}", pack)


def pack_winograd(target: Target, job: Job, side: int) -> Packed | None:
    """None if the weights are too large for this tile."""
    kernels, weights_coding = target.kernels, coding(job.node.inputs[1])

    def pack_floats(values: Array, totals: Array) -> Any:
        gains = np.einsum("oijc,oijc->oc", values, values, dtype=np.float64).max(0)
        if gains.max() > _MAX_GAIN:
            return None
        transform = np.kron(_TAP_TRANSFORMS[side], _TAP_TRANSFORMS[side]).astype(np.float32)
        taps = values.reshape(len(values), 9, -1).swapaxes(0, 1).reshape(9, -1)
        rows = (transform @ taps).reshape(-1, 1, values.shape[3])
        unused = np.empty(len(rows), np.int32)
        packed = kernels.PackedWeights(rows, weights_coding, len(transform), unused, "floats")
        return kernels.FloatWinogradWeights(packed, values, gains.tolist())

    def pack(values: Array, totals: Array) -> Any:
        weights = kernels.WinogradWeights(values, weights_coding, side, totals)
        return weights if weights.exact else None

    packed = _once(
        target, job, f"winograd{side}", pack if job.node.input.is_quant8 else pack_floats
    )
    return packed if packed.weights else None


def _passes(weights: Array, dtype: type[np.signedinteger[Any]]) -> Array:
    """Arrays within the range of `dtype` that add up to `weights`."""
    limits = np.iinfo(dtype)
    passes = [weights.clip(limits.min, limits.max)]
    while (weights := weights - passes[-1]).any():
        passes.append(weights.clip(limits.min, limits.max))
    return np.array(passes, dtype)


def _depthwise_passes(job: Job, values: Array, totals: Array, target: Target) -> Array:
    """Each element is in the type that fills its share of a lane."""
    if values.dtype.kind == "f":
        return values
    centered = values[0].astype(np.int16) - np.int16(job.node.inputs[1].zero_point)
    totals[:] = centered.sum((0, 1))
    if job.node.input.dtype == np.int16:
        return np.array([centered.view(np.uint16)], np.int32)
    return _passes(centered, np.int8 if target.kernels.group == 4 else np.int16)


def pack_depthwise(target: Target, job: Job) -> Packed:
    """The layout is the one that the Depthwise kernel states."""
    panel, rows = target.panel, job.node.params.window.rows

    def pack(values: Array, totals: Array) -> Array:
        passes = _depthwise_passes(job, values, totals, target)
        dtype, group = passes.dtype, 4 // passes.itemsize
        _, height, width, channels = passes.shape
        strips, panels = -(-height // group), -(-channels // panel)
        phases = 2 if rows.stride == 1 and height % group else 1
        padded = np.zeros((phases, len(passes), strips * group, width, panels * panel), dtype)
        for phase in range(phases):
            padded[phase, :, phase : phase + height, :, :channels] = passes
        packed = allocate(padded.nbytes).view(dtype)
        packed = packed.reshape(panels, phases, len(passes), strips, width, panel, group)
        packed[...] = padded.reshape(phases, -1, strips, group, width, panels, panel).transpose(
            5, 0, 1, 2, 4, 6, 3
        )
        if channels - (panels - 1) * panel <= panel // 2:
            dense = packed[-1, ..., : panel // 2, :].reshape(phases, -1).copy()
            packed[-1].reshape(phases, -1)[:, : dense.shape[1]] = dense
        return packed

    return _once(target, job, "depthwise" if rows.stride == 1 else "strided_depthwise", pack)
