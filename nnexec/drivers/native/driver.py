"""The native driver's three stages."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import groupby

from nnexec.drivers.native import isa
from nnexec.drivers.native.job import Job
from nnexec.drivers.native.layers.convolution import WINOGRAD
from nnexec.drivers.native.layers.runtime_weights import LateLayer, Program, is_late
from nnexec.drivers.native.lowering import table
from nnexec.drivers.native.passes.pipeline import SWITCHES, Scope, run_passes
from nnexec.drivers.native.passes.tables import table_source
from nnexec.drivers.native.target import Call, Target
from nnexec.drivers.protocol import Memory, Options, Step
from nnexec.drivers.reference.driver import micro_function
from nnexec.errors import ExecutionError
from nnexec.graph import OperandType
from nnexec.ops.node import AnyNode, Tensor

OPTIMIZATIONS = (*SWITCHES, WINOGRAD)

# What the kernels' sizes and counters hold, whatever the caller's limits are.
_MAX_TENSOR_BYTES = 2**31 - 1
_MAX_RANK = 16
_CYCLES_WORTH_SHARING = 12_000
# A short run's tensors stay in one core's cache, so moving them costs more than a small step gains.
_SHORT_RUN_CYCLES = 1_000_000
_CYCLES_WORTH_SHARING_IN_A_SHORT_RUN = 30_000
_CYCLES_PER_TASK = 40_000
_MOST_TASKS_PER_THREAD = 8


class NativeDriver:
    name = "native"
    feature_level: int | None = None

    def __init__(self) -> None:
        self.isa = isa.select()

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

    def prepare(self, options: Options) -> "NativePartition":
        return NativePartition(self.isa, options)


class NativePartition:
    def __init__(self, build: str, options: Options) -> None:
        self._build = build
        self._target = Target(isa.load(build), options)
        self._pool = self._target.kernels.Pool(options.threads)

    def specialize(self, nodes: Sequence[AnyNode], keep: Collection[Tensor]) -> list[Step]:
        jobs = run_passes(nodes, Scope(keep, self._target, NativeDriver.refusal))
        return [self._step(job) for job in jobs]

    def _step(self, job: Job) -> Step:
        dtype, name = job.covers[0].input.dtype.name, NativeDriver.name
        if is_late(job):
            label = f"{dtype}_repacking_{job.node.type.lower()}_{self._build}"
            return Step(label, name, job.covers, job.node.inputs, job.outputs, work=job)
        label, calls = table.lower(job, self._target)
        if job.table is not None:
            label += "_table"
        used = (each for call in calls for each in call.operands if each.value is None)
        read = set(job.node.inputs)
        written = [*job.outputs, *(each for each in used if each not in read)]
        return Step(
            name=f"{dtype}_{label}_{self._build}" if calls else label,
            driver=name,
            nodes=job.covers,
            reads=job.node.inputs,
            writes=tuple(dict.fromkeys(written)),
            work=calls,
            scratch_bytes=max((call.kernel.scratch_bytes for call in calls), default=0),
            is_alias=not calls,
        )

    def _tasks(self, call: Call, worth_sharing: float) -> int:
        threads = self._target.options.threads
        if threads == 1 or call.cycles < worth_sharing:
            return 1
        each = int(call.cycles / (threads * _CYCLES_PER_TASK))
        return threads * min(max(each, 1), _MOST_TASKS_PER_THREAD)

    def bind(self, steps: Sequence[Step], memory: Memory) -> Program:
        programs: list[Program] = []
        for late, run in groupby(steps, lambda step: isinstance(step.work, Job)):
            if late:
                programs += [
                    LateLayer(step.work, self._target, memory, partial(self._bind_late, step))
                    for step in run
                ]
            else:
                programs.append(self._program([(s, c) for s in run for c in s.work], memory))

        def run_all() -> None:
            for program in programs:
                program()

        return programs[0] if len(programs) == 1 else run_all

    def _bind_late(self, step: Step, calls: Sequence[Call], memory: Memory) -> Program:
        return self._program([(step, call) for call in calls], memory)

    def _program(self, calls: Sequence[tuple[Step, Call]], memory: Memory) -> Program:
        is_short = sum(call.cycles for _, call in calls) < _SHORT_RUN_CYCLES
        worth_sharing = _CYCLES_WORTH_SHARING_IN_A_SHORT_RUN if is_short else _CYCLES_WORTH_SHARING
        bound = []
        for _, call in calls:
            pairs = zip(call.operands, call.offsets, strict=False)
            operands = [memory.padded_bytes(tensor)[offset:] for tensor, offset in pairs]
            bound.append((call.kernel, operands, self._tasks(call, worth_sharing)))

        def fault(position: int, cause: str) -> ExecutionError:
            return ExecutionError(f"{calls[position][0].nodes[-1]}: {cause}")

        program: Program = self._target.kernels.Program(bound, memory.scratch, self._pool, fault)
        return program
