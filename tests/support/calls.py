"""Operators that call subgraphs, for `write_graphs`."""

import numpy as np
from flatbuffers import flexbuffers

from tests.support.writer import Operator


def composite(inputs, outputs, number, name="test.part", attributes=None, **options):
    """`attributes` is bytes, or a dict to write as a FlexBuffer."""
    stored = attributes if isinstance(attributes, bytes) else flexbuffers.Dumps(attributes or {})
    operator = Operator("STABLEHLO_COMPOSITE", inputs, outputs, decomposition_subgraph_index=number)
    operator.options |= {"name": name, "composite_attributes": np.frombuffer(stored, np.uint8)}
    operator.options |= options
    return operator


def loop(arguments, results, condition, body):
    options = {"cond_subgraph_index": condition, "body_subgraph_index": body}
    return Operator("WHILE", arguments, results, **options)


def case(arguments, results, *branches):
    return Operator("STABLEHLO_CASE", arguments, results, branch_subgraph_indices=list(branches))


def branch(arguments, results, then, otherwise):
    options = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
    return Operator("IF", arguments, results, **options)
