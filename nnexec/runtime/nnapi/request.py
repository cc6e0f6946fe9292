"""An execution's arguments: where each one lies, and what shape it has or may take."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnexec.errors import ExecutionError, InputError, OutputShape, OutputSizeError, UnsupportedError
from nnexec.graph import Array, DeclaredShape, Operand
from nnexec.memory.pool import Location, Pool
from nnexec.ops.limits import MAX_RANK
from nnexec.runtime.arguments import checked_array, describe, spell

Dimensions = Sequence[int | None]


class Argument(NamedTuple):
    """A place, with dimensions that fill in the model's. In them, 0 and None are unknown."""

    place: object
    dimensions: Dimensions = ()


class Output(NamedTuple):
    """Where a result goes: an array of its shape, a location, or nowhere."""

    place: Array | Location | None
    operand: Operand  # with all that the model and the request say of its shape


def merged(operand: Operand, shape: DeclaredShape, what: str) -> Operand:
    """The operand with its unknown dimensions filled in from `shape`."""
    if not operand.admits(shape):
        raise InputError(f"{what} has {spell(operand.shape)}, but is given {spell(shape)}")
    if shape is None or operand.is_fixed:
        return operand
    pairs = zip(operand.shape or shape, shape, strict=True)
    return replace(operand, shape=tuple(b if a is None else a for a, b in pairs))


def with_dimensions(operand: Operand, dimensions: Dimensions, what: str) -> Operand:
    try:
        shape = tuple(None if size is None else operator.index(size) or None for size in dimensions)
    except TypeError:
        shape = (-1,)
    if any(size and size < 0 for size in shape):
        raise InputError(f"the dimensions of {what} must be whole numbers, not {dimensions!r}")
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"{what} is given rank {len(shape)}; the limit is {MAX_RANK}")
    return merged(operand, shape or None, what)


def locate(role: str, position: int | None, operand: Operand, place: object) -> Array | Location:
    """An array over the place or, for an output whose size is unknown, its location."""
    if isinstance(place, Pool):
        place = Location(place)
    if not isinstance(place, Location):
        return checked_array(role, position, operand, place)
    fault = None
    if role == "output" and not place.pool.writable:
        fault = "lies in a read-only pool"
    elif operand.is_fixed:
        size = math.prod(operand.fixed_shape) * operand.dtype.itemsize
        if place.length == size:
            return np.ndarray(operand.fixed_shape, operand.dtype, place.bytes)
        fault = f"has {size} bytes, but its location has {place.length}"
    elif role == "input":
        fault = f"has {spell(operand.shape)}, so the request must give its dimensions"
    elif not place.length:
        fault = "has an empty location"
    if fault:
        raise InputError(f"{describe(role, position, operand)} {fault}")
    return place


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
