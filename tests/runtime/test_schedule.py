from itertools import count, groupby, product

from hypothesis import given
from hypothesis import strategies as st

from nnexec.runtime.planning.ordering import order_tasks


@st.composite
def tasks(draw):
    owners = draw(st.lists(st.sampled_from("abc"), min_size=1, max_size=8))
    needs = [
        draw(st.sets(st.integers(0, k - 1), max_size=2)) if k else () for k in range(len(owners))
    ]
    return owners, needs


def fewest_turns(owners, needs):
    """Tries every sequence of owners, shortest first."""
    for length in count(1):
        for turns in product(set(owners), repeat=length):
            done = set()
            for owner, task in product(turns, range(len(owners))):
                if owners[task] == owner and done.issuperset(needs[task]):
                    done.add(task)
            if len(done) == len(owners):
                return length


@given(tasks())
def test_the_shares_are_valid_and_as_few_as_can_be(case):
    owners, needs = case
    shares = order_tasks(owners, needs)
    order = [task for share in shares for task in share]
    assert sorted(order) == list(range(len(owners)))
    assert all(set(needs[task]) <= set(order[:k]) for k, task in enumerate(order))
    assert all(len({owners[task] for task in share}) == 1 for share in shares)
    assert len(shares) == fewest_turns(owners, needs)
    if len(shares) == len(list(groupby(owners))):
        assert order == sorted(order)


def test_the_owner_with_most_to_do_may_have_to_wait():
    assert order_tasks("aaaba", [(), (), (), (), [3]]) == [[3], [0, 1, 2, 4]]


def test_long_chains_side_by_side_keep_in_step():
    owners = "aabbcc" * 2000
    needs = [[k - 2] if k > 1 else [] for k in range(len(owners))]
    interleaved = [owners[k] for k in (*range(0, 12000, 2), *range(1, 12000, 2))]
    apart = [[k - 1] if k % 6000 else [] for k in range(12000)]
    assert len(order_tasks(interleaved, apart)) == len(order_tasks(owners, needs)) == 6000
