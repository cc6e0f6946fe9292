"""Convolutions that feed each other large tensors become one step, which works in bands of rows.

This follows lowering, because only that tells which layers have a kernel that works in blocks.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from nnexec.drivers.native.descriptions import describe_image
from nnexec.drivers.native.footprint import PlanFootprint
from nnexec.drivers.native.job import CONVOLUTIONS, Job
from nnexec.drivers.native.layers.blocking import divide_up, reach
from nnexec.drivers.native.layers.products import call_by_role
from nnexec.drivers.native.target import Target
from nnexec.ops.node import Tensor
from nnexec.program.calls import Call
from nnexec.program.plan import Step

ROW_BANDS = "row_bands"
_MOST_LAYERS = 8
_FEWEST_PIXELS = 48  # of a band, which reads all the weights
_SMALLEST = 256 * 1024  # of the tensors that are worth keeping out of the last cache
_WORKING_SET = 384 * 1024  # that a band aims for, to fit any processor's L2
_MOST_WORKING_SET = 800 * 1024  # of the lowest band, which then fits only the larger ones
_MOST_REPEATED = 0.05  # of a task's work, that another task does too


class _Layer(NamedTuple):
    job: Job
    step: Step
    call: Call


class _Chain(NamedTuple):
    layers: tuple[_Layer, ...]
    height: int = 0  # of a band of its output


def _as_layer(job: Job, step: Step, target: Target) -> _Layer | None:
    if job.node.type not in CONVOLUTIONS or len(step.calls) != 1 or not job.node.input.size:
        return None
    call = step.calls[0]
    if isinstance(call, Call) and isinstance(call.kernel, target.kernels.BlockedKernel):
        return _Layer(job, step, call)
    return None


def _row_bytes(image: Tensor) -> int:
    return image.nbytes // image.shape[0] // image.shape[1]


def _working_set(layers: Sequence[_Layer], height: int) -> int:
    total = height * _row_bytes(layers[-1].job.node.output)
    for node in (each.job.node for each in reversed(layers)):
        height = min(reach(node.params.window.rows, height), node.input.shape[1])
        total += height * _row_bytes(node.input) + node.inputs[1].nbytes
    return total


def _most_tasks(layers: Sequence[_Layer]) -> float:
    """Each task computes again the rows that its first band shares with the one above."""
    shared, repeated = 0, 0.0
    for job, _, call in reversed(layers):
        rows = job.node.params.window.rows
        repeated += call.cycles * max(shared, 0) / rows.outputs / job.node.input.shape[0]
        shared = reach(rows, shared)
    return 1 + _MOST_REPEATED * sum(each.call.cycles for each in layers) / max(repeated, 1)


def _band_height(layers: Sequence[_Layer], target: Target) -> int:
    """0 if these layers should not be one step."""
    batch, rows, width, _ = layers[-1].job.node.output.shape
    if sum("residual" in each.call.kernel.roles for each in layers) > 1:
        return 0
    if target.options.threads > min(_most_tasks(layers), batch * rows):
        return 0
    lowest = min(divide_up(_FEWEST_PIXELS, width), rows)
    if (least := _working_set(layers, lowest)) > _MOST_WORKING_SET:
        return 0
    growth = max(_working_set(layers, lowest + 1) - least, 1)
    return min(lowest + max(_WORKING_SET - least, 0) // growth, rows)


def _divide(line: Sequence[_Layer], target: Target) -> Iterator[_Chain]:
    """Into the chains that write the fewest bytes between them. They come last first."""
    best = [(0, _Chain(()))]  # for each start of the line: its bytes, and its last chain
    for end, layer in enumerate(line, 1):
        choice = best[-1][0], _Chain((layer,))
        for start in range(end - 2, max(end - _MOST_LAYERS, 0) - 1, -1):
            if best[start][0] < choice[0] and (height := _band_height(line[start:end], target)):
                choice = best[start][0], _Chain(tuple(line[start:end]), height)
        best.append((choice[0] + layer.job.node.output.nbytes, choice[1]))
    end = len(line)
    while end:
        yield (chain := best[end][1])
        end -= len(chain.layers)


def _banded(chain: _Chain, target: Target, footprint: PlanFootprint) -> Step:
    jobs, steps, calls = zip(*chain.layers, strict=True)
    images = [describe_image(k.node.input, k.node.input.shape, k.node.params.window) for k in jobs]
    kernel = target.kernels.Bands([call.kernel for call in calls], images, chain.height)
    source, (output,) = jobs[0].node.input, jobs[-1].outputs
    residual = next((k.tail.residual for k in jobs if k.tail and k.tail.residual), None)
    cycles = sum(call.cycles for call in calls)
    call = call_by_role(kernel, cycles, output=output, input=source, residual=residual)
    call = call._replace(most_tasks=int(_most_tasks(chain.layers)))
    between = {job.outputs[0] for job in jobs}
    kind, *_, build = steps[0].name.split("_")
    return Step(
        name=f"{kind}_bands_of_{len(jobs)}_layers_{build}",
        driver=steps[0].driver,
        nodes=tuple(node for step in steps for node in step.nodes),
        reads=tuple(each for step in steps for each in step.reads if each not in between),
        writes=(output,),
        calls=[call],
        held_bytes=sum(step.held_bytes for step in steps) + footprint.add_calls([call]),
    )


def merge_bands(
    jobs: Sequence[Job],
    steps: list[Step],
    keep: Collection[Tensor],
    target: Target,
    footprint: PlanFootprint,
) -> list[Step]:
    """There is a step for each job. A merged step takes the last's place."""
    reads = Counter(tensor for step in steps for tensor in step.reads)
    lines: dict[Tensor, list[_Layer]] = {}  # of layers that feed each other, by their last output
    for job, step in zip(jobs, steps, strict=True):
        if layer := _as_layer(job, step, target):
            source = job.node.input
            may_band = source.nbytes > _SMALLEST and reads[source] == 1 and source not in keep
            line = lines[job.outputs[0]] = lines.pop(source, []) if may_band else []
            line.append(layer)
    result: dict[Step, Step] = dict(zip(steps, steps, strict=True))
    for chain in (each for line in lines.values() for each in _divide(line, target) if each.height):
        *earlier, last = (each.step for each in chain.layers)
        result[last] = _banded(chain, target, footprint)
        for step in earlier:
            del result[step]
    return list(result.values())
