"""LiteRT's exception types, and those of its phrases that depend on the model.

Programs match on the text of LiteRT's errors, so a message has its words and then says more.
"""

from typing import Any

import numpy as np

from nnexec.errors import (
    InputError,
    NnexecError,
    OutOfMemoryError,
    UnsupportedError,
    out_of_memory,
)
from nnexec.graph import Model
from nnexec.ops.entry import find_entry
from nnexec.ops.reachability import reachable
from nnexec.tflite.custom import custom_name


class InterpreterError(NnexecError, RuntimeError):
    """Raised where LiteRT raises a RuntimeError."""


class InterpreterMemoryError(OutOfMemoryError, InterpreterError):
    """LiteRT reports a failure to allocate or to invoke as a RuntimeError."""


class LoadMemoryError(OutOfMemoryError, InputError):
    """LiteRT reports every failure to load as a ValueError."""


class RegistererError(UnsupportedError, InputError):
    """LiteRT reports a registerer that it cannot find as a ValueError."""


def as_runtime_error(error: NnexecError | MemoryError, prefix: str = "") -> InterpreterError:
    if isinstance(error, InterpreterError):
        return error
    if isinstance(error, MemoryError):
        return InterpreterMemoryError(f"{prefix}{out_of_memory(error)}")
    return InterpreterError(f"{prefix}{error}", error.code)


def type_name(dtype: np.dtype[Any]) -> str:
    return "STRING" if dtype.kind in "OSU" else dtype.name.upper()


def unresolved_operator(model: Model, error: NnexecError) -> str:
    """What LiteRT says of the first custom operator that it lacks, if that is why it failed."""
    graphs = reachable(model).subgraphs if isinstance(error, UnsupportedError) else ()
    for kind in (operation.type for graph in graphs for _, operation in graph.running()):
        if not find_entry(kind) and (name := custom_name(kind)) is not None:
            if name.startswith("Flex"):
                return (
                    "Select TensorFlow op(s), included in the given model, is(are) not supported "
                    "by this interpreter. "
                )
            return f"Encountered unresolved custom op: {name}. "
    return ""
