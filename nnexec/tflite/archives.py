"""Zip archives: the files packed after a model, and `.task` bundles. Nothing is ever extracted."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from nnexec.errors import ModelError

# zipfile inflates these a piece at a time. With the others, a small piece may give gigabytes.
_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


@contextmanager
def unzipping(what: str) -> Iterator[None]:
    """Has every fault of an archive raise ModelError."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise ModelError(f"{what} cannot be read: {str(error) or 'it is truncated'}") from None
    except OverflowError:
        raise ModelError(f"{what} cannot be read: an offset is out of range") from None


def read_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, most: int | None = None
) -> bytes:
    """Never more than its stated size, which the caller has checked."""
    if member.compress_type not in _METHODS:
        raise ValueError(f"{member.filename!r} is neither stored nor deflated")
    with archive.open(member) as file:
        return file.read(member.file_size if most is None else most)
