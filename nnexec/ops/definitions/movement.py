"""Operations that give a tensor another shape, or that only concern shapes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from nnexec.errors import ModelError
from nnexec.graph import Array, Lifetime, Operand, OperandType, Shape
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, normalize_axis, require
from nnexec.ops.node import QUANTIZED, Tensor
from nnexec.ops.signature import Declaration
from nnexec.ops.types import (
    BOOL8,
    COPIED,
    COPIED_NUMBERS,
    ELEMENTS,
    F16,
    F32,
    FIXED_SIZE,
    I32,
    I64,
    NUMBERS,
    REALS,
    TYPE_LEVELS,
    by_storage,
)

LIKE_INPUT = "output: T like input"


def with_size(shape: Shape, axis: int, *size: int) -> Shape:
    return (*shape[:axis], *size, *shape[axis + 1 :])


def constant_like(operand: Operand, value: Array) -> Tensor:
    constant = replace(operand, shape=value.shape, lifetime=Lifetime.CONSTANT_COPY, value=value)
    return Tensor(None, constant, value.shape)


def never_scalar(arguments: Arguments, shape: Shape) -> Shape:
    """NNAPI has no tensors of rank 0, and gives shape [1] for them."""
    return (1,) if arguments.is_nnapi and not shape else shape


def read_axis(arguments: Arguments, rank: int) -> int:
    """For the operations whose axis NNAPI does not count from the end."""
    axis = arguments.integer("axis")
    require(axis >= 0 or not arguments.is_nnapi, f"its axis must not be negative, but is {axis}")
    return normalize_axis(axis, rank)


def check_same_rank(declaration: Declaration) -> None:
    shape = declaration["input"].shape
    require(
        shape is None or declaration["output"].admits((None,) * len(shape)),
        f"{declaration.describe('output')} must have the rank of its input",
    )


def require_same_quantization(arguments: Arguments, sources: Sequence[Tensor]) -> None:
    """Stored values are copied as they are, so they must mean the same in the outputs."""
    if arguments.is_nnapi:  # its signatures say where that is so
        return
    for source, output in product(sources, arguments.outputs):
        require(
            output.type not in QUANTIZED
            or (source.scale, source.zero_point) == (output.scale, output.zero_point),
            f"{source} must have the output's scale and zero point",
        )


def fill_wildcard(sizes: Sequence[int], fill: int) -> list[int]:
    require(
        sizes.count(-1) <= 1 and all(size >= -1 for size in sizes),
        f"{list(sizes)} may hold one -1 and no other negative size",
    )
    return [fill if size == -1 else size for size in sizes]


def read_shape(arguments: Arguments) -> list[int]:
    arguments.limits._check("rank", arguments["shape"].size, "its output has rank {}")
    return arguments.integers("shape")


@litert("FILL", data="value", parameters="shape", typings=COPIED)
@nnapi(
    "FILL",
    inputs="shape: ints rank 1, value: V",
    types=[(OperandType.FLOAT32, F32), (OperandType.FLOAT16, F16), (OperandType.INT32, I32)],
    level=4,
)
def fill(arguments: Arguments) -> Resolved:
    sizes = read_shape(arguments)
    is_shape = min(sizes, default=-1 if arguments.is_nnapi else 0) >= 0
    require(is_shape, f"{sizes} is not the shape of a tensor")
    require(arguments["value"].size == 1, "its value must be one number")
    return Resolved(None, [tuple(sizes)])


@litert("RANK", "SHAPE", data="input", typings=by_storage(product(ELEMENTS, [I32, I64])))
@nnapi(
    "RANK",
    inputs="input: T",
    outputs="output: int",
    types=[kind for kind in TYPE_LEVELS if kind.is_tensor],
    level=4,
)
def describe(arguments: Arguments) -> Resolved:
    """The answer is the parameter. In a file it is also the node's input, so that it folds."""
    shape = arguments.data[0].shape
    answer = np.array(len(shape) if arguments.type == "RANK" else shape, arguments.outputs[0].dtype)
    inputs = None if arguments.is_nnapi else [constant_like(arguments.outputs[0], answer)]
    return Resolved(answer, [answer.shape], inputs=inputs)


@litert("ZEROS_LIKE", data="input", typings=COPIED_NUMBERS)
def zeros_like(arguments: Arguments) -> Resolved:
    output = arguments.outputs[0]
    zero = constant_like(output, np.array(output.zero_point, output.dtype))
    return Resolved(None, [arguments.data[0].shape], type="FILL", inputs=[zero])


