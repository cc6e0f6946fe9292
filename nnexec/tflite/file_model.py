"""A model that came from a file, which may describe it further."""

import warnings
from functools import cached_property
from typing import TYPE_CHECKING

from nnexec.errors import MetadataWarning
from nnexec.graph import Model
from nnexec.ops.limits import Limits
from nnexec.tflite.outline import reading

if TYPE_CHECKING:
    from nnexec.graph.metadata import Metadata

_MOST_WARNINGS = 10


class FileModel(Model):
    """Its metadata is read when it is first wanted, so that loading takes no longer for it."""

    _limits: Limits

    @cached_property
    def metadata(self) -> "Metadata | None":
        from nnexec.tflite.metadata import read_metadata

        if self._source is None:  # a changed copy
            return None
        with reading(self.name):
            found, faults = read_metadata(self._source.content, self._limits)
        for fault in faults[:_MOST_WARNINGS]:
            warnings.warn(f"{self.name}: {fault}", MetadataWarning, stacklevel=3)
        return found
