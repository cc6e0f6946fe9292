"""What a file says outside its subgraphs. Reading this much is quick, and imports no operation."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from mmap import mmap

from nnexec._kernels.call import DefaultFloats
from nnexec.errors import ModelError, NnexecError, naming
from nnexec.graph import Array, SignatureDef
from nnexec.ops.limits import Limits, check_counts
from nnexec.tflite.flatbuffer import File, Table
from nnexec.tflite.identifiers import HEAD_BYTES, check_identifier

_SCHEMA_VERSION = 3


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Has every failure name the file."""
    try:
        with naming(name), DefaultFloats():  # or a subnormal scale might count as 0
            yield
    except NnexecError:  # which may be a ValueError too
        raise
    except (struct.error, IndexError, TypeError, ValueError) as error:
        raise ModelError(f"{name}: the file is truncated or corrupt") from error


def buffer_data(buffer: Table) -> Array | None:
    start, size = buffer.extent("data")
    if not size:
        start, size = buffer.offset, buffer.size
        if start <= 1:
            return None
    return buffer.file.span(start, size)


class Outline:
    def __init__(self, content: bytes | mmap, limits: Limits) -> None:
        check_identifier(content[:HEAD_BYTES])
        self.file = File(content)
        self.root = root = self.file.root()
        if root.version != _SCHEMA_VERSION:
            raise ModelError(f"its schema version is {root.version}, not {_SCHEMA_VERSION}")
        self.graphs: list[Table] = root.subgraphs
        if not self.graphs:
            raise ModelError("it has no subgraph")
        self._tensor_counts = [graph.extent("tensors")[1] for graph in self.graphs]
        operators = sum(graph.extent("operators")[1] for graph in self.graphs)
        check_counts(sum(self._tensor_counts), operators, limits)

    def signatures(self) -> dict[str, SignatureDef]:
        return dict(_read_signature(each, self._tensor_counts) for each in self.root.signature_defs)

    def check_length(self) -> None:
        """Finds a truncated file without reading it all, by what writers put at its end: the
        operator codes, or the data of the first or the last buffer."""
        for code in self.root.operator_codes:
            code.extent("custom_code")
            _ = code.deprecated_builtin_code, code.version, code.builtin_code
        indices = range(1, self.root.extent("buffers")[1])
        for order in indices, reversed(indices):
            for index in order:
                if buffer_data(self.root.item("buffers", index)) is not None:
                    break


def _read_signature(stored: Table, tensor_counts: list[int]) -> tuple[str, SignatureDef]:
    key, subgraph = stored.text("signature_key"), stored.subgraph_index
    if subgraph >= len(tensor_counts):
        raise ModelError(f"signature {key!r} names subgraph {subgraph}, of {len(tensor_counts)}")
    inputs, outputs = (
        {pair.text("name"): pair.tensor_index for pair in pairs}
        for pairs in (stored.inputs, stored.outputs)
    )
    for index in *inputs.values(), *outputs.values():
        if index >= tensor_counts[subgraph]:
            raise ModelError(
                f"signature {key!r} names tensor {index}, of {tensor_counts[subgraph]}"
            )
    return key, SignatureDef(subgraph, inputs, outputs)
