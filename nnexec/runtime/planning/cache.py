"""Bounds the memory of the plans that runs have asked for."""

from collections.abc import Hashable
from random import Random
from typing import Any, NamedTuple

from nnexec.ops.limits import Limits

BYTES_PER_PLAN = 2**22  # times `Limits.cached_plans`, for all plans together
_ADMITTED = 1 / 8  # of the plans for parts of a run, once the cache is full

Plans = dict[Hashable, Any]


class _Entry(NamedTuple):
    plans: Plans
    key: Hashable
    nbytes: int


class PlanCache:
    """Each segment looks its plans up in a dict of its own, which only this class changes.

    A loop asks for its plans in the same order in every run, so dropping the oldest would miss
    every time once they did not all fit. A full cache instead turns most of a loop's new plans
    away, and makes room for the rest at random.
    """

    def __init__(self, limits: Limits) -> None:
        self.is_compiling = True  # what is planned then is kept for good
        self._most_plans = limits.cached_plans
        self._room = min(limits.cached_plans * BYTES_PER_PLAN, limits.arena_bytes)
        self._entries: list[_Entry] = []
        self._positions: dict[tuple[int, Hashable], int] = {}
        self._random = Random(0)

    def add(self, plans: Plans, key: Hashable, plan: object, nbytes: int, is_entry: bool) -> None:
        """An entry point's plan is never turned away, but only its newest `cached_plans` stay."""
        if not self.is_compiling:
            if is_entry:
                held = [each for each in plans if (id(plans), each) in self._positions]
                for oldest in held[: max(len(held) + 1 - self._most_plans, 0)]:
                    self._drop(self._positions[id(plans), oldest])
            elif self._entries and self._room < nbytes and self._random.random() > _ADMITTED:
                return
            while self._entries and self._room < nbytes:
                self._drop(self._random.randrange(len(self._entries)))
            self._entries.append(_Entry(plans, key, nbytes))
            self._positions[id(plans), key] = len(self._entries) - 1
            self._room -= nbytes
        plans[key] = plan

    def _drop(self, position: int) -> None:
        dropped, last = self._entries[position], self._entries[-1]
        self._entries[position], self._positions[id(last.plans), last.key] = last, position
        self._entries.pop()
        self._positions.pop((id(dropped.plans), dropped.key), None)
        self._room += dropped.nbytes
        dropped.plans.pop(dropped.key, None)
