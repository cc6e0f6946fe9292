"""From validated operations to nodes: infers every shape and names every parameter.

A `Resolver` is made once for an operation, and resolves it for any shapes. The caller keeps a dict
of tensors by operand index, which starts as `constant_tensors` and the subgraph's inputs. An
operand that is absent from it is omitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from nnexec.errors import ModelError, NnexecError
from nnexec.graph import Array, Dialect, Lifetime, Operand, Operation, Shape, Subgraph
from nnexec.graph.composite import Origin, name_operation
from nnexec.ops.entry import Arguments, find_entry, require
from nnexec.ops.limits import DEFAULT_LIMITS, Limits, check_tensor
from nnexec.ops.matching import match
from nnexec.ops.node import AnyNode, Arithmetic, Node, Tensor
from nnexec.ops.rules import RULES
from nnexec.ops.signature import FileForm
from nnexec.ops.slots import Slots

Tensors = dict[int, Tensor]

_TO_NHWC = (0, 2, 3, 1)
_TO_NCHW = (0, 3, 1, 2)

_file_slots = lru_cache(256)(FileForm.slots)


def format_shape(shape: Sequence[int | None] | None) -> str:
    return "of unknown rank" if shape is None else str(list(shape)).replace("None", "?")


def _permuted(shape: Shape, permutation: tuple[int, ...]) -> Shape:
    return tuple(shape[axis] for axis in permutation)


def _in_nhwc(image: Tensor) -> Tensor:
    """It keeps the operand's index and name, for messages."""
    shape = _permuted(image.shape, _TO_NHWC)
    operand = replace(image.operand, shape=shape, lifetime=Lifetime.TEMPORARY_VARIABLE, value=None)
    return Tensor(image.index, operand, shape)


