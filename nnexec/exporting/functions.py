"""A library's run functions: their names, and the tensors that each takes and gives."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from nnexec.errors import InputError, UnsupportedError
from nnexec.graph import Model, Operand, Shape
from nnexec.graph.carried import Place
from nnexec.runtime.arguments import as_accepted, describe, spell
from nnexec.runtime.carry import returned
from nnexec.runtime.planned import PlannedEntryPoints
from nnexec.runtime.programs import Programs
from nnexec.runtime.signatures import find_signature

_LONGEST_WORD = 64


class RunFunction(NamedTuple):
    signature: str | None  # None for the main subgraph
    symbol: str
    macro: str  # what the names of its macros start with
    inputs: list[Operand]  # with their final shapes, and the names that the signature gives them
    outputs: list[Operand]


def public_symbols(name: str, functions: Sequence[RunFunction]) -> list[str]:
    others = (f"{name}_{verb}" for verb in ("create", "reset", "free", "error"))
    return [*others, *(each.symbol for each in functions)]


def run_functions(
    name: str, entry_points: PlannedEntryPoints, programs: Programs
) -> list[RunFunction]:
    model, carried = entry_points.recipe.model, entry_points.recipe.options.carried
    words, functions = _words(list(model.signatures)), []
    for key, entry in programs.entries.items():
        outputs = list(entry.interface.outputs)
        if key is not None:
            signature = model.signatures[key]
            names = returned(carried, signature.subgraph, signature.outputs.items())
            outputs = [replace(each, name=k) for each, (k, _) in zip(outputs, names, strict=True)]
        for position, operand in enumerate(outputs):
            plans = filter(None, (by_key[key] for by_key in programs.plans.values()))
            if len(shapes := {plan.outputs[position].form.shape for plan in plans}) > 1:
                what = describe("output", position, operand)
                raise UnsupportedError(f"the shape of {what} changes from run to run")
            outputs[position] = replace(operand, shape=shapes.pop())
        pairs = zip(entry.inputs, programs.shapes[key], strict=True)
        inputs = [replace(operand, shape=shape) for operand, shape in pairs]
        symbol = f"{name}_run" if key is None else f"{name}_run_{words[key]}"
        macro = name if key is None else f"{name}_SIGNATURE_{words[key]}"
        functions.append(RunFunction(key, symbol, macro, inputs, outputs))
    return functions


def _words(keys: Sequence[str]) -> dict[str, str]:
    """A different part of a C name for each signature. One that can be its own key is."""
    words = {key: re.sub("[^A-Za-z0-9_]", "_", key[:_LONGEST_WORD]) or "_" for key in keys}
    taken = {key for key in keys if words[key] == key}
    for number, key in enumerate(keys):
        if words[key] != key:
            while words[key] in taken:
                words[key] += f"_{number}"
            taken.add(words[key])
    return words


def input_shapes(model: Model, shapes: object) -> dict[Place, Shape]:
    """A name stands for every input that has it, in any signature, and can take the shape."""
    if not isinstance(shapes, Mapping | None):
        raise InputError(f"shapes must map the names of inputs to shapes, not {shapes!r}")
    inputs, found = list(_named_inputs(model)), dict[Place, Shape]()
    for name, given in (shapes or {}).items():
        shape, named = _shape(name, given), [each for each in inputs if each[0] == name]
        if not named:
            known = list(dict.fromkeys(each[0] for each in inputs))
            raise InputError(f"shapes has {name!r}, which is not one of the inputs: {known}")
        places = [place for _, place, k in named if not k.has_rank or k.admits(shape)]
        if not places:
            raise InputError(f"input {name!r} has {spell(named[0][2].shape)}, not {spell(shape)}")
        if any(found.setdefault(place, shape) != shape for place in places):
            raise InputError(f"shapes has another shape for input {name!r}, under another name")
    return found


def _named_inputs(model: Model) -> Iterator[tuple[str, Place, Operand]]:
    ways = [(0, [(model.main.operands[index].name, index) for index in model.main.inputs])]
    for key in model.signatures:
        signature = find_signature(model, key)
        ways.append((signature.subgraph, list(signature.inputs.items())))
    for number, named in ways:
        for name, index in named:
            yield name, (number, index), as_accepted(model.subgraphs[number].operands[index])


def _shape(name: object, given: Sequence[int]) -> Shape:
    try:
        if min(shape := tuple(map(operator.index, given)), default=0) >= 0:
            return shape
    except TypeError:
        pass
    raise InputError(f"the shape of {name!r} must be whole numbers, 0 or more, not {given!r}")
