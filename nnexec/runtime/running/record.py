"""The record of a run: the steps that it took, and their times."""

from typing import Any

from nnexec.program.plan import Step


def steps_taken(record: dict[object, Any]) -> dict[tuple[object, int], tuple[Step, float]]:
    """Each step that ran, with its seconds if the run was timed. A loop's are listed once.

    The keys are the same in every run. `Run` says what a record holds.
    """
    return {
        (site, k): (step, 0 if times is None else times[k] / 1e9)
        for site, (source, times) in record.items()
        for k, step in enumerate(source.steps)
        if times is None or times[k]
    }