@litert(
    "BITCAST",
    data="input",
    typings=[*by_storage(product(FIXED_SIZE, set(FIXED_SIZE) - {BOOL8})), (BOOL8, BOOL8)],
)
def bitcast(arguments: Arguments) -> Resolved:
    """The parts of the wider type lie along a last axis."""
    source = arguments.data[0]
    is_whole = source.operand.bits == arguments.outputs[0].bits
    require(is_whole, f"{source} is {source.operand.label}, which fills no byte")
    shape, have, want = source.shape, source.dtype.itemsize, arguments.outputs[0].dtype.itemsize
    if have < want:
        require(shape[-1:] == (want // have,), f"shape {list(shape)} must end in {want // have}")
        return Resolved(None, [shape[:-1]])
    return Resolved(None, [(*shape, have // want) if have > want else shape])


@litert("BROADCAST_TO", data="input", parameters="shape", typings=COPIED)
def broadcast_to(arguments: Arguments) -> Resolved:
    shape, sizes = arguments.data[0].shape, read_shape(arguments)
    pairs = zip(shape[::-1], sizes[::-1], strict=False)
    require(
        len(shape) <= len(sizes)
        and min(sizes, default=0) >= 0
        and all(size in (1, target) for size, target in pairs),
        f"shape {list(shape)} does not broadcast to {sizes}",
    )
    return Resolved(None, [tuple(sizes)])


@litert("RESHAPE", data="input", parameters="shape", typings=COPIED)
@nnapi(
    "RESHAPE",
    inputs="input: T rank 1..4, shape: ints rank 1",
    outputs=LIKE_INPUT,
    types=NUMBERS,
    levels={I32: 6},
)
def reshape(arguments: Arguments) -> Resolved:
    source, sizes = arguments.data[0], read_shape(arguments)
    if sizes == [0] and source.size == 1 and not arguments.is_nnapi:
        sizes = []  # how old converters wrote a scalar's shape
    known = math.prod(size for size in sizes if size != -1)
    shape = tuple(fill_wildcard(sizes, source.size // max(known, 1)))
    if math.prod(shape) != source.size:
        wanted = arguments["shape"]
        origin = f"the {'constant ' * (wanted.operand.value is not None)}value of {wanted}"
        raise ModelError(f"shape {list(source.shape)} cannot become {sizes}, {origin}")
    return Resolved(None, [never_scalar(arguments, shape)])


@litert("SQUEEZE", data="input", parameters="axes", typings=COPIED)
@nnapi(
    "SQUEEZE",
    inputs="input: T rank 1..4, axes?: ints rank 1",
    outputs=LIKE_INPUT,
    types=REALS,
    level=2,
)
def squeeze(arguments: Arguments) -> Resolved:
    shape = arguments.data[0].shape
    given = arguments.integers("axes") if "axes" in arguments else []
    axes = {normalize_axis(axis, len(shape)) for axis in given}
    require(all(shape[axis] == 1 for axis in axes), f"axes {axes} of {list(shape)} are not all 1")
    axes = axes or {axis for axis, size in enumerate(shape) if size == 1}
    kept = tuple(size for axis, size in enumerate(shape) if axis not in axes)
    return Resolved(None, [never_scalar(arguments, kept)])


@litert("EXPAND_DIMS", data="input", parameters="axis", typings=COPIED)
@nnapi("EXPAND_DIMS", inputs="input: T, axis: int", outputs=LIKE_INPUT, types=NUMBERS, level=3)
def expand_dims(arguments: Arguments) -> Resolved:
    shape = arguments.data[0].shape
    axis = normalize_axis(arguments.integer("axis"), len(shape) + 1)
    require_same_quantization(arguments, arguments.data)
    return Resolved(None, [(*shape[:axis], 1, *shape[axis:])])


@litert("TRANSPOSE", data="input", parameters="permutation", typings=COPIED)
@nnapi(
    "TRANSPOSE",
    inputs="input: T rank 1..4, permutation?: ints rank 1",
    outputs=LIKE_INPUT,
    types=REALS,
    level=2,
)
def transpose(arguments: Arguments) -> Resolved:
    """The parameter is the input's axis for each of the output's."""
    shape = arguments.data[0].shape
    axes = arguments.integers("permutation") if "permutation" in arguments else [1, 0]
    if not arguments.is_nnapi:
        axes = [normalize_axis(axis, len(shape)) for axis in axes]
    require(
        sorted(axes) == list(range(len(shape))),
        f"{axes} is not a permutation of the axes of shape {list(shape)}",
    )
    return Resolved(tuple(axes), [tuple(shape[axis] for axis in axes)])
