"""`load(path, mapped=True)`."""

import gc
import os
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import nnexec
from tests.support.checks import assert_same
from tests.support.memory import tracing
from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs

DIGITS = Path(__file__).parents[2] / "examples/digits.tflite"
TABLE = np.arange(2**20, dtype=np.float32).reshape(-1, 4)


def lookup(**how):
    gather = Operator("GATHER", [constant(TABLE), Tensor((1,), np.int32)], [Tensor((1, 4))])
    return write_graphs(Graph(gather), **how)


def test_the_file_is_not_copied(tmp_path):
    (path := tmp_path / "table.tflite").write_bytes(lookup())
    nnexec.compile(nnexec.load(path))  # which imports
    with tracing() as traced:
        compiled = nnexec.compile(nnexec.load(path, mapped=True))
    assert traced.peak < TABLE.nbytes / 4
    path.unlink()
    gc.collect()
    for each in compiled, pickle.loads(pickle.dumps(compiled)):
        assert_same(each.run(np.int32([len(TABLE) - 1])), [TABLE[-1:]])


def test_it_is_the_same_model(shared):
    path = shared / "models/modern/llama.dyn4.tflite"
    mapped, owned = nnexec.load(path, mapped=True), nnexec.load(path)
    assert isinstance(mapped, nnexec.Model)
    assert (mapped.name, mapped.signatures, repr(mapped)) == (
        owned.name,
        owned.signatures,
        repr(owned),
    )
    assert repr(mapped.inputs + mapped.outputs) == repr(owned.inputs + owned.outputs)
    assert pickle.dumps(mapped) == pickle.dumps(owned)


@pytest.mark.parametrize(
    "content", [DIGITS.read_bytes(), lookup(data_start=4096)], ids=["usual", "large"]
)
def test_a_truncated_file_is_refused_at_once(tmp_path, content):
    for size in range(0, len(content) - 16, len(content) // 50):
        (path := tmp_path / f"{size}.tflite").write_bytes(content[:size])
        with pytest.raises(nnexec.ModelError, match=path.name):
            nnexec.load(path, mapped=True)
        path.unlink()


def test_other_damage_is_named_when_it_is_reached(tmp_path):
    gather = Operator("NEG", [Tensor((2,), value=np.ones(1, np.float32))], [Tensor((2,))])
    (path := tmp_path / "short.tflite").write_bytes(write_graphs(Graph(gather)))
    with pytest.raises(nnexec.ModelError) as owned:
        nnexec.load(path)
    with pytest.raises(nnexec.ModelError) as mapped:
        nnexec.compile(nnexec.load(path, mapped=True))
    assert str(mapped.value) == str(owned.value)


def test_what_cannot_be_mapped_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[DIGITS.read_bytes()])
    writer.start()
    for source in pipe, DIGITS.read_bytes():
        assert nnexec.load(source, mapped=True).outputs[0].shape == (1, 10)
    writer.join()
