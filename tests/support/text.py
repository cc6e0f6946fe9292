"""Strings and hash tables, for files and for their inputs."""

import numpy as np

from tests.support.writer import Graph, Operator, Tensor, constant, type_code, write_graphs


def text(*items):
    return np.fromiter(items, object, len(items))


def strings(*shape, **named):
    return Tensor(shape, object, **named)


def listed(arrays):
    """For comparing, since an array of strings has pointers for its bytes."""
    return [(each.dtype, each.tolist()) for each in arrays]


def skip_gram(size, skip=0, has_shorter=False, sentence=None):
    options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": has_shorter}
    return Operator("SKIP_GRAM", [sentence or strings(1)], [strings(1)], **options)


class Table:
    """One subgraph's handle. Each method adds an operator to `operators`."""

    def __init__(self, operators, key=object, value=np.int64, table_id=1):
        self.handle, self._operators = Tensor((1,), "RESOURCE"), operators
        types = {"key_dtype": type_code(key), "value_dtype": type_code(value)}
        operators.append(Operator("HASHTABLE", [], [self.handle], table_id=table_id, **types))

    def fill(self, keys, values):
        self._operators.append(Operator("HASHTABLE_IMPORT", [self.handle, keys, values], []))

    def find(self, keys, default):
        found = Tensor(keys.shape, default.dtype)
        self._operators.append(Operator("HASHTABLE_FIND", [self.handle, keys, default], [found]))
        return found

    def size(self):
        size = Tensor((1,), np.int64)
        self._operators.append(Operator("HASHTABLE_SIZE", [self.handle], [size]))
        return size


def vocabulary(keys, values, default, shape):
    """As the converter writes it. It takes keys of this `shape`, and gives values and the size."""
    main, first, types = [Operator("CALL_ONCE", [], [], init_subgraph_index=1)], [], (keys, values)
    table = Table(main, *(each.dtype for each in types))
    table.find(Tensor(shape, keys.dtype), constant(default, values.dtype))
    table.size()
    Table(first, *(each.dtype for each in types)).fill(constant(keys), constant(values))
    return write_graphs(Graph(*main), Graph(*first))
