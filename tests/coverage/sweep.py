"""Which forms of a template are tried, and what LiteRT makes of each."""

import os
from itertools import product
from typing import NamedTuple

from tests.coverage.kinds import KINDS, Kind, kind
from tests.coverage.templates import Form

IS_FULL = os.environ.get("NNEXEC_FULL_TESTS") == "1"

# What is tried unless the sweep is full. Weights always take every kind.
_PLAIN = [each for each in KINDS if not each.scaling]
_USUAL = [kind(name) for name in ("qint8", "quint8", "qint16")]
_COMMON = [*_PLAIN, *_USUAL, kind("qint32"), kind("qint4")]
_CHANNELS = [Kind("per-channel", name) for name in ("int8", "uint8", "int16", "int4")]
_INDICES = [kind(name) for name in ("int8", "int16", "int32", "int64", "uint32")]
_OTHER_FLOATS = [kind(name) for name in ("float16", "bfloat16", "float64")]
_STRAYS = [kind(name) for name in ("float32", "float16", "int32")]


class Answer(NamedTuple):
    """`outputs` is None if neither of LiteRT's resolvers runs the form."""

    form: Form
    outputs: list | None
    is_reference: bool


def _replaced(kinds, places, new):
    return tuple(new if k in places else old for k, old in enumerate(kinds))


def _kinds_for(slot, is_first_seed):
    if IS_FULL or slot.variable == "W":
        return KINDS
    if slot.counts:
        return _INDICES * is_first_seed
    if slot.is_constant or slot.is_variable:  # biases and states
        return [*_STRAYS, kind("qint32"), kind("qint64")]
    return _COMMON + _CHANNELS if is_first_seed else _STRAYS + _USUAL


def _together(template):
    """Each variable takes each kind, in all of its tensors. Then all floats change at once."""
    yield from template.seeds
    for seed, variable in product(template.seeds, template.variables):
        places = [k for k, slot in enumerate(template.slots) if slot.variable == variable]
        kinds = _kinds_for(template.slots[places[0]], seed is template.seeds[0])
        yield from (_replaced(seed, places, new) for new in kinds)
    for seed, new in product(template.seeds, _OTHER_FLOATS):
        yield tuple(new if old.type == "float32" else old for old in seed)
    if template.all_pairs:
        yield from product(KINDS if IS_FULL else _COMMON, repeat=2)


def _apart(template, running):
    """One tensor takes another type than its fellows, or another quantization."""
    places = range(len(template.slots))
    if IS_FULL:
        seeds, strays = template.seeds, KINDS
    else:
        seeds, strays = template.seeds[:1], _STRAYS
        usual = {*_USUAL, *(each for seed in template.seeds for each in seed)}
        running = [kinds for kinds in running if usual.issuperset(kinds)]
        places = [*places[:4], places[-1]]  # an LSTM's many weights are all alike
    for place in places:
        yield from (_replaced(seed, [place], new) for seed, new in product(seeds, strays))
        for kinds in running:
            if IS_FULL or kinds[place] in _USUAL:
                alike = (each for each in KINDS if each.type == kinds[place].type)
                yield from (_replaced(kinds, [place], new) for new in alike)


def _can_be_written(template, kinds):
    """Only matrices of weights have blocks, and sparse ones have no channels."""
    return not any(
        (own.scaling == "blockwise" and not (slot.is_constant and len(slot.shape) > 1))
        or ("channel" in own.scaling and slot.sparsity)
        for slot, own in zip(template.slots, kinds, strict=True)
    )


def sweep(ask, template):
    """The answers for all forms, from the reference resolver or else from the default one."""
    answers = {}

    def try_all(candidates):
        fresh = (k for k in dict.fromkeys(candidates) if k not in answers)
        forms = [Form(template, kinds) for kinds in fresh if _can_be_written(template, kinds)]
        for resolver in "BUILTIN_REF", "AUTO":
            for form, outputs in zip(forms, ask(resolver, forms), strict=True):
                answers[form.kinds] = Answer(form, outputs, resolver == "BUILTIN_REF")
            forms = [each for each in forms if answers[each.kinds].outputs is None]

    (outputs,) = ask("BUILTIN_REF", [Form(template, template.seeds[0])])
    assert outputs is not None, "LiteRT refuses the template's first seed"
    for slot, array in zip(template.graphs[0].outputs, outputs, strict=True):
        template.shapes[slot] = array.shape
    template.files.clear()
    try_all(_together(template))
    try_all(_apart(template, [k for k, answer in answers.items() if answer.outputs is not None]))
    return list(answers.values())
