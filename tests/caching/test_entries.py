"""Which entry a compilation gets, and what happens when an entry or its folder is unfit."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import nnexec
from nnexec.drivers.native.isa import available
from nnexec.runtime.caching import keys
from tests.caching.conftest import entries, is_mapped
from tests.runtime.test_carry import summing
from tests.support.writer import Operator, Tensor, constant, write

SIZE = 2**20 + 1  # of floats, so that a file is known by its stamp
ONES = np.ones(SIZE, np.float32)


def adding(value, size=3):
    return write(
        Operator("ADD", [Tensor((size,)), constant(ONES[:size] * value)], [Tensor((size,))])
    )


def compile_in(cache, source=None, value=2, **options):
    """Checks the result, and says whether it came from the cache."""
    model = nnexec.load(source or adding(value), mapped=True)
    compiled = nnexec.compile(model, cache=cache, **options)
    assert (compiled.run(ONES[: model.inputs[0].shape[0]])[0] == 1 + value).all()
    return is_mapped(compiled)


def test_each_option_has_its_own_entry(cache, monkeypatch):
    model = nnexec.load(summing())
    choices = [
        {},
        {"threads": 2},
        {"arithmetic": "micro"},
        {"keep": [0]},
        {"without": ["winograd"]},
    ]
    choices += [{"drivers": ["native"]}, {"carry": {"total": "after"}}]
    choices += [{"limits": nnexec.Limits(loop_seconds=1)}]
    for is_warm in False, True:
        for build in available():
            monkeypatch.setenv("NNEXEC_ISA", build)
            for options in choices:
                assert is_mapped(nnexec.compile(model, cache=cache, **options)) == is_warm


def test_a_model_is_known_by_its_content(cache, tmp_path):
    (tmp_path / "copy").write_bytes(adding(2))
    assert [compile_in(cache, value=value) for value in (2, 3, 2, 3)] == [False, False, True, True]
    assert compile_in(cache, tmp_path / "copy")


def test_a_file_that_is_rewritten_with_its_old_size_and_time(cache, tmp_path, monkeypatch):
    path, digests = tmp_path / "large.tflite", []
    monkeypatch.setattr(
        keys, "digest_of", lambda k, old=keys.digest_of: digests.append(k) or old(k)
    )
    for value, pause in (2, 0.1), (3, 0), (4, 0), (5, 0.1):
        with path.open("r+b" if path.exists() else "wb") as file:
            file.write(adding(value, SIZE))
        os.utime(path, ns=(1, 1))
        time.sleep(pause)
        assert [compile_in(cache, path, value) for _ in range(2)] == [False, True]
    digests.clear()
    assert compile_in(cache, path, 5)
    assert not digests or path.stat().st_ctime_ns % 10**9 == 0
    assert len(list(cache.glob("*.stamp"))) <= 1


def test_another_release_replaces_the_entry(cache, monkeypatch):
    compile_in(cache)
    monkeypatch.setattr(keys, "release", lambda: "next")
    assert [compile_in(cache), compile_in(cache), len(entries(cache))] == [False, True, 1]


def test_a_release_is_any_change_to_the_package(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_PACKAGE", str(tmp_path))
    (tmp_path / "inner").mkdir()
    seen = {keys.release.__wrapped__()}
    for name, content in ("inner/a.py", "1"), ("inner/a.py", "22"), ("b.so", ""):
        (tmp_path / name).write_text(content)
        seen.add(keys.release.__wrapped__())
    assert len(seen) == 4


def test_a_damaged_entry_is_compiled_again(cache):
    compile_in(cache, value=3)
    (other,) = entries(cache)
    compile_in(cache)
    (entry,) = set(entries(cache)) - {other}
    whole = entry.read_bytes()
    places = [*range(0, len(whole), len(whole) // 20), len(whole) - 17, len(whole) - 1]
    flipped = [whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :] for k in places]
    for content in *flipped, *(whole[:k] for k in (1, *places)), whole + b"\0", other.read_bytes():
        entry.unlink()
        entry.write_bytes(content)
        entry.chmod(0o644)
        assert [compile_in(cache), compile_in(cache)] == [False, True]


@pytest.mark.parametrize("kind", ["pipe", "link", "writable"])
def test_something_else_in_an_entrys_place_is_replaced(cache, tmp_path, kind):
    compile_in(cache)
    (entry,) = entries(cache)
    if kind == "writable":
        entry.chmod(0o666)
    else:
        moved = entry.rename(tmp_path / "moved")
        os.mkfifo(entry) if kind == "pipe" else entry.symlink_to(moved)
    assert [compile_in(cache), compile_in(cache)] == [False, True]


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777])
def test_a_folder_that_others_can_write_to_is_not_used(cache, mode):
    compile_in(cache)
    cache.chmod(mode)
    for value in 2, 3:
        with pytest.warns(nnexec.CacheWarning, match="is not used: others can write") as caught:
            assert not compile_in(cache, value=value)
        assert [each.filename for each in caught] == [__file__]
    assert len(os.listdir(cache)) == 1


def test_a_new_folder_is_private_whatever_the_umask(cache):
    before = os.umask(0)
    try:
        assert [compile_in(cache / "inner"), compile_in(cache / "inner")] == [False, True]
    finally:
        os.umask(before)


def test_a_file_in_the_folders_place(cache):
    cache.touch()
    with pytest.warns(nnexec.CacheWarning, match="is not used: Not a directory"):
        compile_in(cache)


@pytest.mark.parametrize("cache", ["", 5, True, "a\0"])
def test_a_cache_is_a_path(cache):
    with pytest.raises(nnexec.InputError, match="cache must be the path of a folder"):
        compile_in(cache)


_SCRIPT = """
import os, resource, signal, sys
import numpy as np
import nnexec
model = nnexec.load(sys.argv[1], mapped=True)
{}
compiled = nnexec.compile(model, cache=sys.argv[2])
print(set(compiled.run(np.ones(model.inputs[0].shape, np.float32))[0].tolist()))
"""


@pytest.fixture
def process(cache, tmp_path):
    """Starts one that compiles a large model after running `preamble`."""
    (path := tmp_path / "large.tflite").write_bytes(adding(2, SIZE))

    def start(preamble=""):
        command = [sys.executable, "-B", "-c", _SCRIPT.format(preamble), path, cache]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    start.path = path
    return start


def limit_files(size):
    return f"resource.setrlimit({resource.RLIMIT_FSIZE}, ({size}, {size}))"


def test_a_full_folder_costs_a_warning(process, cache):
    out, err = process(limit_files(SIZE)).communicate()
    assert out == "{3.0}\n"
    assert f"CacheWarning: {process.path} is not saved in the cache {cache}: File too large" in err
    assert [each.suffix for each in cache.iterdir()] in ([], [".stamp"])


def test_a_read_only_folder_is_still_read(cache):
    def as_a_user():
        """Root would write anyway. The folder is its own, and so is trusted."""
        if os.geteuid() == 0:
            os.chdir(cache)
            os.seteuid(65534)
        return Path(".") if os.getuid() == 0 else cache

    compile_in(cache)
    cache.chmod(0o555)
    start = Path.cwd()
    try:
        folder = as_a_user()
        assert compile_in(folder)
        with pytest.warns(nnexec.CacheWarning, match="is not saved .* Permission denied"):
            compile_in(folder, value=3)
    finally:
        os.seteuid(os.getuid())
        os.chdir(start)


def test_another_users_folder_is_not_used(cache, monkeypatch):
    compile_in(cache)
    if os.geteuid() == 0:
        os.chown(cache, 65534, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.warns(nnexec.CacheWarning, match="it belongs to another user"):
        assert not compile_in(cache)


def test_a_kill_during_the_write(process, cache):
    """The system kills a process when its file grows past the limit."""
    for size in 3 * SIZE, 4096:
        killed = process(f"signal.signal(signal.SIGXFSZ, signal.SIG_DFL); {limit_files(size)}")
        killed.communicate()
        assert killed.returncode == -signal.SIGXFSZ
        assert [each.stat().st_size for each in cache.glob("*.nnexec*")] == [size]
        assert entries(cache) == []
    assert [compile_in(cache, process.path) for _ in range(2)] == [False, True]
    assert list(cache.glob("*.draft")) == []


def test_processes_race_for_one_entry(process, cache):
    for _ in range(2):
        for each in [process() for _ in range(4)]:
            assert each.communicate() == ("{3.0}\n", "")
        assert len(list(cache.glob("*.nnexec*"))) == 1
        assert compile_in(cache, process.path)
        entries(cache)[0].unlink()


def test_a_warm_start_imports_no_planner_and_maps_the_weights(process, cache):
    report = "import atexit; atexit.register(lambda: print(*sys.modules, open(MAPS).read()))"
    maps = "/proc/self/maps" if sys.platform == "linux" else os.devnull
    cold, warm = (process(report.replace("MAPS", repr(maps))).communicate()[0] for _ in range(2))
    for module in "ops.definitions", "runtime.planning", "tflite.reader", "drivers.reference":
        assert (f"nnexec.{module}" in cold, f"nnexec.{module}" in warm) == (True, False)
    assert "dataclasses" not in warm.split()
    if sys.platform == "linux":
        (line,) = (each for each in warm.splitlines() if str(entries(cache)[0]) in each)
        assert line.split()[1] == "r--s"
