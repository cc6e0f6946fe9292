"""A model's hash tables. Each is a variable, which is filled once and then never changes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from nnexec._kernels.call import Run, State, TensorBuffer
from nnexec.errors import ExecutionError
from nnexec.graph import Array
from nnexec.ops.definitions.text import FIND, SIZE, TABLE
from nnexec.ops.node import AnyNode
from nnexec.ops.resolution import Tensors
from nnexec.runtime.planning.variables import resource_key
from nnexec.runtime.running.strings import StringOperation


@dataclass(frozen=True)
class HashTable:
    has_string_keys: bool  # and int64 values, or else the reverse
    entries: Mapping[Hashable, object] | None = None  # until it is filled


def _key(table_id: int) -> Hashable:
    return "table", table_id


def _store(run: Run, key: Hashable, table: HashTable) -> None:
    run.state = State(run.state.values | {key: TensorBuffer.copy_of(np.array(table, object))})


class TableOperation(StringOperation):
    def _results(self, tensors: Tensors, run: Run) -> Sequence[Array]:
        (node,) = self._resolver.resolve(tensors)
        try:
            return _create(node, run) if node.type == TABLE else _use(node, run)
        except ExecutionError as error:
            raise error._within(node) from None


def _create(node: AnyNode, run: Run) -> list[Array]:
    """Operations in any subgraphs that have the same `table_id` name one table."""
    table_id, has_string_keys = node.params
    if _key(table_id) not in run.state:
        _store(run, _key(table_id), HashTable(has_string_keys))
    return [np.array([table_id], node.output.dtype)]


def _use(node: AnyNode, run: Run) -> list[Array]:
    handle, *arrays = (np.asarray(each.value) for each in node.inputs)
    if (key := _key(resource_key(handle))) not in run.state:
        raise ExecutionError(f"its table, {node.input}, is no hash table")
    table: HashTable = run.state[key].array.item()
    if node.type == SIZE:
        return [np.array([len(table.entries or ())], np.int64)]
    if arrays[0].dtype.hasobject != table.has_string_keys:
        wanted = "strings" if table.has_string_keys else "int64"
        raise ExecutionError(f"its table, {node.input}, has {wanted} for keys")
    if node.type == FIND:
        return [_find(node, table, *arrays)]
    if table.entries is None:  # as in LiteRT, the first import counts, and a key's first value
        keys, values = (each.ravel()[::-1].tolist() for each in arrays)
        _store(run, key, HashTable(table.has_string_keys, dict(zip(keys, values, strict=True))))
    return []


def _find(node: AnyNode, table: HashTable, keys: Array, default: Array) -> Array:
    if table.entries is None:
        raise ExecutionError(f"its table, {node.input}, has not been filled")
    found = map(table.entries.get, keys.ravel().tolist(), repeat(default.item(0)))
    return np.fromiter(found, default.dtype, keys.size).reshape(keys.shape)
