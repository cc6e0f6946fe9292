"""StableHLO's elementwise operations, its sort and its random bits."""

import numpy as np

from nnexec.drivers.reference import philox, threefry
from nnexec.drivers.reference.driver import implements
from nnexec.graph import Array
from nnexec.ops.definitions.stablehlo import Generator, Sort, SortKey
from nnexec.ops.node import AnyNode, Node

_FUNCTIONS: dict[str, np.ufunc] = {
    "STABLEHLO_ADD": np.add,
    "STABLEHLO_MULTIPLY": np.multiply,
    "STABLEHLO_AND": np.bitwise_and,
    "STABLEHLO_SHIFT_LEFT": np.left_shift,
}


@implements(*_FUNCTIONS)
def binary(node: AnyNode, a: Array, b: Array) -> Array:
    """Integers wrap. A shift that is negative, or the type's width or more, gives 0."""
    result: Array = _FUNCTIONS[node.type](a, b)
    return result


def _ranks(key: SortKey, values: Array) -> Array:
    """Integers that ascend in the key's order."""
    if values.dtype.kind == "f":
        bits = values.view(f"i{values.itemsize}")
        greatest = np.iinfo(bits.dtype).max
        ranks = np.where(bits < 0, bits ^ greatest, bits)
        ranks[(values == 0) & key.equal_zeros] = 0
        ranks[np.isnan(values) & key.greatest_nans] = greatest
        values = ranks
    return ~values if key.descending else values


@implements("STABLEHLO_SORT")
def sort(node: Node[Sort], *arrays: Array) -> list[Array]:
    axis, keys = node.params
    order = np.lexsort([_ranks(key, arrays[key.input]) for key in reversed(keys)], axis)
    return [np.take_along_axis(values, order, axis) for values in arrays]


@implements("STABLEHLO_RNG_BIT_GENERATOR")
def rng_bit_generator(node: Node[Generator], seed: Array) -> list[Array]:
    """The counter moves on by one for each block of words that is used, even in part."""
    output, (key, counter, *upper) = node.outputs[1], seed.tolist()
    count = output.nbytes // 4
    if node.params is Generator.THREEFRY:
        blocks = threefry.random_words(key, -(-count // 2), counter)
    else:
        blocks = philox.random_words(key, upper[0] if upper else key, -(-count // 4), counter)
    bits = blocks.astype(np.uint32).ravel()[:count].view(output.dtype)
    following = np.array([key, (counter + len(blocks)) % 2**64, *upper], np.uint64)
    return [following, bits.reshape(output.shape)]
