"""What `nnexec bench` runs a model on: files or noise, at the stored shapes or at others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnexec.cli.ends import End, described_ends, shapes_by_name
from nnexec.cli.inputs import read_inputs
from nnexec.cli.models import ModelFile
from nnexec.cli.preprocessing import Preprocessing
from nnexec.errors import InputError
from nnexec.graph import Array, Model, Operand, Shape
from nnexec.ops.limits import check_tensor
from nnexec.ops.node import Tensor
from nnexec.report.rival import Task
from nnexec.runtime.compilation import Compilation


@dataclass(frozen=True)
class Workload:
    """What is to be run: the command's arguments that bear on that."""

    source: ModelFile
    input_paths: Sequence[Path]
    preprocessing: Preprocessing
    shapes: Sequence[tuple[str | None, Shape]]
    carry: Sequence[str]
    signature: str | None
    threads: int
    arithmetic: str
    drivers: Sequence[str] | None


def prepare_inputs(work: Workload, model: Model, compiled: Compilation) -> list[Array]:
    """Those of `run`. A carried tensor that the files hold is set."""
    kept = {k: each.name for each in compiled._entry_points.carried.values() for k in each.inputs}
    ends = described_ends(model, work.signature)[0]
    names = [end.operand.name for end in ends if end.place not in kept]
    shapes = shapes_by_name(work.shapes, names)
    for name in shapes.keys() - names:
        raise InputError(f"--shape has {name!r}, which is not one of the inputs: {names}")
    ends = [_reshaped(end, shapes.get(end.operand.name), work) for end in ends]
    if not work.input_paths:
        return sample_inputs([end.operand for end in ends if end.place not in kept])
    optional = {end.operand.name for end in ends if end.place in kept}
    inputs = []
    for k, array in (
        read_inputs(work.input_paths, ends, work.preprocessing, optional).runs[0].items()
    ):
        operand, place = ends[k][:2]
        if shapes.get(operand.name, array.shape) != array.shape:
            raise InputError(f"--shape disagrees with the array for input {operand.name!r}")
        if place in kept:
            compiled.set_carried(kept[place], array)
        else:
            inputs.append(array)
    return inputs


def _reshaped(end: End, shape: Shape | None, work: Workload) -> End:
    """The run refuses a shape that the input does not allow."""
    if shape is None:
        return end
    if min(shape, default=0) < 0:
        raise InputError(f"--shape has a negative size for input {end.operand.name!r}")
    operand = replace(end.operand, shape=shape, shape_signature=None)
    check_tensor(Tensor(end.place[1], operand, shape), work.source.limits)
    return end._replace(operand=operand)


def sample_inputs(operands: Sequence[Operand]) -> list[Array]:
    """The same noise on every call."""
    generator = np.random.default_rng(0)

    def sample(operand: Operand) -> Array:
        if operand.dtype.kind in "fV":  # bfloat16 is of the second kind
            return generator.uniform(-1, 1, operand.fixed_shape).astype(operand.dtype)
        if operand.dtype in (np.uint8, np.int8, np.int16):
            limits, unused = np.iinfo(operand.dtype), -operand.bits % 8
            low, high = limits.min >> unused, limits.max >> unused
            return generator.integers(low, high + 1, operand.fixed_shape, operand.dtype)
        if operand.dtype.hasobject:
            return np.full(operand.fixed_shape, b"a few words", object)
        # Wider integers are usually indices, and only 0 is always in range.
        return np.zeros(operand.fixed_shape, operand.dtype)

    return list(map(sample, operands))


def carried_outputs(compiled: Compilation, subgraph: int) -> dict[str, int]:
    """The carried tensors that this subgraph writes, with their indices."""
    carried = compiled._entry_points.carried.values()
    return {each.name: k for each in carried for number, k in each.outputs if number == subgraph}


def rival_task(work: Workload, model: Model, compiled: Compilation, inputs: list[Array]) -> Task:
    """The same run for LiteRT, from the same state. It maps a plain file, as it does for users."""
    path, source = work.source.path, model._source
    assert source
    subgraph = 0 if work.signature is None else model.signatures[work.signature].subgraph
    given, returned = compiled._entry_point(work.signature).interface.indices
    carried = compiled._entry_points.carried.values()
    return Task(
        str(path.resolve())
        if model.name == str(path) and path.is_file()
        else bytes(source.content),
        subgraph,
        dict(zip(given, inputs, strict=True)),
        list(returned),
        {
            index: compiled.get_carried(each.name)
            for each in carried
            for number, index in each.inputs
            if number == subgraph
        },
        list(carried_outputs(compiled, subgraph).values()),
        work.threads,
    )
