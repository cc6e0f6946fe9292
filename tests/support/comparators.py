"""Comparators for STABLEHLO_SORT."""

import numpy as np
from ai_edge_litert.schema_py_generated import StablehloComparisonType

from tests.support.writer import Graph, Operator, Tensor, constant

_DIRECTIONS = {"EQUAL": 0, "GREATER": 3, "LESS": 5}


def comparator(dtypes, keys, style):
    """`keys` says whether each of the first inputs descends. The styles are:

    builtin     LESS, GREATER and EQUAL
    plain       STABLEHLO_COMPARE
    total       the same in total order, which a descending key gets by swapping its arguments
    canonical   total order, after zeros and NaNs have lost their signs, as JAX writes it
    converted   the same as litert-torch writes it, with the first argument for each constant
    """
    arguments, operators = [Tensor((), dtype) for dtype in dtypes for _ in range(2)], []

    def apply(name, *inputs, dtype=np.bool_, **options):
        operators.append(Operator(name, inputs, [Tensor((), dtype)], **options))
        return operators[-1].outputs[0]

    def canonical(x):
        if np.dtype(x.dtype).kind != "f" or style not in ("canonical", "converted"):
            return x
        zero, nan = (
            constant(k, x.dtype) if style == "canonical" else arguments[0] for k in (0, np.nan)
        )
        unsigned = apply("SELECT", apply("EQUAL", x, zero), zero, x, dtype=x.dtype)
        return apply("SELECT", apply("NOT_EQUAL", x, x), nan, unsigned, dtype=x.dtype)

    def compare(relation, a, b):
        if style == "builtin":
            return apply(relation, a, b)
        if style == "total" and relation == "GREATER":
            relation, a, b = "LESS", b, a
        is_total = style != "plain" and np.dtype(a.dtype).kind == "f"
        return apply(
            "STABLEHLO_COMPARE",
            a,
            b,
            comparison_direction=_DIRECTIONS[relation],
            compare_type=StablehloComparisonType.STABLEHLO_COMPARISON_TYPE_FLOAT_TOTAL_ORDER
            * is_total,
        )

    result = None
    for k in reversed(range(len(keys))):
        a, b = map(canonical, arguments[2 * k : 2 * k + 2])
        rest, result = result, compare("GREATER" if keys[k] else "LESS", a, b)
        if rest:
            result = apply("LOGICAL_OR", result, apply("LOGICAL_AND", compare("EQUAL", a, b), rest))
    return Graph(*operators, inputs=arguments, outputs=[result])
