"""`Interpreter` and `SignatureRunner`, with LiteRT's arguments and exception types."""

import operator
import os
import struct
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from nnexec.errors import InputError, NnexecError, guard_memory, out_of_memory
from nnexec.graph import Array
from nnexec.litert.decompositions import Decompositions
from nnexec.litert.delegates import Delegate, OpResolverType
from nnexec.litert.details import Details, is_float8, operator_details, tensor_details
from nnexec.litert.errors import RegistererError
from nnexec.litert.opening import open_engine
from nnexec.litert.tensors import Tensors


def _bytes_of_float8(array: Array) -> Array:
    return array.view(np.int8) if is_float8(array.dtype) else array


def _as_litert(array: Array) -> Array:
    """As in LiteRT, a tensor of rank 0 comes out as a NumPy scalar, unless it is a string."""
    if array.itemsize == 1:
        array = _bytes_of_float8(array)
    return array if array.ndim or array.dtype.hasobject else array[()]


class Interpreter:
    """Runs a .tflite model. Like LiteRT's, it serves one thread at a time."""

    def __init__(
        self,
        model_path: str | bytes | os.PathLike[Any] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        # A program may have LiteRT's or TensorFlow's own enum, which has the same names.
        resolver = experimental_op_resolver_type
        if not (isinstance(resolver, Enum) and resolver.name in OpResolverType.__members__):
            raise InputError(
                f"Unrecognized passed in op resolver type: {resolver}; it is not an OpResolverType"
            )
        if not isinstance(num_threads, int | None):
            raise InputError(f"type of num_threads should be int, not {type(num_threads).__name__}")
        if num_threads is not None and num_threads < 1:
            raise InputError(f"num_threads should >= 1, not {num_threads}")
        if model_path and model_content:
            raise InputError("Can't both provide `model_path` and `model_content`")
        if not (model_path or model_content):
            raise InputError("`model_path` or `model_content` must be specified.")
        if not (model_path or isinstance(model_content, bytes)):
            raise TypeError(f"model_content must be bytes, not {type(model_content).__name__}")
        self._engine = open_engine(
            os.fsdecode(model_path) if model_path else model_content,
            num_threads,
            experimental_preserve_all_tensors,
            is_reference=resolver.name == "BUILTIN_REF",
        )
        self._subgraphs = [
            Tensors(self._engine, k) for k in range(len(self._engine.model.subgraphs))
        ]
        self._main = self._subgraphs[0]
        self._decompositions = Decompositions(self._engine, self._subgraphs)
        self.experimental_compress_quantization_zero_points = (
            experimental_compress_quantization_zero_points
        )

    @guard_memory
    def allocate_tensors(self) -> None:
        """Plans for the inputs' present shapes. It does nothing if none has changed."""
        self._main.allocate()

    @guard_memory
    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """With `strict`, only the dimensions that are -1 in the shape signature may change."""
        sizes, index = np.array(tensor_size, np.int32), operator.index(input_index)
        if sizes.ndim != 1:
            raise InputError(f"Shape should be 1D instead of {sizes.ndim}: it is {tensor_size!r}")
        self._main.resize(index, tuple(sizes.tolist()), strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value`, which must have the tensor's dtype and shape."""
        try:
            if not self._main.set_plain(tensor_index, value):
                self._main.set(self._main.index(tensor_index), value)
        except MemoryError as error:
            raise out_of_memory(error) from None

    def invoke(self) -> None:
        self._decompositions.last_entry = 0
        try:
            if not self._main.invoke_plain():
                self._main.invoke()
        except (NnexecError, MemoryError) as error:
            raise self._engine.failure(error) from None

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of any tensor's value, as the last run computed it."""
        index = operator.index(tensor_index)
        tensors = self._subgraph(subgraph_index) if subgraph_index else self._main
        try:
            if (array := tensors.get_plain(index)) is None:
                array = self._decompositions.get(tensors.number, tensors.index(index)).copy()
        except MemoryError as error:
            raise out_of_memory(error) from None
        return _as_litert(array)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. Views may be held across any call."""
        return partial(self._view, tensor_index)

    @guard_memory
    def reset_all_variables(self) -> None:
        """Resets variable tensors and resource variables alike."""
        self._engine.reset()
        for tensors in self._subgraphs:
            tensors.forget_variables()

    def num_subgraphs(self) -> int:
        return len(self._subgraphs)

    def get_input_details(self) -> list[Details]:
        return [self._get_tensor_details(index, 0) for index in self._engine.model.main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._get_tensor_details(index, 0) for index in self._engine.model.main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        if not 0 <= operator.index(subgraph_index) < len(self._subgraphs):
            raise InputError(
                f"subgraph_index is out of range: {subgraph_index} for the model, "
                f"which has {len(self._subgraphs)} subgraphs."
            )
        count = self._subgraphs[subgraph_index].count
        return [self._get_tensor_details(index, subgraph_index) for index in range(count)]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: list(names) for side, names in sides.items()}
            for key, sides in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key may be left out if the model has exactly one signature."""
        keys = list(self._engine.model.signatures)
        if signature_key is None and len(keys) != 1:
            raise InputError(
                f"SignatureDef signature_key is None and model has {len(keys)} Signatures. "
                f"None is only allowed when the model has 1 SignatureDef; it has {keys}"
            )
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    # LiteRT's private methods that programs call all the same.

    def _safe_to_run(self) -> bool:
        """Views block nothing here."""
        return True

    @property
    def _interpreter(self) -> NoReturn:
        raise AttributeError("the program wants LiteRT's C++ interpreter, and nnexec has none")

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {
                "inputs": dict(sorted(entry.inputs.items())),
                "outputs": dict(sorted(entry.outputs.items())),
            }
            for key, entry in sorted(self._engine.model.signatures.items())
        }

    @guard_memory
    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        tensors = self._subgraph(int(subgraph_index))
        index = tensors.index(int(tensor_index))
        operand, shape = tensors.operands[index], tensors.shape(index)
        compress = self.experimental_compress_quantization_zero_points
        try:
            return tensor_details(
                self._engine.content, tensors.number, index, operand, shape, compress
            )
        except (struct.error, NnexecError):  # in a field that loading has no need of
            name = self._engine.model.name
            raise InputError(f"{name}: the details of tensor {index} are corrupt") from None

    def _get_op_details(self, op_index: int) -> Details:
        count = len(self._engine.model.main.operations)
        if not 0 <= operator.index(op_index) < count:
            raise InputError(f"Invalid node index {op_index}; the model has {count} operations")
        details = operator_details(self._engine.content, int(op_index))
        for key, side in ("operand_types", "inputs"), ("result_types", "outputs"):
            details[key] = [self._get_tensor_details(k)["dtype"] for k in details[side] if k != -1]
        return details

    def _get_ops_details(self) -> list[Details]:
        return list(map(self._get_op_details, range(len(self._engine.model.main.operations))))

    def _subgraph(self, index: int) -> Tensors:
        if not 0 <= operator.index(index) < len(self._subgraphs):
            raise InputError(
                f"Invalid subgraph index {index} exceeds max subgraph index "
                f"{len(self._subgraphs)}; the model's are 0 to {len(self._subgraphs) - 1}"
            )
        return self._subgraphs[index]

    def _view(self, index: int) -> Array:
        try:
            return _bytes_of_float8(self._main.view(self._main.index(index)))
        except MemoryError as error:
            raise out_of_memory(error) from None


class InterpreterWithCustomOps(Interpreter):
    """It takes no registerers, which are C code. `nnexec.custom_operator` has their job."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **named: Any) -> None:
        for registerer in custom_op_registerers or ():
            raise RegistererError(
                f"Looking up symbol {registerer!r} failed: custom_op_registerers cannot be used; "
                "write each with nnexec.custom_operator"
            )
        super().__init__(**named)


class SignatureRunner:
    """Runs one signature on inputs of any shape. Many threads may call it at once."""

    def __init__(
        self, interpreter: Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise InputError("None interpreter provided.")
        known = interpreter._get_full_signature_list()
        if signature_key is None:
            raise InputError(f"None signature_key provided. The model has {list(known)}")
        if signature_key not in known:
            raise InputError(
                f'Invalid signature_key provided: "{signature_key}". The model has {list(known)}'
            )
        self._interpreter = interpreter
        self._inputs, self._outputs = known[signature_key].values()
        self._signature_key = signature_key
        self._subgraph_index = interpreter._engine.model.signatures[signature_key].subgraph
        self._tensors = interpreter._subgraph(self._subgraph_index)

    def __call__(self, /, **inputs: Array) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise self._wrong_names(list(inputs))
        given, results = {}, None
        self._interpreter._decompositions.last_entry = self._subgraph_index
        try:
            for name, index in self._inputs.items():
                if not hasattr(inputs[name], "shape"):
                    raise AttributeError(
                        f"input {name!r} has no attribute 'shape'; it must be an array"
                    )
                given[index] = self._tensors.checked(index, inputs[name])
            positions, buffers = self._tensors.call(given)
            results = {name: buffers[positions[index]] for name, index in self._outputs.items()}
            return {name: _as_litert(buffer.copy()) for name, buffer in results.items()}
        except MemoryError as error:
            if results is None or not self._interpreter._engine.is_stateful:
                raise out_of_memory(error) from None
            # The variables have moved on, so it is better to share the results than to lose them.
            return {name: _as_litert(buffer.array) for name, buffer in results.items()}

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._outputs)

    def _wrong_names(self, names: list[str]) -> InputError:
        if len(names) != len(self._inputs):
            phrase = (
                "Invalid number of inputs provided for running a SignatureDef, "
                f"expected {len(self._inputs)} vs provided {len(names)}"
            )
        else:
            phrase = f"Invalid Input name ({min(names - self._inputs.keys())}) for SignatureDef"
        return InputError(f"{phrase}: the signature takes {list(self._inputs)}, not {names}")

    def _details(self, indices: dict[str, int]) -> dict[str, Details]:
        describe, number = self._interpreter._get_tensor_details, self._tensors.number
        return {name: describe(index, number) for name, index in indices.items()}
