"""Reads and writes NumPy's files. Nothing is ever unpickled.

np.load mistakes any unknown file for a pickle, and np.savez takes names as keywords, so it cannot
store one called "file". Both are thin layers over the calls used here.
"""

import zipfile
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import IO, Any

import numpy as np

from nnexec.cli.files import blaming, replacing
from nnexec.cli.terminal import printable
from nnexec.errors import InputError
from nnexec.graph import Array
from nnexec.ops.limits import Limits


def is_foreign(dtype: np.dtype[Any]) -> bool:
    """NumPy's files cannot name bfloat16 or float8, so float32 stands for them."""
    return dtype.type.__module__ == "ml_dtypes"


def read_npy(path: Path) -> Array:
    with blaming(path), path.open("rb") as file:
        return _read_array(file)


def read_npz(path: Path) -> dict[str, Array]:
    arrays = {}
    with blaming(path), zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                arrays[member.removesuffix(".npy")] = _read_array(file)
    return arrays


def _read_array(file: IO[bytes]) -> Array:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise InputError(f"not a readable NumPy array ({error})") from error


def write_npz(path: Path, names: Sequence[str], arrays: Sequence[Array], limits: Limits) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for key, array in zip(_distinct_keys(names), arrays, strict=True):
            if array.dtype.hasobject:
                stored = _fixed_width(array, key, limits)
            else:
                stored = array.astype(np.float32) if is_foreign(array.dtype) else array
            with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, stored, allow_pickle=False)


def _fixed_width(strings: Array, name: str, limits: Limits) -> Array:
    """Each is padded with NULs to the length of the longest, since objects would need a pickle."""
    size = strings.size * max(map(len, strings.flat), default=0)
    if size > limits.tensor_bytes:
        raise InputError(f"the strings of output {name!r} would take {size} bytes in a .npz file")
    return strings.astype(np.bytes_)


def _distinct_keys(names: Sequence[str]) -> list[str]:
    """Each name, made safe, with its position appended where it would be mistaken for another."""
    keys: list[str] = []
    for position, name in enumerate(names):
        key = printable(name) or f"output_{position}"  # a NUL would end a zip member's name
        path = PureWindowsPath(key)  # which takes either kind of slash
        if path.root or ".." in path.parts:  # unzipping it would write outside the folder
            key = key.replace("/", "_").replace("\\", "_")
        # np.load takes "a.npy" to mean "a".
        while key in keys or (key != name and key in names) or key.endswith(".npy"):
            key += f"_{position}"
        keys.append(key)
    return keys
