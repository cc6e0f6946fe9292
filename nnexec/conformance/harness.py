"""Runs one case, and gives the verdict."""

from enum import Enum
from typing import NamedTuple

from nnexec.conformance.case import Case
from nnexec.conformance.comparison import Mismatch, describe_output
from nnexec.conformance.models import build_model
from nnexec.conformance.modes import MODES, Inapplicable
from nnexec.conformance.request import byte_size
from nnexec.drivers import registry
from nnexec.errors import InputError, NnexecError
from nnexec.runtime import Compilation, compile
from nnexec.runtime.planning.partition import UnclaimedError

_SIGNED_LEVEL = 4


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Outcome(NamedTuple):
    verdict: Verdict
    reason: str = ""


def run_case(case: Case, *, mode: str = "general", drivers: registry.Choice = None) -> Outcome:
    """Raises only if the mode or the drivers cannot be used, which is no fault of the case."""
    if mode not in MODES:
        raise InputError(f"mode is {mode!r}, which is not one of {list(MODES)}")
    # One that cannot start would pass every case that expects a failure.
    levels = [driver.feature_level for driver in registry.choose(drivers)]
    if mode == "coupling" and all(level and level < _SIGNED_LEVEL for level in levels):
        return Outcome(Verdict.SKIPPED, f"int8 needs a driver of feature level {_SIGNED_LEVEL}")

    def compile_form(form: Case) -> Compilation:
        compiled = compile(build_model(form), drivers=drivers)
        if not case.expect_failure:
            _check_expectations(case)
        return compiled

    try:
        MODES[mode](case, compile_form)
    except (Inapplicable, UnclaimedError) as error:
        return Outcome(Verdict.SKIPPED, str(error).removeprefix(f"{case.name}: "))
    except (Mismatch, NnexecError) as error:
        return Outcome(Verdict.FAILED, str(error).removeprefix(f"{case.name}: "))
    except Exception as error:  # a faulty driver fails its case, not the whole run
        return Outcome(Verdict.FAILED, f"unexpected {type(error).__name__}: {error}")
    return Outcome(Verdict.PASSED)


def _check_expectations(case: Case) -> None:
    for position, operand in enumerate(case.outputs):
        if len(operand.data) != byte_size(operand) and not operand.ignored:
            raise Mismatch(
                f"{describe_output(case, position)} has {len(operand.data)} bytes of data, "
                f"but its dimensions need {byte_size(operand)}"
            )
