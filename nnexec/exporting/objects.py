"""The compiled kernels, walker and thread pool: the object files of the extensions themselves.

So a library runs the very instructions that Python does. kernels/core/published.h names what it
may refer to, and the linker drops the rest, with all that needs Python.
"""

from collections.abc import Iterable
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from nnexec.errors import UnsupportedError

PUBLISHED_PREFIX = "nnexec_PUBLISHED_SYMBOL_"


def prefix_for(name: str) -> str:
    """One of the library's own, of the same length."""
    return f"nnexec_{sha256(name.encode()).hexdigest()[:16]}_"


def object_file(module: str) -> Path:
    """setup.py puts it beside the extension."""
    spec = find_spec(f"nnexec._kernels.{module}")
    path = Path(spec.origin if spec and spec.origin else module).with_suffix(".o")
    if not path.exists():
        raise UnsupportedError(f"exporting needs {path}, which is missing; install nnexec again")
    return path


def copy_objects(folder: Path, prefix: str, builds: Iterable[str]) -> list[Path]:
    copies = []
    for module in "call", "cpu", *builds:
        copies.append(folder / f"{module}.o")
        content = object_file(module).read_bytes()
        copies[-1].write_bytes(content.replace(PUBLISHED_PREFIX.encode(), prefix.encode()))
    return copies
