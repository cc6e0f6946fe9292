"""The terms in which each family of operations turns a job into kernel calls."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from nnexec.drivers.native.job import Job
from nnexec.drivers.protocol import Options


@dataclass(frozen=True)
class Target:
    """The build to lower for, and the weights already packed for it."""

    kernels: ModuleType
    options: Options
    packed: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def panel(self) -> int:
        return int(2 * self.kernels.lanes)


class Lowered(NamedTuple):
    """No calls means that the output is the input's memory. If the calls work `in_place`, it may
    be, and a kernel then sees the same address for both."""

    name: str
    calls: list[Any]  # Calls and Repeats
    in_place: bool = False


Lowering = Callable[[Job, Target], Lowered]
