"""ANeuralNetworksDevice: a driver, and what it supports."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from nnexec import graph
from nnexec.capi.codes import DEVICE_TYPES, FEATURE_LEVELS
from nnexec.capi.model import Model
from nnexec.drivers import registry
from nnexec.drivers.failure import warn
from nnexec.drivers.protocol import Options
from nnexec.errors import InputError, UnsupportedError
from nnexec.ops.definitions.control import CALLS
from nnexec.runtime.planning.partition import Partitioner, UnclaimedError
from nnexec.slicing.survey import survey

_TYPES = {"native": "DEVICE_CPU", "reference": "DEVICE_CPU", "hexagon": "DEVICE_ACCELERATOR"}


class Device:
    def __init__(self, name: str, driver: str) -> None:
        self.driver = registry.find(driver)
        self._name = name.encode()

    def name(self) -> bytes:
        return self._name

    def version(self) -> bytes:
        return _STRINGS.setdefault(version := _version(), version)

    def type(self) -> int:
        return DEVICE_TYPES.code_of[_TYPES.get(self.driver.name, "DEVICE_UNKNOWN")]

    def feature_level(self) -> int:
        level = int(self.driver.feature_level or len(FEATURE_LEVELS))
        return FEATURE_LEVELS.code_of[f"FEATURE_LEVEL_{level}"]

    def wait(self) -> None:
        """A driver that has loaded is always ready."""


# C keeps pointers to these. Threads may race to make one, and all must get the same.
_STRINGS: dict[bytes, bytes] = {}
_DEVICES: dict[str, Device] = {}


@cache
def _version() -> bytes:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return f"nnexec {version('nnexec')}".encode()
    except PackageNotFoundError:
        return b"nnexec"


@cache
def _devices() -> list[Device]:
    found = []
    drivers = {name: name for name in registry.names()}
    drivers.setdefault("nnapi-reference", "reference")  # Android's clients look for this name
    for name, driver in drivers.items():
        try:
            found.append(_DEVICES.setdefault(name, Device(name, driver)))
        except UnsupportedError as error:
            warn(str(error))
    return found


def device_count() -> int:
    return len(_devices())


def device_at(index: int) -> Device:
    if index >= device_count():
        raise InputError(f"there is no device {index}: there are {device_count()}")
    return _devices()[index]


def check_list(devices: Sequence[Device]) -> None:
    if not devices or len(set(devices)) != len(devices):
        raise InputError("it needs one or more devices, and no two alike")


def has_reference(devices: Sequence[Device]) -> bool:
    return any(device.driver.name == "reference" for device in devices)


def by_cost(model: graph.Model, devices: Sequence[Device]) -> list[str]:
    """Their drivers' names, cheapest first for the type that most of the operations work on."""
    kinds = Counter(
        subgraph.operands[operation.inputs[0]].type
        for subgraph in model.subgraphs
        for operation in subgraph.operations
    )
    ((usual, _),) = kinds.most_common(1)
    drivers = [device.driver for device in devices]
    drivers.sort(key=lambda driver: (driver.cost(usual), driver.name != "reference"))
    return list(dict.fromkeys(driver.name for driver in drivers))


def supported_operations(model: Model, devices: Sequence[Device]) -> list[bool]:
    """In the order in which they were added. Only the reference answers for unknown shapes, or
    for any part of a model that cannot run."""
    check_list(devices)
    whole, drivers = model.finished, [device.driver for device in devices]
    if has_reference(devices):
        return [position not in model.oem_operations for position in range(len(model.order))]
    if model.fault or model.oem_operations:
        return [False] * len(model.order)

    @cache
    def claims(number: int) -> list[bool]:
        partitioner = Partitioner(whole, number, drivers, Options(1, frozenset()), {})
        subgraph, nodes = whole.subgraphs[number], survey(whole).outlines[number].nodes

        def is_claimed(position: int, operation: graph.Operation) -> bool:
            if operation.type in CALLS:
                called = (subgraph.operands[index].subgraph for index in operation.inputs)
                return all(all(claims(each)) for each in called if each is not None)
            try:
                partitioner.claimants(nodes.get(position, ()))
            except UnclaimedError:
                return False
            return position in nodes

        return [is_claimed(*each) for each in enumerate(subgraph.operations)]

    return [claimed for _, claimed in sorted(zip(model.order, claims(0), strict=True))]
