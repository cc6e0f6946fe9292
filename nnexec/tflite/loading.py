"""Opens a .tflite file."""

import errno
import io
import os
import stat
import time
from collections.abc import Mapping
from functools import cached_property

from nnexec.errors import InputError, ModelError, UnsupportedError, guard_memory, out_of_memory
from nnexec.graph import Model, Operand, SignatureDef, Subgraph
from nnexec.graph.model import Source
from nnexec.memory.mapping import MappedFile
from nnexec.ops.limits import Limits, given_limits
from nnexec.tflite.file_model import FileModel
from nnexec.tflite.identifiers import HEAD_BYTES, is_bundle
from nnexec.tflite.outline import Outline, reading

_CLOCK_TICK_NS = 50_000_000  # more than that of any file system that keeps parts of seconds


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    limits: Limits | None = None,
    mapped: bool = False,
    member: str | None = None,
) -> Model:
    """Reads a .tflite model, from a path or from its bytes, into memory that it owns.

    If `mapped`, it maps the file instead, and reads each part when that is needed. The file must
    then not change while the model or a compilation of it is in use. The file may be a .task or
    .litertlm bundle, and if that holds several models, `member` names one.
    """
    name, found = read_source(source, mapped, member)
    return (MappedModel.open if mapped else _read_whole)(name, found, given_limits(limits))


def _read_whole(name: str, source: Source, limits: Limits) -> Model:
    with reading(name):
        from nnexec.tflite.reader import read_model  # it imports every operation

    return read_model(name, source, limits)


class MappedModel(FileModel):
    """Reads its subgraphs when they are first wanted, which they are not with a warm cache."""

    _outline: Outline

    @staticmethod
    def open(name: str, source: Source, limits: Limits) -> Model:
        with reading(name):
            outline = Outline(source.content, limits)
            outline.check_length()
        model = object.__new__(MappedModel)
        vars(model).update(name=name, _outline=outline, _limits=limits)
        return model._made_from(source)

    @cached_property
    def subgraphs(self) -> tuple[Subgraph, ...]:
        assert self._source
        return _read_whole(self.name, self._source, self._limits).subgraphs

    @cached_property
    def signatures(self) -> Mapping[str, SignatureDef]:
        with reading(self.name):
            return self._outline.signatures()

    @cached_property
    def inputs(self) -> tuple[Operand, ...]:
        return super().inputs

    @cached_property
    def outputs(self) -> tuple[Operand, ...]:
        return super().outputs

    def _learn_ends(self, inputs: tuple[Operand, ...], outputs: tuple[Operand, ...]) -> None:
        if "subgraphs" not in vars(self):
            vars(self).update(inputs=inputs, outputs=outputs)


@guard_memory
def read_source(
    source: object, mapped: bool = False, member: str | None = None
) -> tuple[str, Source]:
    """Also gives the name that messages use for it."""
    if not isinstance(source, bytes | bytearray | memoryview | str | os.PathLike):
        raise InputError(f"a model comes from a path or from bytes, not {type(source).__name__}")
    if not isinstance(member, str | None):
        raise InputError(f"member must be a name, not {member!r}")
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "<bytes>"
    try:
        if isinstance(source, str | os.PathLike):
            inner, found = _read_file(name, mapped, member)
        else:
            inner, found = _read_bytes(bytes(source), member)
    except UnsupportedError as error:
        raise error._within(name) from None
    except (ModelError, MemoryError, OSError, ValueError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOMEM:
            raise out_of_memory()._within(name) from None
        raise ModelError(f"{name}: {getattr(error, 'strerror', error)}") from None
    return name if inner is None else f"{name}[{inner}]", found


def _read_file(path: str, mapped: bool, member: str | None) -> tuple[str | None, Source]:
    """Also gives the model's name within a bundle."""
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        kind = "a folder" if stat.S_ISDIR(mode) else "a device"
        raise ModelError(f"it is {kind}, not a .tflite file")
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            return _read_bytes(file.read(), member)
        inner, stamp = None, _stamp(status)
        if _must_open(os.pread(file.fileno(), HEAD_BYTES, 0), member):
            from nnexec.tflite.bundles import read_bundle

            inner, position, content = read_bundle(file, member, mapped)
            found = Source(content, stamp and (*stamp, position))
        else:
            found = Source(MappedFile.of(file.fileno()) if mapped else file.read(), stamp)
        return inner, found if stamp == _stamp(os.fstat(file.fileno())) else Source(found.content)


def _read_bytes(content: bytes, member: str | None) -> tuple[str | None, Source]:
    if not _must_open(content[:HEAD_BYTES], member):
        return None, Source(content)
    from nnexec.tflite.bundles import read_bundle

    inner, _, found = read_bundle(io.BytesIO(content), member, may_map=False)
    return inner, Source(found)


def _must_open(head: bytes, member: str | None) -> bool:
    if member is not None and not is_bundle(head):
        raise ModelError(f"it is no bundle, so it has no member {member!r}")
    return is_bundle(head)


def _stamp(status: os.stat_result) -> tuple[int, ...] | None:
    """None if other content could have the same: the file changed within this tick of the clock, or
    its times are whole seconds, as on FAT and in images that are built to be reproducible."""
    changed = status.st_ctime_ns
    is_settled = changed + _CLOCK_TICK_NS < time.time_ns() and changed % 10**9
    if is_settled and stat.S_ISREG(status.st_mode):
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, changed
    return None
