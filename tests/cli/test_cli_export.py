"""`nnexec export`."""

import os
import sys
from pathlib import Path

import pytest

from tests.runtime.test_carry import summing
from tests.support.writer import Tensor

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="exporting needs Linux")
WHERE = "--output", "out", "--name", "net"


def free(name):
    return Tensor((1, 3), name=name, shape_signature=(-1, 3))


def test_it_lists_the_files(cli, echo):
    printed = cli.prints("export", echo(free("x")), *WHERE, "--shape", "5,3", "--build", "generic")
    assert printed.split() == ["out/net.h", "out/libnet.a", "out/libnet.so", "out/net.pc"]
    assert sorted(printed.split()) == sorted(map(str, Path().glob("out/*")))
    header = Path("out/net.h").read_text()
    assert "net_OUTPUT_0_SHAPE {5, 3}" in header
    assert "kernels: generic." in header


def test_shapes_go_by_name(cli, echo):
    cli.prints("export", echo(free("a=b"), free("c")), *WHERE, "--shape", "a=b=2,3")
    header = Path("out/net.h").read_text()
    assert "net_INPUT_0_SHAPE {2, 3}" in header
    assert "net_INPUT_1_SHAPE {1, 3}" in header


def test_a_carried_tensor_is_no_argument(cli):
    Path("sum.tflite").write_bytes(summing())
    cli.prints("export", "sum.tflite", *WHERE, "--carry", "total=after", "--loop-timeout", "inf")
    assert "net_INPUTS 1\n#define net_OUTPUTS 1\n" in Path("out/net.h").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shape", "2,3"], "--shape needs INPUT=, since the model's inputs are ['a', 'b']"),
        (["--shape", "a=2x3"], "a=2x3 does not end in whole numbers"),
        (["--build", "sve"], "'sve'"),
        (["--carry", "z"], "'z'"),
        (["--name", "my-net"], "not 'my-net'"),
    ],
)
def test_refusals(cli, echo, options, cause):
    assert cause in cli.refuses("export", echo(free("a"), free("b")), *WHERE, *options)
    assert os.listdir() == ["echo.tflite"]
