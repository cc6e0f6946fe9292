"""`export`, which checks its arguments, has the files made, and puts them in place."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from nnexec.drivers.native import isa
from nnexec.errors import InputError, UnsupportedError, guard_memory, naming
from nnexec.exporting.archive import write_archive
from nnexec.exporting.functions import RunFunction, input_shapes, public_symbols, run_functions
from nnexec.exporting.header import header, pkg_config
from nnexec.exporting.images import write_image
from nnexec.exporting.objects import copy_objects, prefix_for
from nnexec.exporting.source import Build, source
from nnexec.exporting.toolchain import Compiler
from nnexec.graph import Model
from nnexec.ops.limits import Limits, given_limits
from nnexec.runtime.planned import plan_entry_points
from nnexec.runtime.programs import plan_programs
from nnexec.runtime.settings import Carry, Settings, listed

MAX_BYTES = 2**31 - 2**27  # code reaches its data by 32-bit offsets, and a program has its own too
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
# Their files, or functions such as pthread_create, would take the place of the C library's.
_TAKEN = (
    "c",
    "m",
    "pthread",
    "pthread_key",
    "timer",
    "epoll",
    "memfd",
    "thrd",
    "tss",
    "pkey",
    "aio",
)


@guard_memory
def export(
    model: Model,
    output: str | os.PathLike[str],
    name: str,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    builds: Iterable[str] | None = None,
    arithmetic: str = "litert",
    limits: Limits | None = None,
    carry: Carry = (),
) -> list[Path]:
    """Writes NAME.h, libNAME.a, libNAME.so and NAME.pc in the folder `output`, and returns them.

    `shapes` fixes the free dimensions of inputs, by their names. `builds` lists the builds of the
    kernels to include, in place of this machine's best. The rest are as for `compile`.
    """
    if not isinstance(model, Model):
        raise InputError(f"export takes a Model from nnexec.load, not {type(model).__name__}")
    if not isinstance(output, str | os.PathLike) or "\0" in os.fsdecode(output):
        raise InputError(f"output must be the path of a folder, not {output!r}")
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        rule = "a letter and then letters, digits or underscores, 64 at most"
        raise InputError(
            f"name starts the names of C functions, so it must be {rule}, not {name!r}"
        )
    if name in _TAKEN:
        raise InputError(f"name cannot be {name!r}, which the C library uses")
    chosen, compiler = _builds(builds), Compiler()
    with naming(model.name):
        given = input_shapes(model, shapes)
    settings = Settings(
        drivers=["native", "reference"],  # the second is only so that what it takes can be named
        arithmetic=arithmetic,
        limits=given_limits(limits),
        carry=listed(carry),
        shapes=given,
    )
    folder = Path(os.fsdecode(output))
    targets = [folder / each.format(name) for each in ("{}.h", "lib{}.a", "lib{}.so", "{}.pc")]
    try:
        _check_free(folder, targets)
        # On the same file system, so that each file arrives whole.
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        with tempfile.TemporaryDirectory(prefix=".nnexec-", dir=nearest) as made:
            work = Path(made).absolute()
            drafts = _make(
                model, name, [settings._replace(build=k) for k in chosen], compiler, work
            )
            folder.mkdir(parents=True, exist_ok=True)
            for draft, target in zip(drafts, targets, strict=True):
                draft.replace(target)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror or error}") from None
    return targets


def _builds(builds: Iterable[str] | None) -> list[str]:
    """The fastest first."""
    if builds is None:
        return [isa.select()]
    given = listed(builds)
    names = given if isinstance(given, list) else [given]
    if not names:
        raise InputError(f"builds is empty; choose from {isa.available()}")
    checked = {isa.check(name, "builds has") for name in names}
    return [name for name in reversed(isa.BUILDS) if name in checked]


def _check_free(folder: Path, targets: Sequence[Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: it is not a folder")
    for target in targets:
        if target.is_dir():
            raise InputError(f"{target}: it is a folder")


def _make(
    model: Model, name: str, settings: Sequence[Settings], compiler: Compiler, work: Path
) -> list[Path]:
    """`settings` has those of each build. Returns the four files."""
    prefix, builds, size = prefix_for(name), [], 0
    functions: list[RunFunction] = []
    for each in settings:
        entry_points = plan_entry_points(model, each)
        with naming(model.name):
            with naming("it cannot be exported"):
                programs = plan_programs(entry_points, each.shapes)
                functions = run_functions(name, entry_points, programs)
            assert each.build
            offsets, image_bytes = write_image(work, each.build, programs.executables, prefix)
            if (size := size + image_bytes) > MAX_BYTES:
                fact = f"its library would hold {size} bytes or more"
                raise UnsupportedError(f"{fact}; the limit is {MAX_BYTES}")
        builds.append(Build.of(each.build, entry_points, programs, offsets))

    names = [each.name for each in builds]
    declarations = header(name, functions, names)
    files = [work / each for each in ("library.h", "library.a", "library.so", "library.pc")]
    files[0].write_text(declarations)
    files[3].write_text(pkg_config(name))
    (work / "model.c").write_text(source(name, prefix, declarations, functions, builds))
    symbols, objects = public_symbols(name, functions), copy_objects(work, prefix, names)
    linked = compiler.link_object(work / "model.c", objects, symbols)
    write_archive(files[1], linked, symbols)
    compiler.link_shared(files[2], linked, f"lib{name}.so")
    return files
