"""Running a model, and comparing its outputs."""

import numpy as np

import nnexec

FLOAT_TOLERANCE = 1e-4  # of the largest magnitude


def compiled(content, **options):
    return nnexec.compile(nnexec.load(content), **options)


def assert_same(actual, expected, tolerance=0, names=None):
    """Lists of arrays agree in every bit, or for floats within `tolerance`. NaNs are all alike."""
    for name, ours, theirs in zip(names or range(len(expected)), actual, expected, strict=True):
        where = f"tensor {name}"
        np.testing.assert_equal((ours.dtype, ours.shape), (theirs.dtype, theirs.shape), where)
        if ours.tobytes() == theirs.tobytes() or (ours.dtype.hasobject and (ours == theirs).all()):
            continue
        if ours.dtype.kind == "f" and tolerance:
            bound = tolerance * np.abs(theirs).max(initial=0, where=np.isfinite(theirs))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=bound, err_msg=where)
        else:
            np.testing.assert_array_equal(ours, theirs, where)
            signs = [np.signbit(each[theirs == 0]) for each in (ours, theirs)]
            np.testing.assert_array_equal(*signs, f"the signs of zeros in {where}")
