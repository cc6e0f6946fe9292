"""Orders tasks so that their owner changes as seldom as their dependencies allow.

An owner does best to take all that it can reach, so the only choice is who goes next. With two
owners that leaves two orders, and both are tried. With more the problem is NP-hard: the search goes
breadth first, and where orders grow too many it keeps those that have got furthest.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

_EFFORT = 20_000  # tasks, times the orders that are followed at once
_FEWEST_ORDERS = 4


class _Order(NamedTuple):
    done: int
    ready: dict[object, tuple[int, ...]]  # by owner
    waiting: dict[int, int]  # for a task with only some of its needs met, how many are left
    share: list[int]
    before: "_Order | None"


def order_tasks(owners: Sequence[object], needs: Sequence[Iterable[int]]) -> list[list[int]]:
    """The tasks, in shares that each have one owner. A task `needs` only earlier ones.

    The given order stays, unless another has fewer shares.
    """
    given = [list(run) for _, run in groupby(range(len(owners)), owners.__getitem__)]
    counts = [0] * len(owners)
    followers: list[list[int]] = [[] for _ in owners]
    first: dict[object, list[int]] = {}
    for task, earlier in enumerate(needs):
        for other in earlier:
            followers[other].append(task)
            counts[task] += 1
        if not counts[task]:
            first.setdefault(owners[task], []).append(task)

    def advance(order: _Order, owner: object) -> _Order:
        ready, waiting = order.ready.copy(), order.waiting.copy()
        share = list(ready.pop(owner))
        freed: dict[object, list[int]] = {owner: share}
        for task in share:
            for follower in followers[task]:
                if left := waiting.pop(follower, counts[follower]) - 1:
                    waiting[follower] = left
                else:
                    freed.setdefault(owners[follower], []).append(follower)
        del freed[owner]
        ready.update({k: tuple(sorted((*ready.get(k, ()), *new))) for k, new in freed.items()})
        past = order._replace(ready={}, waiting={})
        return _Order(order.done + len(share), ready, waiting, sorted(share), past)

    width = max(_FEWEST_ORDERS, _EFFORT // (len(owners) or 1))
    orders = [_Order(0, {owner: tuple(tasks) for owner, tasks in first.items()}, {}, [], None)]
    for _ in range(len(given) - 1):
        following = (advance(order, owner) for order in orders for owner in order.ready)
        # What is ready determines what is done.
        distinct = {frozenset(order.ready.values()): order for order in following}
        orders = sorted(distinct.values(), key=lambda order: -order.done)[:width]
        if not orders[0].ready:
            return _shares(orders[0])
    return given


def _shares(order: _Order) -> list[list[int]]:
    shares = []
    while order.before:
        shares.append(order.share)
        order = order.before
    return shares[::-1]
