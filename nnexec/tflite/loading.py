"""Opens a .tflite file."""

import errno
import os
import stat
import time
from collections.abc import Mapping
from functools import cached_property

from nnexec.errors import InputError, ModelError, guard_memory, out_of_memory
from nnexec.graph import Model, Operand, SignatureDef, Subgraph
from nnexec.graph.model import Source
from nnexec.memory.mapping import MappedFile
from nnexec.ops.limits import Limits, given_limits
from nnexec.tflite.outline import Outline, reading

_CLOCK_TICK_NS = 50_000_000  # more than that of any file system that keeps parts of seconds


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    limits: Limits | None = None,
    mapped: bool = False,
) -> Model:
    """Reads a .tflite model, from a path or from its bytes, into memory that it owns.

    If `mapped`, it maps the file instead, and reads each part when that is needed. The file must
    then not change while the model or a compilation of it is in use.
    """
    name, found = read_source(source, mapped)
    return (MappedModel.open if mapped else _read_whole)(name, found, given_limits(limits))


def _read_whole(name: str, source: Source, limits: Limits) -> Model:
    with reading(name):
        from nnexec.tflite.reader import read_model  # it imports every operation

    return read_model(name, source, limits)


class MappedModel(Model):
    """Reads its subgraphs when they are first wanted, which they are not with a warm cache."""

    _outline: Outline
    _limits: Limits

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
def read_source(source: object, mapped: bool = False) -> tuple[str, Source]:
    """Also gives the name that messages use for it."""
    if isinstance(source, bytes | bytearray | memoryview):
        return "<bytes>", Source(bytes(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a model comes from a path or from bytes, not {type(source).__name__}")
    name = os.fsdecode(source)
    try:
        return name, _read_file(name, mapped)
    except (ModelError, MemoryError, OSError, ValueError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOMEM:
            raise out_of_memory()._within(name) from None
        raise ModelError(f"{name}: {getattr(error, 'strerror', error)}") from None


def _read_file(path: str, mapped: bool) -> Source:
    mode = os.stat(path).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISFIFO(mode)):
        kind = "a folder" if stat.S_ISDIR(mode) else "a device"
        raise ModelError(f"it is {kind}, not a .tflite file")
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        stamp = _stamp(status)
        can_map = mapped and stat.S_ISREG(status.st_mode) and status.st_size
        content = MappedFile.of(file.fileno()) if can_map else file.read()
        return Source(content, stamp if stamp == _stamp(os.fstat(file.fileno())) else None)


def _stamp(status: os.stat_result) -> tuple[int, ...] | None:
    """None if other content could have the same: the file changed within this tick of the clock, or
    its times are whole seconds, as on FAT and in images that are built to be reproducible."""
    changed = status.st_ctime_ns
    is_settled = changed + _CLOCK_TICK_NS < time.time_ns() and changed % 10**9
    if is_settled and stat.S_ISREG(status.st_mode):
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, changed
    return None
