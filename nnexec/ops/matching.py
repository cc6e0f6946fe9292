"""Finds the signature that an NNAPI operation is written in, and checks it without shapes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from nnexec.errors import ModelError
from nnexec.graph import Lifetime, Operand, OperandType, Operation, Subgraph
from nnexec.ops.entry import ENTRIES
from nnexec.ops.signature import Declaration, Declared, Signature
from nnexec.ops.slots import Slots, counts, expand
from nnexec.ops.types import Typing


class Match(NamedTuple):
    """A signature, with one slot for each of an operation's operands."""

    signature: Signature
    inputs: Slots
    outputs: Slots
    level: int


class _Mismatch(NamedTuple):
    """The first operand, counting inputs and then outputs, that no signature takes."""

    position: int
    name: str
    expected: list[OperandType]


def either(options: Sequence[object]) -> str:
    *rest, last = dict.fromkeys(map(str, options))
    return f"{', '.join(rest)} or {last}" if rest else last


def _wrong_count(role: str, count: int, lists: Sequence[Slots]) -> ModelError:
    allowed = either(sorted(size for slots in lists for size in counts(slots)))
    more = " or more" if any(slot.variadic for slots in lists for slot in slots) else ""
    return ModelError(f"it has {count} {role}, but takes {allowed}{more}")


@lru_cache(1024)
def _match_types(name: str, inputs: Typing, outputs: Typing) -> Match | _Mismatch:
    signatures = ENTRIES[name].signatures
    fitting = [(each, slots) for each in signatures if (slots := expand(each.inputs, len(inputs)))]
    if not fitting:
        raise _wrong_count("inputs", len(inputs), [each.inputs for each in signatures])
    misses = []
    for signature, given in fitting:
        if (results := expand(signature.outputs, len(outputs))) is None:
            continue
        for binding, level in signature.bindings:
            for k, (slot, actual) in enumerate(zip(given + results, inputs + outputs, strict=True)):
                if (expected := slot.type(binding)) not in (None, actual):
                    misses.append((k, slot.name, expected))
                    break
            else:
                return Match(signature, given, results, level)
    if not misses:
        raise _wrong_count("outputs", len(outputs), [each.outputs for each, _ in fitting])
    furthest, slot_name, _ = max(misses, key=lambda miss: miss[0])
    return _Mismatch(furthest, slot_name, [kind for k, _, kind in misses if k == furthest and kind])


def match(operands: Sequence[Operand], operation: Operation) -> Match:
    """Checks the counts and the types. The operation's indices must be in range."""
    if operation.type not in ENTRIES or not ENTRIES[operation.type].signatures:
        raise ModelError("NNAPI has no such operation")
    found = _match_types(
        operation.type,
        tuple([operands[index].type for index in operation.inputs]),
        tuple([operands[index].type for index in operation.outputs]),
    )
    if isinstance(found, Match):
        return found
    index = (*operation.inputs, *operation.outputs)[found.position]
    raise ModelError(
        f"its {found.name}, operand {index} {operands[index].name!r}, is "
        f"{operands[index].type.label}, but must be {either([t.label for t in found.expected])}"
    )


def declare(
    operands: Sequence[Operand], operation: Operation, found: Match, subgraphs: Sequence[Subgraph]
) -> Declaration:
    pairs = zip(found.inputs + found.outputs, (*operation.inputs, *operation.outputs), strict=True)
    return Declaration(
        {slot.name: Declared(slot, index, operands[index]) for slot, index in pairs},
        [operands[index] for index in operation.inputs],
        [operands[index] for index in operation.outputs],
        subgraphs,
    )


def require_quantization(member: Declared, scale: float, zero_point: int, why: str = "") -> None:
    operand = member.operand
    if operand.zero_point != zero_point or not math.isclose(operand.scale, scale, rel_tol=1e-7):
        raise ModelError(
            f"{member} has scale {operand.scale:g} and zero point {operand.zero_point}, "
            f"but needs {scale:g} and {zero_point}{why}"
        )


def _check_member(declaration: Declaration, member: Declared) -> None:
    slot, _, operand = member
    if operand.lifetime is Lifetime.NO_VALUE:
        if not slot.optional:
            raise ModelError(f"{member} has no value, but is not optional")
        return
    # A request may yet omit an optional input, and then its declared shape means nothing.
    rank_counts = slot.ranks and not (slot.optional and operand.value is None)
    if rank_counts and operand.shape is not None and (fault := slot.rank_fault(len(operand.shape))):
        raise ModelError(f"{member} {fault}")
    if slot.like and operand.type.name.startswith("TENSOR_QUANT"):
        for other in declaration.group(slot.like):
            scale, zero_point = other.operand.scale, other.operand.zero_point
            require_quantization(member, scale, zero_point, f", like its {other.slot.name}")


def check_operation(
    operands: Sequence[Operand], operation: Operation, subgraphs: Sequence[Subgraph] = ()
) -> Match:
    """Checks an NNAPI operation against its signature. The message does not name the operation."""
    found = match(operands, operation)
    signature, declaration = found.signature, declare(operands, operation, found, subgraphs)
    for member in declaration.members.values():
        _check_member(declaration, member)
    for slot in found.outputs:
        member = declaration.members[slot.name]
        if not slot.like and (fixed := signature.output_quantization.get(member.operand.type)):
            require_quantization(member, *fixed)
    for check in filter(None, (signature.check, signature.check_scales)):
        check(declaration)
    return found


def check_as_added(
    operands: Sequence[Operand], operation: Operation, subgraphs: Sequence[Subgraph]
) -> None:
    """The part of `check_operation` that Android does when an operation is added.

    It leaves out the ranks of parameters, most scales, and subgraphs that are not yet given. Of an
    operation with optional data, such as an LSTM, it checks the rank of the first input alone.
    """
    found = match(operands, operation)
    declaration = declare(operands, operation, found, subgraphs)
    data = [member for member in declaration.members.values() if member.slot.is_data]
    for member in data[:1] if any(each.slot.optional for each in data) else data:
        _check_member(declaration, member)
    callees = (each for each in declaration.inputs if each.type is OperandType.SUBGRAPH)
    if found.signature.check and all(each.subgraph is not None for each in callees):
        found.signature.check(declaration)
