"""What the runtime asks of a driver: prepare once, then specialize for each plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from nnexec.graph import OperandType
from nnexec.graph.carried import Carried
from nnexec.ops.limits import DEFAULT_LIMITS, Limits
from nnexec.ops.node import AnyNode, Arithmetic, Tensor
from nnexec.program.plan import Step


@dataclass(frozen=True)
class Options:
    threads: int
    without: frozenset[str]  # the optimizations that are switched off
    named: bool = True  # the caller listed the drivers, so none may stand in for another
    arithmetic: Arithmetic = Arithmetic.LITERT
    limits: Limits = DEFAULT_LIMITS
    constant_bytes: int = 0  # of the model; what is packed from them is bounded in proportion
    carried: tuple[Carried, ...] = ()


class Prepared(Protocol):
    """One compilation on one driver. It owns what all plans share, such as packed weights.

    Plans differ in shapes, in parameters such as strides, and even in which tensors are constants.
    So what is kept must be keyed by all that it depends on.
    """

    def specialize(self, nodes: Sequence[AnyNode], keep: Collection[Tensor]) -> list[Step]:
        """Steps for these shapes that write at least the tensors in `keep`."""


class Driver(Protocol):
    """As the runtime sees one. `adapter.py` makes one from a driver of the public protocol."""

    name: str
    feature_level: int | None

    def cost(self, operand_type: OperandType) -> float:
        """Its time for operations whose first input has this type, where the reference's is 1."""

    def refusal(self, node: AnyNode) -> str | None:
        """Why the driver does not run `node`, or None if it does."""

    def prepare(self, options: Options) -> Prepared: ...
