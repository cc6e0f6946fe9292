"""SELECT, and ONE_HOT, which is a comparison and a SELECT."""

import numpy as np

from nnexec.arithmetic.conversion import requantize
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layout import flat
from nnexec.drivers.native.lowering.pairs import VERDICTS, with_long_rows
from nnexec.drivers.native.table_entries import every_value
from nnexec.drivers.native.target import Lowered, Target
from nnexec.drivers.native.views import View, plain_temporary, view
from nnexec.graph import OperandType
from nnexec.ops.node import AnyNode, Tensor
from nnexec.ops.tensors import constant, temporary
from nnexec.program.calls import Call


def select_refusal(node: AnyNode) -> str | None:
    return f"it is on {node.output.dtype}" if node.output.dtype.itemsize > 8 else None


def select(job: Job, target: Target) -> Lowered:
    node, output, (condition, *choices) = job.node, job.node.output, job.node.inputs
    rescales = []
    for k, source in enumerate(choices if node.is_nnapi and output.is_quant8 else ()):
        choices[k] = temporary(output, source.shape)
        table = requantize(every_value(source), source, output).astype(output.dtype)
        kernel = target.kernels.LookUp(flat(choices[k], source), table)
        rescales.append(Call(kernel, (choices[k], source), source.size / 3))
    sources = [
        view(condition, node.params),
        *(view(k, k.shape if k.size > 1 else ()) for k in choices),
    ]
    return Lowered("select", rescales + _choose(target, output, sources))


def _choose(target: Target, output: Tensor, sources: list[View]) -> list[Call]:
    calls, layout, operands = with_long_rows(target, output, sources, may_repeat=False)
    return [*calls, Call(target.kernels.Select(layout), operands, output.nbytes / 8)]


def one_hot(job: Job, target: Target) -> Lowered:
    """Compares the indices with each position, then selects."""
    (indices, *values), output, axis = job.node.inputs, job.node.output, job.node.params
    positions = constant(indices, np.arange(output.shape[axis], dtype=indices.dtype))
    after = indices.shape[axis:]
    sources = [
        view(indices, (*indices.shape[:axis], 1, *after)),
        view(positions, (positions.size, *[1] * len(after))),
    ]
    hot = plain_temporary(OperandType.TENSOR_BOOL8, output.shape)
    calls, layout, operands = with_long_rows(target, hot, sources, may_repeat=True)
    kernel = target.kernels.Compare(layout, VERDICTS["EQUAL"], indices.dtype.itemsize, False)
    choices = _choose(target, output, [view(hot), *(view(each, ()) for each in values)])
    return Lowered("one_hot", [*calls, Call(kernel, operands, hot.size / 2), *choices])
