"""Writes a static library, since a C compiler need not come with `ar`."""

import shutil
import struct
from collections.abc import Sequence
from pathlib import Path

_MAGIC = b"!<arch>\n"


def _member_header(name: str, size: int) -> bytes:
    return f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{size:<10}`\n".encode()


def write_archive(path: Path, member: Path, symbols: Sequence[str]) -> None:
    """In System V's format: an index of the symbols, and then the one object that has them all."""
    names, count = "".join(f"{symbol}\0" for symbol in symbols).encode(), len(symbols)
    names += b"\0" * (len(names) % 2)
    index_header = _member_header("/", index_bytes := 4 + 4 * count + len(names))
    start, size = len(_MAGIC) + len(index_header) + index_bytes, member.stat().st_size
    with open(path, "wb") as archive, open(member, "rb") as content:
        archive.write(
            _MAGIC + index_header + struct.pack(f">{count + 1}I", count, *[start] * count)
        )
        archive.write(names + _member_header("model.o/", size))
        shutil.copyfileobj(content, archive)
        archive.write(b"\n" * (size % 2))
