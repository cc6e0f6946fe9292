"""Drawn programs of loops, branches, updates and variables, each with its meaning in NumPy.

Every value is int32 [3, 2], so that any may stand in for any other. A statement appends values to
its block's list, and picks its arguments from that list by position, modulo its length.
"""

import numpy as np
from hypothesis import strategies as st

from tests.support.writer import Graph, Operator, Tensor, constant, write_graphs

SHAPE, VARIABLES = (3, 2), 2
_PICK = st.integers(0, 11)
_VARIABLE = st.integers(0, VARIABLES - 1)


def blocks(depth, results):
    """Statements, and the picks of the block's results."""
    kinds = [
        st.tuples(st.sampled_from(["add", "sub", "update"]), _PICK, _PICK),
        st.tuples(st.sampled_from(["view", "reverse"]), _PICK),
        st.tuples(st.just("constant"), _PICK),
        st.tuples(st.just("read"), _VARIABLE),
        st.tuples(st.just("assign"), _VARIABLE, _PICK),
    ]
    if depth:
        inner, arguments = blocks(depth - 1, 3), st.tuples(_PICK, _PICK, _PICK)
        kinds += [
            st.tuples(st.just("if"), _PICK, arguments, inner, inner),
            st.tuples(st.just("while"), st.integers(0, 3), arguments, inner, blocks(0, 0)),
        ] * 2
    return st.tuples(st.lists(st.one_of(kinds), max_size=4), st.tuples(*[_PICK] * results))


def filled(seed):
    return np.arange(6, dtype=np.int32).reshape(SHAPE) * 7 + seed


def evaluate(block, inputs, variables):
    statements, results = block
    values = list(inputs)

    def pick(k):
        return values[-1 - k % len(values)]

    for kind, *parts in statements:
        if kind in ("add", "sub"):
            values.append((np.add if kind == "add" else np.subtract)(*map(pick, parts)))
        elif kind == "update":
            values.append(np.vstack([pick(parts[0])[:2], pick(parts[1])[:1]]))
        elif kind in ("view", "reverse"):
            values.append(pick(parts[0])[:: 1 if kind == "view" else -1])
        elif kind in ("constant", "read"):
            values.append(filled(parts[0]) if kind == "constant" else variables[parts[0]])
        elif kind == "assign":
            variables[parts[0]] = pick(parts[1])
        elif kind == "if":
            arm = parts[2] if pick(parts[0])[0, 0] % 2 else parts[3]
            values += evaluate(arm, list(map(pick, parts[1])), variables)
        else:
            state = list(map(pick, parts[1]))
            for _ in range(parts[0]):
                evaluate(parts[3], state, variables)
                state = evaluate(parts[2], state, variables)
            evaluate(parts[3], state, variables)
            values += state
    return list(map(pick, results))


def _value(shape=SHAPE, dtype=np.int32):
    return Tensor(shape, dtype)


def _ints(*values):
    return constant(values, np.int32)


class _Writer:
    """Writes one block's operators. Its subgraphs join `graphs`."""

    def __init__(self, graphs, count=3):
        self.graphs, self.operators = graphs, []
        self.inputs = [_value() for _ in range(count)]

    def add(self, name, inputs, *result, **options):
        self.operators.append(Operator(name, inputs, [_value(*result)], **options))
        return self.operators[-1].outputs[0]

    def handle(self, variable):
        return self.add("VAR_HANDLE", [], (), "RESOURCE", shared_name=f"v{variable}")

    def assign(self, variable, value):
        self.operators.append(Operator("ASSIGN_VARIABLE", [self.handle(variable), value], []))

    def finish(self, outputs, counter=None):
        inputs = [counter, *self.inputs] if counter else self.inputs
        self.graphs.append(Graph(*self.operators, inputs=inputs, outputs=outputs))
        return len(self.graphs) - 1

    def write(self, block):
        statements, results = block
        values = list(self.inputs)

        def pick(k):
            return values[-1 - k % len(values)]

        for kind, *parts in statements:
            if kind in ("add", "sub"):
                values.append(self.add(kind.upper(), list(map(pick, parts))))
            elif kind == "update":
                row = self.add("SLICE", [pick(parts[1]), _ints(0, 0), _ints(1, 2)], (1, 2))
                values.append(self.add("DYNAMIC_UPDATE_SLICE", [pick(parts[0]), row, _ints(2, 0)]))
            elif kind == "view":
                values.append(self.add("RESHAPE", [pick(parts[0]), _ints(*SHAPE)]))
            elif kind == "reverse":
                values.append(self.add("REVERSE_V2", [pick(parts[0]), _ints(0)]))
            elif kind == "constant":
                values.append(constant(filled(parts[0])))
            elif kind == "read":
                values.append(self.add("READ_VARIABLE", [self.handle(parts[0])]))
            elif kind == "assign":
                self.assign(parts[0], pick(parts[1]))
            elif kind == "if":
                values += self._branch(pick(parts[0]), list(map(pick, parts[1])), parts[2:])
            else:
                values += self._loop(parts[0], list(map(pick, parts[1])), *parts[2:])
        return list(map(pick, results))

    def _branch(self, switch, arguments, arms):
        first = self.add("GATHER_ND", [switch, _ints(0, 0)], ())
        parity = self.add("FLOOR_MOD", [first, constant(2, np.int32)], ())
        is_odd = self.add("EQUAL", [parity, constant(1, np.int32)], (), bool)
        writers = [_Writer(self.graphs) for _ in arms]
        then, otherwise = (w.finish(w.write(arm)) for w, arm in zip(writers, arms, strict=True))
        options = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
        results = [_value() for _ in arguments]
        self.operators.append(Operator("IF", [is_odd, *arguments], results, **options))
        return results

    def _loop(self, count, arguments, body, effects):
        """The condition has `effects` too, which run once more than the body."""
        test, step, left, tested = (
            _Writer(self.graphs),
            _Writer(self.graphs),
            *map(_value, [()] * 2),
        )
        test.write(effects)
        goes_on = test.add("GREATER", [tested, constant(0, np.int32)], (), bool)
        carried = [step.add("SUB", [left, constant(1, np.int32)], ()), *step.write(body)]
        options = {
            "cond_subgraph_index": test.finish([goes_on], tested),
            "body_subgraph_index": step.finish(carried, left),
        }
        inputs, results = [constant(count, np.int32), *arguments], [_value() for _ in arguments]
        self.operators.append(Operator("WHILE", inputs, [_value(()), *results], **options))
        return results


def write_program(block):
    """A file with three inputs. Variable k starts as `filled(100 + k)`."""
    graphs = [None]
    main, start = _Writer(graphs), _Writer(graphs, 0)
    for variable in range(VARIABLES):
        start.assign(variable, constant(filled(100 + variable)))
    main.operators.append(Operator("CALL_ONCE", [], [], init_subgraph_index=start.finish([])))
    main.finish(main.write(block))
    return write_graphs(graphs.pop(), *graphs[1:])
