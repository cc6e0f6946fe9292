from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

from numpy.typing import NDArray

class DefaultFloats:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

class Context:
    arena: Any
    steps: list[Callable[[], None]]
    def __init__(
        self,
        arena: Any,
        inputs: Sequence[NDArray[Any] | None],
        stages: Sequence[Callable[[], None]],
        outputs: Sequence[NDArray[Any]],
    ) -> None: ...

class Runner:
    def __init__(self, new_context: Callable[[], Context], is_stateful: bool = False) -> None: ...
    def __call__(
        self,
        arrays: Sequence[NDArray[Any] | None],
        targets: Sequence[NDArray[Any] | None] | None = None,
        compute: Callable[[Context], None] | None = None,
    ) -> list[NDArray[Any]]: ...

class _Runs:
    def run(
        self,
        /,
        *arrays: NDArray[Any] | None,
        out: Sequence[NDArray[Any]] | NDArray[Any] | None = None,
        signature: str | None = None,
        **named: NDArray[Any] | None,
    ) -> list[NDArray[Any]]: ...

class Stream(_Runs):
    _lock: Lock
    _runner: Runner | None
    _signature: object

class Caller(_Runs):
    def __init__(self, runner: Runner | None, stream: Stream | None) -> None: ...
