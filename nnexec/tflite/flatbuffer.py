"""Reads FlatBuffer tables within the file's bounds, and at a cost in proportion to its size.

A table's attributes are its fields, as `schema.py` lists them. An offset that leaves the file
raises `struct.error`.
"""

import struct
from mmap import mmap
from typing import Any

import numpy as np

from nnexec.errors import ModelError
from nnexec.graph import Array
from nnexec.tflite.schema import layout

_CODES = dict(
    zip(["bool", "i8", "u8", "u16", "i32", "u32", "i64", "u64", "f32"], "?bBHiIqQf", strict=True)
)
SCALARS = {name: struct.Struct(f"<{code}") for name, code in _CODES.items()}
VECTORS = {"bytes": np.dtype("B")} | {f"[{k}]": np.dtype(f"<{code}") for k, code in _CODES.items()}
_UINT16, _INT32, _UINT32 = SCALARS["u16"], SCALARS["i32"], SCALARS["u32"]
_MAX_FIELDS = 32  # more than any table of the schema has
_TABLE_BYTES = 8  # the least that a table of its own takes, with its place in a list
_MAX_REPEATS = 2**14  # of tables in one list
_OUT_OF_PROPORTION = "its offsets name far more data than the file holds"


class File:
    """Offsets may name one table or vector any number of times, so reading has allowances."""

    def __init__(self, content: bytes | mmap) -> None:
        self.content = content
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._tables_left = len(content) // _TABLE_BYTES + 2**10
        self._bytes_left = 8 * len(content) + 2**20

    def root(self, kind: str = "Model") -> "Table":
        return Table(self, _UINT32.unpack_from(self.content)[0], kind)

    def spend(self, size: int, tables: int = 0) -> None:
        self._bytes_left -= size
        self._tables_left -= tables
        if self._bytes_left < 0 or self._tables_left < 0:
            raise ModelError(_OUT_OF_PROPORTION)

    def vtable(self, position: int) -> tuple[int, ...]:
        """Where each field lies in its table, or 0 if it is absent."""
        offsets = self._vtables.get(position)
        if offsets is None:
            if position < 0:
                raise struct.error("a vtable lies before the file")
            count = _UINT16.unpack_from(self.content, position)[0] // 2 - 2
            count = min(max(count, 0), _MAX_FIELDS)
            offsets = struct.unpack_from(f"<{count}H", self.content, position + 4)
            offsets = self._vtables[position] = offsets + (0,) * (_MAX_FIELDS - count)
        return offsets

    def span(self, start: int, size: int) -> Array:
        """Bytes that lie after the FlatBuffer."""
        if start + size > len(self.content):
            raise ModelError("its data lies past the end of the file, which is truncated")
        return np.frombuffer(self.content, np.uint8, size, start)


class Table:
    """A vector of numbers reads as a tuple, and one of tables as a list. Absent ones are empty."""

    __slots__ = ("fields", "file", "offsets", "position")

    def __init__(self, file: File, position: int, kind: str) -> None:
        self.file, self.position, self.fields = file, position, layout(kind).fields
        self.offsets = file.vtable(position - _INT32.unpack_from(file.content, position)[0])

    def __getattr__(self, name: str) -> Any:
        number, kind, default, _ = self.fields[name]
        offset = self.offsets[number]
        if scalar := SCALARS.get(kind):
            if offset:
                return scalar.unpack_from(self.file.content, self.position + offset)[0]
            return bool(default) if kind == "bool" else float(default) if kind == "f32" else default
        if kind == "bytes":
            return self.array(name).tobytes()
        if kind in VECTORS:
            return tuple(self.array(name).tolist()) if offset else ()
        return self._tables(name) if kind[0] == "[" else self.member(name, kind)

    def member(self, name: str, kind: str) -> "Table | None":
        """A union's table, which the caller has found to be of this kind."""
        offset = self.offsets[self.fields[name].number]
        return self._follow(self.position + offset, kind) if offset else None

    def extent(self, name: str) -> tuple[int, int]:
        """A vector's start and length."""
        number, kind, _, _ = self.fields[name]
        if not (offset := self.offsets[number]):
            return 0, 0
        content, at = self.file.content, self.position + offset
        at += _UINT32.unpack_from(content, at)[0]
        count: int = _UINT32.unpack_from(content, at)[0]
        if at + 4 + count * (VECTORS[kind].itemsize if kind in VECTORS else 4) > len(content):
            raise struct.error("a vector leaves the file")
        return at + 4, count

    def array(self, name: str) -> Array:
        """A vector of numbers, as a view of the file."""
        (start, count), dtype = self.extent(name), VECTORS[self.fields[name].type]
        self.file.spend(count * dtype.itemsize)
        return np.frombuffer(self.file.content, dtype, count, start)

    def text(self, name: str) -> str:
        return self.array(name).tobytes().decode(errors="replace")

    def item(self, name: str, index: int) -> "Table":
        """One of a vector of tables, which must be known to exist."""
        return self._follow(self.extent(name)[0] + 4 * index, self.fields[name].type[1:-1])

    def _follow(self, at: int, kind: str) -> "Table":
        return Table(self.file, at + _UINT32.unpack_from(self.file.content, at)[0], kind)

    def _tables(self, name: str) -> "list[Table]":
        (start, count), kind = self.extent(name), self.fields[name].type[1:-1]
        self.file.spend(0, count)
        if count > _MAX_REPEATS:  # padding would earn a file any allowance
            targets = np.frombuffer(self.file.content, "<u4", count, start) + 4 * np.arange(count)
            if np.count_nonzero(np.diff(np.sort(targets)) == 0) > _MAX_REPEATS:
                raise ModelError(_OUT_OF_PROPORTION)
        return [self._follow(at, kind) for at in range(start, start + 4 * count, 4)]
