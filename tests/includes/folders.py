"""Checks that each folder of the kernels uses only its own names and those of earlier folders.

python -m tests.includes.folders

The kernels are one translation unit, in which Cython lets any file use any name. So this cuts the
list of includes short after each folder, and has Cython translate what is left. No C is compiled.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KERNELS = Path(__file__).parents[2] / "kernels"


def _errors(kernels: Path, source: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "folders.pyx")
        path.write_text(source)
        command = [sys.executable, "-m", "cython", "-3", "-X", "auto_pickle=False", "-I", kernels]
        result = subprocess.run([*command, path], capture_output=True, text=True, check=False)
    return result.stderr or "Cython failed" if result.returncode else ""


def faults(kernels: Path = KERNELS) -> dict[str, str]:
    """Cython's errors, for each folder that cannot do without the later ones."""
    listing = (kernels / "builds/kernels.pxi").read_text()
    includes = list(re.finditer(r'^include "(\w+)/all\.pxi"\n', listing, re.MULTILINE))
    assert includes, "no folder is included"
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        errors = pool.map(lambda include: _errors(kernels, listing[: include.end()]), includes)
    return {include[1]: text for include, text in zip(includes, errors, strict=True) if text}


if __name__ == "__main__":
    found = faults()
    for folder, text in found.items():
        print(f"With no folder after kernels/{folder}:\n{text}", file=sys.stderr)
    sys.exit(bool(found))
