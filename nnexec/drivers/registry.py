"""Finds drivers by name: those that come with nnexec, and those that other packages register."""

from collections.abc import Callable, Iterable
from functools import cache

from nnexec.drivers.adapter import Adapter
from nnexec.drivers.failure import failure, warn
from nnexec.drivers.native import NativeDriver
from nnexec.drivers.plugins import OWN_NAMES, registered
from nnexec.drivers.protocol import Driver as Staged
from nnexec.drivers.public import Driver
from nnexec.drivers.reference import ReferenceDriver
from nnexec.errors import InputError, ResultCode, UnsupportedError


def _hexagon() -> Staged:
    from nnexec.drivers.hexagon import HexagonDriver  # it runs only when named

    return HexagonDriver()


_STAGED: dict[str, Callable[[], Staged]] = dict(
    zip(OWN_NAMES, [NativeDriver, ReferenceDriver, _hexagon], strict=True)
)

Choice = str | Driver | Iterable[str | Driver] | None


@cache
def _load(name: str, target: str) -> Adapter | str:
    """The process's one instance of the driver, or why there is none."""
    from pkgutil import resolve_name

    try:
        driver = resolve_name(target)()
        if not isinstance(driver, Driver):
            raise TypeError(f"{target} makes no nnexec.drivers.Driver")
        adapter = Adapter(driver)
        if adapter.name != name:
            raise ValueError(f"{target} calls itself {adapter.name!r}")
    except (Exception, SystemExit) as error:
        return str(failure(name, "load", error))
    return adapter


def names() -> list[str]:
    return [*_STAGED, *registered()]


def find(driver: str | Driver) -> Staged:
    if isinstance(driver, Driver):
        return Adapter(driver)
    if isinstance(driver, str) and driver in _STAGED:
        return _STAGED[driver]()
    target = isinstance(driver, str) and registered().get(driver)
    if not target:
        raise InputError(f"drivers has {driver!r}, which is not one of {names()} or a Driver")
    loaded = _load(driver, target)
    if isinstance(loaded, str):
        raise UnsupportedError(loaded, ResultCode.UNAVAILABLE_DEVICE)
    return loaded


def is_automatic(driver: Staged) -> bool:
    """Whether it takes part when the caller lists no drivers."""
    if isinstance(driver, Adapter):
        return not driver.driver.only_by_name
    return driver.name != "hexagon"


def choose(listed: Choice) -> list[Staged]:
    """Those listed, in that order. For None, the automatic ones, in the order that breaks ties."""
    if listed is None:
        chosen: list[Staged] = [ReferenceDriver(), NativeDriver()]
        for name, target in registered().items():
            if isinstance(loaded := _load(name, target), str):
                warn(loaded)
            elif is_automatic(loaded):
                chosen.append(loaded)
        return chosen
    several = isinstance(listed, Iterable) and not isinstance(listed, str)
    chosen = list(map(find, listed if several else [listed]))  # type: ignore[arg-type]
    if not chosen:
        raise InputError(f"drivers is empty; choose from {names()}")
    for driver in chosen:
        if isinstance(driver, Adapter) and driver.name in (*_STAGED, "runtime"):
            raise InputError(f"a driver cannot be named {driver.name!r}, which is nnexec's own")
    return chosen
