"""Finds the tensors that `compile(carry=...)` names, and checks that each can be one variable."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from nnexec.errors import InputError
from nnexec.graph import Dialect, Model, Operand
from nnexec.graph.carried import FIRST_KEY, Carried, Place
from nnexec.ops.definitions.control import calls_in, same_kind, spell_operand
from nnexec.runtime.settings import Carry
from nnexec.runtime.signatures import find_signature


class _End(NamedTuple):
    """An input or an output under one of its names."""

    signature: str | None  # None for the main subgraph, by its tensors' names
    place: Place
    operand: Operand

    def describe(self, role: str, name: str) -> str:
        where = "" if self.signature is None else f" of signature {self.signature!r}"
        return f"{role} {name!r}{where} is {spell_operand(self.operand)}"


def _ends(model: Model, role: str) -> dict[str, list[_End]]:
    """`role` is "inputs" or "outputs"."""
    named: list[tuple[str, str | None, int, int]] = []
    for key in model.signatures:
        signature = find_signature(model, key)
        pairs = getattr(signature, role).items()
        named += [(name, key, signature.subgraph, index) for name, index in pairs]
    named += [(model.main.operands[k].name, None, 0, k) for k in getattr(model.main, role)]
    ends = defaultdict(list)
    for name, signature_key, number, index in named:
        operand = model.subgraphs[number].operands[index]
        ends[name].append(_End(signature_key, (number, index), operand))
    return dict(ends)


def _pairs(carry: object) -> list[tuple[str, str]]:
    if isinstance(carry, Mapping):
        pairs = list(carry.items())
    else:
        is_one = isinstance(carry, str | bytes) or not isinstance(carry, Iterable)
        pairs = [(name, name) for name in ([carry] if is_one else carry)]  # type: ignore[attr-defined]
    for name in (name for pair in pairs for name in pair):
        if not isinstance(name, str):
            raise InputError(f"carry takes names, or a mapping between them, not {name!r}")
    return list(dict.fromkeys(pairs))


def _named(ends: dict[str, list[_End]], role: str, name: str) -> list[_End]:
    if name not in ends:
        known = [each for each, found in ends.items() if found[0].signature] or list(ends)
        raise InputError(f"carry has {name!r}, which is not one of the model's {role}s: {known}")
    return ends[name]


def _check_alike(name: str, output_name: str, inputs: list[_End], outputs: list[_End]) -> None:
    """A file need not store an output's shape. Planning checks the one that it really has."""
    first = inputs[0]
    for role, own_name, ends in ("input", name, inputs), ("output", output_name, outputs):
        for end in ends:
            ours, theirs = first.operand, end.operand
            fits = ours.shape == theirs.shape or (role == "output" and not theirs.shape)
            if not (fits and same_kind(ours, theirs) and ours.bits == theirs.bits):
                raise InputError(
                    f"cannot carry {name!r}: {first.describe('input', name)}, "
                    f"but {end.describe(role, own_name)}"
                )


def _check_places(model: Model, carried: Iterable[Carried]) -> None:
    called = {callee for graph in model.subgraphs for _, callee in calls_in(graph)}
    owners: dict[Place, str] = {}
    for each in carried:
        for place in each.inputs:
            if owners.setdefault(place, each.name) != each.name:
                raise InputError(f"carry has {owners[place]!r} and {each.name!r}, the same input")
        if len(dict(each.outputs)) < len(each.outputs):
            raise InputError(
                f"cannot carry {each.name!r}: several outputs are named {each.output_name!r}"
            )
        if both := called.intersection(number for number, _ in each.inputs + each.outputs):
            raise InputError(f"cannot carry {each.name!r}: an operation calls subgraph {min(both)}")


def find_carried(model: Model, carry: Carry) -> tuple[Carried, ...]:
    if not (pairs := _pairs(carry)):
        return ()
    if model.dialect is not Dialect.LITERT:
        raise InputError("carry is for .tflite files; an NNAPI model keeps state in a DeviceBuffer")
    all_inputs, all_outputs, carried = _ends(model, "inputs"), _ends(model, "outputs"), []
    for number, (name, output_name) in enumerate(pairs):
        inputs, outputs = (
            _named(all_inputs, "input", name),
            _named(all_outputs, "output", output_name),
        )
        _check_alike(name, output_name, inputs, outputs)
        places = (tuple(dict.fromkeys(end.place for end in each)) for each in (inputs, outputs))
        carried.append(Carried(FIRST_KEY - number, name, output_name, inputs[0].operand, *places))
    _check_places(model, carried)
    return tuple(carried)


def returned(
    carried: Iterable[Carried], number: int, outputs: Iterable[tuple[str, int]]
) -> list[tuple[str, int]]:
    """Of a subgraph's named outputs, those that are not carried. One that is listed twice, as a
    result and as the state, is still returned once."""
    left = list(outputs)
    ends = {(each.output_name, k) for each in carried for at, k in each.outputs if at == number}
    for name, index in sorted(ends):
        places = [k for k, (_, other) in enumerate(left) if other == index]
        if places:
            del left[max(places, key=lambda k: (left[k][0] == name, k))]
    return left
