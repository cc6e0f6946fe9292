"""Checks of an input's data, with errors that name it."""

import numpy as np

from nnexec.errors import ExecutionError
from nnexec.graph import Array
from nnexec.ops.node import AnyNode


def check_data(node: AnyNode, name: str, items: Array, valid: Array, rule: str) -> None:
    """`valid` covers the leading axes of `items`, the values of the input `name`."""
    if not valid.all():
        where = np.unravel_index(valid.argmin(), valid.shape)
        raise ExecutionError(
            f"its {name}, {node.named(node.inputs)[name]}, has {items[where].tolist()} "
            f"at {list(map(int, where))}, but {rule}"
        )


def check_indices(node: AnyNode, name: str, indices: Array, count: int) -> None:
    valid = (indices >= 0) & (indices < count)
    check_data(node, name, indices, valid, f"an index must be from 0 to {count - 1}")


def is_first(values: Array) -> Array:
    """Whether each value appears there for the first time."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first
