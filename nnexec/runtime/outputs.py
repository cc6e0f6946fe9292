"""Writes a run's results to the places that its caller gave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnexec.errors import ExecutionError, OutputShape, OutputSizeError
from nnexec.graph import Array, Operand
from nnexec.memory.pool import Location
from nnexec.runtime.arguments import describe, spell


class Output(NamedTuple):
    """Where a result goes: an array of its shape, a location, or nowhere."""

    place: Array | Location | None
    operand: Operand  # with all that the model and the request say of its shape


def _is_sufficient(position: int, output: Output, result: Array) -> bool:
    place, operand = output
    wanted = operand.shape
    if operand.admits(result.shape):
        if not isinstance(place, np.ndarray):
            return place is None or place.length >= result.nbytes
        if place.shape == result.shape or place.size < result.size:
            return place.shape == result.shape
        wanted = place.shape
    raise ExecutionError(
        f"{describe('output', position, operand)} came out with {spell(result.shape)}, "
        f"but is given {spell(wanted)}"
    )


def deliver(outputs: Sequence[Output], results: Sequence[Array]) -> tuple[OutputShape, ...]:
    """Writes every result to its place or, if any does not fit, none."""
    shapes = tuple(
        OutputShape(result.shape, _is_sufficient(k, outputs[k], result))
        for k, result in enumerate(results)
    )
    short = [
        f"{describe('output', k, outputs[k].operand)} needs {results[k].nbytes} bytes, "
        f"for {spell(shape.dimensions)}"
        for k, shape in enumerate(shapes)
        if not shape.sufficient
    ]
    if short:
        raise OutputSizeError(f"an output's buffer is too small: {'; '.join(short)}", shapes)
    for (place, _), result in zip(outputs, results, strict=True):
        if isinstance(place, Location):
            place.array(result.dtype, result.shape)[...] = result
        elif place is not None:
            place[...] = result
    return shapes
