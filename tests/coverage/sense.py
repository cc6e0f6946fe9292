"""Tells LiteRT's real answers from what it gives for a file that it should have refused.

An answer makes sense if it is near what the template's first seed gives, either for the real
numbers that the inputs stand for, or for their stored values.
"""

import numpy as np

from tests.coverage.kinds import numbers
from tests.coverage.templates import Form

# Their results depend on the types, so no answer of theirs can be doubted.
_ON_BITS = ("BITCAST", "LSH_PROJECTION", "STABLEHLO_RNG_BIT_GENERATOR")


def _is_near(coding, found, wanted, as_stored):
    if found.shape != wanted.shape or not found.size:
        return False
    is_whole = found.dtype.kind in "iu"
    if found.dtype == bool:
        wanted = (wanted != 0) * 1.0
    elif is_whole and found.dtype == coding.kind.dtype and not as_stored:
        wanted = np.clip(wanted / coding.scales + coding.zero_points, *map(float, coding.kind.ends))
    found = numbers(found)
    rounding = is_whole * (1.01 if coding.kind.scaling else 0.99)
    is_flat = np.ptp(found) == 0 < np.ptp(wanted)
    return not is_flat and np.allclose(found, wanted, 0, 0.05 * np.ptp(wanted) + rounding + 1e-3)


def _plainest(form, as_stored):
    values = {
        slot: numbers(stored) if as_stored else form.coding_of_values(slot).reals(stored)
        for slot, stored in form.stored.items()
    }
    return Form(form.template, form.template.seeds[0], values)


def make_sense(ask, pairs):
    """Whether they do, for each form with outputs."""
    verdicts = [form.template.name in _ON_BITS for form, _ in pairs]
    for as_stored in False, True:
        with np.errstate(all="ignore"):
            plain = [_plainest(form, as_stored) for form, _ in pairs]
            for k, expected in enumerate(ask("BUILTIN_REF", plain)):
                form, outputs = pairs[k]
                verdicts[k] |= expected is not None and all(
                    _is_near(
                        form.coding_of_values(slot),
                        found,
                        plain[k].coding_of_values(slot).reals(wanted),
                        as_stored,
                    )
                    for slot, found, wanted in zip(form.results, outputs, expected, strict=True)
                )
    return verdicts
