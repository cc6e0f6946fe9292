"""Links all of a build's kernels, the walker and the thread pool into a library with no Python.

python -m tests.standalone.linking CALL.o BUILD.o...

It checks another machine's object files, with $CC and $NM. It needs Linux.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from nnexec.exporting.objects import PUBLISHED_PREFIX

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "kernels"
TABLE = KERNELS / "builds/functions.pxi"
_ENTRIES = {"nnexec_function", "nnexec_run"}
# What counts forks for the pool. Any other variable would be set by the module's initialization.
_VARIABLES = {"forks", "counts_forks"}
_MODULE = r"(?:6nnexec_8_kernels_\d+(?:call|generic|avx\w*?|neon\w*?)|7library)_"

_SOURCE = """
#include <stddef.h>
void {declared};
void *{prefix}open_threads(int), {prefix}close_threads(void *);
int {prefix}run_program(const void *, void *, void *, double);

void *nnexec_function(size_t number) {{
    static void *const functions[] = {{{listed}}};
    return number < sizeof functions / sizeof *functions ? functions[number] : NULL;
}}

int nnexec_run(const void *program, void *spaces, int threads) {{
    void *pool = {prefix}open_threads(threads);
    int status = pool ? {prefix}run_program(program, spaces, pool, 60) : -1;
    {prefix}close_threads(pool);
    return status;
}}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def compiler():
    return shlex.split(os.environ.get("CC", "cc"))


def listed():
    """The names of the functions that have a number, in order."""
    return re.findall(r"publish\((\w+)\),", TABLE.read_text())


def symbols_of(library, *options):
    """The kind of each, by name."""
    listing = run(os.environ.get("NM", "nm"), *options, library)
    rows = (row for row in map(str.split, listing.splitlines()) if len(row) > 1)
    return {name: kind for *_, kind, name in rows}


def link_build(folder, build, call, kernels):
    """`call` and `kernels` are object files."""
    start = f"{PUBLISHED_PREFIX}__pyx_f_6nnexec_8_kernels_{len(build)}{build}_"
    names = [start + name for name in listed()]
    folder.mkdir(exist_ok=True)
    declared = ", ".join(f"{name}(void)" for name in names)
    text = _SOURCE.format(prefix=PUBLISHED_PREFIX, declared=declared, listed=", ".join(names))
    (folder / "entries.c").write_text(text)
    return link(folder, folder / "entries.c", call, kernels)


def link(folder, *inputs):
    """Returns the library. The link fails if it needs anything but libc, libm and pthreads."""
    (folder / "exports").write_text(f"{{ global: {'; '.join(_ENTRIES)}; local: *; }};\n")
    library = folder / "libnnexec.so"
    options = f"-Wl,--gc-sections,--no-undefined,--version-script={folder / 'exports'}"
    run(*compiler(), "-shared", "-fPIC", options, *inputs, "-o", library, "-lm", "-pthread")
    return library


def check(library):
    """Returns the names of the Cython functions in it."""
    assert symbols_of(library, "--dynamic", "--defined-only").keys() == _ENTRIES
    symbols = symbols_of(library)
    assert not [name for name in symbols if re.match("_?Py", name)]
    data = [name for name, kind in symbols.items() if kind in "bBdD" and "pyx" in name.lower()]
    variables = {re.sub(f"^__pyx_v_{_MODULE}", "", name) for name in data}
    assert variables <= _VARIABLES, f"it reads variables of the module: {variables - _VARIABLES}"
    return {found[1] for name in symbols if (found := re.match(rf"__pyx_f_{_MODULE}(\w+)", name))}


def link_runner(library):
    runner = library.with_name("run_image")
    warnings = ["-Wall", "-Wextra", "-Werror"]
    run(*compiler(), "-O1", *warnings, HERE / "run_image.c", library, "-o", runner)
    return runner


if __name__ == "__main__":
    for path in map(Path, sys.argv[2:]):
        name = path.name.partition(".")[0]
        with tempfile.TemporaryDirectory() as scratch:
            functions = check(link_build(Path(scratch), name, sys.argv[1], path))
        assert functions >= set(listed())
        print(f"{name}: {len(functions)} functions and no Python")
