"""The values of a file's constants: plain, packed in parts of bytes, strings, or sparse."""

import math
from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph import Array, Shape
from nnexec.memory.identity import identity
from nnexec.memory.subbyte import PACKED, packed_size, unpack
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.outline import buffer_data

_INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}
_OBJECT_BYTES = 48  # that Python adds to each string


class Level(NamedTuple):
    """One level of a sparse tensor's tree. A dense level has only a size."""

    dense_size: int
    segments: Array | None = None
    indices: Array | None = None


class Sparsity(NamedTuple):
    traversal_order: tuple[int, ...]
    block_map: tuple[int, ...]
    levels: list[Level]


def _index_vector(level: Table, name: str) -> Array:
    kind = _INDEX_VECTORS.get(getattr(level, f"{name}_type"))
    if not (kind and (holder := level.member(name, kind))):
        raise ModelError("a sparse dimension lacks its segments or indices")
    return holder.array("values").astype(np.int64)


def read_sparsity(stored: Table) -> Sparsity:
    levels = [
        Level(0, _index_vector(level, "array_segments"), _index_vector(level, "array_indices"))
        if level.format
        else Level(level.dense_size)
        for level in stored.dim_metadata
    ]
    return Sparsity(stored.traversal_order, stored.block_map, levels)


def _level_extents(sparsity: Sparsity, shape: Shape) -> list[tuple[int, int]]:
    """Each level's size, and its stride in the dense tensor."""
    order, blocks, levels = sparsity
    count = len(shape) + len(blocks)
    if len(levels) != count or sorted(order) != list(range(count)):
        raise ModelError(f"its sparse traversal must order {count} dimensions")
    if len(set(blocks) & set(range(len(shape)))) != len(blocks):
        raise ModelError(f"its sparse blocks must name distinct axes of {list(shape)}")
    extents = [(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]
    for k, axis in enumerate(blocks):
        block, (size, stride) = levels[order.index(len(shape) + k)].dense_size, extents[axis]
        if block < 1 or size % block:
            raise ModelError(f"a sparse block of {block} does not divide axis {axis}, of {size}")
        extents[axis] = size // block, stride * block
        extents.append((block, stride))
    return [extents[axis] for axis in order]


def _sparse_offsets(sparsity: Sparsity, shape: Shape, stored: int) -> Array:
    """Where each stored element lies in the dense tensor."""
    offsets = np.zeros(1, np.int64)
    most = max(
        [stored, *(len(each.segments) for each in sparsity.levels if each.segments is not None)]
    )
    for level, (size, stride) in zip(sparsity.levels, _level_extents(sparsity, shape), strict=True):
        if level.segments is None or level.indices is None:
            if level.dense_size != size or len(offsets) * size > most:
                raise ModelError("a dense dimension disagrees with its shape or its sparse data")
            offsets = np.add.outer(offsets, np.arange(size if len(offsets) else 0) * stride).ravel()
            continue
        segments = level.segments[: len(offsets) + 1]
        counts = np.diff(segments)
        if len(segments) <= len(offsets) or segments[0] or (counts < 0).any():
            raise ModelError(f"it needs {len(offsets) + 1} sparse segments that rise from 0")
        indices = level.indices[: segments[-1]]
        if len(indices) < segments[-1] or ((indices < 0) | (indices >= size)).any():
            raise ModelError(f"it needs {segments[-1]} sparse indices from 0 to {size - 1}")
        offsets = offsets.repeat(counts) + indices * stride
    return offsets


def _elements(data: Array, dtype: np.dtype[Any], count: int, shape: Shape) -> Array:
    needed = count * dtype.itemsize
    if data.size < needed:
        raise ModelError(f"it has {data.size} bytes, but shape {list(shape)} needs {needed}")
    return data[:needed].view(dtype)


class Storage:
    """The file's buffers. Values are views of the file, but for those that must be expanded.

    Tensors that name one buffer in one form share its expansion, and so its packed weights.
    """

    def __init__(self, file: File, buffers: list[Table]) -> None:
        self._buffers = buffers
        self._limit = self._bytes_left = 64 * len(file.content) + 2**26
        self._expanded: dict[Hashable, Array] = {}

    def data(self, index: int) -> Array | None:
        if index == 0:
            return None
        if index >= len(self._buffers):
            raise ModelError(f"it names buffer {index}, of {len(self._buffers)}")
        return buffer_data(self._buffers[index])

    def plain(self, data: Array, dtype: np.dtype[Any], shape: Shape) -> Array:
        value = _elements(data, dtype, math.prod(shape), shape).reshape(shape)
        self._claim(value.nbytes)  # many tensors may name one buffer, each in another form
        return value

    def packed(self, data: Array, shape: Shape, bits: int) -> Array:
        value = _elements(data, PACKED, packed_size(math.prod(shape), bits), shape)
        self._claim(math.prod(shape))
        return value

    def unpacked(self, packed: Array, dtype: np.dtype[Any], shape: Shape, bits: int) -> Array:
        if (key := (identity(packed), shape, dtype, bits)) not in self._expanded:
            self._expanded[key] = unpack(packed, dtype, bits)[: math.prod(shape)].reshape(shape)
            self._expanded[key].flags.writeable = False
        return self._expanded[key]

    def strings(self, data: Array, shape: Shape) -> Array:
        """The file has a count, the offset of each string and of the end, then the strings."""
        count = math.prod(shape)
        header = _elements(data, np.dtype("<i4"), count + 2 if count else 0, shape)
        if count and header[0] != count:
            raise ModelError(f"it has {header[0]} strings, but shape {list(shape)} needs {count}")
        offsets = header[1:].astype(np.int64)
        if count and (
            (np.diff(offsets, prepend=header.nbytes) < 0).any() or offsets[-1] > data.size
        ):
            raise ModelError("its strings' offsets must rise, and stay within its bytes")
        self._claim(data.size + _OBJECT_BYTES * count)
        value = np.empty(count, object)
        value[:] = [data[start:end].tobytes() for start, end in pairwise(offsets.tolist())]
        value.flags.writeable = False
        return value.reshape(shape)

    def sparse(
        self, data: Array, dtype: np.dtype[Any], shape: Shape, stored: Table, bits: int
    ) -> Array:
        """As in LiteRT, what is not stored is 0, whatever the zero point."""
        self._claim(math.prod(filter(None, shape)) * dtype.itemsize + data.size)
        key = identity(data), shape, dtype
        if bits:
            data = unpack(data, dtype, bits)
        offsets = _sparse_offsets(read_sparsity(stored), shape, data.size // dtype.itemsize)
        value = np.zeros(shape, dtype)
        value.reshape(-1)[offsets] = _elements(data, dtype, len(offsets), shape)
        value.flags.writeable = False
        # Each tensor has indices of its own, so only the expansion shows whether they agree.
        earlier = self._expanded.setdefault(key, value)
        return earlier if earlier is value or earlier.tobytes() == value.tobytes() else value

    def _claim(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise UnsupportedError(f"its constants expand to over {self._limit} bytes")
