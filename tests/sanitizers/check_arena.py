"""The debug arena catches what it should. run.sh names this file, as it does check_models.py."""

import numpy as np
import pytest

from nnexec.drivers.native.lowering import table
from tests.sanitizers.debug_arena import StrayWriteError
from tests.support.checks import compiled
from tests.support.writer import Operator, Tensor, write


class Understated:
    def __init__(self, kernel):
        self._kernel, self.extents = kernel, (kernel.extents[0] - 4, *kernel.extents[1:])

    def __getattr__(self, name):
        return getattr(self._kernel, name)


def test_a_kernel_that_writes_more_than_it_declares_is_caught(monkeypatch):
    lower = table.lower

    def understated(job, target):
        lowered = lower(job, target)
        (call,) = lowered.calls
        return lowered._replace(
            calls=[call._replace(kernel=Understated(call.kernel))], in_place=False
        )

    monkeypatch.setattr(table, "lower", understated)
    model = compiled(write(Operator("NEG", [Tensor((100,))], [Tensor((100,))])))
    with pytest.raises(StrayWriteError):
        model.run(np.ones(100, np.float32))
