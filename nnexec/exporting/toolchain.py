"""Runs the C compiler, which is all that exporting needs of the machine."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from nnexec.errors import UnsupportedError

_USUAL_NAMES = "cc", "gcc", "clang"


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UnsupportedError(f"{variable} cannot be read: {error}") from None


class Compiler:
    """The one that CC names, or else the first that is found, with CFLAGS."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise UnsupportedError("exporting works only on Linux")
        named = _words("CC")
        found = next(filter(None, map(shutil.which, named[:1] or _USUAL_NAMES)), None)
        if not found:
            cause = f"CC names {named[0]!r}, which is not found" if named else "none is found"
            raise UnsupportedError(
                f"exporting needs a C compiler, and {cause}; install gcc or clang, or set CC"
            )
        self._command, self._flags = [os.path.abspath(found), *named[1:]], _words("CFLAGS")

    def link_object(self, source: Path, objects: Sequence[Path], symbols: Sequence[str]) -> Path:
        """One object file that has those symbols and only what they reach."""
        folder, own = source.parent, ["-fPIC", "-fno-lto", "-c", source.name, "-o", "one.o"]
        self._run(folder, ["-O2", *self._flags, *own])
        options = ["-r", "-nostdlib", "-Wl,--gc-sections", *(f"-Wl,-u,{each}" for each in symbols)]
        self._run(folder, [*options, "one.o", *(each.name for each in objects), "-o", "all.o"])
        # GNU ld still lists what the dropped code needed, such as Python, until a second pass.
        self._run(folder, [*options, "all.o", "-o", "one.o"])
        (folder / "all.o").unlink()
        return folder / "one.o"

    def link_shared(self, library: Path, linked: Path, soname: str) -> None:
        options = ["-shared", f"-Wl,-soname,{soname}", "-Wl,--no-undefined,-z,relro,-z,now"]
        needs = ["-Wl,--as-needed", "-lm", "-pthread"]
        self._run(library.parent, [*self._flags, *options, linked.name, "-o", library.name, *needs])

    def _run(self, folder: Path, arguments: Sequence[str]) -> None:
        """In the folder, so that no path has to be quoted or ends up in the library."""
        try:
            done = subprocess.run(
                [*self._command, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
        except OSError as error:
            raise UnsupportedError(f"the C compiler {self._command[0]}: {error.strerror}") from None
        if done.returncode:
            said = done.stderr.strip()[-2000:] or f"status {done.returncode}"
            raise UnsupportedError(f"the C compiler {self._command[0]} failed: {said}")
