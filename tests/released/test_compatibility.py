"""The checks themselves pass growth and catch each kind of break."""

from types import SimpleNamespace

import pytest

from tests.released.compatibility import breaks, missing_keys

RELEASED = "size f(a, b=1, *, c=()) g(a, /, *rest, **named)"
KEYS = {"runs": int, "latency": {"min": float}, "steps": [{"name": str}]}


def module(**changes):
    members = {"size": 0, "f": lambda a, b=1, *, c=(): 0, "g": lambda a, /, *rest, **named: 0}
    return SimpleNamespace(**members | changes)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"h": lambda x: 0},
        {"f": lambda a, b=1, d=2, *, c=(): 0},
        {"f": lambda a, b=1, *, d=2, c=(), **more: 0},
        {"f": lambda a=0, b=1, c=(): 0},
        {"g": lambda x, /, *others, flag=False, **more: 0},
    ],
)
def test_growth_passes(changes):
    assert breaks(module(**changes), RELEASED) == []


@pytest.mark.parametrize("name", ["size", "f"])
def test_a_removed_name_is_caught(name):
    owner = module()
    delattr(owner, name)
    assert breaks(owner, RELEASED) == [f"{name} is gone"]


@pytest.mark.parametrize(
    ("name", "changed", "cause"),
    [
        ("f", 0, "it cannot be called"),
        ("f", lambda a, x=1, *, c=(): 0, "b is gone or has moved"),
        ("f", lambda a, b=1, *, x=(): 0, "c is gone or has moved"),
        ("f", lambda b=1, a=0, *, c=(): 0, "a is gone or has moved"),
        ("f", lambda a, d=0, b=1, *, c=(): 0, "b is gone or has moved"),
        ("f", lambda a, *, b=1, c=(): 0, "b is gone or has moved"),
        ("f", lambda a, /, b=1, *, c=(): 0, "a is gone or has moved"),
        ("f", lambda *arguments, **named: 0, "a is gone or has moved"),
        ("f", lambda a, b=2, *, c=(): 0, "b no longer defaults to 1"),
        ("f", lambda a, b=True, *, c=(): 0, "b no longer defaults to 1"),
        ("f", lambda a, b=1, *, c: 0, "c no longer defaults to ()"),
        ("f", lambda a, b=1, *, c=(), d: 0, "d is new and required"),
        ("g", lambda a, /, first=0, *rest, **named: 0, "rest is gone or has moved"),
        ("g", lambda a, /, *rest: 0, "named is gone or has moved"),
    ],
)
def test_a_changed_argument_is_caught(name, changed, cause):
    assert f"{name}: {cause}" in breaks(module(**{name: changed}), RELEASED)


def test_an_interface_that_cannot_be_read_is_not_passed():
    with pytest.raises(AssertionError, match="cannot read"):
        breaks(module(), "f(a, b=1")


@pytest.mark.parametrize(
    ("changes", "causes"),
    [
        ({"new": 1, "latency": {"min": 1.0, "new": 1}}, []),
        ({"runs": "1"}, ["/runs is str"]),
        ({"latency": {"least": 1.0}}, ["/latency/min is gone"]),
        ({"latency": 1.0}, ["/latency is not an object"]),
        ({"steps": [{"name": ""}, {}]}, ["/steps/name is gone"]),
        ({"steps": []}, ["/steps is not a list with items"]),
    ],
)
def test_keys_may_only_be_added(changes, causes):
    value = {"runs": 1, "latency": {"min": 1.0}, "steps": [{"name": ""}]}
    assert missing_keys(value | changes, KEYS) == causes
