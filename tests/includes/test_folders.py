"""The check of the kernels' folders can fail. .ci/run applies it to the real ones."""

import pytest

from tests.includes.folders import faults

DEFINITION = "cdef int two() noexcept nogil:\n    return 2\n"
USE = "cdef int four() noexcept nogil:\n    return 2 * two()\n"


@pytest.mark.parametrize(
    ("lower", "upper", "failing"),
    [(DEFINITION, USE, []), (USE, DEFINITION, ["lower"])],
    ids=["down", "up"],
)
def test_a_folder_may_use_only_those_before_it(tmp_path, lower, upper, failing):
    listing = 'include "lower/all.pxi"\ninclude "upper/all.pxi"\n'
    files = {"builds/kernels.pxi": listing, "lower/all.pxi": lower, "upper/all.pxi": upper}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    found = faults(tmp_path)
    assert list(found) == failing
    assert all("undeclared name not builtin: two" in text for text in found.values())
