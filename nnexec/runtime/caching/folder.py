"""A folder of files that are each whole and right, or else absent.

A file ends with a checksum of its key and its content. So one test finds every file that is stale,
truncated or damaged.
"""

import mmap
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from xxhash import xxh3_128

from nnexec.memory.mapping import HUGE_PAGE, MappedFile

_CHECKSUM_BYTES = 16
_AS_IT_IS = os.O_NOFOLLOW | os.O_NONBLOCK  # a link is not followed, and a pipe not waited for
_POPULATE = getattr(mmap, "MAP_POPULATE", 0)  # one call is quicker than a fault for each page


def _distrust(status: os.stat_result) -> str | None:
    if status.st_uid not in (os.geteuid(), 0):
        return "it belongs to another user"
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return "others can write to it"
    return None


def _in_huge_pages(pieces: Iterable[bytes | memoryview]) -> Iterator[bytearray]:
    """Linux keeps a file in pages as large as its writes were, and those are far quicker to map."""
    page = bytearray()
    for piece in (memoryview(each) for each in pieces):
        while piece:
            room = HUGE_PAGE - len(page)
            page += piece[:room]
            piece = piece[room:]
            if len(page) == HUGE_PAGE:
                yield page
                page = bytearray()
    yield page


class Folder:
    """It is held open, so nobody can put another in its place once it has been checked."""

    def __init__(self, path: str) -> None:
        if not os.path.lexists(path):
            os.makedirs(path, 0o700, exist_ok=True)
        self._folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._open = partial(os.open, mode=0o644, dir_fd=self._folder)
        if cause := _distrust(os.fstat(self._folder)):
            self.close()
            raise PermissionError(cause)

    def close(self) -> None:
        os.close(self._folder)

    def read(self, name: str, key: str) -> memoryview | None:
        """The content, mapped. A file is only ever replaced whole, so that cannot change."""
        try:
            descriptor = self._open(name, os.O_RDONLY | _AS_IT_IS)
        except OSError:
            return None
        try:
            status = os.fstat(descriptor)
            if _distrust(status) or not stat.S_ISREG(status.st_mode) or not status.st_size:
                return None
            whole = memoryview(MappedFile.of(descriptor, _POPULATE))
        except OSError:
            return None
        finally:
            os.close(descriptor)
        content, checksum = whole[:-_CHECKSUM_BYTES], xxh3_128(key.encode())
        checksum.update(content)
        return content if checksum.digest() == whole[-_CHECKSUM_BYTES:] else None

    def write(self, name: str, key: str, pieces: Iterable[bytes | memoryview]) -> None:
        """Does nothing if another process is writing the file.

        Each name has one draft, which its writer locks. So the next writer takes over what a killed
        one has left, and drafts never pile up.
        """
        import fcntl

        draft, folder = f"{name}.draft", self._folder
        with open(self._open(draft, os.O_WRONLY | os.O_CREAT | _AS_IT_IS), "wb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder of the lock may have made this very file the real one.
                if not os.path.samestat(os.fstat(file.fileno()), os.stat(draft, dir_fd=folder)):
                    return
            except (BlockingIOError, FileNotFoundError):
                return
            try:
                file.truncate(0)
                checksum = xxh3_128(key.encode())
                for page in _in_huge_pages(pieces):
                    checksum.update(page)
                    file.write(page)
                file.write(checksum.digest())
                file.flush()
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
            except (OSError, MemoryError):
                with suppress(OSError):
                    os.unlink(draft, dir_fd=folder)
                raise
