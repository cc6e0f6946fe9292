"""The terms in which each family of operations turns a job into kernel calls."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from nnexec.drivers.native.job import Job
from nnexec.drivers.protocol import Options
from nnexec.ops.node import Tensor


@dataclass(frozen=True)
class Target:
    """The build to lower for, and the weights already packed for it."""

    kernels: ModuleType
    options: Options
    packed: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def panel(self) -> int:
        return int(2 * self.kernels.lanes)


class Call(NamedTuple):
    """A kernel on its operands, the output first, each from a byte offset on."""

    kernel: Any
    operands: tuple[Tensor, ...]
    cycles: float  # a rough cost, which decides how many tasks it is worth
    offsets: tuple[int, ...] = (0, 0, 0, 0)


class Lowered(NamedTuple):
    """No calls means that the output is the input's memory."""

    name: str
    calls: list[Call]


Lowering = Callable[[Job, Target], Lowered]
