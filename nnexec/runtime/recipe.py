"""Checks a model and the arguments of `compile` against each other."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from nnexec.drivers import registry
from nnexec.drivers.native import OPTIMIZATIONS, NativeDriver
from nnexec.drivers.protocol import Driver, Options
from nnexec.errors import InputError, naming
from nnexec.graph import Dialect, Lifetime, Model, Subgraph
from nnexec.ops.calls import check_file, check_size
from nnexec.ops.node import Arithmetic
from nnexec.ops.reachability import reachable
from nnexec.ops.validation import check_support
from nnexec.runtime.carry import find_carried
from nnexec.runtime.planning.folding import constant_bytes
from nnexec.runtime.settings import Settings

ARITHMETICS = [each.value for each in Arithmetic]


class Recipe(NamedTuple):
    """All that planning starts from."""

    model: Model
    kept: Sequence[int]
    drivers: Sequence[Driver]
    options: Options


def make_recipe(model: Model, settings: Settings) -> Recipe:
    drivers = [
        NativeDriver(settings.build) if settings.build and isinstance(each, NativeDriver) else each
        for each in registry.choose(settings.drivers)
    ]
    options = Options(
        settings.threads,
        frozenset(_known_names("without", settings.without, OPTIMIZATIONS)),
        named=settings.drivers is not None,
        arithmetic=Arithmetic(*_known_names("arithmetic", [settings.arithmetic], ARITHMETICS)),
        limits=settings.limits,
        constant_bytes=constant_bytes(model),
    )
    with naming(model.name):
        kept = _kept(model.main, settings.keep)
        model = reachable(model, kept)
        if model.dialect is Dialect.LITERT:  # an NNAPI model was validated when it was finished
            check_support(model)
            check_file(model)
        check_size(model, options.limits)
        carried = find_carried(model, settings.carry)
    return Recipe(model, kept, drivers, replace(options, carried=carried))


def _kept(main: Subgraph, keep: Iterable[int]) -> list[int]:
    listed = list(keep)
    if listed:
        valued = {index for operation in main.operations for index in operation.outputs}
        valued.update(main.inputs, (k for k, o in enumerate(main.operands) if o.value is not None))
        valued.update(k for k, o in enumerate(main.operands) if o.lifetime is Lifetime.VARIABLE)
        for index in listed:
            if not hasattr(index, "__index__") or index not in valued:
                raise InputError(f"cannot keep tensor {index!r}: no such tensor gets a value")
    return listed


def _known_names(argument: str, names: Iterable[str], known: Iterable[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if name not in known:
            raise InputError(f"{argument} has {name!r}, which is not one of {list(known)}")
    return listed
