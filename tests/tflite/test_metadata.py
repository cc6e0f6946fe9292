"""TFLite Metadata and packed files: what `Model.metadata` has, and that no damage stops a model."""

import os
import pickle
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nnexec
from tests.support.containers import about, described, metadata, zipped
from tests.support.writer import Graph, Operator, Tensor, write_graphs

NEGATE = Graph(Operator("NEG", [Tensor((1, 3))], [Tensor((1, 3))]))


def labelled(content, **named):
    return described(NEGATE, {"labels": content}, outputs=[about(labels="labels")], **named)


def damaged(content, cause, **options):
    """What is left of its metadata. Loading and running say nothing."""
    model = nnexec.load(content, **options)
    assert nnexec.compile(model).run(np.float32([[1, 2, 3]]))[0].tolist() == [[-1, -2, -3]]
    with pytest.warns(nnexec.MetadataWarning) as caught:
        found = model.metadata
    assert cause in "\n".join(str(each.message) for each in caught)
    assert str(caught[0].message).startswith("<bytes>: ")
    assert caught[0].filename == __file__
    return found


@pytest.mark.parametrize("mapped", [False, True])
def test_published_files(shared, mapped):
    detector, classifier, listener = (
        nnexec.load(path, mapped=mapped).metadata
        for path in sorted((shared / "models/described").glob("*.tflite"))
    )
    assert classifier[:1] + classifier[2:4] == ("MobileNetV1 image classifier", "v1", "TensorFlow")
    assert classifier.license.startswith("Apache")
    (image,), (scores,) = classifier.inputs, classifier.outputs
    assert (image.name, image.content, image.mean, image.std) == (
        "image",
        "image",
        (127.5,),
        (127.5,),
    )
    assert (len(scores.labels), scores.labels[934]) == (1001, "cheeseburger")
    assert list(classifier.files) == ["labels.txt"]
    assert classifier.files["labels.txt"].startswith(b"background\ntench\n")
    assert detector.outputs[0].box_format == ("boundaries", (1, 0, 3, 2), False)
    assert detector.outputs[1].labels[16:18] == ("cat", "dog")
    assert (listener.inputs[0].sample_rate, listener.inputs[0].channels) == (16000, 1)


def test_most_models_have_none():
    builder = nnexec.Builder()
    assert builder.finish(builder.relu(builder.input((2,)))).metadata is None
    assert nnexec.load(write_graphs(NEGATE)).metadata is None


def test_files_may_come_without_metadata():
    found = nnexec.load(zipped({"words": b"a"}, write_graphs(NEGATE))).metadata
    assert (found.name, found.files, found.outputs[0].labels) == ("", {"words": b"a"}, ())


def test_it_is_pickled():
    model = nnexec.load(labelled(b"a\nb\nc"))
    assert pickle.loads(pickle.dumps(model)).metadata.outputs[0].labels == ("a", "b", "c")


@pytest.mark.parametrize(
    "content", [b"a\n\n\xc3\xa9\n", b"\xef\xbb\xbfa\r\n\r\n\xc3\xa9\r\n\r\n", b"a \r \r\xc3\xa9"]
)
def test_a_label_s_row_is_its_class(content):
    assert nnexec.load(labelled(content)).metadata.outputs[0].labels == ("a", "", "é")


def test_names_are_never_paths(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("x\ny\nz")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    files = {"../evil": b"1", str(tmp_path / "worse"): b"2"}
    content = described(NEGATE, files, outputs=[about(labels="../secret")])
    found = damaged(content, "'../secret' is not among the packed files")
    assert (found.files, found.outputs[0].labels) == (files, ())
    assert (sorted(os.listdir(tmp_path)), os.listdir()) == (["secret", "work"], [])


def test_packed_files_have_a_limit():
    content = described(NEGATE, {"a": bytes(6), "b": bytes(6), "c": bytes(4)})
    cause = "'b' is left out: with it, the packed files take 12 bytes; the limit is 10"
    found = damaged(content, cause, limits=nnexec.Limits(packed_file_bytes=10))
    assert list(found.files) == ["a", "c"]


@pytest.mark.parametrize(
    ("method", "stated", "cause"),
    [
        (zipfile.ZIP_DEFLATED, None, "the limit is 67108864 (Limits.packed_file_bytes)"),
        (zipfile.ZIP_DEFLATED, 10, "Bad CRC"),
        (zipfile.ZIP_BZIP2, 10, "neither stored nor deflated"),
    ],
)
def test_a_bomb_is_not_inflated(method, stated, cause):
    size = 2**26 + 1
    content = zipped({"bomb": bytes(size)}, write_graphs(NEGATE, metadata=metadata()), method)
    if stated:
        content = content.replace(size.to_bytes(4, "little"), stated.to_bytes(4, "little"))
    damaged(content, cause)  # once for its imports
    tracemalloc.start()
    try:
        assert damaged(content, cause).files == {}
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_a_fault_loses_only_its_part():
    image = about("image", "image", mean=1, std=0)
    found = damaged(labelled(b"a\nb\nc", inputs=[image]), "normalization of input 0 is ignored")
    assert (found.inputs[0].content, found.inputs[0].mean) == ("image", ())
    assert found.outputs[0].labels == ("a", "b", "c")

    found = damaged(labelled(b"a\nb\nc", inputs=[image] * 2), "it describes 2, but there are 1")
    assert (found.inputs[0].name, len(found.outputs[0].labels)) == ("", 3)

    found = damaged(labelled(b"\xff", inputs=[about(mean=2)]), "'labels' is not UTF-8 text")
    assert (found.inputs[0].mean, found.files) == ((2,), {"labels": b"\xff"})

    assert damaged(labelled(b"a")[:-10], "'labels' is not among the packed files").name == "net"
    damaged(labelled(b"\n" * 2**20 + b"a"), "more than 1048576 rows")
    boxes = about("boxes", "boxes", box=([0, 1, 1, 9], 1, 0))
    assert not damaged(described(NEGATE, outputs=[boxes]), "0 to 3").outputs[0].box_format
    assert damaged(write_graphs(NEGATE, metadata=metadata()[:12]), "truncated or corrupt") is None


WHOLE = metadata(
    [about("in", "audio", mean=[1], rate=8000)],
    [about("out", "boxes", labels="labels", box=([1, 0, 3, 2], 1, 0))],
)
CHANGES = st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 255)), min_size=1, max_size=4)


def changed(content, changes, start=0):
    content = bytearray(content)
    for position, value in changes:
        content[start + position % (len(content) - start)] = value
    return bytes(content)


@settings(max_examples=settings().max_examples * 10)
@given(CHANGES, st.booleans(), st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))
def test_any_damage_is_at_most_a_warning(changes, in_archive, method):
    bare = write_graphs(NEGATE, metadata=WHOLE if in_archive else changed(WHOLE, changes))
    content = zipped({"labels": b"a\nb\nc"}, bare, method)
    model = nnexec.load(changed(content, changes, len(bare)) if in_archive else content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nnexec.MetadataWarning)
        found = model.metadata
    assert found is None or (len(found.inputs), len(found.outputs)) == (1, 1)
