"""The files that a library's users read: its header, and its description for pkg-config."""

import math
from collections.abc import Iterator, Sequence

from nnexec.exporting.errors import ERRORS
from nnexec.exporting.functions import RunFunction
from nnexec.graph import Operand

_PLAIN = frozenset(range(0x20, 0x7F)).difference(b'"\\?')  # two question marks start a trigraph

_HEADER = """\
/* A neural network, exported by nnexec for these builds of its kernels: {builds}. */
#ifndef {name}_H_INCLUDED
#define {name}_H_INCLUDED

#ifdef __cplusplus
extern "C" {{
#endif

/* What the functions return. */
{codes}

/* The memory, the threads and the variables of a series of runs. Contexts are independent, and
 * share the weights. Calls on one context take turns. */
typedef struct {name}_context {name}_context;

/* `threads` is from 1 to 256, the caller's included. On failure, `*context` is null. */
int {name}_create(int threads, {name}_context **context);

/* Returns variables and carried tensors to what they were before the first run. */
void {name}_reset({name}_context *context);

/* Like reset, it does nothing with a null pointer. */
void {name}_free({name}_context *context);

/* A sentence that lasts for ever, for any number. */
const char *{name}_error(int code);

/* A run takes a pointer to each input and each output. A tensor is dense and in row-major order,
 * and needs no alignment or padding. A run that fails writes no output.
 *
 * A quantized value stands for SCALE * (value - ZERO_POINT). SCALE is 0 unless the tensor is
 * quantized as a whole. A value of fewer than 8 bits has a byte to itself, and a bool is 0 or 1.
 * SHAPE is an initializer of RANK sizes, or {{1}} if RANK is 0. Names are UTF-8. */
{functions}
#ifdef __cplusplus
}}
#endif

#endif
"""

_PKG_CONFIG = """\
Name: {name}
Description: A neural network, exported by nnexec
Version: 1
Cflags: -I${{pcfiledir}}
Libs: -L${{pcfiledir}} -l{name}
Libs.private: -lm -pthread
"""


def pkg_config(name: str) -> str:
    """It finds the other files beside itself, so the folder can be moved."""
    return _PKG_CONFIG.format(name=name)


def header(name: str, functions: Sequence[RunFunction], builds: Sequence[str]) -> str:
    codes = (
        f"#define {name}_{'ERROR_' if code else ''}{error} {code} /* {meaning} */"
        for code, (error, meaning) in enumerate(ERRORS.items())
    )
    return _HEADER.format(
        name=name,
        builds=", ".join(builds),
        codes="\n".join(codes),
        functions="".join(f"{line}\n" for each in functions for line in _declare(name, each)),
    )


def prototype(name: str, function: RunFunction) -> str:
    arguments = f"{name}_context *context, const void *const *inputs, void *const *outputs"
    return f"int {function.symbol}({arguments})"


def literal(text: str) -> str:
    """Users' text appears nowhere else, and here it can only be text."""
    content = text.encode(errors="backslashreplace")
    return '"{}"'.format("".join(chr(k) if k in _PLAIN else f"\\{k:03o}" for k in content))


def _declare(name: str, function: RunFunction) -> Iterator[str]:
    yield ""
    yield f"{prototype(name, function)};"
    if function.signature is not None:
        yield f"#define {function.macro}_KEY {literal(function.signature)}"
    sides = {"INPUT": function.inputs, "OUTPUT": function.outputs}
    for side, operands in sides.items():
        yield f"#define {function.macro}_{side}S {len(operands)}"
    for side, operands in sides.items():
        for position, operand in enumerate(operands):
            yield ""
            for fact, value in _facts(operand).items():
                yield f"#define {function.macro}_{side}_{position}_{fact} {value}"


def _facts(operand: Operand) -> dict[str, object]:
    shape, kind, zero_point = operand.fixed_shape, operand.dtype.name, operand.zero_point
    return {
        "NAME": literal(operand.name),
        "TYPE": literal(kind.replace("8", str(operand.bits)) if operand.bits else kind),
        "RANK": len(shape),
        "SHAPE": f"{{{', '.join(map(str, shape or [1]))}}}",
        "BYTES": math.prod(shape) * operand.dtype.itemsize,
        "SCALE": _float(operand.scale),
        "ZERO_POINT": f"({zero_point})" if zero_point < 0 else zero_point,
    }


def _float(value: float) -> str:
    if not math.isfinite(value):
        return f"({0.0 if math.isnan(value) else math.copysign(1, value)}f / 0.0f)"
    digits = f"{value:#.9g}f"  # nine tell any two floats apart
    return f"({digits})" if digits.startswith("-") else digits if value else "0.0f"
