"""Runs mutants in forked workers, so that a crash or a hang is caught and named."""

import mmap
import os
import random
import signal
import struct
import sys
import traceback
import warnings

import numpy as np

import nnexec
from nnexec.capi import LIBRARY
from tests.fuzz import calls, files, nnapi
from tests.fuzz.trial import Trial

# Each sort's seeds, and its share of the mutants.
SORTS = {
    "bytes": (files.damage_bytes, "files", 0.2),
    "fields": (files.damage_fields, "files", 0.35),
    "models": (nnapi.damage_model, "vectors", 0.25),
    "requests": (nnapi.damage_request, "vectors", 0.15),
    "calls": (calls.damage_calls, "vectors", 0.05),
}
if not LIBRARY.exists():
    del SORTS["calls"]
STAGES = ["tried", "loaded", "compiled", "ran", "compared", "faults"]


def attempt(sort, seeds, number):
    """A mutant follows from its sort and its number. Returns the stages that it passed."""
    trial = Trial(random.Random(f"{sort} {number}"))
    seed = _seed(seeds, number)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a DriverWarning hides an exception
        warnings.simplefilter("ignore", nnexec.OverflowWarning)
        warnings.filterwarnings("ignore", ".* operators newer than")
        try:
            SORTS[sort][0](trial, seed)
        except nnexec.NnexecError as error:
            if error.code is nnexec.ResultCode.OUT_OF_MEMORY:
                raise MemoryError("within low limits") from error
    return trial.reached


def _seed(seeds, number):
    return seeds[number % len(seeds)]


def _report(sort, seeds, number, fault):
    name = _seed(seeds, number)[0]
    os.write(sys.stdout.fileno(), f"{sort} {number} (from {name}): {fault}\n".encode())


def _describe(error):
    while isinstance(error, Warning) and error.__context__:
        error = error.__context__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    cause = " ".join(str(error).split())[:200]
    return f"{os.path.basename(frame.filename)}:{frame.lineno}: {type(error).__name__}: {cause}"


def _work(sort, seeds, numbers, counts, current, seconds):
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for number in numbers:
        struct.pack_into("q", current, 0, number)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, whatever the machine's load
        try:
            reached = attempt(sort, seeds, number)
        except Exception as error:
            _report(sort, seeds, number, _describe(error))
            reached = "tried", "faults"
        for stage in reached:
            counts[STAGES.index(stage)] += 1


def campaign(sort, seeds, numbers, seconds):
    """How many mutants passed each stage. Faults are printed as they are found."""
    counts, current = np.frombuffer(mmap.mmap(-1, 8 * len(STAGES)), np.int64), mmap.mmap(-1, 8)
    while numbers:
        if not (worker := os.fork()):
            try:
                _work(sort, seeds, numbers, counts, current, seconds)
                os._exit(0)
            finally:
                os._exit(1)
        if not (code := os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])):
            break
        (number,) = struct.unpack("q", current)
        _report(sort, seeds, number, "hang" if code == -signal.SIGPROF else f"exit code {code}")
        counts[[0, -1]] += 1
        numbers = numbers[numbers.index(number) + 1 :]
    return dict(zip(STAGES, counts.tolist(), strict=True))
