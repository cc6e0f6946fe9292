"""Where an operation came from, once composites have been replaced by their decompositions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, eq=False)
class Composite:
    """One use of a STABLEHLO_COMPOSITE. All that it expands to refers to the same object.

    `inputs` and `outputs` are the `index` of each of its tensors. `attributes` is None if the
    file's are not a FlexBuffer map, and `origin` if it lies in no other composite.
    """

    name: str
    version: int
    attributes: Mapping[str, Any] | None
    decomposition: int  # indexes Model.subgraphs
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    origin: "Origin | None"


class Origin(NamedTuple):
    """An operation of the innermost composite's decomposition. With no `position`, it is a copy
    that takes a value into the decomposition or out of it."""

    composite: Composite
    position: int | None


def name_operation(position: int, kind: str, origin: Origin | None) -> str:
    """For messages. With an `origin`, `position` is that of the outermost composite."""
    if origin is None:
        return f"operation {position} ({kind})"
    composite, inner = origin
    outer = name_operation(position, f"composite {composite.name!r}", composite.origin)
    if inner is None:
        return outer
    return f"{outer}: operation {inner} of subgraph {composite.decomposition} ({kind})"
