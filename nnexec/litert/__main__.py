"""usage: python -m nnexec.litert (SCRIPT | -m MODULE) [ARGS...]

Runs a Python program with nnexec in place of LiteRT and tflite_runtime."""

import os
import runpy
import sys

from nnexec.litert import install


def main(arguments: list[str]) -> None:
    is_module = arguments[:1] == ["-m"]
    sys.argv[:] = arguments[is_module:]
    if arguments[:1] in (["-h"], ["--help"]):
        return print(__doc__)
    if not sys.argv or not (is_module or os.path.exists(sys.argv[0])):
        print(f"there is no script {sys.argv[0]!r}" if sys.argv else __doc__, file=sys.stderr)
        sys.exit(2)
    if not is_module and not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))  # as Python itself has it
    install()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
