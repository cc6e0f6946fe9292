"""A frozen class is a dataclass, whichever of its methods is wanted first."""

import dataclasses
import inspect
import pickle

import pytest

from nnexec import Limits, Model, frozen
from nnexec.ops.limits import DEFAULT_LIMITS


def blank(kind):
    """As unpickling makes one."""
    vars(made := object.__new__(kind)).update(x=1, y=2)
    return made


def refusal(change):
    with pytest.raises(dataclasses.FrozenInstanceError):
        change()


@pytest.mark.parametrize(
    "use",
    [
        lambda kind: vars(kind(1)),
        lambda kind: repr(blank(kind)).rpartition(".")[2],
        lambda kind: blank(kind) == blank(kind),
        lambda kind: hash(blank(kind)),
        lambda kind: vars(dataclasses.replace(blank(kind), y=3)),
        lambda kind: str(inspect.signature(kind)),
        lambda kind: kind.__match_args__,
        lambda kind: refusal(lambda: setattr(blank(kind), "z", 1)),
        lambda kind: refusal(lambda: delattr(blank(kind), "x")),
    ],
)
def test_the_first_use(use):
    def make(decorator):
        @decorator(frozen=True)
        class Point:
            x: int
            y: int = 5

        return Point

    assert use(make(frozen.dataclass)) == use(make(dataclasses.dataclass))


def test_models_share_no_signatures():
    one, other = (Model("", ()).signatures for _ in range(2))
    assert one == other == {}
    assert one is not other


def test_the_default_limits():
    assert DEFAULT_LIMITS == pickle.loads(pickle.dumps(DEFAULT_LIMITS)) == Limits()
