"""Tests of operators that are refused."""

import re

import numpy as np
import pytest

from tests.support.checks import compiled
from tests.support.writer import inputs_of, write


def refusal_test(error, *rows):
    """Each row has an operator, and words of the error from compiling it or running it on ones."""

    @pytest.mark.parametrize(("operator", "words"), rows, ids=[words for _, words in rows])
    def test(operator, words):
        inputs = [np.ones(each.shape, each.dtype) for each in inputs_of(operator)]
        with pytest.raises(error, match=re.escape(words)):
            compiled(write(operator)).run(*inputs)

    return test
