"""Files that are mapped in place of being read."""

import mmap


class MappedFile(mmap.mmap):
    """All of a file that is promised not to change. A caller's pool makes no such promise."""

    @staticmethod
    def of(descriptor: int, flags: int = 0) -> "MappedFile":
        return MappedFile(descriptor, 0, mmap.MAP_SHARED | flags, mmap.PROT_READ)
