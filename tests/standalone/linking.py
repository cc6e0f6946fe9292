"""Links a build of the kernels, with the walker and the thread pool, into a library with no Python.

python -m tests.standalone.linking FOLDER BUILD...

It leaves FOLDER/BUILD/run_image. $CC, $CFLAGS and $NM choose another compiler. It needs Linux.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).parent
KERNELS = HERE.parents[1] / "kernels"
_ENTRIES = {"nnexec_function", "nnexec_run"}
# What counts forks for the pool. Any other variable would be set by the module's initialization.
_VARIABLES = {"forks", "counts_forks"}


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def _flags(build):
    """Those of setup.py, but -O1 and without forced inlining, which is several times as quick."""
    settings = {}
    for node in ast.parse((KERNELS.parent / "setup.py").read_text()).body:
        if isinstance(node, ast.Assign) and node.targets[0].id.isupper():
            if "BUILDS" in settings:
                break
            exec(ast.unparse(node), settings)
    own = (settings["X86_BUILDS"] | settings["ARM_BUILDS"] | {"generic": []})[build]
    return [*(each for each in settings["FLAGS"] if "always_inline" not in each), *own, "-O1"]


def translate(folder, source=HERE / "library.pyx"):
    """To C, which serves every build."""
    options = ["-3", "-X", "cdivision=True,auto_pickle=False", "-I", KERNELS]
    result = folder / "library.c"
    _run(sys.executable, "-m", "cython", *options, "--module-name", "library", source, "-o", result)
    return result


def _symbols(library, *options):
    """The kind of each, by name."""
    listing = _run(os.environ.get("NM", "nm"), *options, library)
    return {name: kind for *_, kind, name in map(str.split, listing.splitlines())}


def link(source, build):
    """Returns the library. The link fails if it needs anything but libc, libm and pthreads."""
    folder = source.parent / build
    folder.mkdir(exist_ok=True)
    (folder / "chosen_build.h").write_text(f'#include "simd/{build}.h"\n')
    (folder / "exports").write_text(f"{{ global: {'; '.join(_ENTRIES)}; local: *; }};\n")
    library = folder / "libnnexec.so"
    _run(
        *_compiler(),
        *_flags(build),
        *(f"-I{each}" for each in (folder, KERNELS, sysconfig.get_path("include"))),
        *("-shared", "-fPIC", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"),
        f"-Wl,--gc-sections,--no-undefined,--version-script={folder / 'exports'}",
        *(source, "-o", library, "-lm", "-pthread"),
    )
    return library


def _compiler():
    return shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")


def check(library):
    """Returns the names of the Cython functions in it."""
    assert _symbols(library, "--dynamic", "--defined-only").keys() == _ENTRIES
    symbols = _symbols(library)
    assert not [name for name in symbols if re.match("_?Py", name)]
    data = [name for name, kind in symbols.items() if kind in "bBdD" and "pyx" in name.lower()]
    variables = {name.removeprefix("__pyx_v_7library_") for name in data}
    assert variables <= _VARIABLES, f"it reads variables of the module: {variables - _VARIABLES}"
    return {found[1] for name in symbols if (found := re.match(r"__pyx_f_7library_(\w+)", name))}


def link_runner(library):
    runner = library.with_name("run_image")
    warnings = ["-Wall", "-Wextra", "-Werror"]
    _run(*_compiler(), "-O1", *warnings, HERE / "run_image.c", library, "-o", runner)
    return runner


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    translated = translate(Path(sys.argv[1]).absolute())
    for name in sys.argv[2:]:
        linked = link(translated, name)
        print(f"{name}: {len(check(linked))} functions and no Python, in {link_runner(linked)}")
