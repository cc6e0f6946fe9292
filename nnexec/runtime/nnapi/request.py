"""An execution's arguments: where each one lies, and what shape it has or may take."""

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnexec._kernels.call import Port
from nnexec.errors import InputError, UnsupportedError
from nnexec.graph import Array, DeclaredShape, Lifetime, Operand
from nnexec.memory.pool import Location, Pool
from nnexec.ops.limits import MAX_RANK
from nnexec.runtime.arguments import checked_array, describe, spell

Dimensions = Sequence[int | None]


class Argument(NamedTuple):
    """A place, with dimensions that fill in the model's. In them, 0 and None are unknown."""

    place: object
    dimensions: Dimensions = ()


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
    if shape and not operand.has_rank and operand.lifetime is Lifetime.SUBGRAPH_INPUT:
        operand = replace(operand, shape=None, has_rank=True)
    return merged(operand, shape or None, what)


def locate(role: str, position: int | None, operand: Operand, place: object) -> Array | Location:
    """An array over the place or, for an output whose size is unknown, its location."""
    if isinstance(place, Pool):
        place = Location(place)
    if not isinstance(place, Location):
        return checked_array(role, position, operand, place)
    fault = None
    if operand.dtype.hasobject:
        fault = "holds strings, which cannot lie in a pool"
    elif role == "output" and not place.pool.writable:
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


def stated_shapes(arguments: Sequence[object]) -> tuple[object, ...]:
    """For each, its shape if it states one outright, and otherwise False."""
    return tuple(
        [
            each.shape
            if type(each) is np.ndarray
            else type(each) is Argument and type(each[1]) is tuple and (each[1] or False)
            for each in arguments
        ]
    )


def unwrapped(ports: Sequence[Port | None], arguments: list[Any]) -> list[Any]:
    """An array in place of each argument that has just its port's size and dimensions.

    A location of bools needs more care, so it stays as it is.
    """
    places = arguments.copy()
    for k, place in enumerate(places):
        if type(place) is np.ndarray or k >= len(ports) or (port := ports[k]) is None:
            continue
        form = port.form
        if type(place) is Argument and type(place[1]) is tuple and place[1] == form.shape:
            place = places[k] = place[0]
        if type(place) is Location and place.length == form.nbytes > 0 and form.dtype.kind != "b":
            places[k] = np.ndarray(form.shape, form.dtype, place.bytes)
    return places
