"""Where each of a plan's tensors lies: which share memory, when each is live, and its offset."""

from bisect import bisect_right
from collections.abc import Sequence

from nnexec.graph import Array, Lifetime
from nnexec.memory.placement import Block, place
from nnexec.ops.node import Tensor
from nnexec.ops.tensors import temporary
from nnexec.program.coalescing import Access, coalesce
from nnexec.program.plan import Item, Jump, Label, Move, Plan, Step, View


class Layout:
    """A block is the memory of one tensor, or of several that share it. Times count `items`.

    `inputs` and `outputs` end with the plan's variables. An output is never a constant: one is
    copied, by a Move at the end of `items`.
    """

    def __init__(self, plan: Plan) -> None:
        self._known = plan.known
        self._viewed: dict[Tensor, Tensor] = {}
        for item in plan.items:
            if isinstance(item, View):
                self._viewed[item.target] = self._root(item.source)
            elif isinstance(item, Step) and item.is_view:
                self._viewed[item.writes[0]] = self._root(item.reads[0])
        self.items, self.inputs, self.outputs = [*plan.items], [*plan.inputs], [*plan.outputs]
        if plan.variables:
            self.inputs += plan.variables.loaded.values()
            self.outputs += plan.variables.stored.values()
        for k, tensor in enumerate(self.outputs):
            if self.constant(tensor) is not None:
                self.outputs[k] = temporary(tensor, tensor.shape)
                self.items.append(Move(None, tensor, self.outputs[k]))

        accesses = list(map(self._access, self.items))
        inputs, outputs = self._roots(self.inputs), self._roots(self.outputs)
        self._shared = coalesce(self.items, accesses, inputs, outputs)
        self._indices: dict[Tensor, int] = {}
        self.blocks: list[Block] = []
        self._find_live_ranges(accesses, inputs, outputs)
        self.written = {self.block(tensor) for each in accesses for tensor in each.writes}
        self.offsets, self.size = place(self.blocks)

    def constant(self, tensor: Tensor) -> Array | None:
        """The tensor's value, if the plan holds it. For a view, it has the shape of the source."""
        root = self._root(tensor)
        return self._known.get(root) if root.value is None else root.value

    def block(self, tensor: Tensor) -> int:
        root = self._root(tensor)
        return self._indices[self._shared.get(root, root)]

    def first_tensors(self) -> list[Tensor]:
        """One for each block."""
        return list(self._indices)

    def _root(self, tensor: Tensor) -> Tensor:
        return self._viewed.get(tensor, tensor)

    def _roots(self, tensors: Sequence[Tensor | None]) -> list[Tensor]:
        """Without constants."""
        roots = [self._viewed.get(tensor, tensor) for tensor in tensors if tensor]
        return [root for root in roots if root.value is None and root not in self._known]

    def _access(self, item: Item) -> Access:
        if isinstance(item, Step) and not item.is_view:
            # An operation updates a variable tensor that it is given.
            updated = [each for each in item.reads if each.operand.lifetime is Lifetime.VARIABLE]
            may_share = item.in_place and self.constant(item.reads[0]) is None
            return Access(self._roots(item.reads), self._roots([*item.writes, *updated]), may_share)
        if isinstance(item, Move):
            reads = self._roots([item.source])
            return Access(reads, self._roots([item.target]), bool(reads))
        return Access(self._roots([item.condition])) if isinstance(item, Jump) else Access()

    def _find_live_ranges(
        self, accesses: Sequence[Access], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        ends = {item.label: time for time, item in enumerate(self.items) if isinstance(item, Jump)}
        loop_starts: list[int] = []  # of those that are open, the outermost first
        loop_ends: list[int] = []

        def touch(tensors: Sequence[Tensor], time: int) -> None:
            for tensor in tensors:
                index = self._indices.setdefault(self._shared.get(tensor, tensor), len(self.blocks))
                if index == len(self.blocks):
                    self.blocks.append(Block(tensor.nbytes, time, time))
                    continue
                size, first, last = self.blocks[index]
                # What comes from before a loop is needed again in its next iteration.
                loop = bisect_right(loop_starts, first)
                end = loop_ends[loop] if loop < len(loop_ends) else time
                self.blocks[index] = Block(size, first, max(last, end))

        touch(inputs, -1)
        for time, (item, access) in enumerate(zip(self.items, accesses, strict=True)):
            if isinstance(item, Label) and ends[item] > time:
                loop_starts.append(time)
                loop_ends.append(ends[item])
            touch([*access.reads, *access.writes], time)
            if loop_ends and loop_ends[-1] == time:
                del loop_starts[-1], loop_ends[-1]
        touch(outputs, len(self.items))