class Resolver:
    def __init__(
        self,
        operands: Sequence[Operand],
        position: int,
        operation: Operation,
        dialect: Dialect,
        arithmetic: Arithmetic = Arithmetic.LITERT,
        limits: Limits = DEFAULT_LIMITS,
        origin: Origin | None = None,
    ) -> None:
        self._arithmetic, self._limits = arithmetic, limits
        self.position, self.operation, self.origin = position, operation, origin
        entry = find_entry(operation.type)
        assert entry is not None
        self.entry = entry
        self._operands = operands
        self._is_nnapi, self._rules = dialect is Dialect.NNAPI, RULES[dialect]
        self._output_slots: Slots = ()
        self._defaults: dict[str, Tensor] = {}
        if self._is_nnapi:
            signature, self.slots, self._output_slots, _ = match(operands, operation)
            self._defaults = signature.defaults
        else:
            self.slots = _file_slots(self.entry.file_form, len(operation.inputs))

    def __repr__(self) -> str:
        return name_operation(self.position, self.operation.type, self.origin)

    def node(
        self, kind: str, params: object, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> AnyNode:
        """One that does some of the operation's work, though its rule did not ask for it."""
        return Node(self.position, kind, params, (*inputs,), (*outputs,), origin=self.origin)

    def needed_values(self, tensors: Tensors) -> list[int]:
        """The operands whose tensors lack a `value` that the shapes depend on."""
        return [
            index
            for slot, index in zip(self.slots, self.operation.inputs, strict=True)
            if (self.entry.data_dependent or not slot.is_data)
            and index in tensors
            and tensors[index].value is None
            and self._operands[index].lifetime is not Lifetime.SUBGRAPH
        ]

    def resolve(self, tensors: Tensors) -> list[AnyNode]:
        """The operation's nodes, in order. Its outputs join `tensors`.

        If the entry is `data_dependent`, the last node's outputs have the right types and no real
        shapes. The caller evaluates the nodes and hands the results to `settle`.
        """
        try:
            return self._resolve(tensors)
        except NnexecError as error:
            raise type(error)(f"{self}: {error}") from None

    def settle(self, tensors: Tensors, results: Sequence[Array]) -> None:
        """Makes the outputs of a data-dependent operation, with `results` as their values."""
        try:
            outputs = self._outputs([result.shape for result in results])
        except NnexecError as error:
            raise type(error)(f"{self}: {error}") from None
        for index, tensor, result in zip(self.operation.outputs, outputs, results, strict=True):
            tensor.value = result
            tensors[index] = tensor

    def _resolve(self, tensors: Tensors) -> list[AnyNode]:
        named, names = self._gather(tensors)
        nodes: list[AnyNode] = []
        operands = [self._operands[index] for index in self.operation.outputs]
        settings = self._limits, self._arithmetic
        arguments = Arguments(
            self.operation.type, self._is_nnapi, (), named, operands, (), *settings
        )
        if self.operation.intermediates:
            arguments.intermediates = [self._operands[k] for k in self.operation.intermediates]
        nchw = "nchw" in named and arguments.flag("nchw")
        for slot in self.slots if nchw else ():
            if slot.is_image and (image := named.get(slot.name)):
                named[slot.name] = _in_nhwc(image)
                nodes.append(self._transpose(image, _TO_NHWC, named[slot.name]))
        arguments.data = [named[name] for name in names]
        params, shapes, macs, kind, inputs = self.entry.rule(arguments)

        after = []
        if shapes is None:
            results = list(map(Tensor, self.operation.outputs, operands, [(0,)] * len(operands)))
        else:
            require(
                len(shapes) == len(operands), f"it has {len(operands)} outputs, not {len(shapes)}"
            )
            images = [k for k, slot in enumerate(self._output_slots) if nchw and slot.is_image]
            if images:
                shapes = [
                    _permuted(s, _TO_NCHW) if k in images else s for k, s in enumerate(shapes)
                ]
            results = self._outputs(shapes)
            tensors.update(zip(self.operation.outputs, results, strict=True))
            for k in images:
                after.append(self._transpose(_in_nhwc(results[k]), _TO_NCHW, results[k]))
                results[k] = after[-1].input
        data = tuple(arguments.data if inputs is None else inputs)
        kind, labels = kind or self.operation.type, tuple(names) if inputs is None else ()
        node = Node(
            self.position,
            kind,
            params,
            data,
            (*results,),
            macs,
            labels,
            is_nnapi=self._is_nnapi and not self.operation.from_file,
            arithmetic=self._arithmetic,
            origin=self.origin,
        )
        return [*nodes, node, *after]

    def _gather(self, tensors: Tensors) -> tuple[dict[str, Tensor], list[str]]:
        """The inputs by name, and the names of those that are data."""
        named, names = self._defaults.copy(), []
        for slot, index in zip(self.slots, self.operation.inputs, strict=True):
            tensor = tensors.get(index)
            if tensor is None:
                if not slot.optional:
                    raise ModelError(f"its {slot.name}, operand {index}, is omitted but is needed")
                continue
            if slot.ranks and (fault := slot.rank_fault(len(tensor.shape))):
                raise ModelError(f"its {slot.name}, {tensor}, {fault}")
            named[slot.name] = tensor
            if slot.is_data:
                names.append(slot.name)
        return named, names

    def _transpose(self, source: Tensor, permutation: tuple[int, ...], target: Tensor) -> AnyNode:
        return self.node("TRANSPOSE", permutation, [source], [target])

    def _outputs(self, shapes: Sequence[Shape]) -> list[Tensor]:
        outputs = []
        for index, shape in zip(self.operation.outputs, shapes, strict=True):
            tensor = Tensor(index, self._operands[index], shape)
            if self._rules.declared_shapes_bind and not tensor.operand.admits(shape):
                raise ModelError(
                    f"its output, {tensor}, comes out with shape {list(shape)}, "
                    f"but is declared as {format_shape(tensor.operand.shape)}"
                )
            check_tensor(tensor, self._limits)
            outputs.append(tensor)
        return outputs


def resolvers(subgraph: Subgraph, dialect: Dialect) -> list[Resolver]:
    return [
        Resolver(subgraph.operands, position, operation, dialect)
        for position, operation in enumerate(subgraph.operations)
    ]


def _constant_shape(operand: Operand) -> Shape:
    if operand.value is None:
        return ()
    return operand.fixed_shape if operand.bits else operand.value.shape  # it may be packed


def constant_tensors(operands: Sequence[Operand]) -> Tensors:
    """The constants, and the references to subgraphs, which have no value."""
    return {
        index: Tensor(index, operand, _constant_shape(operand))
        for index, operand in enumerate(operands)
        if operand.value is not None or operand.lifetime is Lifetime.SUBGRAPH
    }


@dataclass(frozen=True)
class ResolvedGraph:
    nodes: list[AnyNode]
    tensors: Tensors  # those that get a value


def resolve(subgraph: Subgraph, dialect: Dialect) -> ResolvedGraph:
    """The whole of a subgraph whose shapes follow from its declared inputs."""
    tensors = constant_tensors(subgraph.operands)
    for index in subgraph.inputs:
        operand = subgraph.operands[index]
        tensors[index] = Tensor(index, operand, operand.fixed_shape)
        check_tensor(tensors[index])
    nodes = [node for each in resolvers(subgraph, dialect) for node in each.resolve(tensors)]
    return ResolvedGraph(nodes, tensors)
