"""Tensors that a file takes and returns, and that a context keeps between runs instead."""

from nnexec.frozen import dataclass
from nnexec.graph.operand import Operand

Place = tuple[int, int]  # a subgraph, and an operand of it
FIRST_KEY = -(2**32)  # keys count down from it. A file's handles are int32, so none can be one.


@dataclass(frozen=True)
class Carried:
    """It is a resource variable whose handle is `key`."""

    key: int
    name: str  # as an input
    output_name: str
    operand: Operand  # one of the inputs
    inputs: tuple[Place, ...]
    outputs: tuple[Place, ...]


def is_carried(key: object) -> bool:
    return isinstance(key, int) and key <= FIRST_KEY
