"""What each operation accepts and yields."""

from typing import TYPE_CHECKING

from nnexec.lazy import lazily

if TYPE_CHECKING:
    from nnexec.ops.definitions import ENTRIES
else:
    __getattr__, __dir__ = lazily(__name__, {"nnexec.ops.definitions": "ENTRIES"})

__all__ = ["ENTRIES"]
