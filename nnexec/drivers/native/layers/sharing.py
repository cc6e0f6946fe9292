"""What is made from constants is made once, for all operations, subgraphs and plans."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from nnexec.drivers.native.target import Target
from nnexec.graph import Array
from nnexec.memory.identity import identity

_Made = TypeVar("_Made")


def shared(
    target: Target, form: Hashable, constants: Iterable[Array | None], make: Callable[[], _Made]
) -> _Made:
    """The result of `make`, which is called once for each form of these constants.

    A constant is known by the memory that it views, so a slice or a transpose that each plan takes
    anew is still the same constant, but a copy is not. `form` must hold everything else that the
    result depends on. The constants are kept alive, so that no other array takes their addresses.
    """
    constants = tuple(constants)
    key = form, *map(identity, constants)
    if key not in target.packed:
        target.packed.setdefault(key, (make(), constants))
    made: _Made = target.packed[key][0]
    return made
