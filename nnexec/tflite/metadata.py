"""Reads a file's TFLite Metadata, and the files that are packed after it.

A model runs without either, so a fault in them is a warning, and loses only the part that has it.
"""

import io
import math
import mmap
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, cast

from nnexec.errors import ModelError, UnsupportedError
from nnexec.graph.metadata import BoxFormat, Metadata, TensorMetadata
from nnexec.ops.limits import Limits
from nnexec.tflite.archives import read_member, unzipping
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.outline import buffer_data

_CONTENTS = {1: "feature", 2: "image", 3: "boxes", 4: "audio"}
_BOX_LAYOUTS = {1: "boundaries", 2: "upper_left", 3: "center"}
_NORMALIZATION, _IN_PIXELS = 1, 1
_LABEL_FILES = 2, 3  # for the indices of an axis, and for the values
_MAX_LABELS = 2**20
_TEXTS = "name", "description", "version", "author", "license"


def read_metadata(content: bytes | mmap.mmap, limits: Limits) -> tuple[Metadata | None, list[str]]:
    """None if the file has neither metadata nor packed files. Also gives what was left out."""
    reader = _Reader(content)
    return reader.read(limits), list(dict.fromkeys(reader.faults))


class _Reader:
    def __init__(self, content: bytes | mmap.mmap) -> None:
        self._content, self._model = content, File(content).root()
        self._files: dict[str, bytes] = {}
        self._labels: dict[str, tuple[str, ...]] = {}
        self.faults: list[str] = []

    def read(self, limits: Limits) -> Metadata | None:
        with self._part("its packed files are ignored"):
            self._unpack(limits)
        main, root = self._model.item("subgraphs", 0), None
        texts: Mapping[str, str] = dict.fromkeys(_TEXTS, "")
        ends = {
            role: (TensorMetadata(),) * main.extent(f"{role}s")[1] for role in ("input", "output")
        }
        with self._part("its metadata is ignored"):
            if root := self._root():
                texts = {key: root.text(key) for key in _TEXTS}
                for graph in root.subgraph_metadata[:1]:
                    ends = {role: self._tensors(graph, role, blank) for role, blank in ends.items()}
        if not (root or self._files):
            return None
        return Metadata(**texts, inputs=ends["input"], outputs=ends["output"], files=self._files)

    @contextmanager
    def _part(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except (ModelError, UnsupportedError) as error:
            self.faults.append(f"{outcome}: {error}")
        except struct.error:
            self.faults.append(f"{outcome}: it is truncated or corrupt")

    def _unpack(self, limits: Limits) -> None:
        content = self._content
        # An archive ends with a record that may have 64 KiB of comment after it.
        if content.rfind(b"PK\x05\x06", max(len(content) - 2**16 - 22, 0)) < 0:
            return
        file, total = io.BytesIO(content) if isinstance(content, bytes) else content, 0
        with unzipping("the archive"), zipfile.ZipFile(cast(IO[bytes], file)) as archive:
            for member in archive.infolist():
                with self._part(f"packed file {member.filename!r} is left out"), unzipping("it"):
                    fact = "with it, the packed files take {} bytes"
                    limits._check("packed_file_bytes", total + member.file_size, fact)
                    total += member.file_size
                    self._files[member.filename] = read_member(archive, member)

    def _root(self) -> Table | None:
        for entry in self._model.metadata:
            if entry.text("name") == "TFLITE_METADATA":
                if entry.buffer >= self._model.extent("buffers")[1]:
                    raise ModelError(f"it lies in buffer {entry.buffer}, which does not exist")
                data = buffer_data(self._model.item("buffers", entry.buffer))
                if data is None or data[4:8].tobytes() != b"M001":
                    raise ModelError("it lacks the M001 identifier")
                return File(data.tobytes()).root("ModelMetadata")
        return None

    def _tensors(
        self, graph: Table, role: str, blank: tuple[TensorMetadata, ...]
    ) -> tuple[TensorMetadata, ...]:
        stored = getattr(graph, f"{role}_tensor_metadata")
        if len(stored) == len(blank):
            return tuple(self._tensor(each, f"{role} {k}") for k, each in enumerate(stored))
        if stored:
            self.faults.append(
                f"the metadata of its {role}s is ignored: it describes {len(stored)}, "
                f"but there are {len(blank)}"
            )
        return blank

    def _tensor(self, stored: Table, what: str) -> TensorMetadata:
        tensor = TensorMetadata(stored.text("name"), stored.text("description"))
        with self._part(f"the content of {what} is ignored"):
            tensor = _with_content(tensor, stored.content)
        with self._part(f"the normalization of {what} is ignored"):
            tensor = _with_normalization(tensor, stored.process_units)
        with self._part(f"the labels of {what} are ignored"):
            # Any further files are translations.
            for file in [k for k in stored.associated_files if k.type in _LABEL_FILES][:1]:
                tensor = tensor._replace(labels=self._labels_in(file.text("name")))
        return tensor

    def _labels_in(self, name: str) -> tuple[str, ...]:
        """Any number of tensors may name one file, which is read once even if it is faulty."""
        if name not in self._labels:
            self._labels[name] = ()
            self._labels[name] = self._read_labels(name)
        return self._labels[name]

    def _read_labels(self, name: str) -> tuple[str, ...]:
        """A row's position is its class, so an empty row counts, unless it is at the end."""
        if name not in self._files:
            raise ModelError(f"{name!r} is not among the packed files")
        data = self._files[name].rstrip()
        if max(data.count(b"\n"), data.count(b"\r")) >= _MAX_LABELS:
            raise UnsupportedError(f"{name!r} has more than {_MAX_LABELS} rows")
        try:
            return tuple(row.decode("utf-8-sig").strip() for row in data.splitlines())
        except UnicodeDecodeError:
            raise ModelError(f"{name!r} is not UTF-8 text") from None


def _with_content(tensor: TensorMetadata, content: Table | None) -> TensorMetadata:
    if content is None:
        return tensor
    tensor = tensor._replace(content=_CONTENTS.get(content.content_properties_type, ""))
    if tensor.content == "audio":
        if audio := content.member("content_properties", "AudioProperties"):
            return tensor._replace(sample_rate=audio.sample_rate, channels=audio.channels)
    elif tensor.content == "boxes":
        box = content.member("content_properties", "BoundingBoxProperties")
        if box and box.type in _BOX_LAYOUTS:
            order = box.index or (0, 1, 2, 3)
            if sorted(order) != [0, 1, 2, 3]:
                raise ModelError("the indices of a box's numbers must be 0 to 3, in some order")
            found = BoxFormat(_BOX_LAYOUTS[box.type], order, box.coordinate_type == _IN_PIXELS)
            return tensor._replace(box_format=found)
    return tensor


def _with_normalization(tensor: TensorMetadata, units: list[Table]) -> TensorMetadata:
    for unit in units:
        if unit.options_type == _NORMALIZATION:
            options = unit.member("options", "NormalizationOptions")
            mean, std = (options.mean, options.std) if options else ((), ())
            if not (mean and std and all(std) and all(map(math.isfinite, mean + std))):
                raise ModelError("it needs a finite mean, and a finite std that is not 0")
            return tensor._replace(mean=mean, std=std)
    return tensor
