"""Matches the files on the command line to a model's inputs."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nnexec.cli import audio
from nnexec.cli.arrays import is_foreign, read_npy, read_npz
from nnexec.cli.ends import End
from nnexec.cli.preprocessing import Preprocessing
from nnexec.errors import InputError
from nnexec.graph import Array, Operand

if TYPE_CHECKING:
    from nnexec.cli.images import Picture

_Source = Array | Path  # a picture or a recording stays a path until its input is known


class Feed(NamedTuple):
    """The inputs of one run, or of one for each window of a recording, by position.

    `weights` say how full each window is, and `picture` is the first among the files.
    """

    runs: list[dict[int, Array]]
    weights: list[float]
    picture: "Picture | None"


def read_inputs(
    paths: Sequence[Path],
    ends: Sequence[End],
    preprocessing: Preprocessing,
    optional: Container[str] = (),
) -> Feed:
    """Named arrays take their places, and the rest fill the others that are not `optional`."""
    fixed, recordings, pictures = dict[int, Array](), dict[int, Array](), []
    weights = [1.0]
    for position, source in _assign(paths, ends, optional).items():
        if not isinstance(source, Path):
            fixed[position] = _narrowed(source, ends[position].operand)
        elif source.suffix.lower() in audio.SUFFIXES:
            recordings[position], weights = preprocessing.recording(source, ends[position])
        else:
            fixed[position], picture = preprocessing.picture(source, ends[position])
            pictures.append(picture)
    if len(set(counts := [len(each) for each in recordings.values()])) > 1:
        raise InputError(f"the recordings must fill as many windows each, but fill {counts}")
    runs = [
        dict(sorted((fixed | {position: each[k] for position, each in recordings.items()}).items()))
        for k in range(len(weights))
    ]
    return Feed(runs, weights, pictures[0] if pictures else None)


def _assign(
    paths: Sequence[Path], ends: Sequence[End], optional: Container[str]
) -> dict[int, _Source]:
    names = [end.operand.name for end in ends]
    aliases = {k: end.operand.name for end in ends for k in end.aliases if k not in names}
    found = [each for path in paths for each in _sources(path, names, aliases)]
    given = {name for name, _ in found}
    wanted = {k: name for k, name in enumerate(names) if name in given or name not in optional}
    if len(found) != len(wanted):
        raise InputError(
            f"the model's inputs are {list(wanted.values())}, but the files hold {len(found)}"
        )
    named: dict[str, _Source] = {}
    for name, source in found:
        if name in named:
            raise InputError(f"input {name!r} is in more than one file")
        if name is not None:
            named[name] = source
    unnamed = (source for name, source in found if name is None)
    return {k: named[name] if name in named else next(unnamed) for k, name in wanted.items()}


def _narrowed(array: Array, operand: Operand) -> Array:
    if array.dtype == np.float32 and is_foreign(operand.dtype):
        with np.errstate(all="ignore"):
            return array.astype(operand.dtype)
    return array


def _sources(
    path: Path, names: list[str], aliases: dict[str, str]
) -> Sequence[tuple[str | None, _Source]]:
    """What the file holds, each with the name of its input if the file gives one."""
    match path.suffix.lower():
        case ".npy":
            return [(None, read_npy(path))]
        case ".npz":
            return _archive_sources(path, names, aliases)
        case _:
            return [(None, path)]


def _archive_sources(
    path: Path, names: list[str], aliases: dict[str, str]
) -> Sequence[tuple[str | None, Array]]:
    arrays = read_npz(path)
    if all(names.count(aliases.get(key, key)) == 1 for key in arrays):
        return [(aliases.get(key, key), array) for key, array in arrays.items()]
    in_order = [f"arr_{position}" for position in range(len(arrays))]  # as np.savez names them
    if list(arrays) == in_order or len(arrays) == len(names) == 1:
        return [(None, array) for array in arrays.values()]
    raise InputError(
        f"{path}: its arrays are {list(arrays)}, but the model's inputs are {names}; "
        "use those names, or save the arrays in that order without names"
    )
