"""Matches the files on the command line to a model's inputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnexec.cli.arrays import is_foreign, read_npy, read_npz
from nnexec.cli.preprocessing import Preprocessing
from nnexec.errors import InputError
from nnexec.graph import Array, Operand

_Source = Array | Path  # an image stays a path until it is known which input it is for


def read_inputs(
    paths: Sequence[Path], operands: Sequence[Operand], preprocessing: Preprocessing
) -> list[Array]:
    """An array for each operand. Named arrays take their places, and the rest fill the others."""
    names = [operand.name for operand in operands]
    found = [each for path in paths for each in _sources(path, names)]
    if len(found) != len(names):
        raise InputError(f"the model's inputs are {names}, but the files hold {len(found)}")
    named: dict[str, _Source] = {}
    for name, source in found:
        if name in named:
            raise InputError(f"input {name!r} is in more than one file")
        if name is not None:
            named[name] = source
    unnamed = (source for name, source in found if name is None)
    sources = [named[name] if name in named else next(unnamed) for name in names]
    return [
        preprocessing.read(source, operand)
        if isinstance(source, Path)
        else _narrowed(source, operand)
        for source, operand in zip(sources, operands, strict=True)
    ]


def _narrowed(array: Array, operand: Operand) -> Array:
    if array.dtype == np.float32 and is_foreign(operand.dtype):
        with np.errstate(all="ignore"):
            return array.astype(operand.dtype)
    return array


def _sources(path: Path, names: list[str]) -> Sequence[tuple[str | None, _Source]]:
    """What the file holds, each with the name of its input if the file gives one."""
    match path.suffix.lower():
        case ".npy":
            return [(None, read_npy(path))]
        case ".npz":
            return _archive_sources(path, names)
        case _:
            return [(None, path)]


def _archive_sources(path: Path, names: list[str]) -> Sequence[tuple[str | None, Array]]:
    arrays = read_npz(path)
    if all(names.count(key) == 1 for key in arrays):
        return list(arrays.items())
    in_order = [f"arr_{position}" for position in range(len(arrays))]  # as np.savez names them
    if list(arrays) == in_order or len(arrays) == len(names) == 1:
        return [(None, array) for array in arrays.values()]
    raise InputError(
        f"{path}: its arrays are {list(arrays)}, but the model's inputs are {names}; "
        "use those names, or save the arrays in that order without names"
    )
