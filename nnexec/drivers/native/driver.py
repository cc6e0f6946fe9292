"""The native driver: what it claims, and how a job becomes a step."""

from collections.abc import Collection, Sequence
from functools import partial

from nnexec.drivers.native import isa
from nnexec.drivers.native.bands import ROW_BANDS, merge_bands
from nnexec.drivers.native.footprint import PlanFootprint, SharedFootprint
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.convolution import WINOGRAD
from nnexec.drivers.native.layers.runtime_weights import RepackingLayer, needs_repacking
from nnexec.drivers.native.lowering import table
from nnexec.drivers.native.passes.pipeline import SWITCHES, Scope, run_passes
from nnexec.drivers.native.passes.tables import table_source
from nnexec.drivers.native.target import Target
from nnexec.drivers.protocol import Options
from nnexec.drivers.reference.driver import micro_function
from nnexec.graph import OperandType
from nnexec.ops.node import AnyNode, Tensor
from nnexec.program.calls import HostCall, written_by
from nnexec.program.plan import Step

OPTIMIZATIONS = (*SWITCHES, WINOGRAD, ROW_BANDS)

# What the kernels' sizes and counters hold, whatever the caller's limits are.
_MAX_TENSOR_BYTES = 2**31 - 1
_MAX_RANK = 16


class NativeDriver:
    name = "native"
    feature_level: int | None = None

    def __init__(self, build: str | None = None) -> None:
        self.isa = build or isa.select()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return NativeDriver, ()  # the other end may have another CPU

    def cost(self, operand_type: OperandType) -> float:
        return 0.1

    @staticmethod
    def refusal(node: AnyNode) -> str | None:
        for tensor in (*node.inputs, *node.outputs):
            if tensor.nbytes > _MAX_TENSOR_BYTES or len(tensor.shape) > _MAX_RANK:
                return f"{tensor} is too large for its kernels"
        if table_source(node):
            return None
        if micro_function(node):
            return "it has no kernel for TFLite Micro's arithmetic"
        return table.refusal(node)

    def prepare(self, options: Options) -> "PreparedNative":
        return PreparedNative(self.isa, options)


class PreparedNative:
    def __init__(self, build: str, options: Options) -> None:
        self._build = build
        self._target = Target(isa.load(build), options)
        self._shared = SharedFootprint(self._target)

    def specialize(self, nodes: Sequence[AnyNode], keep: Collection[Tensor]) -> list[Step]:
        footprint = PlanFootprint(self._target, self._shared)
        jobs = run_passes(nodes, Scope(keep, self._target, NativeDriver.refusal))
        steps = [self._step(job, footprint) for job in jobs]
        if ROW_BANDS in self._target.options.without:
            return steps
        return merge_bands(jobs, steps, keep, self._target, footprint)

    def _step(self, job: Job, footprint: PlanFootprint) -> Step:
        dtype, name = job.covers[0].input.operand.type.dtype_name, NativeDriver.name
        if needs_repacking(job):
            label = f"{dtype}_repacking_{job.node.type.lower()}_{self._build}"
            call = HostCall(partial(RepackingLayer, job, self._target))
            inputs, held = job.node.inputs, footprint.add_repacking(job)
            return Step(label, name, job.covers, inputs, job.outputs, [call], held_bytes=held)
        label, calls, in_place = table.lower(job, self._target)
        if job.row_codings:
            label = f"dynamic_range_{label}"
        if job.table is not None:
            label += "_table"
        return Step(
            name=f"{dtype}_{label}_{self._build}" if calls else label,
            driver=name,
            nodes=job.covers,
            reads=job.inputs,
            writes=written_by(calls, job.inputs, job.outputs),
            calls=calls,
            is_view=not calls,
            in_place=in_place,
            held_bytes=footprint.add_calls(calls),
        )
