"""Opens a model for an `Interpreter` or a `CompiledModel`."""

import os

from nnexec.errors import InputError, ModelError, NnexecError
from nnexec.litert.engine import Engine
from nnexec.litert.errors import LoadMemoryError
from nnexec.runtime.settings import MAX_THREADS
from nnexec.tflite.loading import read_source
from nnexec.tflite.reader import read_model


def open_engine(
    path_or_content: object, threads: int | None, preserve: bool, is_reference: bool
) -> Engine:
    """Every failure is a ValueError."""
    phrase = f"Could not open {path_or_content!r}: " if isinstance(path_or_content, str) else ""
    try:
        name, source = read_source(path_or_content)
        phrase = "The model is not a valid Flatbuffer buffer: "
        model = read_model(name, source)
    except NnexecError as error:
        kind = LoadMemoryError if isinstance(error, MemoryError) else InputError
        raise kind(f"{phrase * isinstance(error, ModelError)}{error}") from None
    # LiteRT's other kernels are more accurate than its reference ones.
    arithmetic = "litert" if is_reference else "accurate"
    threads = min(threads or 1, os.cpu_count() or 1, MAX_THREADS)  # libraries ask for 16 anywhere
    return Engine(model, source, threads, preserve, arithmetic)
