"""Which forms of a template are tried, and what LiteRT makes of each."""

import os
from itertools import product
from typing import NamedTuple

from tests.coverage.kinds import KINDS, kind
from tests.coverage.templates import Form

IS_FULL = os.environ.get("NNEXEC_FULL_TESTS") == "1"
_COMMON = [each for each in KINDS if each.scaling in ("", "quantized")]
_INDICES = [each for each in KINDS if not each.scaling and each.dtype.kind in "iu"]
_STRAYS = [kind(name) for name in ("float32", "float16", "int32", "qint8")]
_USUAL = [kind(name) for name in ("qint8", "quint8", "qint16")]


class Answer(NamedTuple):
    """`outputs` is None if neither of LiteRT's resolvers runs the form."""

    form: Form
    outputs: list | None
    is_reference: bool


def _replaced(kinds, places, new):
    return tuple(new if k in places else old for k, old in enumerate(kinds))


def _together(template):
    """Each variable takes each kind, in all of its tensors."""
    for seed, variable in product(template.seeds, template.variables):
        places = [k for k, slot in enumerate(template.slots) if slot.variable == variable]
        counts = template.slots[places[0]].counts and not IS_FULL
        yield from (_replaced(seed, places, new) for new in (_INDICES if counts else KINDS))
    if template.all_pairs:
        yield from product(KINDS if IS_FULL else _COMMON, repeat=2)


def _apart(template, running):
    """One tensor takes another type than its fellows, or another quantization."""
    places = range(len(template.slots))
    if not IS_FULL:  # an LSTM's many weights are all alike
        places = [k for k in places if k < 4 or k == places[-1]]
    for kinds in running:
        is_seed = kinds in template.seeds
        is_usual = any(
            all(k in (own, *_USUAL) for k, own in zip(kinds, seed, strict=True))
            for seed in template.seeds
        )
        for place in places:
            old = kinds[place]
            alike = [each for each in KINDS if each.type == old.type and old in _USUAL]
            others = KINDS if IS_FULL else _STRAYS * is_seed + alike * is_usual
            yield from (_replaced(kinds, [place], new) for new in others)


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
    try_all(_together(template))
    try_all(_apart(template, [k for k, answer in answers.items() if answer.outputs is not None]))
    return list(answers.values())
