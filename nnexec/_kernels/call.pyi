from collections.abc import Callable, Hashable, Sequence
from enum import IntEnum
from mmap import mmap
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

AS_BUFFERS: object

def address(array: NDArray[Any]) -> int: ...

class Space(IntEnum):
    CONSTANT_SPACE = ...
    ARENA_SPACE = ...
    FIRST_PORT_SPACE = ...

class Opcode(IntEnum):
    CALL = ...
    COPY = ...
    HOST = ...
    MARK = ...
    JUMP = ...
    BRANCH = ...
    REPEAT = ...
    START_LOOP = ...
    CHECK_LOOP = ...

class WrongGuess(Exception): ...

class DefaultFloats:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

class Form:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    nbytes: int
    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None: ...

class TensorBuffer:
    form: Form
    shape: tuple[int, ...]
    is_true: bool
    address: int
    array: NDArray[Any]
    source: object
    @staticmethod
    def zeros(dtype: np.dtype[Any], shape: tuple[int, ...]) -> TensorBuffer: ...
    @staticmethod
    def copy_of(array: NDArray[Any], dtype: np.dtype[Any] | None = None) -> TensorBuffer: ...
    @staticmethod
    def over(
        memory: bytes | mmap | NDArray[Any], offset: int, form: Form, overread: int = ...
    ) -> TensorBuffer: ...
    def copy(self) -> NDArray[Any]: ...

class Threads:
    count: int
    def __init__(self, count: int) -> None: ...

class Arena:
    memory: NDArray[np.uint8]
    threads: Threads
    kept: dict[Any, Any]
    def __init__(self, threads: Threads, allocate: Callable[[int], NDArray[Any]]) -> None: ...

class Arenas:
    def __init__(self, threads: Threads, allocate: Callable[[int], NDArray[Any]]) -> None: ...

class State:
    forms: frozenset[Any]
    def __init__(self, values: dict[Hashable, TensorBuffer]) -> None: ...
    @property
    def values(self) -> dict[Hashable, TensorBuffer]: ...
    def __getitem__(self, key: Hashable) -> TensorBuffer: ...
    def __contains__(self, key: Hashable) -> bool: ...

class Run:
    deadline: float | None
    loop_seconds: float
    record: dict[object, Any] | None
    is_timed: bool
    state: State
    donated: set[int] | None
    def __init__(
        self,
        deadline: float | None,
        loop_seconds: float,
        record: dict[object, Any] | None = None,
        is_timed: bool = False,
    ) -> None: ...

class Port:
    form: Form
    space: int
    offset: int
    is_movable: bool
    is_written: bool
    needs_padding: bool
    def __init__(
        self,
        form: Form,
        space: int,
        offset: int,
        is_movable: bool,
        is_written: bool,
        needs_padding: bool,
    ) -> None: ...

class BoundProgram:
    inputs: list[Port | None]
    outputs: list[Port]
    loaded: list[Hashable]
    stored: list[Hashable]
    in_place: list[int] | None
    forms_before: frozenset[Any] | None
    forms_after: frozenset[Any] | None
    space_count: int
    memory_bytes: int
    program_bytes: int
    scratch_offset: int
    scratch_bytes: int
    has_branches: bool
    site: object
    def describe_program(self) -> tuple[list[tuple[int, int]], list[int], list[int]]: ...
    def _set_ports(
        self,
        inputs: list[Port | None],
        outputs: list[Port],
        loaded: list[Hashable],
        stored: list[Hashable],
        forms_before: frozenset[Any] | None,
        forms_after: frozenset[Any] | None,
    ) -> None: ...
    def _set_program(
        self, instructions: list[Any], scratch_offset: int, scratch_bytes: int, threads: int
    ) -> None: ...
    def _adopt_program(self, address: int, threads: int) -> None: ...
    def _update_in_place(self, keys: list[Hashable]) -> None: ...
    def matches(self, inputs: list[Any], targets: list[Any]) -> bool: ...
    def execute(self, inputs: Sequence[object], targets: object, run: Run) -> list[Any] | None: ...
    def execute_in(
        self, arena: Arena, inputs: Sequence[object], targets: object
    ) -> list[Any] | None: ...

class PlanTable:
    plans: dict[Hashable, Any]
    def __init__(self, is_stateful: bool) -> None: ...
    def attempt(self, inputs: Sequence[object], targets: object, run: Run) -> list[Any] | None: ...

class Selector:
    table: PlanTable
    loop_seconds: float
    def __init__(self, table: PlanTable, arenas: Arenas, loop_seconds: float) -> None: ...

class Caller:
    _main: Any
    _lock: Lock | None
    _state: State
    def __init__(self, main: Selector, state: State, is_stateful: bool) -> None: ...
    def run(
        self,
        /,
        *arrays: NDArray[Any] | None,
        out: Sequence[NDArray[Any]] | NDArray[Any] | None = None,
        signature: str | None = None,
        **named: NDArray[Any] | None,
    ) -> list[NDArray[Any]]: ...
    def _invoke(
        self, entry: Selector, inputs: Sequence[object], targets: object, run: Run | None = None
    ) -> Any: ...

class TensorTable:
    def set_plain(self, index: object, value: object) -> bool: ...
    def invoke_plain(self) -> bool: ...
    def get_plain(self, index: int) -> NDArray[Any] | None: ...
