"""Models inside .task and .litertlm files."""

import contextlib
import mmap
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from nnexec.runtime.caching import keys
from tests.support.containers import about, described, litertlm, zipped
from tests.support.writer import Graph, Operator, Tensor, constant, write
from tests.tflite.test_metadata import CHANGES, NEGATE, changed

MODEL, TOKENIZER = 3, 4


def adding(number):
    return write(Operator("ADD", [Tensor((1,)), constant([number], np.float32)], [Tensor((1,))]))


def added(model, **options):
    return nnexec.compile(model, **options).run(np.float32([0]))[0].item()


ONE, TWO = adding(1), adding(2)
SINGLE = {
    "stored": zipped({"a.tflite": ONE, "notes.txt": b"hello", "folder/": b""}),
    "deflated": zipped({"a.tflite": ONE}, method=zipfile.ZIP_DEFLATED),
    "padded": zipped({"TF_LITE_PREFILL_DECODE": ONE, "TOKENIZER_MODEL": b"\n"}, bytes(4)),
    "litertlm": litertlm((b"words", None, TOKENIZER), (ONE, "tf_lite_prefill_decode", MODEL)),
    "unaligned": litertlm((ONE, None, MODEL), block=400),
}
SEVERAL = {
    ("a.tflite", "b.tflite"): zipped({"a.tflite": ONE, "b.tflite": TWO}),
    ("a", "inner.task/b"): zipped({"a": ONE, "inner.task": zipped({"b": TWO}, bytes(2))}),
    ("tf_lite_aux", "tf_lite_aux_1"): litertlm(*((k, "tf_lite_aux", MODEL) for k in (ONE, TWO))),
    ("section_0", "section_1"): litertlm((ONE, None, MODEL), (TWO, None, MODEL)),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "bundle").write_bytes(content)
        return tmp_path / "bundle"

    return save


@pytest.mark.parametrize("kind", SINGLE)
def test_the_only_model_needs_no_name(saved, kind):
    path = saved(SINGLE[kind])
    for model in nnexec.load(SINGLE[kind]), nnexec.load(path), nnexec.load(path, mapped=True):
        assert added(model) == 1
    assert isinstance(model._source.content, mmap.mmap) == (kind == "litertlm")


@pytest.mark.parametrize("names", SEVERAL)
def test_one_of_several_is_picked_by_name(saved, names):
    path, listing = saved(SEVERAL[names]), f"{names[0]!r}, {names[1]!r}"
    with pytest.raises(nnexec.ModelError, match=f"bundle: it holds several .*: {listing}$"):
        nnexec.load(path)
    with pytest.raises(nnexec.ModelError, match=f"it has no model 'c', but {listing}$"):
        nnexec.load(path, member="c")
    for number, name in enumerate(names, 1):
        model = nnexec.load(path, member=name)
        assert (model.name, added(model)) == (f"{path}[{name}]", number)


def test_the_cache_tells_members_apart(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_BYTES_WORTH_A_STAMP", 0)
    monkeypatch.setattr("nnexec.tflite.loading._stamp", lambda status: (1, 2, 3, 4, 5))
    path, cache = saved(SEVERAL["a.tflite", "b.tflite"]), tmp_path / "cache"
    members = ["a.tflite", "b.tflite"] * 2
    assert [added(nnexec.load(path, member=k), cache=cache) for k in members] == [1, 2, 1, 2]
    assert len(list(cache.glob("*.stamp"))) == 2


def test_a_member_has_its_own_metadata():
    inner = described(NEGATE, {"labels": b"a\nb\nc"}, outputs=[about(labels="labels")])
    for bundle in zipped({"net": inner}), litertlm((inner, None, MODEL)):
        assert nnexec.load(bundle).metadata.outputs[0].labels == ("a", "b", "c")


def nested(depth):
    return zipped({"inner": nested(depth - 1)}) if depth else ONE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"notes.txt": b"hello"}), "holds no .tflite model"),
        (litertlm((b"words", None, TOKENIZER)), "holds no .tflite model"),
        (SINGLE["stored"][:-30], "zip archive, which cannot be read"),
        (SINGLE["stored"].replace(np.float32(1).tobytes(), bytes(4)), "Bad CRC"),
        (SINGLE["litertlm"][:40], "truncated or corrupt"),
        (SINGLE["litertlm"][: 2**15 + 8], "past the end of the file, which is truncated"),
        (litertlm((ONE, None, MODEL), version=2), "of version 2, not 1"),
        (zipped({"a": ONE[:100]}), r"bundle\[a\]: the file is truncated"),
        (nested(5), "nested more than 4 deep"),
        (zipped({"a": ONE + bytes(2**27)}, method=zipfile.ZIP_DEFLATED), "expand to over"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@pytest.mark.parametrize("mapped", [False, True])
def test_a_bad_bundle(saved, content, cause, mapped):
    with pytest.raises(nnexec.NnexecError, match=cause) as caught:
        nnexec.load(saved(content), mapped=mapped)
    assert "bundle" in str(caught.value).partition(": ")[0]


def test_a_member_of_a_plain_model():
    with pytest.raises(nnexec.ModelError, match="no bundle, so it has no member 'a'"):
        nnexec.load(ONE, member="a")
    with pytest.raises(nnexec.InputError, match="member must be a name, not 0"):
        nnexec.load(SINGLE["stored"], member=0)


def test_a_model_with_packed_files_is_no_bundle():
    content = described(Graph(Operator("ABS", [Tensor((1,))], [Tensor((1,))])), {"other": ONE})
    assert added(nnexec.load(content)) == 0


@settings(max_examples=settings().max_examples * 10)
@given(CHANGES, st.sampled_from([*SINGLE.values(), nested(2)]))
@pytest.mark.filterwarnings("ignore:.*newer than")
def test_any_damage_is_at_most_an_error_of_ours(changes, content):
    head = 400 if content.startswith(b"LITERTLM") else len(content)
    with contextlib.suppress(nnexec.NnexecError):
        assert nnexec.load(changed(content[:head], changes) + content[head:]).subgraphs
