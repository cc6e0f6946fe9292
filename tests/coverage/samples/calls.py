"""Control flow and state."""

import numpy as np

from tests.coverage.samples.variables import INDEX, C, T, U
from tests.coverage.templates import body, template
from tests.support.calls import branch, composite, loop
from tests.support.writer import Operator, Tensor, constant, type_code


def _callee():
    return body(Operator("GATHER", [T(2, 4), constant([1, 0], np.int32)], [T(2, 4)]))


def _loop():
    count, last, carried = Tensor((1,), np.int32), T.out, T(2, 4)
    whole = loop([constant([0], np.int32), T(2, 4)], [Tensor((1,), np.int32), last], 1, 2)
    test = Operator("LESS", [count, constant([2], np.int32)], [Tensor((1,), bool)])
    step = Operator("ADD", [count, constant([1], np.int32)], [Tensor((1,), np.int32)])
    copy = Operator("RESHAPE", [carried, constant([2, 4], np.int32)], [T(2, 4)])
    return (
        body(whole, outputs=[last]),
        body(test, inputs=[count, T(2, 4)]),
        body(step, copy, inputs=[count, carried], outputs=step.outputs + copy.outputs),
    )


def _variable():
    handle = Tensor((), "RESOURCE")
    return body(
        Operator("VAR_HANDLE", [], [handle], shared_name="v"),
        Operator("ASSIGN_VARIABLE", [handle, T(2, 4)], []),
        Operator("READ_VARIABLE", [handle], [T.out]),
    )


def _table(key, value):
    handle, size = Tensor((1,), "RESOURCE"), Tensor((1,), np.int64)
    types = {"key_dtype": type_code(key), "value_dtype": type_code(value)}
    opening = Operator("HASHTABLE", [], [handle], table_id=1, **types)
    pairs = [each.of([1, 2], is_constant=True) for each in (T, U)]
    filling = Operator("HASHTABLE_IMPORT", [handle, *pairs], [])
    finding = Operator("HASHTABLE_FIND", [handle, T.of([2, 3, 1]), U.of([-1])], [U.out])
    first = Operator("CALL_ONCE", [], [], init_subgraph_index=1)
    main = body(first, opening, Operator("HASHTABLE_SIZE", [handle], [size]), finding)
    return main, body(opening, filling, inputs=[])


CASE = Operator("STABLEHLO_CASE", [INDEX.of([1]), T(2, 4)], [T.out], branch_subgraph_indices=[1, 1])
template("WHILE", *_loop())
template("IF", body(branch([C.of([1]), T(2, 4)], [T.out], 1, 1)), _callee())
template("STABLEHLO_CASE", body(CASE), _callee())
template("STABLEHLO_COMPOSITE", body(composite([T(2, 4)], [T.out], 1)), _callee())
template("ASSIGN_VARIABLE", _variable())
template("HASHTABLE_FIND", *_table("STRING", "INT64"), seeds=["T=string U=int64"])
template("HASHTABLE_FIND", *_table("INT64", "STRING"), seeds=["T=int64 U=string"])
