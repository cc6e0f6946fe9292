"""What an exported library costs: to start, to run, on disk and in memory."""

import ctypes
import os
import re
import statistics
import sys
from pathlib import Path

import numpy as np
import pytest

import nnexec
from benchmarks.racing import inputs_for, interleave, settle, timed
from benchmarks.test_costs import MOBILENET
from tests.standalone.linking import compiler, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="exporting needs Linux")


def caller(folder, inputs, outputs, threads=1):
    library, context = ctypes.CDLL(folder / "libnet.so"), ctypes.c_void_p()
    assert library.net_create(threads, ctypes.byref(context)) == 0
    pointers = [
        (ctypes.c_void_p * len(arrays))(*(each.ctypes.data for each in arrays))
        for arrays in (inputs, outputs)
    ]
    return lambda kept=(inputs, outputs): library.net_run(context, *pointers)


def link(program, *options):
    run(*compiler(), "-O2", Path(__file__).with_name("first_result.c"), *options, "-o", program)
    return program


def peak_bytes(program):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", run(program, "memory"))[1])


def launch(program):
    assert os.waitpid(os.posix_spawn(program, [program], {}), 0)[1] == 0


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", [MOBILENET, "models/large/resnet18.int8.tflite"])
def test_a_warm_run(benchmark, note, shared, tmp_path, name, threads):
    model = nnexec.load(shared / name)
    nnexec.export(model, tmp_path, "net")
    compiled, inputs = nnexec.compile(model, threads=threads), inputs_for(model)
    expected = compiled.run(*inputs)
    ours = caller(tmp_path, inputs, outputs := list(map(np.zeros_like, expected)), threads)
    seconds, python = interleave(
        benchmark, ours, lambda: compiled.run(*inputs), lambda: settle(ours), warm=True
    )
    np.testing.assert_array_equal(outputs, expected)
    note(
        f"{Path(name).stem} exported, {threads} threads: {seconds * 1e3:.3f} ms, "
        f"{seconds / python:.3f} times `run`'s"
    )


@pytest.mark.parametrize("form", ["libnet.a", "libnet.so"])
def test_a_process(benchmark, note, shared, tmp_path, form):
    """Each is timed from before it is spawned until it has exited."""
    model = nnexec.load(shared / MOBILENET)
    nnexec.export(model, tmp_path, "net")
    options = (
        f"-I{tmp_path}",
        tmp_path / form,
        f"-Wl,-rpath,{tmp_path},--as-needed",
        "-lm",
        "-pthread",
    )
    program, empty = link(tmp_path / "first", *options), link(tmp_path / "empty", "-DEMPTY")
    compiled, inputs, warm_times = nnexec.compile(model), inputs_for(model), []
    warm_run = caller(tmp_path, inputs, compiled.run(*inputs))

    def time_a_warm_run():
        warm_times.append([timed(warm_run) for _ in range(3)][-1])

    first, nothing = interleave(
        benchmark, lambda: launch(program), lambda: launch(empty), time_a_warm_run
    )
    warm = statistics.median(warm_times)
    note(
        f"MobileNetV2 in {form}, a whole process: {first * 1e3:.2f} ms, which is an empty one's "
        f"{nothing * 1e3:.2f} and {(first - nothing) / warm:.2f} warm runs of {warm * 1e3:.2f}"
    )

    sections = re.findall(r"^(\.\S+) +(\d+)", run("size", "-A", tmp_path / "libnet.so"), re.M)
    sizes = {name: int(size) for name, size in sections}
    weights, whole = sizes[".rodata"], (tmp_path / "libnet.so").stat().st_size
    peak, least = (statistics.median(map(peak_bytes, [each] * 21)) for each in (program, empty))
    note(
        f"  code {sizes['.text'] / 1e3:.0f} kB, and the file less its weights "
        f"{(whole - weights) / 1e3:.0f} kB; resident {peak / 1e6:.2f} MB: weights "
        f"{weights / 1e6:.2f}, arena {compiled.arena_bytes / 1e6:.2f} and "
        f"{(peak - weights - compiled.arena_bytes) / 1e6:.2f} more; "
        f"an empty program has {least / 1e6:.2f}"
    )
