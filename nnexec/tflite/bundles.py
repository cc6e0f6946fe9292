"""Finds a model in a bundle: a MediaPipe `.task` file, which is a zip archive, or a `.litertlm`."""

import io
import mmap
import struct
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from nnexec.errors import ModelError, UnsupportedError
from nnexec.memory.mapping import MappedFile
from nnexec.tflite.archives import read_member, unzipping
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.identifiers import HEAD_BYTES, LITERTLM, is_model, is_zip

_LITERTLM_HEADER = struct.Struct("<8sI12xQ")  # the magic, the major version, the table's end
_TFLITE_SECTION, _STRING_VALUE = 3, 9
_MAX_DEPTH = 4  # of bundles in bundles; MediaPipe's gesture recognizer has 2
_MOST_LISTED = 20


class Member(NamedTuple):
    name: str
    read: Callable[[], bytes | mmap.mmap]


def read_bundle(
    file: IO[bytes], wanted: str | None, may_map: bool
) -> tuple[str, int, bytes | mmap.mmap]:
    """The name, the position and the content of the model that is wanted, or of the only one."""

    def pick(members: list[Member]) -> tuple[str, int, bytes | mmap.mmap]:
        position = _choose([each.name for each in members], wanted)
        return members[position].name, position, members[position].read()

    size = file.seek(0, io.SEEK_END)
    if _read_at(file, 0, len(LITERTLM)) == LITERTLM:
        return pick(_sections(file, size, may_map))
    with unzipping("it is a zip archive, which"):
        return pick(list(_Unzipper(size).models(file, "", 1)))


def _choose(names: list[str], wanted: str | None) -> int:
    if wanted in names:
        return names.index(wanted)
    if wanted is None and len(names) == 1:
        return 0
    if not names:
        raise ModelError("it is a zip archive or a bundle, and holds no .tflite model")
    listing = ", ".join(map(repr, names[:_MOST_LISTED])) + ", ..." * (len(names) > _MOST_LISTED)
    if wanted is None:
        raise ModelError(
            f"it holds several models, so choose one with member= or --member: {listing}"
        )
    raise ModelError(f"it has no model {wanted!r}, but {listing}")


def _read_at(file: IO[bytes], start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


class _Unzipper:
    """Members may be deflated, and may overlap, so all that it reads has one allowance."""

    def __init__(self, size: int) -> None:
        self._limit = self._bytes_left = 8 * size + 2**26

    def models(self, file: IO[bytes], prefix: str, depth: int) -> Iterator[Member]:
        if depth > _MAX_DEPTH:
            raise UnsupportedError(f"its bundles are nested more than {_MAX_DEPTH} deep")
        archive = zipfile.ZipFile(file)
        for member in archive.infolist():
            name, head = prefix + member.filename, read_member(archive, member, HEAD_BYTES)
            if is_model(head):
                yield Member(name, partial(self._read, archive, member))
            elif is_zip(head):
                yield from self.models(
                    io.BytesIO(self._read(archive, member)), f"{name}/", depth + 1
                )

    def _read(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
        self._bytes_left -= member.file_size
        if self._bytes_left < 0:
            raise UnsupportedError(f"its members expand to over {self._limit} bytes")
        return read_member(archive, member)


def _sections(file: IO[bytes], size: int, may_map: bool) -> list[Member]:
    """Each is named by its type, such as "tf_lite_prefill_decode"."""

    def read(start: int, end: int) -> bytes | mmap.mmap:
        if not start < end <= size:
            raise ModelError("its model lies past the end of the file, which is truncated")
        if may_map and start % mmap.ALLOCATIONGRANULARITY == 0:
            return MappedFile.of(file.fileno(), offset=start, length=end - start)
        return _read_at(file, start, end - start)

    members: dict[str, Member] = {}
    try:
        _, version, end = _LITERTLM_HEADER.unpack(_read_at(file, 0, _LITERTLM_HEADER.size))
        if version != 1:
            raise UnsupportedError(f"it is a .litertlm file of version {version}, not 1")
        table = file.read(min(max(end - _LITERTLM_HEADER.size, 0), size))
        listed = File(table).root("LiteRTLMMetaData").section_metadata
        for position, section in enumerate(listed.objects if listed else ()):
            if section.data_type == _TFLITE_SECTION:
                name = _model_type(section) or "section"
                while name in members or name == "section":
                    name += f"_{position}"
                members[name] = Member(
                    name, partial(read, section.begin_offset, section.end_offset)
                )
    except struct.error:
        raise ModelError("it is a .litertlm file, but is truncated or corrupt") from None
    return list(members.values())


def _model_type(section: Table) -> str:
    for pair in section.items:
        is_type = pair.text("key") == "model_type" and pair.value_type == _STRING_VALUE
        if is_type and (value := pair.member("value", "StringValue")):
            return str(value.text("value"))
    return ""
