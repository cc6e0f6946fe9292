"""What an entry is known by: the model's content, the release, the build and the options."""

import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

import numpy as np
from xxhash import xxh3_128_hexdigest

from nnexec.drivers import plugins
from nnexec.graph import Model
from nnexec.ops.limits import Limits
from nnexec.runtime.caching.folder import Folder
from nnexec.runtime.settings import Settings

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_BYTES_WORTH_A_STAMP = 2**22  # less is hashed in about the time that a file takes to open


@cache
def release() -> str:
    """Any change to nnexec's own files makes another, as it may change what an entry holds."""
    found, folders = [], [_PACKAGE]
    for folder in folders:
        descriptor = os.open(folder, os.O_RDONLY)  # so that no path is looked up again
        for each in os.scandir(descriptor):
            if each.name.endswith((".py", ".so")):
                status = each.stat()  # in whole seconds, which is what archives keep
                found.append(status.st_size << 32 ^ int(status.st_mtime))
            elif each.is_dir() and each.name != "__pycache__":
                folders.append(f"{folder}/{each.name}")
        os.close(descriptor)
    return xxh3_128_hexdigest(ascii((np.__version__, sorted(found))).encode())


def digest_of(model: Model) -> str:
    """Of all its content. No model can be made to have another's."""
    from hashlib import sha256  # which a stamp saves importing

    if model._source:
        return sha256(model._source.content).hexdigest()
    digest = sha256(b"built")
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), 5)
    pickler.fast = True  # or the bytes would show which equal objects are one and the same
    pickler.dump((model.subgraphs, model.dialect, model.relaxed, model.signatures))
    return digest.hexdigest()


def recognize(model: Model, folder: Folder) -> str:
    """`digest_of`, which for a large file is kept under the file's stamp."""
    source = model._source
    if not (source and source.stamp and len(source.content) >= _BYTES_WORTH_A_STAMP):
        return digest_of(model)
    key = repr(source.stamp)
    place = source.stamp[:2] + source.stamp[5:]  # the inode, and the position within a bundle
    name = f"{xxh3_128_hexdigest(repr(place).encode())}.stamp"
    if known := folder.read(name, key):
        return str(known, "ascii")
    digest = digest_of(model)
    with suppress(OSError):  # a read-only folder may well have the entry
        folder.write(name, key, [digest.encode()])
    return digest


def name_and_key(model: Model, digest: str, settings: Settings) -> tuple[str, str]:
    """The name leaves out the release, so that an upgrade replaces entries and adds none. It has
    the package's path, so that two environments can share a folder."""
    others = plugins.registered() if settings.drivers is None else None
    # A function may replace a stock operator. None is registered while that module is not loaded.
    replaced = sorted(getattr(sys.modules.get("nnexec.ops.entry"), "CUSTOM_ENTRIES", ()))
    variant = model._source and model._source.variant
    limits = [getattr(settings.limits, name) for name in Limits.__annotations__]
    options = settings._asdict() | {"limits": limits}
    described = ascii((_PACKAGE, digest, variant, options, others, replaced))
    return f"{xxh3_128_hexdigest(described.encode())}.nnexec", described + release()
