"""Operations that join and split tensors along an axis, which is their parameter."""

from nnexec.ops.definitions.movement import (
    fill_wildcard,
    read_axis,
    require_same_quantization,
    with_size,
)
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, normalize_axis, require
from nnexec.ops.signature import Declaration
from nnexec.ops.types import COPIED, NUMBERS, QS8, QU8, REALS


def _rescaling_level(declaration: Declaration) -> tuple[int, str]:
    tensors = (*declaration.inputs[:-1], declaration["output"])
    kinds = {(each.scale, each.zero_point) for each in tensors}
    return 3 if len(kinds) > 1 else 1, "it rescales its inputs"


@litert("CONCATENATION", data="inputs*", parameters="axis", typings=COPIED)
@nnapi(
    "CONCATENATION",
    inputs="inputs*: T rank 1..4, axis: int",
    types=REALS,
    extra_level=_rescaling_level,
)
def concatenation(arguments: Arguments) -> Resolved:
    first = arguments.data[0]
    if not (first.shape or arguments.is_nnapi):  # converters put shapes together from scalars
        return pack(arguments)._replace(type="PACK")
    axis = read_axis(arguments, len(first.shape))
    for part in arguments.data:
        require(
            len(part.shape) == len(first.shape)
            and with_size(part.shape, axis) == with_size(first.shape, axis),
            f"shapes {list(first.shape)} and {list(part.shape)} do not join along axis {axis}",
        )
    is_scaled = all(part.is_quant8 for part in arguments.data)
    if (output := arguments.outputs[0].type) is QS8 or (output is QU8 and not is_scaled):
        require_same_quantization(arguments, arguments.data)
    total = sum(part.shape[axis] for part in arguments.data)
    return Resolved(axis, [with_size(first.shape, axis, total)])


def _check_packed_ranks(declaration: Declaration) -> None:
    parts = [part.shape for part in declaration.inputs[1:] if part.shape is not None]
    ranks = {len(shape) + 1 for shape in parts}
    require(len(ranks) <= 1, "its inputs differ in rank")
    require(
        all(declaration["output"].admits((None,) * rank) for rank in ranks),
        f"{declaration.describe('output')} must have one more axis than its inputs",
    )


@litert("PACK", data="inputs*", parameters="axis", typings=COPIED)
@nnapi(
    "PACK",
    inputs="axis: int, inputs*: T",
    outputs="output: T like inputs",
    types=NUMBERS,
    level=6,
    check=_check_packed_ranks,
)
def pack(arguments: Arguments) -> Resolved:
    shape = arguments.data[0].shape
    for part in arguments.data:
        require(part.shape == shape, f"shapes {list(shape)} and {list(part.shape)} differ")
    axis = read_axis(arguments, len(shape) + 1)
    require_same_quantization(arguments, arguments.data)
    return Resolved(axis, [(*shape[:axis], len(arguments.data), *shape[axis:])])


@litert("SPLIT", data="input", parameters="axis", typings=COPIED)
@nnapi(
    "SPLIT",
    inputs="input: T, axis count: int",
    outputs="outputs*count: T like input",
    types=NUMBERS,
    level=3,
)
def split(arguments: Arguments) -> Resolved:
    shape, parts = arguments.data[0].shape, len(arguments.outputs)
    count = arguments.integer("count") if "count" in arguments else parts
    require(count == parts, f"its count is {count}, but it has {parts} outputs")
    axis = normalize_axis(arguments.integer("axis"), len(shape))
    require(shape[axis] % parts == 0, f"{shape[axis]} does not split into {parts} equal parts")
    return Resolved(axis, [with_size(shape, axis, shape[axis] // parts)] * parts)


@litert("SPLIT_V", data="input", parameters="sizes axis", typings=COPIED)
def split_v(arguments: Arguments) -> Resolved:
    shape, given = arguments.data[0].shape, arguments.integers("sizes")
    axis = normalize_axis(arguments.integer("axis"), len(shape))
    sizes = fill_wildcard(given, max(shape[axis] - sum(size for size in given if size > 0), 0))
    require(sum(sizes) == shape[axis], f"sizes {given} do not add up to {shape[axis]}")
    return Resolved(axis, [with_size(shape, axis, size) for size in sizes])


@litert("UNPACK", data="input", parameters="axis", typings=COPIED)
def unpack(arguments: Arguments) -> Resolved:
    shape, parts = arguments.data[0].shape, len(arguments.outputs)
    axis = normalize_axis(arguments.integer("axis"), len(shape))
    require(shape[axis] == parts, f"axis {axis} has size {shape[axis]}, for {parts} outputs")
    require_same_quantization(arguments, arguments.data)
    return Resolved(axis, [with_size(shape, axis)] * parts)
