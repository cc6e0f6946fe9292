"""The files that are written, as C and C++ programs use them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native import isa
from tests.runtime.test_state import accumulator
from tests.standalone.linking import compiler, run, symbols_of
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

DIGITS = Path(__file__).parents[2] / "examples/digits.tflite"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
NAMES = ['a"b\\', "*/ x /*", "??/\n#error", "%s{0}", "é\t7", "nul\0 1"]


def build(folder, source, *arguments):
    if isinstance(source, str):
        (folder / "main.c").write_text(source)
        source = folder / "main.c"
    run(
        *compiler(),
        *STRICT,
        *os.environ.get("CFLAGS", "").split(),
        f"-I{folder}",
        *arguments[:-1],
        source,
        *arguments[-1],
        "-o",
        folder / "main",
    )
    return folder / "main"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The libraries that client.c uses."""
    folder = tmp_path_factory.mktemp("pair")
    nnexec.export(nnexec.load(accumulator()), folder, "sum")
    third = Operator("DIV", [Tensor((2**18,)), constant(3, np.float32)], [Tensor((2**18,))])
    nnexec.export(nnexec.load(write(third)), folder, "thirds")
    nnexec.export(nnexec.load(DIGITS), folder, "digits")
    nnexec.export(nnexec.load(DIGITS), folder, "twin", builds=isa.available())
    return folder


@pytest.mark.parametrize("form", ["archives", "shared", "static"])
def test_libraries_link_into_one_program(exported, form):
    names = "sum", "thirds", "digits", "twin"
    libraries = [f"-L{exported}", f"-Wl,-rpath,{exported}", *(f"-l{name}" for name in names)]
    if form != "shared":
        libraries = [
            *(exported / f"lib{name}.a" for name in names),
            *["-static"][: form == "static"],
        ]
    program = build(exported, Path(__file__).with_name("client.c"), [*libraries, "-lm", "-pthread"])
    assert run(program) == "all is well\n"


def test_only_the_public_functions_are_visible_and_only_the_c_library_is_needed(exported):
    verbs = "create", "run", "run_serving_default", "reset", "free", "error"
    public = {f"digits_{verb}" for verb in verbs}
    assert symbols_of(exported / "libdigits.so", "--dynamic", "--defined-only").keys() == public
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", exported / "libdigits.so"))
    assert {"libc"} <= set(needed) <= {"libc", "libm", "libpthread", "ld"}
    assert not [name for name in symbols_of(exported / "libdigits.a") if re.match("_?Py", name)]
    assert not re.search("GNU_STACK.*E |TEXTREL", run("readelf", "-lWd", exported / "libdigits.so"))


def test_unused_kernels_are_left_out(exported):
    def kernels(name):
        return {
            each for each in symbols_of(exported / f"lib{name}.so") if each.startswith("__pyx_f")
        }

    assert [each for each in kernels("digits") if "softmax" in each]
    assert not [each for each in kernels("sum") if "softmax" in each]


def test_the_same_model_gives_the_same_files(exported, tmp_path):
    script = f"import nnexec as n; n.export(n.load({str(DIGITS)!r}), {str(tmp_path)!r}, 'digits')"
    run(sys.executable, "-c", script)
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (exported / path.name).read_bytes(), path.name
    assert len(os.listdir(tmp_path)) == 4


def test_pkg_config_finds_a_folder_that_has_moved(exported, tmp_path):
    if not shutil.which("pkg-config"):
        pytest.skip("pkg-config is not installed")
    moved = shutil.copytree(exported, tmp_path / "moved")
    flags = run("pkg-config", "--cflags", "--libs", "--static", moved / "sum.pc").split()
    source = "#include <sum.h>\nint main(void) { return !sum_error(0); }\n"
    run(build(tmp_path, source, ["-static", *flags]))
    assert f"-L{moved}" in flags


_PRINTER = """
#include <stdio.h>
#include "net.h"
#include "net.h"
#define TEXT(text) fwrite(text, 1, sizeof text - 1, stdout), putchar('|')
#define SHOW(t) {{ int shape[] = t##_SHAPE; TEXT(t##_NAME); TEXT(t##_TYPE); \\
    for (int k = 0; k < t##_RANK; k++) printf("%d,", shape[k]); \\
    printf("%d %.9g %d|", t##_BYTES, (double)t##_SCALE, 0-t##_ZERO_POINT); }}
int main(void) {{ {} return net_run(NULL, NULL, NULL) != net_ERROR_NULL_POINTER; }}
"""


def printed(library, statements, language):
    options = {"c": ["-std=c99"], "c++": ["-std=c++11", "-xc++"]}[language]
    source = _PRINTER.format(" ".join(statements))
    linked = ["-xnone", library.static, "-lm", "-pthread"]
    program = build(library.header.parent, source, *options, linked)
    return subprocess.run(program, capture_output=True, check=True).stdout.decode().split("|")[:-1]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_header_describes_each_tensor(export, language):
    kinds = [((2, 3), np.int8, 0.1, -3), ((), np.float32), ((4,), np.uint8, 2.0, 128)]
    kinds += [((1, 2), np.int64), ((5,), bool), ((3,), "INT4", 1e-20)]
    tensors = [Tensor(*kind, name=name) for kind, name in zip(kinds, NAMES, strict=True)]
    library = export(write(inputs=tensors, outputs=tensors[::-1]))
    facts = [
        ("int8", "2,3,6 0.100000001 3"),
        ("float32", "4 0 0"),
        ("uint8", "4,4 2 -128"),
        ("int64", "1,2,16 0 0"),
        ("bool", "5,5 0 0"),
        ("int4", "3,3 9.99999968e-21 0"),
    ]
    statements = [f"SHOW(net_{side}_{k})" for side in ("INPUT", "OUTPUT") for k in range(6)]
    rows = [(name, *each) for name, each in zip(NAMES, facts, strict=True)]
    assert printed(library, statements, language) == [k for row in rows + rows[::-1] for k in row]


def test_each_signature_has_a_function_whatever_its_key(export):
    def graph(key, size):
        ends = [Tensor((size,), name="x")], [Tensor((size,), name="y")]
        return Graph(Operator("NEG", *ends), signature=key)

    words = {"a-b": "a_b_0", "a_b": "a_b", "*/\n": "___", "1st": "1st"}
    library = export(write_graphs(*(graph(key, k + 1) for k, key in enumerate(words))))
    statements, expected = [], []
    for size, (key, word) in enumerate(words.items(), 1):
        statements += [f"TEXT(net_SIGNATURE_{word}_KEY); SHOW(net_SIGNATURE_{word}_OUTPUT_0)"]
        statements += [f"net_run_{word}(NULL, NULL, NULL);"]
        expected += [key, "y", "float32", f"{size},{4 * size} 0 0"]
    assert printed(library, statements, "c") == expected
