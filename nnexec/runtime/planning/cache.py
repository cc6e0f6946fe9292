"""Bounds the memory of the plans that runs have asked for."""

from collections.abc import Hashable
from itertools import islice
from random import Random
from typing import Any

from nnexec.ops.limits import Limits

BYTES_PER_PLAN = 2**22  # times `Limits.cached_plans`, for all plans together

Plans = dict[Hashable, Any]


class PlanCache:
    """Each segment looks its plans up in a dict of its own, which only this class changes.

    When they take too much memory, it drops some at random. A loop asks for its plans in the same
    order in every run, so dropping the oldest would miss every time once they did not all fit.
    """

    def __init__(self, limits: Limits) -> None:
        self.is_compiling = True  # what is planned then is kept for good
        self._most_plans = limits.cached_plans
        self._room = min(limits.cached_plans * BYTES_PER_PLAN, limits.arena_bytes)
        self._entries: dict[tuple[int, Hashable], tuple[Plans, int]] = {}
        self._random = Random(0)

    def add(self, plans: Plans, key: Hashable, plan: object, nbytes: int, is_counted: bool) -> None:
        """If `is_counted`, the segment also keeps no more than its newest `cached_plans`."""
        if not self.is_compiling:
            if is_counted:
                held = [each for each in plans if (id(plans), each) in self._entries]
                for oldest in held[: max(len(held) + 1 - self._most_plans, 0)]:
                    self._drop((id(plans), oldest))
            while self._entries and self._room < nbytes:
                position = self._random.randrange(len(self._entries))
                self._drop(next(islice(self._entries, position, None)))
            self._entries[id(plans), key] = plans, nbytes
            self._room -= nbytes
        plans[key] = plan

    def _drop(self, entry: tuple[int, Hashable]) -> None:
        plans, nbytes = self._entries.pop(entry)
        self._room += nbytes
        plans.pop(entry[1], None)
