"""Nested views address the elements that NumPy's own operations would move."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nnexec.drivers.native.nested_views import common_loops, joined, whole
from nnexec.drivers.native.views import plain_temporary
from nnexec.ops.types import F32


def offsets(nest, start=0):
    places = itertools.product(*(range(count) for count, _ in nest))
    return [start + sum(i * step for i, (_, step) in zip(k, nest, strict=True)) for k in places]


@st.composite
def factors(draw, size):
    shape = []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([k for k in range(1, size + 1) if size % k == 0])))
        size //= shape[-1]
    return (*shape, size)


@given(st.data())
def test_a_chain_of_movements(data):
    shape = data.draw(factors(data.draw(st.sampled_from([1, 12, 48, 60]))))
    view, array = whole(plain_temporary(F32, shape)), 4 * np.arange(np.prod(shape)).reshape(shape)
    for kind in data.draw(st.lists(st.integers(0, 3), max_size=5)):
        if kind == 0:
            order = data.draw(st.permutations(range(array.ndim)))
            view, array = view.transposed(order), array.transpose(order)
        elif kind == 1:
            array = array.reshape(data.draw(factors(array.size)))
            view = view.reshaped(array.shape)
        elif kind == 2:
            array = np.tile(array, data.draw(st.sampled_from([(2,), (2, 1), (3, 1, 1)])))
            view = view.tiled(array.shape)
        else:
            slices = tuple(data.draw(st.slices(size)) for size in array.shape)
            array = array[slices]
            view = view.sliced(slices) if array.size else None
        if view is None:
            break
        assert [len(offsets(axis)) for axis in view.axes] == list(array.shape)
        assert offsets(joined(view.axes), view.start) == array.ravel().tolist()


def test_loops_walk_every_nest_in_its_own_order():
    nests = [((24, 4),), ((2, 0), (3, 100), (4, 8)), ((6, 7), (2, 0), (2, 1))]
    loops = common_loops(nests)[::-1]
    for k, nest in enumerate(nests):
        assert offsets([(count, strides[k]) for count, strides in loops]) == offsets(nest)
    assert common_loops([((2, 0), (3, 4)), ((3, 0), (2, 4))]) is None
