"""What must hold of every slice."""

import numpy as np

import nnexec
from nnexec.ops.nnapi_validation import validate
from tests.support.checks import assert_same

LEVELS = range(1, 9)


def checked_slices(model):
    """Each distinct slice but the model itself, once every level's is seen to be sound."""
    distinct, everything = {}, list(range(len(model.main.operations)))
    for level in LEVELS:
        cut = nnexec.slice(model, level, strict=True)
        assert sorted([*cut.operations, *cut.dropped]) == everything
        assert all(cut.dropped.values())
        assert (cut.model is None) == bool(cut.reason) == (not cut.operations)
        if nnexec.min_level(model).refusal(level) is None:
            assert not cut.dropped
        if cut.model is not None:
            assert nnexec.min_level(cut.model).refusal(level) is None
            if cut.model is not model and cut.operations not in distinct:
                validate(cut.model)
                distinct[cut.operations] = cut
    return list(distinct.values())


def assert_slices_reproduce(model, arrays, tolerance=0, **options):
    """Each slice, fed the values at its cut, gives the original's. Returns how many ran."""
    cuts = checked_slices(model)
    if not cuts:
        return 0
    values = dict(zip(model.main.inputs, arrays, strict=True))
    kept = sorted({index for cut in cuts for index in cut.inputs + cut.outputs} - values.keys())
    results = nnexec.compile(model, keep=kept, **options).run(*arrays)
    values.update(zip(kept, results[len(model.outputs) :], strict=True))

    def at_the_cut(indices):
        tensors = [k for k in indices if model.main.operands[k].type.is_tensor]
        return [
            np.atleast_1d(values[k]) if k in tensors and values[k] is not None else values[k]
            for k in indices
        ]

    for cut in cuts:
        results = nnexec.compile(cut.model, **options).run(*at_the_cut(cut.inputs))
        assert_same(results, at_the_cut(cut.outputs), tolerance, names=cut.outputs)
    return len(cuts)
