"""Finds what would break a caller that was written for a released interface.

An interface is text, with members such as `steps` or `profile(*arrays, repeats=20)` between spaces.
"""

import inspect
import re
from inspect import Parameter

import numpy as np

from nnexec.litert import HardwareAccelerator, OpResolverType

_MEMBER = re.compile(r"(\w+)(?:\(((?:[^()]|\(\))*)\))?")
_POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
_KEYWORD = Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD
_VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD


def breaks(owner, interface):
    """A line for each way in which a module or an object departs from the interface."""
    assert not _MEMBER.sub("", interface).strip(), f"cannot read {interface!r}"
    found = []
    for member in _MEMBER.finditer(interface):
        name, arguments = member.groups()
        if not hasattr(owner, name):
            found.append(f"{name} is gone")
        elif arguments is not None:
            found += [f"{name}: {each}" for each in _call_breaks(getattr(owner, name), arguments)]
    return found


def _parameters(function):
    return list(inspect.signature(function).parameters.values())


def _call_breaks(function, arguments):
    if not callable(function):
        yield "it cannot be called"
        return
    names = {"np": np, "OpResolverType": OpResolverType, "HardwareAccelerator": HardwareAccelerator}
    model = eval(f"(lambda {arguments}: None)", names)
    unmatched = _parameters(function)
    current = list(unmatched)
    for position, old in enumerate(_parameters(model)):
        new = _successor(old, position, current)
        if new is None:
            yield f"{old.name} is gone or has moved"
            continue
        unmatched.remove(new)
        if old.default is not Parameter.empty and not _is_same(old.default, new.default):
            yield f"{old.name} no longer defaults to {old.default!r}"
    for new in unmatched:
        if new.default is Parameter.empty and new.kind not in _VARIADIC:
            yield f"{new.name} is new and required"


def _successor(old, position, current):
    """The parameter that now receives all that `old` did."""
    in_place = current[position : position + 1]
    candidates = {
        Parameter.POSITIONAL_ONLY: [p for p in in_place if p.kind in _POSITIONAL],
        Parameter.POSITIONAL_OR_KEYWORD: [
            p for p in in_place if (p.name, p.kind) == (old.name, old.kind)
        ],
        Parameter.VAR_POSITIONAL: [p for p in in_place if p.kind is old.kind],
        Parameter.KEYWORD_ONLY: [p for p in current if p.name == old.name and p.kind in _KEYWORD],
        Parameter.VAR_KEYWORD: [p for p in current if p.kind is old.kind],
    }
    return next(iter(candidates[old.kind]), None)


def _is_same(old, new):
    return type(old) is type(new) and old == new


def missing_keys(value, keys, path=""):
    """`keys` maps each key to a type, to the keys of an object, or to a list of those of each."""
    if isinstance(keys, list):
        if not (isinstance(value, list) and value):
            return [f"{path} is not a list with items"]
        return sorted({line for item in value for line in missing_keys(item, keys[0], path)})
    if not isinstance(keys, dict):
        return [] if isinstance(value, keys) else [f"{path} is {type(value).__name__}"]
    if not isinstance(value, dict):
        return [f"{path} is not an object"]
    found = [f"{path}/{key} is gone" for key in keys if key not in value]
    for key in filter(value.__contains__, keys):
        found += missing_keys(value[key], keys[key], f"{path}/{key}")
    return found
