"""Writes what lies around a model: TFLite Metadata, packed files and bundles.

A table is a dict from the numbers that its schema gives its fields.
"""

import io
import struct
import zipfile

import flatbuffers
import numpy as np

from tests.support.writer import write_graphs

_CONTENTS = {"feature": 1, "image": 2, "boxes": 3, "audio": 4}


def _built(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_built(builder, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    given = {number: each for number, each in value.items() if each is not None}
    offsets = {k: _built(builder, v) for k, v in given.items() if not isinstance(v, np.integer)}
    builder.StartObject(max(given, default=-1) + 1)
    for number, each in given.items():
        if number in offsets:
            builder.PrependUOffsetTRelativeSlot(number, offsets[number], 0)
        else:
            getattr(builder, f"Prepend{each.dtype.name.title()}Slot")(number, int(each), None)
    return builder.EndObject()


def flatbuffer(table, identifier=None):
    builder = flatbuffers.Builder()
    builder.Finish(_built(builder, table), identifier)
    return bytes(builder.Output())


def about(name=None, content=None, *, mean=None, std=1, labels=None, rate=0, channels=0, box=None):
    """One tensor's metadata. `box` is the order of its numbers, its type and its coordinates'."""
    properties = {}
    if content == "audio":
        properties = {0: np.uint32(rate), 1: np.uint32(channels)}
    elif box:
        properties = {0: np.uint32(box[0]), 1: np.int8(box[1]), 2: np.int8(box[2])}
    normalization = {0: np.float32(mean).reshape(-1), 1: np.float32(std).reshape(-1)}
    return {
        0: name,
        3: content and {0: np.uint8(_CONTENTS[content]), 1: properties},
        4: None if mean is None else [{0: np.uint8(1), 1: normalization}],
        6: labels and [{0: "readme", 2: np.int8(1)}, {0: labels, 2: np.int8(2)}],
    }


def metadata(inputs=(), outputs=(), name="net"):
    return flatbuffer({0: name, 3: [{2: [*inputs], 3: [*outputs]}]}, b"M001")


def zipped(files, before=b"", method=zipfile.ZIP_STORED):
    stream = io.BytesIO(before)
    with zipfile.ZipFile(stream, "a", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def described(graph, files=None, **fields):
    content = write_graphs(graph, metadata=metadata(**fields))
    return zipped(files, content) if files else content


def litertlm(*sections, version=1, block=2**14):
    """Each section is its content, its `model_type` or None, and the code of its data's type."""
    objects, body = [], b""
    for content, model_type, code in sections:
        start = block + len(body)
        pairs = [{0: "model_type", 1: np.uint8(9), 2: {0: model_type}}] if model_type else None
        ends = {1: np.uint64(start), 2: np.uint64(start + len(content))}
        objects.append({0: pairs, **ends, 3: np.uint8(code)})
        body += content + bytes(-len(content) % block)
    table = flatbuffer({1: {0: objects}})
    header = struct.pack("<8sI12xQ", b"LITERTLM", version, 32 + len(table))
    return (header + table).ljust(block, b"\0") + body
