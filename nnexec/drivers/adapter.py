"""Gives a driver of the public protocol the form that the runtime works with."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from numbers import Real
from threading import Lock
from typing import Any

import numpy as np

from nnexec.drivers.failure import describe, failure, warn
from nnexec.drivers.protocol import Options
from nnexec.drivers.public import Driver, Partition
from nnexec.drivers.reference import evaluate
from nnexec.errors import InputError
from nnexec.graph import Array, Lifetime, OperandType
from nnexec.ops.definitions.variables import ASSIGN, READ
from nnexec.ops.node import AnyNode, Tensor
from nnexec.program.calls import HostCall, Memory
from nnexec.program.plan import Step

_LEVELS = range(1, 9)


def uses_variables(node: AnyNode) -> bool:
    return node.type in (READ, ASSIGN) or any(
        tensor.operand.lifetime is Lifetime.VARIABLE for tensor in node.inputs
    )


class Adapter:
    """Trusts nothing that the driver says or returns."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.name = getattr(driver, "name", "")
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"the driver {type(driver).__name__} needs a name")
        self.feature_level = level = driver.feature_level
        if level is not None and not (hasattr(level, "__index__") and level in _LEVELS):
            raise InputError(f"{self.name} has feature level {level!r}, not 1 to 8 or None")
        try:
            self._costs = {kind: driver.cost(kind) for kind in OperandType}
        except Exception as error:
            raise failure(self.name, "state its costs", error) from error
        for kind, cost in self._costs.items():
            if not isinstance(cost, Real) or math.isnan(cost) or cost < 0:
                raise InputError(f"{self.name} has cost {cost!r} for {kind.name}, not 0 or more")

    def cost(self, operand_type: OperandType) -> float:
        return self._costs[operand_type]

    def refusal(self, node: AnyNode) -> str | None:
        if uses_variables(node):
            return "only the built-in drivers may use a model's variables"
        reason = self.driver.refusal(node)
        if reason is not None and not isinstance(reason, str):
            raise TypeError(f"refusal must return a reason or None, not {reason!r}")
        return reason

    def prepare(self, options: Options) -> "Adapted":
        return Adapted(self.driver, options)

    def allocate(self, tensor: Tensor) -> Array | None:
        array = self.driver.allocate(tensor)
        if array is None or (
            isinstance(array, np.ndarray)
            and (array.shape, array.dtype) == (tensor.shape, tensor.dtype)
            and array.flags.writeable
        ):
            return array
        raise TypeError(f"allocate must return a writable {tensor.dtype} {list(tensor.shape)}")


class Adapted:
    def __init__(self, driver: Driver, options: Options) -> None:
        self._driver, self._options = driver, options

    def specialize(self, nodes: Sequence[AnyNode], keep: Collection[Tensor]) -> list[Step]:
        work = tuple(node for node in nodes if any(tensor.size for tensor in node.outputs))
        if not work:
            return []
        read = dict.fromkeys(tensor for node in work for tensor in node.inputs)
        written = dict.fromkeys(tensor for node in work for tensor in node.outputs)
        inputs = tuple(each for each in read if each not in written and each.value is None)
        outputs = tuple(each for each in written if each in keep or each not in read)
        partition = Partition(work, inputs, outputs, self._options.threads)
        name, prepared = self._driver.name, self._driver.prepare(partition)
        call = HostCall(partial(self._bind, partition, prepared, Lock()))
        return [Step(f"{name}_partition", name, work, inputs, outputs, [call])]

    def _bind(
        self, partition: Partition, prepared: Any, running: Lock, memory: Memory
    ) -> Callable[[], None]:
        inputs = tuple(memory.array(tensor).view() for tensor in partition.inputs)
        for array in inputs:
            array.flags.writeable = False  # so that they are still whole after a failure
        outputs = tuple(map(memory.array, partition.outputs))
        return partial(self._run, partition, prepared, running, inputs, outputs)

    def _run(
        self,
        partition: Partition,
        prepared: Any,
        running: Lock,
        inputs: Sequence[Array],
        outputs: Sequence[Array],
    ) -> None:
        try:
            with running:
                self._driver.execute(prepared, inputs, outputs)
        except Exception as error:
            fault = failure(self._driver.name, f"execute {describe(partition.nodes)}", error)
            if self._options.named:
                raise fault from error
            _run_on_reference(partition, inputs, outputs)  # which raises if the data was at fault
            warn(f"{fault}; the reference driver ran it instead")


def _run_on_reference(
    partition: Partition, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    values = dict(zip(partition.inputs, inputs, strict=True))
    last_reader = {tensor: node for node in partition.nodes for tensor in node.inputs}
    targets = dict(zip(partition.outputs, outputs, strict=True))
    for node in partition.nodes:
        arrays = [values[each] if each.value is None else each.value for each in node.inputs]
        for tensor, result in zip(node.outputs, evaluate(node, arrays), strict=True):
            values[tensor] = targets[tensor] if tensor in targets else _empty(tensor)
            values[tensor][...] = result
        for tensor in node.inputs:
            if last_reader[tensor] is node:
                values.pop(tensor, None)


def _empty(tensor: Tensor) -> Array:
    return np.empty(tensor.shape, tensor.dtype)
