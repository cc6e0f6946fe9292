"""Operations, subgraphs and models."""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from nnexec.frozen import dataclass
from nnexec.graph.operand import Operand

if TYPE_CHECKING:
    from mmap import mmap

    from nnexec.graph.metadata import Metadata


class Dialect(Enum):
    """The rules that a model is validated by. Neither set contains the other."""

    NNAPI = auto()
    LITERT = auto()


@dataclass(frozen=True)
class Operation:
    """Reads and writes operands by index. Parameters, such as strides, are operands too."""

    type: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    intermediates: tuple[int, ...] = ()  # they hold no data, only an integer LSTM's inner scales
    from_file: bool = False  # in a slice of a file, it keeps the file's roundings, ties and NaNs


@dataclass(frozen=True, eq=False)
class Subgraph:
    operands: tuple[Operand, ...]
    operations: tuple[Operation, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""
    skipped: frozenset[int] = frozenset()  # the positions of operations that never run

    def running(self) -> list[tuple[int, Operation]]:
        """The other operations, each with its position."""
        return [(k, each) for k, each in enumerate(self.operations) if k not in self.skipped]


@dataclass(frozen=True)
class SignatureDef:
    """One of a file's signatures: a subgraph, and names for operands of it, in the file's order."""

    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


class Source(NamedTuple):
    """What a model was made from, by which the compilation cache knows it."""

    content: "bytes | mmap"
    stamp: tuple[int, ...] | None = None  # of its file; no other content ever has the same
    variant: str = ""  # how the model differs from the one in the file


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A network. Subgraph 0 is the main one.

    `relaxed` allows float32 to be computed with float16's range and precision.
    """

    name: str
    subgraphs: tuple[Subgraph, ...]
    dialect: Dialect = Dialect.LITERT
    relaxed: bool = False
    signatures: Mapping[str, SignatureDef] = {}  # of which each model gets a copy
    _source: ClassVar[Source | None] = None  # no field, so that a changed copy has none

    def _made_from(self, source: Source) -> "Model":
        vars(self)["_source"] = source
        return self

    def _learn_ends(self, inputs: tuple[Operand, ...], outputs: tuple[Operand, ...]) -> None:
        """For a model that would have to read its file to find them."""

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.name, self.subgraphs, self.dialect, self.relaxed, self.signatures
        return Model, fields, {"metadata": self.metadata}

    @cached_property
    def metadata(self) -> "Metadata | None":
        """Only a file has any."""
        return None

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(self.main.operands[index] for index in self.main.inputs)

    @property
    def outputs(self) -> tuple[Operand, ...]:
        return tuple(self.main.operands[index] for index in self.main.outputs)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {len(self.main.operations)} operations>"
