"""Numbers at which code tends to break."""

import numpy as np

_EDGES = [127, 128, 255, 256, 1000, 2**15, 2**16, 2**16 + 1, 2**24, 2**30, 2**31 - 1]
_REALS = [0, -1, 1, 0.5, 1e-3, 1e-9, 1e-20, 1e-38, 1e-45, 256, 1e9, 1e20, 3e38, np.inf, np.nan]


def integer(rng, old):
    """Within int32, if `old` is."""
    kind = rng.random()
    if kind < 0.3:
        return max(min(old + rng.choice([-1, 1]), 2**31 - 1), -(2**31))
    if kind < 0.7:
        return rng.randrange(-2, 10)
    return rng.choice(_EDGES) if kind < 0.93 else -rng.choice(_EDGES) - rng.randrange(2)


def real(rng, old):
    return rng.choice(_REALS) if rng.random() < 0.5 else old * 2 ** rng.uniform(-24, 24)


def damaged(rng, array):
    """A copy with another value in one element, or in all."""
    array = np.array(array)
    if array.size and array.dtype.kind in "OSU":
        array.flat[rng.randrange(array.size)] = rng.choice([b"", b"\0", b" a  b " * 50])
    elif array.size:
        at = rng.randrange(array.size)
        new = (integer if array.dtype.kind in "iub" else real)(rng, array.flat[at].item())
        with np.errstate(all="ignore"):
            array.flat[at if rng.random() < 0.85 else slice(None)] = np.array(new).astype(
                array.dtype
            )
    return array


def reshaped(rng, shape):
    shape, kind = list(shape), rng.random()
    if not shape or kind < 0.15:
        shape.insert(rng.randint(0, len(shape)), rng.choice([1, 1, 2]))
    elif kind < 0.3:
        del shape[rng.randrange(len(shape))]
    else:
        axis = rng.randrange(len(shape))
        shape[axis] = abs(integer(rng, shape[axis]))
    return tuple(shape)
