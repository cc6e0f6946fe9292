"""NNAPI signatures in the notation of docs/operations.md. operations.txt has the released ones."""

import ast
import re
from pathlib import Path
from typing import Any, NamedTuple


class Operand(NamedTuple):
    name: str
    is_variadic: bool
    is_required: bool
    default: Any


class Signature(NamedTuple):
    operation: str
    inputs: list[Operand]
    outputs: list[Operand]


def _operands(text):
    return [
        Operand(name, mark == "...", mark != "?" and not value, ast.literal_eval(value or "None"))
        for name, mark, value in re.findall(r"(\w+)(\.\.\.|\?)?(?:=([-\w.]+))?", text)
    ]


def parse(text):
    lines = re.findall(r"^(\w+)\((.*)\) -> (.*)$", text, re.MULTILINE)
    return [Signature(name, _operands(given), _operands(made)) for name, given, made in lines]


def still_serves(new, old):
    """Whether every call of the `old` signature means the same to the `new` one."""
    kept, added = new.inputs[: len(old.inputs)], new.inputs[len(old.inputs) :]
    return (
        (new.operation, len(kept)) == (old.operation, len(old.inputs))
        and all(
            a[:2] == b[:2] if a.is_required else a == b
            for a, b in zip(old.inputs, kept, strict=True)
        )
        and not any(each.is_required for each in added)
        and new.outputs[: len(old.outputs)] == old.outputs
    )


RELEASED = parse(Path(__file__).with_name("operations.txt").read_text())
