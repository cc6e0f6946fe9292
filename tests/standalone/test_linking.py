"""All that runs a program links into a library that has no Python in it."""

import re
import sys
import sysconfig

import pytest

from nnexec.drivers.native.isa import BUILDS, is_installed
from tests.standalone import linking
from tests.standalone.linking import TABLE

# A KernelFunction, a RowsFunction or a BandRowFunction: the kinds that data may point to.
_DEFINITION = r"^cdef [\w ]+ (\w+)\(\s*const void\* \w+,\s*(?:uint8_t\*\*|const BandRow\*) "


def pointed_to():
    """Functions of those kinds that are anywhere named without being called."""
    text = "".join(path.read_text() for path in linking.KERNELS.glob("*/*.pxi") if path != TABLE)
    code = re.sub("#.*|`.*`", "", text)
    return set(re.findall(_DEFINITION, code, re.MULTILINE)) & set(
        re.findall(r"(\w+)\b(?!\()", code)
    )


def test_every_function_that_data_may_point_to_has_a_number():
    assert sorted(linking.listed()) == sorted(pointed_to())


@pytest.mark.parametrize("build", list(filter(is_installed, BUILDS)))
def test_a_build_links_without_python(library, build):
    assert linking.check(library(build)) >= {*pointed_to(), "serve", "run_task"}


_ENTRIES = """
cdef int set_at_import = len(__name__)

cdef public int nnexec_function() noexcept nogil:
    return 0

cdef public int nnexec_run() noexcept nogil:
    {}
"""


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("with gil: print(1)", "undefined reference to .?_?Py"),
        ("return set_at_import", "it reads variables of the module: {'set_at_import'}"),
    ],
    ids=["python", "variable"],
)
def test_what_needs_python_is_caught(tmp_path, body, complaint):
    source = tmp_path / "library.pyx"
    source.write_text(_ENTRIES.format(body))
    linking.run(sys.executable, "-m", "cython", "-3", source)
    flags = ["-O1", "-ffunction-sections", "-fdata-sections", f"-I{sysconfig.get_path('include')}"]
    with pytest.raises(AssertionError, match=complaint):
        linking.check(linking.link(tmp_path, *flags, source.with_suffix(".c")))
