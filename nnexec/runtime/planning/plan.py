"""A plan: the steps for one set of shapes, and where each tensor lies in the arena."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nnexec.drivers.protocol import Options, Prepared, Step
from nnexec.memory.placement import Block, aligned, place
from nnexec.ops.node import Tensor


class Stage(NamedTuple):
    prepared: Prepared
    steps: list[Step]


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    steps: list[Step]
    inputs: Sequence[Tensor | None]  # None for one that is omitted
    outputs: Sequence[Tensor]
    offsets: dict[Tensor, int]
    arena_bytes: int
    scratch_bytes: int  # for each thread
    threads: int


def live_blocks(
    steps: Sequence[Step], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[list[Block], dict[Tensor, int]]:
    """The blocks of memory that the steps need, and each tensor's block."""
    blocks = [Block(tensor.nbytes, -1, -1) for tensor in inputs]
    owner = {tensor: index for index, tensor in enumerate(inputs)}

    def touch(tensor: Tensor, time: int) -> None:
        if tensor in owner:
            blocks[owner[tensor]] = blocks[owner[tensor]]._replace(last=time)
        elif tensor.value is None:
            owner[tensor] = len(blocks)
            blocks.append(Block(tensor.nbytes, time, time))

    for time, step in enumerate(steps):
        if step.is_alias:
            owner[step.writes[0]] = owner[step.reads[0]]
        for tensor in (*step.reads, *step.writes):
            touch(tensor, time)
    for tensor in outputs:
        touch(tensor, len(steps))
    return blocks, owner


def make_plan(
    stages: list[Stage],
    inputs: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    options: Options,
) -> Plan:
    steps = [step for stage in stages for step in stage.steps]
    blocks, owner = live_blocks(steps, list(filter(None, inputs)), outputs)
    placement = place(blocks)
    scratch_bytes = aligned(max((step.scratch_bytes for step in steps), default=0))
    total = placement.size + scratch_bytes * options.threads
    options.limits._check("arena_bytes", total, "a run needs {} bytes")
    offsets = {tensor: placement.offsets[block] for tensor, block in owner.items()}
    return Plan(
        stages, steps, inputs, outputs, offsets, placement.size, scratch_bytes, options.threads
    )
