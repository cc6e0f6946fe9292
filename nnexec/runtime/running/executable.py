"""A plan with its arenas, and the short way to it for arguments that just fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from nnexec._kernels.call import Runner
from nnexec.errors import OutputShape
from nnexec.graph import Array, Operand, Shape
from nnexec.memory.pool import Location
from nnexec.ops.node import Tensor
from nnexec.runtime.nnapi.request import Argument
from nnexec.runtime.planning.plan import Plan
from nnexec.runtime.running.arena import new_context
from nnexec.runtime.running.state import Ledger, State


def stated_shape(argument: object) -> object:
    """The shape, if the argument states one outright; otherwise something that is no shape."""
    if type(argument) is np.ndarray:
        return argument.shape
    return type(argument) is Argument and (argument.dimensions or False)


class Planned:
    """The plan's inputs end with the variables that its ledger loads, and its outputs with those
    that it stores. `presets` are tensors that it only reads, with their values."""

    def __init__(self, plan: Plan, presets: Mapping[Tensor, Array], ledger: Ledger) -> None:
        self.plan, self.presets, self.ledger = plan, presets, ledger
        self.runner = Runner(partial(new_context, plan, presets))
        self.shapes = tuple(OutputShape(tensor.shape) for tensor in plan.outputs)
        self._counts = len(plan.inputs), len(plan.outputs)

    @cached_property
    def outputs(self) -> list[Operand]:
        return [replace(tensor.operand, shape=tensor.shape) for tensor in self.plan.outputs]

    @cached_property
    def _forms(self) -> list[tuple[np.dtype[Any], Shape, int]]:
        """A length of 0 turns away locations that are empty or hold bools, which need more care."""
        return [
            (tensor.dtype, tensor.shape, 0 if tensor.dtype.kind == "b" else tensor.nbytes)
            for tensor in (*self.plan.inputs, *self.plan.outputs)
            if tensor
        ]

    def arrays(self, inputs: object, outputs: object) -> tuple[list[Array], list[Array]] | None:
        """An array over each argument. It declines anything unusual, right or wrong."""
        if type(inputs) is not list or type(outputs) is not list:
            return None
        if (len(inputs), len(outputs)) != self._counts:
            return None
        arrays = inputs + outputs
        for k, (dtype, shape, length) in enumerate(self._forms):
            place = arrays[k]
            if type(place) is Argument and type(place[1]) is tuple and place[1] == shape:
                place = arrays[k] = place[0]
            if type(place) is np.ndarray:
                if place.dtype is not dtype or place.shape != shape:
                    return None
            elif type(place) is Location and length and place.length == length:
                arrays[k] = np.ndarray(shape, dtype, place.bytes)
            else:
                return None
        targets = arrays[len(inputs) :]
        for target in targets:
            if not target.flags.writeable:
                return None
        return arrays[: len(inputs)], targets


class Residence:
    """An arena in which a steady plan's variables stay between runs. It serves one at a time."""

    def __init__(self, planned: Planned) -> None:
        plan, ledger = planned.plan, planned.ledger
        inputs = plan.inputs[: len(plan.inputs) - len(ledger.loaded)]
        outputs = plan.outputs[: len(plan.outputs) - len(ledger.stored)]
        context = new_context(replace(plan, inputs=inputs, outputs=outputs), planned.presets)
        self.runner = Runner(lambda: context, is_stateful=True)
        self._shapes = [tensor and tensor.shape for tensor in inputs]
        self._homes = {key: context.arena.array(tensor) for key, tensor in ledger.loaded.items()}
        self._assigned = list(ledger.stored)

    def fits(self, arrays: Sequence[Array | None]) -> bool:
        return [None if array is None else array.shape for array in arrays] == self._shapes

    def load(self, state: State) -> None:
        for key, home in self._homes.items():
            home[...] = state.values[key]

    def store(self, state: State) -> None:
        state.values.update({key: self._homes[key].copy() for key in self._assigned})
