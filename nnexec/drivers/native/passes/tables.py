"""Any elementwise function of one 8-bit or int16 tensor is a table, which the reference fills."""

import numpy as np

from nnexec.drivers.native.job import TABLE
from nnexec.drivers.native.table_entries import every_value, has_many_scales, is_byte
from nnexec.drivers.reference.driver import evaluate
from nnexec.graph import Array
from nnexec.ops import ENTRIES
from nnexec.ops.definitions import elementwise
from nnexec.ops.node import AnyNode, Node, Tensor

_RULES = (
    elementwise.unary,
    elementwise.binary,
    elementwise.cast,
    elementwise.sloped,
    elementwise.gelu,
)
_ELEMENTWISE = {name for name, entry in ENTRIES.items() if entry.rule in _RULES}


def _may_fail(node: AnyNode) -> bool:
    """A division of integers could fail on an entry that no input would reach."""
    is_plain = not node.input.is_quantized
    return node.type in ("FLOOR_DIV", "FLOOR_MOD") or (node.type in ("DIV", "POW") and is_plain)


def variables(node: AnyNode) -> set[Tensor] | None:
    """The inputs that are not single constants, if the node maps them element by element."""
    if node.type not in _ELEMENTWISE or _may_fail(node):
        return None
    found = {each for each in node.inputs if each.value is None or each.size != 1}
    found, output = found or {node.input}, node.output
    if has_many_scales(output) or output.dtype.itemsize > 8:
        return None
    fits = all(each.size == output.size for each in found)
    return found if fits else None


def table_source(node: AnyNode) -> Tensor | None:
    """The one tensor that the node is a function of.

    A table of int16 takes a millisecond to fill, so arithmetic with a constant gets none.
    """
    source, *others = variables(node) or [None]
    if not source or others or has_many_scales(source):
        return None
    is_alone = source.dtype in (np.int16, np.uint16, bool) and len(node.inputs) == 1
    return source if is_byte(source) or is_alone else None


def tabulate(node: AnyNode, source: Tensor, known: dict[Tensor, Array]) -> Node[Array]:
    """The node as a table of `source`, given the tables of its other variable inputs."""
    known = {**known, source: every_value(source)}
    arrays = [
        known[each] if each in known else np.ravel(np.asarray(each.value)) for each in node.inputs
    ]
    return Node(node.index, TABLE, evaluate(node, arrays)[0], (source,), node.outputs)
