"""Buffers that the engine or a driver allocates, which carry values between executions."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from nnexec.drivers.adapter import Adapter
from nnexec.drivers.failure import failure, warn
from nnexec.drivers.protocol import Driver
from nnexec.errors import ExecutionError, InputError, guard_memory
from nnexec.graph import Array, DeclaredShape, Operand
from nnexec.memory.pool import Location, Pool
from nnexec.ops.definitions.control import same_kind
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.program.plan import RUNTIME
from nnexec.runtime.arguments import describe, spell
from nnexec.runtime.compilation import Compilation
from nnexec.runtime.nnapi.request import Dimensions, locate, merged, with_dimensions


class Role(NamedTuple):
    """A use of a buffer: as one input or output of a compilation, with how likely that is."""

    compilation: Compilation
    direction: Literal["input", "output"]
    position: int
    probability: float = 1.0


def _operand(role: Role) -> Operand:
    if not isinstance(role, Role) or not isinstance(role.compilation, Compilation):
        raise InputError(f"a role is a Role of a Compilation, not {role!r}")
    compilation, direction, position, probability = role
    if direction not in ("input", "output"):
        raise InputError(f"a role's direction is 'input' or 'output', not {direction!r}")
    operands = compilation._main.inputs if direction == "input" else compilation._main.outputs
    if not hasattr(position, "__index__") or not 0 <= position < len(operands):
        raise InputError(f"a role names {direction} {position!r}, but there are {len(operands)}")
    if not isinstance(probability, int | float | np.floating) or not 0 < probability <= 1:
        raise InputError(f"a role's probability must lie in (0, 1], not {probability!r}")
    if operands[position].dtype.hasobject:
        raise InputError(f"a role names {direction} {position}, but a buffer cannot hold strings")
    return operands[position]


def _drivers(role: Role) -> list[Driver]:
    """Those that may read the input or write the output."""
    compilation, direction, position, _ = role
    recipe, is_input = compilation._entry_points.recipe, direction == "input"
    subgraph, index = recipe.model.main, compilation._main.interface.indices[not is_input][position]
    uses = {
        k
        for k, operation in enumerate(subgraph.operations)
        if index in (operation.inputs if is_input else operation.outputs)
    }
    steps = (step for step in compilation.steps if step.subgraph == 0)
    names = {step.driver for step in steps if not uses.isdisjoint(step.operations)}
    return [driver for driver in recipe.drivers if driver.name in names or RUNTIME in names]


def _allocator(roles: Iterable[Role]) -> Adapter | None:
    """The driver that serves all the roles, if there is one and it can allocate."""
    drivers = [driver for role in roles for driver in _drivers(role)]
    adapters = [driver for driver in drivers if isinstance(driver, Adapter)]
    is_alone = len(adapters) == len(drivers) and len({id(each.driver) for each in adapters}) == 1
    return adapters[0] if is_alone else None


class DeviceBuffer:
    """Holds one tensor for the stated roles. It takes the shape of whatever was last written.

    `dimensions` fill in those that the roles leave unknown; in them, 0 and None are unknown.
    """

    def __init__(self, roles: Iterable[Role], dimensions: Dimensions = ()) -> None:
        listed = [roles] if isinstance(roles, Role) or not isinstance(roles, Iterable) else [*roles]
        operands = list(map(_operand, listed))
        self._roles = {role[:3] for role in listed}
        if not listed or len(self._roles) != len(listed):
            raise InputError("a buffer needs one or more roles, and no two alike")
        self._operand = with_dimensions(operands[0], dimensions, "the buffer")
        for role, operand in zip(listed, operands, strict=True):
            if not same_kind(operand, self._operand):
                what = describe(role.direction, role.position, operand)
                raise InputError(f"{what} differs from the first role in type or quantization")
            self._operand = merged(self._operand, operand.shape, "the buffer")
        if self._operand.is_fixed:
            limits = listed[0].compilation._main.limits
            check_tensor(Tensor(None, self._operand, self._operand.fixed_shape), limits)
        self._allocator = _allocator(listed)
        # Never written in place, so a run that is reading it cannot see half of a write.
        self._content: Array | None = None

    @property
    def shape(self) -> DeclaredShape:
        """That of its contents; while it has none, as much as its roles say."""
        content = self._content
        return self._operand.shape if content is None else content.shape

    @guard_memory
    def copy_from(
        self, source: "Array | Pool | Location | DeviceBuffer", dimensions: Dimensions = ()
    ) -> None:
        """Fills the buffer. After a failure it has no contents."""
        content = None
        try:
            operand = with_dimensions(self._operand, dimensions, "the buffer")
            if isinstance(source, DeviceBuffer):
                if not same_kind(operand, source._operand):
                    raise InputError("the buffers differ in type or quantization")
                source = source._read(source._operand, "the source")
            content = np.array(locate("input", None, operand, source), operand.dtype, order="C")
        finally:
            self._store(content)

    @guard_memory
    def copy_to(self, destination: Array | Pool | Location) -> None:
        """Copies the contents to an array of their shape, or to a place of just their size."""
        content = self._read(self._operand, "the buffer")
        operand = merged(self._operand, content.shape, "the buffer")
        np.asarray(locate("output", None, operand, destination))[...] = content

    def _store(self, content: Array | None) -> None:
        """Takes over `content`, or copies it to the memory of the driver that serves the buffer."""
        if content is not None and self._allocator:
            try:
                held = self._allocator.allocate(Tensor(None, self._operand, content.shape))
            except Exception as error:
                fault = failure(self._allocator.name, "allocate a buffer", error)
                warn(f"{fault}; plain memory is used instead")
            else:
                if held is not None:
                    held[...] = content
                    content = held
        self._content = content

    def _as(self, compilation: Compilation, direction: str, position: int, use: Operand) -> Operand:
        """The argument's operand, with what the buffer adds to its shape."""
        what = describe(direction, position, use)
        if (compilation, direction, position) not in self._roles:
            raise InputError(f"{what} is given a buffer that was not allocated for that role")
        return merged(use, self._operand.shape, what)

    def _read(self, operand: Operand, what: str) -> Array:
        content = self._content
        if content is None:
            raise ExecutionError(f"{what} has no contents: nothing has been written to it")
        if not operand.admits(content.shape):
            raise InputError(f"{what} holds {spell(content.shape)}, not {spell(operand.shape)}")
        return content
