"""The operations that call subgraphs. The runtime makes the calls, so no driver sees them."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from nnexec.errors import ModelError
from nnexec.graph import Model, Operand, OperandType, Operation, Subgraph
from nnexec.ops.entry import Arguments, Resolved, litert, nnapi, require
from nnexec.ops.resolution import format_shape
from nnexec.ops.signature import Declaration

CALL_ONCE, CASE, COMPOSITE = "CALL_ONCE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE"
CALLS = ("IF", "WHILE", CALL_ONCE, CASE, COMPOSITE)
COMPOSITE_PARAMETERS = 4  # its name, version, attributes and decomposition

_ANY = [(kind,) for kind in OperandType if kind.is_tensor]  # `calls.py` checks a file's


def calls_in(graph: Subgraph) -> Iterator[tuple[Operation, int]]:
    """Each operation that calls a subgraph, with each one that it calls."""
    for operation in graph.operations:
        callees = (graph.operands[index].subgraph for index in operation.inputs)
        yield from ((operation, number) for number in callees if number is not None)


def composite_name(name: Operand) -> str:
    return np.asarray(name.value).tobytes().decode(errors="replace")


def within_composites(model: Model) -> dict[int, str]:
    """What messages add for each subgraph that runs inside a composite: " in composite 'name'"."""
    words: dict[int, str] = {}
    spell = cache(lambda name: f" in composite {composite_name(name)!r}")
    for graph in model.subgraphs:
        for operation, number in calls_in(graph):
            if operation.type == COMPOSITE and number not in words:
                words[number] = spell(graph.operands[operation.inputs[-COMPOSITE_PARAMETERS]])
    waiting = list(words)
    for number in waiting:
        for _, callee in calls_in(model.subgraphs[number]):
            if callee not in words:
                words[callee] = words[number]
                waiting.append(callee)
    return words


def same_kind(a: Operand, b: Operand) -> bool:
    """Whether the two agree in type and quantization."""
    if (a.type, a.scale, a.zero_point) != (b.type, b.scale, b.zero_point):
        return False
    ours, theirs = a.quantization, b.quantization
    if ours is None or theirs is None:
        return True
    if (ours.axis, ours.block) != (theirs.axis, theirs.block):
        return False
    grids = (ours.scales, theirs.scales), (ours.zero_points, theirs.zero_points)
    return all(np.array_equal(np.asarray(x), np.asarray(y)) for x, y in grids)


def spell_operand(operand: Operand) -> str:
    text = f"{operand.label} {format_shape(operand.shape)}"
    if operand.scale or operand.zero_point:
        text += f" with scale {operand.scale:g} and zero point {operand.zero_point}"
    return text


def _require_agreement(
    first: str, ours: Sequence[Operand], second: str, theirs: Sequence[Operand]
) -> None:
    for k, (a, b) in enumerate(zip(ours, theirs, strict=False)):
        if not (same_kind(a, b) and a.admits(b.shape)):
            raise ModelError(
                f"{first} {k} is {spell_operand(a)} and {second} {k} is {spell_operand(b)}, "
                "but they must agree in type, quantization and shape"
            )


def _require_condition(what: str, operand: Operand) -> None:
    if (operand.type, operand.shape) != (OperandType.TENSOR_BOOL8, (1,)):
        raise ModelError(f"{what} is {spell_operand(operand)}, but must be bool [1]")


def _outputs_of(name: str, subgraph: Subgraph, arguments: Sequence[Operand]) -> list[Operand]:
    """Those of a subgraph, once it is seen to take `arguments`."""
    inputs = [subgraph.operands[index] for index in subgraph.inputs]
    require(
        len(inputs) == len(arguments),
        f"its {name} takes {len(inputs)} inputs, but is given {len(arguments)}",
    )
    _require_agreement("its argument", arguments, f"its {name}'s input", inputs)
    return [subgraph.operands[index] for index in subgraph.outputs]


def _check_if(declaration: Declaration) -> None:
    _require_condition(declaration.describe("condition"), declaration["condition"])
    ours = declaration.outputs
    for name in "then_branch", "else_branch":
        outputs = _outputs_of(name, declaration.subgraph(name), declaration.inputs[3:])
        require(
            len(outputs) == len(ours), f"its {name} has {len(outputs)} outputs, not {len(ours)}"
        )
        _require_agreement("its output", ours, f"its {name}'s output", outputs)


def _check_while(declaration: Declaration) -> None:
    arguments, ours = declaration.inputs[2:], declaration.outputs
    tests = _outputs_of("condition", declaration.subgraph("condition"), arguments)
    require(len(tests) == 1, f"its condition has {len(tests)} outputs, not 1")
    _require_condition("its condition's output", tests[0])
    body = declaration.subgraph("body")
    carried = _outputs_of("body", body, arguments)
    require(
        len(ours) <= len(carried) <= len(arguments),
        f"its body has {len(carried)} outputs, but needs from {len(ours)} to {len(arguments)}",
    )
    _require_agreement("its output", ours, "its body's output", carried)
    inputs = [body.operands[index] for index in body.inputs]
    _require_agreement("its body's input", inputs, "its body's output", carried)


@litert(CALL_ONCE, data="", parameters="body", typings=(), data_dependent=True)
@litert(
    COMPOSITE,
    data="inputs*",
    parameters="name version attributes decomposition",
    typings=_ANY,
    data_dependent=True,
)
@litert(CASE, data="inputs*", typings=_ANY, data_dependent=True)
@litert("IF", data="inputs*", parameters="then_branch else_branch", typings=_ANY)
@litert("WHILE", data="arguments*", parameters="condition body", typings=_ANY)
@nnapi(
    "IF",
    inputs="condition: BOOL8, then_branch else_branch: subgraph, arguments*?: ANY",
    outputs="results*: ANY",
    level=4,
    check=_check_if,
    data_dependent=True,
)
@nnapi(
    "WHILE",
    inputs="condition body: subgraph, arguments*?: ANY",
    outputs="results*: ANY",
    level=4,
    check=_check_while,
    data_dependent=True,
)
def control(arguments: Arguments) -> Resolved:
    return Resolved(None, None)
