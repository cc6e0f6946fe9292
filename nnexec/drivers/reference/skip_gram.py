"""SKIP_GRAM: the n-grams of a sentence, whose words may have others between them."""

from collections.abc import Iterator, Sequence

import numpy as np

from nnexec.drivers.reference.driver import implements
from nnexec.errors import UnsupportedError
from nnexec.graph import Array
from nnexec.ops.definitions.text import SkipGram
from nnexec.ops.node import Node

_OBJECT_BYTES = 48  # that a string takes besides its own, roughly


@implements("SKIP_GRAM")
def skip_gram(node: Node[SkipGram], sentences: Array) -> Array:
    """Only the first string is read. One with fewer words than a whole n-gram gives nothing."""
    words, params = _words(sentences.flat[0]), node.params
    if not 0 < params.length <= len(words):
        return np.empty(0, object)
    try:
        _check_size(words, params)
    except UnsupportedError as error:
        raise error._within(node) from None
    return np.fromiter(_grams(words, params), object)


def _words(sentence: bytes) -> list[bytes]:
    """LiteRT takes the first byte for part of a word. If it is a space, that word is lost, unless
    it is the whole sentence."""
    words = sentence.split()
    if not sentence[:1].isspace() or sentence[1:2].isspace():
        return words
    return [sentence] if b"".join(words[:1]) == sentence[1:] else words[1:]


def _stop(count: int, length: int, params: SkipGram) -> int:
    """Of the places for a gram's word at this `length`, if the rest must still fit after it."""
    return count if params.has_shorter else count - params.length + length


def _check_size(words: Sequence[bytes], params: SkipGram) -> None:
    """There may be exponentially many grams, so they are counted, by the word that they end at."""
    lengths = np.array([len(word) + 1 for word in words], float)
    counts = np.ones(_stop(len(words), 1, params))
    sizes, shorter = lengths[: len(counts)] + _OBJECT_BYTES, 0
    for length in range(1, params.length + 1):
        total = shorter + int(sizes.sum())
        params.limits._check("tensor_bytes", total, "its n-grams take at least {} bytes")
        shorter = total if params.has_shorter else 0
        ends = lengths[length : _stop(len(words), length + 1, params)]
        counts, sizes = (_window_sums(k[: len(ends)], params.most_skipped) for k in (counts, sizes))
        if not counts.any():
            return
        sizes += counts * ends


def _window_sums(values: Array, reach: int) -> Array:
    """Of each value and the `reach` before it."""
    sums, width = values.cumsum(), max(reach + 1, 0)
    sums[width:] -= sums[: max(len(sums) - width, 0)].copy()
    return sums


def _grams(words: Sequence[bytes], params: SkipGram) -> Iterator[bytes]:
    """Depth first, each after those that it begins."""
    gram: list[bytes] = []
    choices = [iter(range(_stop(len(words), 1, params)))]
    while choices:
        if (at := next(choices[-1], None)) is not None:
            gram.append(words[at])
            stop = min(at + params.most_skipped + 2, _stop(len(words), len(gram) + 1, params))
            choices.append(iter(range(at + 1, stop if len(gram) < params.length else 0)))
            continue
        choices.pop()
        if gram and (params.has_shorter or len(gram) == params.length):
            yield b" ".join(gram)
        del gram[-1:]
