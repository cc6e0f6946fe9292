"""Lookups by key, by hash and by a sparse tensor of indices."""

import numpy as np

from tests.support.strategies.drawing import family, like
from tests.support.writer import Operator, Tensor, constant


def _integers(draw, values, constant=False):
    return draw.feed(Tensor(np.shape(values), np.int32), values, constant)


@family("HASHTABLE_LOOKUP", types=["float32", "int32", "int64", "uint8", "int8", "bool"])
def hashtable_lookup(draw, name, kind):
    keys = np.unique(draw.rng.integers(-20, 20, draw.integer(1, 30)))
    values = draw.input((len(keys), *draw.shape(max_rank=2, empty=False)), kind)
    lookups = _integers(draw, draw.rng.integers(-22, 22, draw.integer(1, 20)))
    hits = Tensor((), np.uint8, draw.choice(None, 1.0))
    return Operator(name, [lookups, constant(keys, np.int32), values], [like(values), hits])


@family("LSH_PROJECTION", types=["int32", "float32", "uint8", "int64"])
def lsh_projection(draw, name, kind):
    seeds = draw.tensor((draw.integer(1, 5), draw.choice(3, 1, 8, 31, 32)), "float32")
    items = draw.input((draw.integer(1, 9), *draw.shape(max_rank=1, empty=False)), kind)
    weights = [draw.input(items.shape[:1], "float32")] if draw.one_in(2) else []
    inputs = [draw.feed(seeds, constant=True), items, *weights]
    return Operator(name, inputs, [Tensor((), np.int32)], type=draw.choice(1, 2))


@family("EMBEDDING_LOOKUP_SPARSE", types=["float32"])
def embedding_lookup_sparse(draw, name, kind):
    shape = [draw.integer(1, 4) for _ in range(draw.choice(2, 3, 1))]
    present = draw.rng.random(shape) < 0.6
    present.flat[-1] = True
    indices, rows = np.argwhere(present), draw.integer(1, 9)
    inputs = [
        _integers(draw, draw.rng.integers(rows, size=len(indices))),
        _integers(draw, indices),
        _integers(draw, shape, constant=not draw.one_in(3)),
        draw.feed(Tensor((len(indices),)), draw.rng.uniform(0.1, 2, len(indices))),
        draw.input((rows, *draw.shape(1, 2, empty=False)), kind),
    ]
    return Operator(name, inputs, [Tensor(())], combiner=draw.integer(0, 2))
