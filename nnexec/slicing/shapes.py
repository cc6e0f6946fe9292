"""What is known of a subgraph's shapes and nodes without running it, or supporting all of it."""

from dataclasses import dataclass, field

from nnexec.errors import NnexecError
from nnexec.graph import DeclaredShape, Dialect, Lifetime, Operation, Subgraph
from nnexec.ops.definitions.control import CALLS
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.resolution import Resolver, Tensors, constant_tensors
from nnexec.ops.validation import data_inputs, file_form, operation_lack


@dataclass
class Outline:
    """`nodes` and `faults` are by operation. One whose shapes wait for a run is in neither."""

    subgraph: Subgraph
    tensors: Tensors
    nodes: dict[int, list[AnyNode]] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    guessed: set[int] = field(default_factory=set)  # shapes that rest on a file's hints

    def shape(self, index: int) -> DeclaredShape:
        if index in self.tensors:
            return self.tensors[index].shape
        return None if index in self.guessed else self.subgraph.operands[index].shape

    def macs(self, position: int) -> int:
        return sum(node.macs for node in self.nodes.get(position, ()))


def _fault(subgraph: Subgraph, operation: Operation) -> str | None:
    """A file with anything that we do not support has not had its wiring checked."""
    form, lack = file_form(operation.type), operation_lack(subgraph, operation)
    if form is None or lack:
        return f"nnexec does not run {lack}"
    if not form.accepts_count(len(data_inputs(subgraph, operation, form))):
        return "it has the wrong number of inputs"
    return None if operation.outputs else "NNAPI has no operation without outputs"


def outline(subgraph: Subgraph, dialect: Dialect) -> Outline:
    """Follows the declared inputs' shapes. Where that fails, it goes on from declared shapes."""
    operands, is_file = subgraph.operands, dialect is Dialect.LITERT
    found = Outline(subgraph, constant_tensors(operands))
    tensors = found.tensors
    omitted = {k for k, each in enumerate(operands) if each.lifetime is Lifetime.NO_VALUE}
    for index, operand in enumerate(operands):
        if operand.is_fixed and index not in tensors and index not in omitted:
            tensors[index] = Tensor(index, operand, operand.fixed_shape)
    for position, operation in enumerate(subgraph.operations):
        if is_file and (fault := _fault(subgraph, operation)):
            found.faults[position] = fault
            continue
        resolver = Resolver(operands, position, operation, dialect)
        is_guess = not found.guessed.isdisjoint(operation.inputs)
        is_known = all(index in tensors or index in omitted for index in operation.inputs)
        if is_known and not resolver.entry.data_dependent and not resolver.needed_values(tensors):
            try:
                found.nodes[position] = resolver.resolve(tensors)
            except NnexecError as error:
                if not is_guess:
                    found.faults[position] = str(error).removeprefix(f"{resolver}: ")
        elif operation.type not in CALLS:
            is_guess = True
        if is_guess and is_file:
            found.guessed.update(operation.outputs)
            for index in () if position in found.nodes else operation.outputs:
                if not operands[index].shape:  # which is also how a file stores an unknown rank
                    tensors.pop(index, None)
    return found
