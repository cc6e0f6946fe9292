"""The options of a `CompiledModel`. Only the CPU's threads and kernel mode have an effect."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag
from types import SimpleNamespace


class HardwareAccelerator(IntFlag):
    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(IntEnum):
    DELEGATE = XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2


@dataclass
class CpuOptions:
    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


class GpuOptions(SimpleNamespace):
    """It takes any field, as the options of the other accelerators do."""


QualcommOptions = IntelOpenVinoOptions = GpuOptions


class Options:
    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: object = None,
        qualcomm_options: object = None,
        intel_openvino_options: object = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()
        self.qualcomm_options = qualcomm_options or QualcommOptions()
        self.intel_openvino_options = intel_openvino_options or IntelOpenVinoOptions()

    @classmethod
    def create(cls) -> "Options":
        return cls()


@dataclass(frozen=True)
class EnvironmentOptions:
    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""
    compiler_cache_dir: str = ""


@dataclass
class Environment:
    """LiteRT's holds its accelerators' libraries, so this one holds nothing."""

    options: EnvironmentOptions

    @classmethod
    def create(cls, options: EnvironmentOptions | str | None = None, **paths: str) -> "Environment":
        if isinstance(options, str):
            return cls(EnvironmentOptions(options, **paths))
        return cls(options or EnvironmentOptions(**paths))

    def close(self) -> None:
        """There is nothing to release."""

    def __enter__(self) -> "Environment":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
