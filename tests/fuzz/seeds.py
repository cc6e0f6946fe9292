"""The valid models that mutants come from."""

from hypothesis import Phase, given, settings

from tests.builder.test_mutations import form
from tests.runtime import seeds as runtime_seeds
from tests.support import transformers
from tests.support.strategies import FAMILIES, cases
from tests.support.vectors import all_cases, one_of_each
from tests.support.writer import Graph, Operator, Tensor, constant, write, write_graphs

_MOST_FILE_BYTES = 2**14 + 2**13
_MOST_CASE_BYTES = 2**12


def _drawn(family, count):
    """The first example is the plainest, so it serves only if no other is small."""
    found = []

    @settings(
        max_examples=count, derandomize=True, phases=[Phase.generate], database=None, deadline=None
    )
    @given(cases(family, beyond_litert=True))
    def collect(case):
        found.append(case)

    collect()
    small = [case for case in found[1:] if len(case.content) < 2**13] or found[:1]
    return [(family, case.content, case.inputs) for case in small]


def _written():
    """What no family has: a loop, a branch, sparse weights, and the patterns that passes fuse."""
    for name, (*_, add) in transformers.PATTERNS.items():
        yield name, transformers.built(add).content, []
    for grouping in transformers.GROUPINGS:
        shape, layouts = transformers.Shape(2, 2, 2, 4, 4, 4, 4), transformers.LAYOUTS[1:]
        net = transformers.built(transformers.attention, shape, layouts, grouping, "both", (4, 4))
        yield f"attention by {grouping}", net.content, []
    count, bound, result = Tensor((1,), "int32"), constant([3], "int32"), Tensor((1,), "int32")
    test = Graph(Operator("LESS", [count, bound], [Tensor((1,), "bool")]))
    body = Graph(Operator("ADD", [count, constant([1], "int32")], [result]))
    loop = Operator("WHILE", [count], [result], cond_subgraph_index=1, body_subgraph_index=2)
    yield "loop", write_graphs(Graph(loop, signature="loop"), test, body), []
    arms = {"then_subgraph_index": 1, "else_subgraph_index": 1}
    branch = Operator("IF", [Tensor((1,), "bool"), count], [result], **arms)
    yield "branch", write_graphs(Graph(branch), body), []
    sparsity = [0, 1, 2], [1], [2, ([0, 1, 2], [0, 1]), 2]
    weights = Tensor((2, 4), value=constant([1, 2, 3, 4], "float32").value, sparsity=sparsity)
    yield "sparse", write(Operator("DENSIFY", [weights], [Tensor((2, 4))])), []


def files(shared, stride=1):
    """Each with its name and its inputs."""
    families, count = list(FAMILIES)[::stride], 5 if stride == 1 else 2
    found = [*(each for family in families for each in _drawn(family, count)), *_written()]
    found += runtime_seeds.files()
    paths = sorted((shared / "models").rglob("*.tflite"))
    paths += sorted((shared / "cases").glob("*.tflite"))
    small = [path for path in paths if path.stat().st_size <= _MOST_FILE_BYTES]
    return found + [(path.name, path.read_bytes(), []) for path in small]


def vectors(shared):
    def is_small(case):
        size = sum(len(each.data) for graph in case.subgraphs for each in graph.operands)
        return size <= _MOST_CASE_BYTES and len(case.main.operations) <= 4

    valid = [case for case in all_cases(shared) if not case.expect_failure and is_small(case)]
    return one_of_each(valid, lambda case: (form(case), case.inputs[0].type))
