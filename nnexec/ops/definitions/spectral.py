"""The Fourier transform, and the parts of complex numbers."""

from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.types import C64, C128, F32, F64


@litert("RFFT2D", data="input", parameters="lengths", typings=[(F32, C64)])
def rfft2d(arguments: Arguments) -> Resolved:
    """The parameter is the two lengths, to which the last two axes are cut or padded."""
    shape, lengths = arguments.data[0].shape, arguments.integers("lengths")
    require(len(shape) >= 2, f"its input has shape {list(shape)}, but needs two axes or more")
    require(
        len(lengths) == 2 and min(lengths) > 0,
        f"its lengths must be two positive numbers, not {lengths}",
    )
    return Resolved(tuple(lengths), [(*shape[:-2], lengths[0], lengths[1] // 2 + 1)])


@litert("REAL", "IMAG", "COMPLEX_ABS", data="input", typings=[(C64, F32), (C128, F64)])
def complex_part(arguments: Arguments) -> Resolved:
    return Resolved(None, [arguments.data[0].shape])
