"""`dataclass`, for frozen classes whose methods are generated only when one is first wanted.

Generating them takes about a millisecond a class. A warm start only unpickles and reads instances.
In place of `field`, which would import `dataclasses`, a default that is a dict is copied.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

__all__ = ["dataclass"]


class _Pending:
    """Stands in for a member of a class until `generate` has replaced it."""

    def __init__(self, name: str, generate: Callable[[], type]) -> None:
        self._name, self._generate = name, generate

    def __get__(self, instance: object, owner: type) -> Any:
        member = vars(self._generate())[self._name]
        return member.__get__(instance, owner) if callable(member) else member


def _refuse(instance: object, name: str, *_: object) -> NoReturn:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"cannot change field {name!r}")


def _deferred(**options: bool) -> Callable[[Any], Any]:
    names = ["__init__", "__dataclass_fields__", "__dataclass_params__", "__match_args__"]
    names += ["__eq__", "__hash__"] * options.get("eq", True)
    names += ["__repr__"] * options.get("repr", True)

    def decorate(cls: Any) -> Any:
        members = dict(vars(cls))

        def generate() -> type:
            import dataclasses

            # On a twin, so that no other thread sees a class that is half made.
            twin = type(cls.__name__, cls.__bases__, members)
            for name in cls.__annotations__:
                if isinstance(members.get(name), dict):
                    setattr(twin, name, dataclasses.field(default_factory=members[name].copy))
            dataclasses.dataclass(**options)(twin)
            for name in names:
                setattr(cls, name, vars(twin)[name])
            return twin

        for name in names:
            setattr(cls, name, _Pending(name, generate))
        cls.__setattr__ = cls.__delattr__ = _refuse
        return cls

    return decorate


if TYPE_CHECKING:
    from dataclasses import dataclass
else:
    dataclass = _deferred
