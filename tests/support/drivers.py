"""A driver of the public protocol that claims, costs and fails as a test tells it to."""

import numpy as np

from nnexec.drivers import Driver, registry
from nnexec.drivers.adapter import Adapter
from nnexec.drivers.reference import evaluate


class Stub(Driver):
    """`claims` and `fails` hold operation types or indices. It fails `at` one of its methods."""

    def __init__(self, name="stub", claims=None, cost=0.05, level=None, at=None, fails=None):
        self.name, self.feature_level = name, level
        self._claims, self._cost, self.at, self._fails = claims, cost, at, fails
        self.asked, self.partitions, self.executed, self.allocated = [], [], [], []
        self.failures = 0

    def _fail(self, method, nodes):
        if method == self.at and (not nodes or any(_among(n, self._fails) for n in nodes)):
            self.failures += 1
            raise OSError(f"no {method} today")

    def cost(self, operand_type):
        return self._cost.get(operand_type, 2) if isinstance(self._cost, dict) else self._cost

    def refusal(self, node):
        self.asked.append(node)
        self._fail("refusal", [node])
        return None if _among(node, self._claims) else "it is not on the list"

    def prepare(self, partition):
        self._fail("prepare", partition.nodes)
        self.partitions.append(partition)
        return partition

    def execute(self, prepared, inputs, outputs):
        for output in outputs:
            output[...] = 77  # what a failure leaves behind must not matter
        self._fail("execute", prepared.nodes)
        self.executed.append(prepared)
        values = dict(zip(prepared.inputs, inputs, strict=True))
        for node in prepared.nodes:
            arrays = [values[each] if each.value is None else each.value for each in node.inputs]
            values.update(zip(node.outputs, evaluate(node, arrays), strict=True))
        for tensor, output in zip(prepared.outputs, outputs, strict=True):
            output[...] = values[tensor]

    def allocate(self, tensor):
        self._fail("allocate", ())
        self.allocated.append(np.empty(tensor.shape, tensor.dtype))
        return self.allocated[-1]


def _among(node, listed):
    return listed is None or node.type in listed or node.index in listed


def install(monkeypatch, *drivers):
    """Registers the drivers, as their packages' entry points would."""
    loaded = {driver.name: Adapter(driver) for driver in drivers}
    monkeypatch.setattr(registry, "registered", lambda: dict.fromkeys(loaded, "a:package"))
    monkeypatch.setattr(registry, "_load", lambda name, _: loaded[name])
