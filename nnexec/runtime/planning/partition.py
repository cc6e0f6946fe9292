"""Shares a subgraph's nodes among the drivers, and has each prepare its share."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from nnexec import slicing
from nnexec.drivers.adapter import Adapter
from nnexec.drivers.failure import describe, failure, warn
from nnexec.drivers.native import NativeDriver
from nnexec.drivers.protocol import Driver, Options, Prepared
from nnexec.drivers.reference import ReferenceDriver
from nnexec.errors import NnexecError, UnsupportedError
from nnexec.graph import Model, OperandType
from nnexec.ops.node import AnyNode, Tensor
from nnexec.program.plan import Step
from nnexec.runtime.planning.gathering import gather
from nnexec.slicing.survey import survey


class UnclaimedError(UnsupportedError):
    """None of the chosen drivers claims an operation."""


class Partitioner:
    def __init__(
        self,
        model: Model,
        number: int,
        drivers: Sequence[Driver],
        options: Options,
        prepared: dict[Driver, Prepared],
    ) -> None:
        """All subgraphs share `prepared`, and so the drivers' packed weights."""
        self._model, self._number, self._drivers, self._options = model, number, drivers, options
        # Between the native and the reference driver, a change costs nothing.
        self.has_devices = not all(isinstance(d, NativeDriver | ReferenceDriver) for d in drivers)
        self._rankings: dict[OperandType, Sequence[Driver]] = {}
        self._dropped: dict[tuple[int, int], Mapping[int, str]] = {}
        self._prepared = prepared

    def claimants(self, nodes: Sequence[AnyNode]) -> list[Driver]:
        """For each node, the cheapest driver that claims it, or the first that the caller named."""
        return self._claimants(nodes, {})

    def steps(self, nodes: Sequence[AnyNode], needed: set[Tensor]) -> list[Step]:
        """Steps that write at least the `needed` tensors, to which it adds those that they read.

        When a driver fails to prepare some nodes, they go to their next claimants.
        """
        failed: dict[AnyNode, list[Driver]] = defaultdict(list)
        return self._steps(nodes, needed, failed)

    def _steps(
        self, nodes: Sequence[AnyNode], needed: set[Tensor], failed: dict[AnyNode, list[Driver]]
    ) -> list[Step]:
        shares = gather(nodes, self._claimants(nodes, failed))
        steps: list[Step] = []
        for driver, share in reversed(shares):
            try:
                if driver not in self._prepared:
                    self._prepared[driver] = driver.prepare(self._options)
                steps += reversed(self._prepared[driver].specialize(share, needed))
            except Exception as error:
                self._excuse(driver, f"prepare {describe(share)}", error)
                for node in share:
                    failed[node].append(driver)
                steps += reversed(self._steps(share, needed, failed))
            needed.update(tensor for node in share for tensor in node.inputs)
        return steps[::-1]

    def _claimants(
        self, nodes: Sequence[AnyNode], failed: dict[AnyNode, list[Driver]]
    ) -> list[Driver]:
        chosen, refused = [], []
        for node in nodes:
            reasons = []
            for driver in self._ranking(node):
                if driver not in failed.get(node, ()):
                    if (reason := self._refusal(driver, node)) is None:
                        chosen.append(driver)
                        break
                    reasons.append((driver, reason))
            else:
                refused += [f"{node} on {driver.name}: {reason}" for driver, reason in reasons]
        if refused:
            raise UnclaimedError(f"not supported: {'; '.join(refused)}")
        return chosen

    def _ranking(self, node: AnyNode) -> Sequence[Driver]:
        if self._options.named or not node.inputs:
            return self._drivers
        kind = node.input.operand.type
        if kind not in self._rankings:
            self._rankings[kind] = sorted(self._drivers, key=lambda driver: driver.cost(kind))
        return self._rankings[kind]

    def _refusal(self, driver: Driver, node: AnyNode) -> str | None:
        if (level := driver.feature_level) and (why := self._why_beyond(level, node)):
            return f"it is outside the slice at the driver's level, {int(level)} ({why})"
        try:
            return driver.refusal(node)
        except Exception as error:
            self._excuse(driver, f"answer for {node}", error)
            return "it failed"

    def _why_beyond(self, level: int, node: AnyNode) -> str | None:
        if node.origin is None or node.origin.position is None:
            return self._beyond(level, self._number).get(node.index)
        return self._beyond(level, node.origin.composite.decomposition).get(node.origin.position)

    def _beyond(self, level: int, number: int) -> Mapping[int, str]:
        """The operations that a subgraph's slice drops, with the reasons."""
        if (key := (level, number)) not in self._dropped:
            if len(self._model.subgraphs) == 1:
                self._dropped[key] = slicing.slice(self._model, level).dropped
            else:  # the runtime runs IF and WHILE, so no driver needs a slice that holds them
                findings = enumerate(survey(self._model).findings(number))
                reasons = ((k, each.level.refusal(level)) for k, each in findings)
                self._dropped[key] = {k: why for k, why in reasons if why}
        return self._dropped[key]

    def _excuse(self, driver: Driver, task: str, error: Exception) -> None:
        """Warns if the work may go to another driver, and otherwise raises."""
        # From our own drivers, these are verdicts on the model that any other would repeat.
        is_verdict = isinstance(error, NnexecError | MemoryError)
        if isinstance(driver, ReferenceDriver) or (is_verdict and not isinstance(driver, Adapter)):
            raise error
        fault = failure(driver.name, task, error)
        if self._options.named:
            raise fault from error
        warn(f"{fault}; other drivers take it instead")
