import numpy as np
import pytest

import nnexec
from nnexec.runtime.planning import planner
from tests.support.writer import Operator, Tensor, write


@pytest.fixture
def model():
    """Takes int32 "a" and "b" of shape [2, 3], and gives their "difference" and "product"."""
    a, b, *outputs = (
        Tensor((2, 3), np.int32, name=name) for name in ("a", "b", "difference", "product")
    )
    content = write(Operator("SUB", [a, b], outputs[:1]), Operator("MUL", [a, b], outputs[1:]))
    return nnexec.load(content)


@pytest.fixture(params=[None, ["reference"]], ids=["native", "reference"])
def compile_file(request):
    """Compiles a file's bytes, with each driver in turn."""
    return lambda content, **options: nnexec.compile(
        nnexec.load(content), drivers=request.param, **options
    )


@pytest.fixture(params=["in the program", "in Python"])
def scheduling(request, monkeypatch):
    """Control flow runs both ways: as it would, and as if its shapes were not fixed."""
    if request.param == "in Python":
        monkeypatch.setattr(planner, "_can_inline", lambda *_: False)
    return request.param
