"""`CompiledModel`, with LiteRT's arguments and exception types."""

import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from nnexec.errors import InputError, NnexecError, guard_memory
from nnexec.graph import Model, SignatureDef
from nnexec.litert.errors import InterpreterError, as_runtime_error
from nnexec.litert.opening import open_engine
from nnexec.litert.options import CpuKernelMode, Environment, HardwareAccelerator, Options
from nnexec.litert.signature import Role, Signature
from nnexec.litert.tensor_buffer import TensorBuffer

_PLACEHOLDER = "<placeholder signature>"  # LiteRT's key, for a model that has no signature


def _signatures(model: Model) -> Mapping[str, SignatureDef]:
    def by_name(indices: Sequence[int]) -> dict[str, int]:
        named: dict[str, int] = {}
        for position, index in enumerate(indices):
            name = model.main.operands[index].name
            while name in named:  # a stripped file's tensors all have the empty name
                name += f"_{position}"
            named[name] = index
        return named

    ends = by_name(model.main.inputs), by_name(model.main.outputs)
    return model.signatures or {_PLACEHOLDER: SignatureDef(0, *ends)}


class CompiledModel:
    """Runs a .tflite model on the CPU. Like LiteRT's, it serves one thread at a time."""

    def __init__(
        self,
        path_or_content: str | bytes,
        hardware_accel: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
    ) -> None:
        if options is not None and hardware_accel is not None:
            raise InputError("Pass either options or hardware_accel, not both.")
        options = options or Options(hardware_accel or HardwareAccelerator.CPU)
        wanted = HardwareAccelerator(int(options.hardware_accelerators))
        if HardwareAccelerator.CPU not in wanted:  # programs count on this to fall back
            raise InterpreterError(
                "Some ops are not accelerated: nnexec runs on the CPU, "
                "so add HardwareAccelerator.CPU to the accelerators"
            )
        self._is_accelerated = wanted == HardwareAccelerator.CPU
        if not self._is_accelerated:
            warnings.warn("nnexec runs on the CPU, and will use no other accelerator", stacklevel=3)
        self.environment, cpu = environment or Environment.create(), options.cpu_options
        is_reference = cpu.kernel_mode == CpuKernelMode.REFERENCE
        try:
            engine = open_engine(path_or_content, max(cpu.num_threads, 1), False, is_reference)
        except NnexecError as error:
            source = "file" if isinstance(path_or_content, str) else "buffer"
            raise as_runtime_error(error, f"Failed to load model from {source}: ") from None
        engine.compiled()
        self._open: list[Signature] | None = [
            Signature(engine, *each) for each in _signatures(engine.model).items()
        ]

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> "CompiledModel":
        return cls(os.fsdecode(model_path), hardware_accel, environment, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> "CompiledModel":
        if not isinstance(model_data, bytes):
            raise TypeError(f"model_data must be bytes, not {type(model_data).__name__}")
        return cls(model_data, hardware_accel, environment, options)

    def __enter__(self) -> "CompiledModel":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Its buffers stay valid."""
        self._open = None

    def is_fully_accelerated(self) -> bool:
        """False if another accelerator than the CPU was asked for."""
        return self._is_accelerated

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            each.key: {f"{role}s": list(names) for role, names in each.ends.items()}
            for each in self._signatures
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = self._at(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_signature_index(self, key: str) -> int:
        """-1 if there is none. "" stands for the first."""
        found = (k for k, each in enumerate(self._signatures) if each.key == key)
        return next(found, -1 if key else 0)

    @guard_memory
    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        signature = self._named(signature_key)
        return {name: signature.details("input", name) for name in signature.ends["input"]}

    @guard_memory
    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        signature = self._named(signature_key)
        return {name: signature.details("output", name) for name in signature.ends["output"]}

    def get_input_buffer_requirements(
        self, input_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        signature = self._at(signature_index)
        return signature.requirements("input", signature.name_at("input", input_index))

    @guard_memory
    def get_output_buffer_requirements(
        self, output_index: int, signature_index: int = 0
    ) -> dict[str, Any]:
        signature = self._at(signature_index)
        return signature.requirements("output", signature.name_at("output", output_index))

    @guard_memory
    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        return self._named(signature_key).new_buffer("input", input_name)

    @guard_memory
    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        return self._named(signature_key).new_buffer("output", output_name)

    @guard_memory
    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._at(signature_index)
        return [signature.new_buffer("input", name) for name in signature.ends["input"]]

    @guard_memory
    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._at(signature_index)
        return [signature.new_buffer("output", name) for name in signature.ends["output"]]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """With `strict`, only the dimensions that are -1 in the shape signature may change."""
        signature = self._at(signature_index)
        name = signature.name_at("input", input_index)
        signature.resize(name, tuple(map(operator.index, dims)), strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        known = self.get_signature_list()
        if signature_key not in known:
            raise InputError(f"Unknown signature: {signature_key}; the model has {list(known)}")
        if input_name not in (names := known[signature_key]["inputs"]):
            raise InputError(
                f"Unknown input '{input_name}' for signature '{signature_key}'; it has {names}"
            )
        self._named(signature_key).resize(input_name, tuple(map(operator.index, dims)), strict)

    @guard_memory
    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        self._at(signature_index).run(input_buffers, output_buffers)

    @guard_memory
    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        """The maps may have other names too."""
        signature = self._named(signature_key)
        signature.run(
            _listed(signature, "input", input_map), _listed(signature, "output", output_map)
        )

    @property
    def _signatures(self) -> list[Signature]:
        if self._open is None:
            raise InterpreterError("the CompiledModel has been closed")
        return self._open

    def _at(self, index: int) -> Signature:
        if not 0 <= operator.index(index) < len(signatures := self._signatures):
            raise InterpreterError(
                f"Signature index is out of range: {index}, and the model has {len(signatures)}"
            )
        return signatures[index]

    def _named(self, key: str) -> Signature:
        if (index := self.get_signature_index(key)) < 0:
            known = list(self.get_signature_list())
            raise InterpreterError(f"Failed to get signature_index: {key!r} is not one of {known}")
        return self._signatures[index]


def _listed(
    signature: Signature, role: Role, given: Mapping[str, TensorBuffer]
) -> list[TensorBuffer]:
    try:
        return [given[name] for name in signature.ends[role]]
    except KeyError:
        missing = [name for name in signature.ends[role] if name not in given]
        raise InterpreterError(
            f"The given map is missing some {role} TensorBuffers: {missing}"
        ) from None
