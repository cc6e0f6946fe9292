"""Writes a plan's instructions. kernels/core/walker.pxi says what each does."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nnexec._kernels.call import Form, Opcode, Port, Space, TensorBuffer
from nnexec.graph import Array
from nnexec.ops.node import Tensor
from nnexec.program.calls import Call, HostCall, Repeat, kernel_calls
from nnexec.program.layout import Layout
from nnexec.program.plan import Item, Jump, Label, LoopClock, Move, Step

_CYCLES_WORTH_SHARING = 12_000
# A short run's tensors stay in one core's cache, so moving them costs more than a small step gains.
_SHORT_RUN_CYCLES = 1_000_000
_CYCLES_WORTH_SHARING_IN_A_SHORT_RUN = 30_000
_CYCLES_PER_TASK = 40_000

Operand = tuple[int, int, int]  # a space, an offset and a stride
_UNUSED = Space.CONSTANT_SPACE, 0, 0


class Instruction(NamedTuple):
    opcode: Opcode
    step: int
    target: int = 0
    size: int = 0  # the walker's `count`
    operands: Sequence[Operand] = ()
    addresses: tuple[int, int] = (0, 0)  # of a kernel's function and its record
    grains: int = 0


class Assembler:
    """`buffer` gives the memory of a constant, and is told whether a kernel may read past it."""

    def __init__(self, layout: Layout, buffer: Callable[[Array, bool], TensorBuffer]) -> None:
        self._layout, self._buffer = layout, buffer
        self.steps = [item for item in layout.items if isinstance(item, Step)]
        self.calls = [call for step in self.steps for call in kernel_calls(step.calls)]
        self.instructions: list[Instruction] = []
        self.host_calls: list[HostCall] = []
        self.explained: dict[int, Call] = {}  # by the position of its instruction
        self.constants: dict[Tensor, TensorBuffer] = {}
        self._overread = {
            tensor
            for call in self.calls
            for k, tensor in enumerate(call.operands)
            if not call.kernel.exact_reads >> k & 1
        }
        self._numbers = {step: k for k, step in enumerate(self.steps)}
        self._labels: dict[Label, int] = {}
        self._jumps: list[tuple[int, Label]] = []
        self._pinned: set[int] = set()  # the blocks that a host call has an array over
        ports = dict.fromkeys(layout.block(k) for k in (*layout.inputs, *layout.outputs) if k)
        self._spaces = {block: Space.FIRST_PORT_SPACE + k for k, block in enumerate(ports)}
        # An output's copy could overlap the caller's input, so it counts too.
        self._padded = {self._spaces[layout.block(tensor)] for tensor in layout.outputs}
        is_short = sum(call.cycles for call in self.calls) < _SHORT_RUN_CYCLES
        self._worth_sharing = (
            _CYCLES_WORTH_SHARING_IN_A_SHORT_RUN if is_short else _CYCLES_WORTH_SHARING
        )
        for item in layout.items:
            self._add(item)
        for position, label in self._jumps:
            self.instructions[position] = self.instructions[position]._replace(
                target=self._labels[label]
            )

    def port(self, tensor: Tensor) -> Port:
        block, layout = self._layout.block(tensor), self._layout
        return Port(
            Form(tensor.dtype, tensor.shape),
            self._spaces[block],
            layout.offsets[block],
            block not in self._pinned,
            block in layout.written,
            self._spaces[block] in self._padded,
        )

    def _add(self, item: Item) -> None:
        if isinstance(item, Step):
            self._add_step(item)
        elif isinstance(item, Label):
            self._labels[item] = len(self.instructions)
        elif isinstance(item, Move):
            target, source = self._operand(item.target), self._operand(item.source)
            if target != source and item.target.size:
                number = self._numbers[item.step] if item.step else -1
                self._emit(Opcode.COPY, number, size=item.target.nbytes, operands=(target, source))
        elif isinstance(item, Jump):
            self._jumps.append((len(self.instructions), item.label))
            if item.condition:
                condition = self._operand(item.condition)
                self._emit(Opcode.BRANCH, self._numbers[item.step], operands=(condition,))
            else:
                self._emit(Opcode.JUMP, self._numbers[item.step])
        elif isinstance(item, LoopClock):
            opcode = Opcode.START_LOOP if item.starts else Opcode.CHECK_LOOP
            self._emit(opcode, self._numbers[item.step], item.depth)

    def _add_step(self, step: Step) -> None:
        number = self._numbers[step]
        if not step.calls:
            self._emit(Opcode.MARK, number)
        for call in step.calls:
            if isinstance(call, Call):
                self._add_call(number, call, 1)
            elif isinstance(call, Repeat):
                start = len(self.instructions)
                for each in call.calls:
                    self._add_call(number, each, call.times)
                self._emit(Opcode.REPEAT, number, start, call.times)
            else:
                self._emit(Opcode.HOST, number, len(self.host_calls))
                self.host_calls.append(call)
                used = (k for k in (*step.reads, *step.writes) if self._layout.constant(k) is None)
                self._pinned.update(map(self._layout.block, used))

    def _add_call(self, number: int, call: Call, times: int) -> None:
        """Kernels trust their operands, so this is where every extent is checked."""
        kernel, operands = call.kernel, []
        for k, (tensor, extent) in enumerate(zip(call.operands, kernel.extents, strict=True)):
            offset, stride = call.offsets[k], call.strides[k]
            room = tensor.nbytes if tensor else 0
            if min(offset, stride) < 0 or offset + (times - 1) * stride + extent > room:
                raise BufferError(f"{type(kernel).__name__} would address bytes outside {tensor}")
            operands.append(self._operand(tensor, offset, stride) if tensor else _UNUSED)
            if not kernel.exact_reads >> k & 1:
                self._padded.add(operands[-1][0])
        if call.explain:
            self.explained[len(self.instructions)] = call
        grains = self._grains(call)
        self.instructions.append(
            Instruction(Opcode.CALL, number, 0, kernel.units, operands, kernel.addresses, grains)
        )

    def _grains(self, call: Call) -> int:
        """The walker makes tasks of them, so a program suits any number of threads."""
        if call.kernel.units < 2 or call.cycles < self._worth_sharing:
            return 0
        return int(min(max(call.cycles / _CYCLES_PER_TASK, 1), call.most_tasks))

    def _operand(self, tensor: Tensor, offset: int = 0, stride: int = 0) -> Operand:
        if (value := self._layout.constant(tensor)) is not None:
            self.constants[tensor] = self._buffer(value, tensor in self._overread)
            return Space.CONSTANT_SPACE, self.constants[tensor].address + offset, stride
        block = self._layout.block(tensor)
        if block in self._spaces:
            return self._spaces[block], offset, stride
        return Space.ARENA_SPACE, self._layout.offsets[block] + offset, stride

    def _emit(
        self,
        opcode: Opcode,
        step: int,
        target: int = 0,
        size: int = 0,
        operands: Sequence[Operand] = (),
    ) -> None:
        self.instructions.append(Instruction(opcode, step, target, size, operands))
