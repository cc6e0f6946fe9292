"""Builds the kernels, once for each instruction set, and the C library. See pyproject.toml too."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FLAGS = [
    "-O3",
    "-g0",
    "-fwrapv",  # sums wrap as the reference's do
    "-fno-strict-aliasing",
    "-ffp-contract=off",  # a fused multiply-add would change results
    "-fno-math-errno",
    "-Wno-unused-function",  # clang would list Cython's helpers
    # Tile sizes and forms are arguments, which only inlining turns into constants.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    # An exported library is linked from the same object files, without what needs Python.
    "-ffunction-sections",
    "-fdata-sections",
    "-fvisibility=hidden",
    "-fno-lto",
]
AVX2 = ["-mavx2", "-mfma"]
AVX512 = ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vnni"]
X86_BUILDS = {"avx2": AVX2, "avxvnni": AVX2, "avx512vnni": AVX2 + AVX512}
ARM_BUILDS = {"neon": [], "neondot": ["-march=armv8.2-a+dotprod"]}
BUILDS = {"x86_64": X86_BUILDS, "aarch64": ARM_BUILDS, "arm64": ARM_BUILDS}
HOST_MODULES = {"call": [], "cpu": []}
PROBE = '#include "simd/{}.h"\nvec probe(vec a) {{ return dot_words(dot(a, a, a), a, a); }}\n'


def target_machine():
    if sys.platform == "darwin":  # a universal Python would compile each set for both machines
        return os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}").rpartition(" ")[2]
    return os.environ.get("_PYTHON_HOST_PLATFORM", platform.machine()).rpartition("-")[2]


optional = BUILDS.get(target_machine(), {})


class BuildKernels(build_ext):
    """Leaves out the sets that the compiler does not know. Any other failure is an error.

    Each module's object file is installed beside it, for `nnexec export`.
    """

    def build_extensions(self):
        Path(self.build_temp).mkdir(parents=True, exist_ok=True)
        self.extensions[:] = filter(self.can_build, self.extensions)
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def build_extension(self, extension):
        if not extension.name.startswith("nnexec._kernels."):
            return super().build_extension(extension)
        module = Path(self.get_ext_fullpath(extension.name))
        if not module.with_suffix(".o").exists():
            module.unlink(missing_ok=True)  # or it might pass for up to date
        super().build_extension(extension)
        (compiled,) = self.compiler.object_filenames(extension.sources, output_dir=self.build_temp)
        if os.path.exists(compiled):
            shutil.copyfile(compiled, module.with_suffix(".o"))

    def copy_extensions_to_source(self):
        super().copy_extensions_to_source()
        for path in Path(self.build_lib).glob("nnexec/_kernels/*.o"):
            shutil.copyfile(path, path.relative_to(self.build_lib))

    def can_build(self, extension):
        name = extension.name.rpartition(".")[2]
        if name not in optional:
            return True
        probe = Path(self.build_temp, f"{name}_probe.c")
        probe.write_text(PROBE.format(name))
        command = [*self.compiler.compiler_so, *extension.extra_compile_args, "-Ikernels", "-c"]
        result = subprocess.run([*command, probe, "-o", f"{probe}.o"], capture_output=True)
        if result.returncode:
            cause = result.stderr.decode(errors="replace")[:500]
            self.warn(f"leaving out the {name} kernels, which this compiler cannot build:\n{cause}")
        return not result.returncode


extensions = [
    Extension(
        f"nnexec._kernels.{name}",
        [f"kernels/{'host' if name in HOST_MODULES else 'builds'}/{name}.pyx"],
        include_dirs=["kernels"],
        depends=sorted(map(str, Path("kernels").rglob("*.h"))),
        extra_compile_args=FLAGS + flags,
    )
    for name, flags in (HOST_MODULES | {"generic": []} | optional).items()
]

C_INTERFACE = {
    "include_dirs": ["capi", "nnexec/capi/include"],
    "depends": ["capi/bridge.h", *sorted(map(str, Path("nnexec/capi/include").rglob("*.h")))],
    "extra_compile_args": ["-g0"],
}
library = Extension(
    "nnexec.capi.libneuralnetworks",
    sorted(map(str, Path("capi").glob("*.c"))),
    libraries=["dl", "pthread"],
    extra_link_args=["-Wl,-soname,libneuralnetworks.so,-z,nodelete"],
    **C_INTERFACE,
)
if sys.platform == "linux":
    extensions += [library, Extension("nnexec.capi._bridge", ["capi/bridge.pyx"], **C_INTERFACE)]


class BuildAll(BuildKernels):
    """Also builds libneuralnetworks.so, which is a plain shared library."""

    def get_ext_filename(self, name):
        if library.name.endswith(f".{name}") or name == library.name:
            return os.path.join(*name.split(".")) + ".so"
        return super().get_ext_filename(name)

    def build_extension(self, extension):
        if extension.name == library.name and self.editable_mode:
            # It stays in the checkout, and so cannot tell its environment from its own path.
            python = json.dumps(sys.executable, ensure_ascii=False)
            extension.define_macros.append(("EDITABLE_PYTHON", python))
        super().build_extension(extension)


setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        include_path=["kernels"],
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    cmdclass={"build_ext": BuildAll},
)
