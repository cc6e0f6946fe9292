"""One signature of a `CompiledModel`: its present shapes, and its runs from buffers to buffers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from nnexec._kernels.call import TensorBuffer as Value
from nnexec.errors import NnexecError
from nnexec.graph import Operand, Shape, SignatureDef
from nnexec.litert.engine import Engine
from nnexec.litert.errors import InterpreterError
from nnexec.litert.tensor_buffer import TensorBuffer
from nnexec.litert.tensors import Tensors

Role = Literal["input", "output"]


class Signature:
    """`_tensors` keeps the shapes. The values are in the caller's buffers."""

    def __init__(self, engine: Engine, key: str, entry: SignatureDef) -> None:
        self._engine, self.key = engine, key
        graph = engine.model.subgraphs[entry.subgraph]
        self.ends: dict[Role, Mapping[str, int]] = {
            "input": _in_order(entry.inputs, graph.inputs),
            "output": _in_order(entry.outputs, graph.outputs),
        }
        self._tensors = Tensors(engine, entry.subgraph)
        self._operands = self._tensors.operands
        self._shapes = {index: self._tensors.shape(index) for index in self._tensors.inputs}
        self._positions = {index: k for k, index in enumerate(self._tensors.inputs)}

    def name_at(self, role: Role, position: int) -> str:
        names = list(self.ends[role])
        if not 0 <= position < len(names):
            raise InterpreterError(
                f"{role.title()} index out of range: {position}, "
                f"and signature {self.key!r} has {len(names)}"
            )
        return names[position]

    def details(self, role: Role, name: str) -> dict[str, Any]:
        index, operand = self._find(role, name)
        dtype = "unknown" if _is_unfit(operand) else operand.dtype.name
        shape = list(self._tensors.shape(index))
        return {"name": operand.name, "index": index, "dtype": dtype, "shape": shape}

    def requirements(self, role: Role, name: str) -> dict[str, Any]:
        index, operand = self._find(role, name)
        size = math.prod(self._tensors.shape(index)) * operand.dtype.itemsize
        return {"buffer_size": size, "supported_types": [1]}  # LiteRT's code for host memory

    def new_buffer(self, role: Role, name: str) -> TensorBuffer:
        index, operand = self._find(role, name)
        if _is_unfit(operand):
            raise self._refusal(role, name, f"no buffer holds {operand.label}; use an Interpreter")
        return TensorBuffer(self._tensors.zeros(index))

    def resize(self, name: str, shape: Shape, strict: bool) -> None:
        index, _ = self._find("input", name)
        try:
            self._tensors.resize(index, shape, strict)
        except InterpreterError as error:
            cause = f"New shape is not compatible with current shape: {error}"
            raise self._refusal("input", name, cause) from None
        self._shapes[index] = shape

    def run(self, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> None:
        self._check("input", inputs)
        self._check("output", outputs)
        values, written = self._gather(inputs), set(outputs)
        # A buffer that is both an input and an output, as a decoder's cache, is updated in place.
        donors = {
            self._positions[index]: buffer
            for index, buffer in zip(self.ends["input"].values(), inputs, strict=True)
            if buffer in written and buffer._value is values[self._positions[index]]
        }
        for buffer in outputs:  # so that its old value's memory can be used again
            buffer._value = None
        try:
            positions, results = self._engine.run(self._tensors.number, values, None, set(donors))
        except BaseException:
            for position, buffer in donors.items():
                buffer._value = values[position]
            raise
        for (name, index), buffer in zip(self.ends["output"].items(), outputs, strict=True):
            value = results[positions[index]]
            if buffer._host is not None and value.form.nbytes > buffer._nbytes:
                cause = f"it came out with shape {list(value.shape)}, too large for its array"
                raise self._refusal("output", name, cause)
            buffer._receive(value)

    def _check(self, role: Role, buffers: Sequence[TensorBuffer]) -> None:
        ends = self.ends[role]
        if len(buffers) != len(ends):
            raise InterpreterError(
                f"{role.title()} buffer size mismatch: signature {self.key!r} has the {role}s "
                f"{list(ends)}, but is given {len(buffers)} buffers"
            )
        for (name, index), buffer in zip(ends.items(), buffers, strict=True):
            if not isinstance(buffer, TensorBuffer):
                raise self._refusal(role, name, f"it is given {type(buffer)}, not a TensorBuffer")
            buffer._require_alive()
            operand = self._operands[index]
            if buffer._dtype != operand.dtype or operand.bits:
                cause = f"it is {operand.label}, but its buffer holds {buffer._dtype}"
                raise self._refusal(role, name, cause)
            if role == "output":
                buffer._check_writable()

    def _gather(self, buffers: Sequence[TensorBuffer]) -> list[Value]:
        """In the subgraph's order. As in LiteRT, an input takes the shape of its buffer."""
        given = {}
        for (name, index), buffer in zip(self.ends["input"].items(), buffers, strict=True):
            shape, own = self._shapes[index], buffer._shape
            if own != shape and (len(own) == len(shape) or math.prod(own) != math.prod(shape)):
                self.resize(name, shape := own, strict=True)
            given[index] = buffer._as_input(shape)
        self._tensors.allocate()
        return [given[k] if k in given else self._tensors.zeros(k) for k in self._tensors.inputs]

    def _find(self, role: Role, name: str) -> tuple[int, Operand]:
        if name not in self.ends[role]:
            known = list(self.ends[role])
            raise InterpreterError(f"signature {self.key!r} has no {role} {name!r}, but {known}")
        if role == "output":  # only they need a plan, and the stored shapes may have none
            self._tensors.allocate()
        index = self.ends[role][name]
        return index, self._operands[index]

    def _refusal(self, role: Role, name: str, cause: str) -> NnexecError:
        return InterpreterError(f"{role} {name!r} of signature {self.key!r}: {cause}")


def _in_order(named: Mapping[str, int], indices: Sequence[int]) -> dict[str, int]:
    """This interface has the subgraph's order, and not the signature's."""
    positions = {index: position for position, index in enumerate(indices)}
    return dict(sorted(named.items(), key=lambda pair: positions.get(pair[1], len(indices))))


def _is_unfit(operand: Operand) -> bool:
    """Strings have no size, and LiteRT would pack int4."""
    return bool(operand.bits or operand.dtype.hasobject)
