"""Writes one build's image for the assembler. Its links become symbols, for the linker to fill."""

from collections.abc import Sequence
from pathlib import Path

from nnexec.drivers.native import isa
from nnexec.exporting.objects import PUBLISHED_PREFIX
from nnexec.program.executable import Executable
from nnexec.program.image import Image

_WORDS_IN_A_LINE = 8

# The constants are pages of the file, which all processes share. The records are read-only too,
# once the loader has relocated them.
_ASSEMBLY = """\
.pushsection .rodata.{build}, "a", %progbits
.balign 64
{build}Constants:
.incbin "{build}.constants"
.popsection
.pushsection .data.rel.ro.{build}, "aw", %progbits
.balign 64
{build}Records:
{records}
.popsection
"""


def write_image(
    folder: Path, build: str, executables: Sequence[Executable], prefix: str
) -> tuple[list[int], int]:
    """Writes BUILD.s and what it includes. Returns where each program starts in the records, and
    the image's size."""
    addresses, symbols = zip(*isa.load(build).functions(), strict=True)
    image = Image(executables, addresses)
    with open(folder / f"{build}.constants", "wb") as file:
        file.writelines(image.constants())
    records = image.records
    words = list(map(str, records.words.tolist()))
    for position in records.to_records:
        words[position] = f"{build}Records + {words[position]}"
    for position in records.to_constants:
        words[position] = f"{build}Constants + {words[position]}"
    for position in records.to_functions:
        words[position] = symbols[int(words[position])].replace(PUBLISHED_PREFIX, prefix)
    lines = (words[k : k + _WORDS_IN_A_LINE] for k in range(0, len(words), _WORDS_IN_A_LINE))
    text = "\n".join(f".quad {', '.join(line)}" for line in lines)
    (folder / f"{build}.s").write_text(_ASSEMBLY.format(build=build, records=text))
    return image.programs, image.constant_bytes + records.words.nbytes
