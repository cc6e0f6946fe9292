"""Whatever LiteRT runs, nnexec runs, with the same results: every builtin, on every type."""

import numpy as np
import pytest

import nnexec
from docs.generate_operations import missing_operators
from nnexec.ops.validation import file_form
from nnexec.tflite.builtin import Builtin
from nnexec.tflite.codes import OPERATORS, VERSIONS
from nnexec.tflite.operators import BUILTINS
from tests.coverage import samples  # noqa: F401
from tests.coverage.excuses import EXCUSES
from tests.coverage.litert import litert
from tests.coverage.sense import make_sense
from tests.coverage.sweep import IS_FULL, sweep
from tests.coverage.templates import TEMPLATES
from tests.slicing.checks import assert_slices_reproduce
from tests.support.checks import FLOAT_TOLERANCE
from tests.support.writer import Operator, Tensor, write

BEYOND_LITERT = {"STABLEHLO_SORT"}
# Of the largest magnitude. XNNPACK rounds integers its own way, and sums in float16.
_SHARES = {"float16": 2**-9, "bfloat16": 2**-6}
_XNNPACK_SHARE, _XNNPACK_STEPS = 2e-2, 1


@pytest.fixture(scope="module")
def ask(oracle):
    with litert() as function:
        yield function


@pytest.fixture(scope="module")
def registered(oracle):
    def resolves(name):
        operator = Operator(name, [Tensor((1,))], [Tensor((1,))], code_version=VERSIONS[name])
        return oracle.resolves(write(operator))

    return set(filter(resolves, set(OPERATORS.values()) - {"CUSTOM"}))


def test_the_builtins_are_those_that_litert_has(registered):
    entries = {name: BUILTINS.get(name, Builtin()).entry or name for name in OPERATORS.values()}
    supported = {name for name, entry in entries.items() if file_form(entry)}
    assert supported == registered | BEYOND_LITERT


def test_the_docs_list_what_litert_lacks_too(registered):
    others = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}  # codes of no operator
    assert set(missing_operators()) == set(OPERATORS.values()) - registered - BEYOND_LITERT - others


def test_every_builtin_has_a_template(registered):
    graphs = [graph for template in TEMPLATES for graph in template.graphs]
    assert {operator.name for graph in graphs for operator in graph.operators} == registered


def results(form):
    """Those of the reference driver and of the default ones, or nnexec's error."""
    try:
        model = nnexec.load(form.content)
        if IS_FULL:
            assert_slices_reproduce(model, form.inputs, threads=1)
        choices = ({"drivers": ["reference"]}, {})
        return [nnexec.compile(model, threads=1, **each).run(*form.inputs) for each in choices]
    except nnexec.NnexecError as error:
        return str(error)


def difference(ours, theirs, is_exact=True):
    for a, b in zip(ours, theirs, strict=True):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"{a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
        if a.dtype.kind in "Ob" or (a.dtype.kind in "iu" and is_exact):
            agree = np.array_equal(a, b)
        else:
            x, y = a.astype(complex), b.astype(complex)
            share = _SHARES.get(a.dtype.name, FLOAT_TOLERANCE) if is_exact else _XNNPACK_SHARE
            bound = share * abs(y).max(initial=0, where=np.isfinite(y))
            agree = np.allclose(x, y, 0, _XNNPACK_STEPS if a.dtype.kind in "iu" else bound, True)
        if not agree:
            return f"{a.ravel()[:8]}, not {b.ravel()[:8]}"
    return None


def faults(ask, template):
    """Where LiteRT's answer is excused, nnexec must refuse, or give one that makes sense."""
    departures, own = [], []
    for form, expected, is_reference in sweep(ask, template):
        if isinstance(found := results(form), str):
            if expected is not None:
                departures.append((form, expected, found))
            continue
        if gap := difference(found[1], found[0]):
            yield form, f"the default drivers give {gap} as the reference driver does"
        if expected is not None and (gap := difference(found[0], expected, is_reference)):
            departures.append((form, expected, gap))
            own.append((form, found[0]))
    verdicts = make_sense(ask, [each[:2] for each in departures])
    for (form, _, fault), makes_sense in zip(departures, verdicts, strict=True):
        if not any(excuse.covers(form, makes_sense) for excuse in EXCUSES):
            yield form, fault + " (though LiteRT's answer makes no sense)" * (not makes_sense)
    for (form, outputs), makes_sense in zip(own, make_sense(ask, own), strict=True):
        if not makes_sense:
            yield form, f"nnexec's answer makes no sense: {outputs[0].ravel()[:8]}"


@pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning")
@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: template.name)
def test_nnexec_gives_what_litert_gives(ask, template):
    found = [f"{form}: {fault}" for form, fault in faults(ask, template)]
    assert not found, "\n".join(found)
