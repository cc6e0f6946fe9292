"""How NNAPI's models and LiteRT's files differ in being planned and run.

Where they differ in a single operation, that operation's own file says so.
"""

import math
from typing import NamedTuple

from nnexec.graph import Dialect


class Rules(NamedTuple):
    inputs_may_be_omitted: bool
    declared_shapes_bind: bool  # otherwise they are hints, and the inferred shapes override them
    folds_constants: bool  # otherwise every operation goes to a driver, which may refuse it
    loop_seconds: float  # for each WHILE, by default
    most_loop_seconds: float  # that an execution may ask for


RULES = {
    Dialect.NNAPI: Rules(
        inputs_may_be_omitted=True,
        declared_shapes_bind=True,
        folds_constants=False,
        loop_seconds=2.0,
        most_loop_seconds=15.0,
    ),
    Dialect.LITERT: Rules(
        inputs_may_be_omitted=False,
        declared_shapes_bind=False,
        folds_constants=True,
        loop_seconds=60.0,
        most_loop_seconds=math.inf,
    ),
}
