"""Finds a compilation in the cache, or makes it and saves it there."""

import os
import warnings
from contextlib import closing

from nnexec.drivers.native import isa
from nnexec.drivers.plugins import OWN_NAMES
from nnexec.errors import CacheWarning, InputError
from nnexec.graph import Model
from nnexec.runtime.caching.folder import Folder
from nnexec.runtime.caching.keys import digest_of, name_and_key, recognize
from nnexec.runtime.caching.stored import StoredEntryPoints
from nnexec.runtime.entry_points import EntryPoints
from nnexec.runtime.settings import Settings


def cached_entry_points(model: Model, settings: Settings, cache: object) -> EntryPoints:
    path = os.fsdecode(cache) if isinstance(cache, str | os.PathLike) else ""
    if not path or "\0" in path:
        raise InputError(f"cache must be the path of a folder, not {cache!r}")
    if not _may_be_native(settings.drivers):
        return _plan(model, settings)
    settings = settings._replace(build=isa.select())
    try:
        folder = Folder(path)
    except OSError as error:
        _warn(f"the cache {path} is not used", error)
        return _plan(model, settings)
    with closing(folder):
        digest = recognize(model, folder)
        name, key = name_and_key(model, digest, settings)
        if entry := folder.read(name, key):
            return StoredEntryPoints(entry, model, settings)

        from nnexec.runtime.caching.saving import entry_of
        from nnexec.runtime.planned import plan_entry_points

        planned = plan_entry_points(model, settings)
        try:
            pieces = entry_of(planned, settings)
            # A mapped file that did change must not leave its program under the old content's name.
            if pieces and digest_of(model) == digest:
                folder.write(name, key, pieces)
        except (OSError, MemoryError) as error:
            _warn(f"{model.name} is not saved in the cache {path}", error)
        return planned


def _may_be_native(drivers: object) -> bool:
    """Whether the native one comes first, and all are our own, which their names tell apart."""
    names = drivers if isinstance(drivers, list) else [drivers]
    return drivers is None or (names[:1] == ["native"] and all(map(OWN_NAMES.__contains__, names)))


def _plan(model: Model, settings: Settings) -> EntryPoints:
    from nnexec.runtime.planned import plan_entry_points

    return plan_entry_points(model, settings)


def _warn(outcome: str, error: Exception) -> None:
    cause = getattr(error, "strerror", None) or str(error) or "out of memory"
    warnings.warn(f"{outcome}: {cause}", CacheWarning, stacklevel=6)
