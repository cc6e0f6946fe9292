"""The part of an image that holds links, and how it gets its addresses back. See image.py."""

from collections.abc import Sequence

import numpy as np

from nnexec._kernels.call import address
from nnexec.frozen import dataclass
from nnexec.graph import Array
from nnexec.memory.allocation import allocate

WORD = 8  # the bytes of a link


@dataclass(frozen=True)
class Records:
    """The other fields list the positions of those `words` that are links."""

    words: Array
    to_records: Array  # each is an offset in the records
    to_constants: Array  # or in the constants
    to_functions: Array  # or a function's number

    def relocate(self, constants: int, functions: Sequence[int]) -> Array:
        """A copy whose links are addresses, given those of the constants and of the functions."""
        words = allocate(self.words.nbytes).view(np.uint64)
        words[:] = self.words
        words[self.to_records] += np.uint64(address(words))
        words[self.to_constants] += np.uint64(constants)
        words[self.to_functions] = np.array(functions, np.uint64)[words[self.to_functions]]
        return words
