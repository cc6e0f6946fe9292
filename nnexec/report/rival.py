"""LiteRT as a rival, in a process of its own: it crashes on some files, and has its own memory.

Run as a module, this is that process. It takes pickled calls and gives their results.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnexec.errors import ExecutionError
from nnexec.graph import Array
from nnexec.report.timing import peak_memory_bytes, time_runs


class Task(NamedTuple):
    """Tensors go by their indices. LiteRT is spared the copies of carried ones, as we are."""

    model: str | bytes  # a path, or the content
    subgraph: int
    inputs: dict[int, Array]
    outputs: list[int]
    carried_inputs: dict[int, Array]
    carried_outputs: list[int]
    threads: int


class Rival:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=Path(__file__).parents[2],  # so that it finds this nnexec, and no stray module
        )

    def __enter__(self) -> "Rival":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def open(self, task: Task, is_reference: bool) -> tuple[str, list[Array]]:
        """LiteRT's version, and the outputs of a first run, the carried ones last."""
        version, outputs = self._call("open", task, is_reference)
        return version, outputs

    def time_runs(self, seconds: float, most: int | None) -> list[float]:
        return list(self._call("time_runs", seconds, most))

    def peak_memory_bytes(self) -> int:
        return int(self._call("peak_memory_bytes"))

    def _call(self, *call: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        try:
            pickle.dump(call, requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            fault, result = pickle.load(replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            fault = f"its process died, with status {self._process.wait()}"
        if fault:
            raise ExecutionError(f"LiteRT cannot run it: {fault}")
        return result


class _LiteRT:
    """It goes beneath the signature runner, whose checks would be counted against LiteRT."""

    peak_memory_bytes = staticmethod(peak_memory_bytes)

    def open(self, task: Task, is_reference: bool) -> tuple[str, list[Array]]:
        from ai_edge_litert import __version__
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        self._task, number = task, task.subgraph
        self._owner = Interpreter(
            **{"model_path" if isinstance(task.model, str) else "model_content": task.model},
            num_threads=task.threads,
            experimental_op_resolver_type=OpResolverType["BUILTIN_REF" if is_reference else "AUTO"],
        )
        core = self._core = self._owner._interpreter
        for index, array in (task.inputs | task.carried_inputs).items():
            if tuple(core.TensorSize(index, number)) != array.shape:
                core.ResizeInputTensor(index, np.array(array.shape, np.int32), False, number)
        core.AllocateTensors(number)
        while task.carried_inputs:  # so that our copy of each does not count in its memory
            core.SetTensor(*task.carried_inputs.popitem(), number)
        outputs = self._run() + [core.GetTensor(index, number) for index in task.carried_outputs]
        return __version__, list(map(np.asarray, outputs))

    def time_runs(self, seconds: float, most: int | None) -> list[float]:
        return time_runs(self._run, seconds, most)

    def _run(self) -> list[Array]:
        core, number = self._core, self._task.subgraph
        for index, array in self._task.inputs.items():
            core.SetTensor(index, array, number)
        core.Invoke(number)
        return [core.GetTensor(index, number) for index in self._task.outputs]


def _serve() -> None:
    replies, litert = os.fdopen(os.dup(1), "wb"), _LiteRT()
    os.dup2(2, 1)  # LiteRT may print
    while True:
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = "", getattr(litert, name)(*arguments)
        except Exception as error:
            reply = " ".join(str(error).split()) or type(error).__name__, None
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    _serve()
