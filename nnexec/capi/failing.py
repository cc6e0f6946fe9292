"""A compilation whose every computation fails. Android finds clashing shapes only when it runs."""

from collections.abc import Sequence
from typing import NoReturn

from nnexec._kernels.call import Arenas, PlanTable, Run, State, TensorBuffer
from nnexec.errors import ExecutionError
from nnexec.graph import Model
from nnexec.memory.allocation import allocate
from nnexec.ops.limits import DEFAULT_LIMITS
from nnexec.ops.rules import RULES
from nnexec.runtime.entry_point import EntryPoint, Interface
from nnexec.runtime.entry_points import EntryPoints
from nnexec.runtime.recipe import make_recipe
from nnexec.runtime.settings import Settings


class FailingEntryPoint(EntryPoint):
    steps = ()

    def __init__(self, model: Model, arenas: Arenas, cause: str) -> None:
        interface = Interface(
            (model.main.inputs, model.main.outputs),
            list(model.inputs),
            list(model.outputs),
            tuple(each.shape for each in model.inputs),
            aliases={},
            is_straight=False,
            rules=RULES[model.dialect],
            limits=DEFAULT_LIMITS,
        )
        super().__init__(interface, PlanTable(False), arenas)
        self._cause = cause

    def follow(self, buffers: Sequence[TensorBuffer | None], run: Run) -> NoReturn:
        raise ExecutionError(self._cause)


class FailingEntryPoints(EntryPoints):
    """They take arguments and serve as roles of memory, as any others do."""

    is_stateful, isa, arena_bytes = False, None, 0

    def __init__(self, model: Model, cause: str) -> None:
        super().__init__(1, (), allocate)
        self.recipe = make_recipe(model, Settings(drivers="reference"))
        self.variables = State({})
        self.main = FailingEntryPoint(model, self.arenas, cause)

    def find(self, name: object) -> EntryPoint:
        return self.main
