"""Lists the drivers that other packages register, without loading them."""

import os
import sys
import warnings
from contextlib import suppress
from functools import lru_cache

from nnexec.errors import DriverWarning

GROUP = "nnexec.drivers"
OWN_NAMES = ("native", "reference", "hexagon")


def _warn(message: str) -> None:
    warnings.warn(message, DriverWarning, stacklevel=2)


def _may_register(folder: str) -> bool:
    """A quick look, since importing importlib.metadata takes as long as compiling a model."""
    try:
        entries = os.listdir(folder or ".")
    except NotADirectoryError:
        return True  # an archive
    except (OSError, TypeError, ValueError):
        return False
    for entry in entries:
        if entry.lower().endswith((".dist-info", "egg-info")):
            path = f"{folder or '.'}/{entry}/entry_points.txt"
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                if GROUP.encode() in file.read():
                    return True
    return False


@lru_cache(1)
def _plugins(path: tuple[str, ...]) -> dict[str, str]:
    if not any(map(_may_register, path)):
        return {}
    from importlib.metadata import entry_points

    try:
        points = sorted(entry_points(group=GROUP), key=lambda point: point.name)
    except Exception as error:  # any package's broken metadata
        _warn(f"the drivers of other packages cannot be listed: {error}")
        return {}
    found: dict[str, str] = {}
    for point in points:
        if point.name in OWN_NAMES or point.name in found:
            _warn(f"{point.value} is ignored: there is already a driver named {point.name}")
        else:
            found[point.name] = point.value.partition("[")[0].strip()
    return found


def registered() -> dict[str, str]:
    """The target of each entry point, by its name."""
    return _plugins(tuple(sys.path))
