"""The interface's numbers, read from its header so that they are written once."""

import re

from nnexec.capi import INCLUDE
from nnexec.errors import InputError

NANOSECOND = 1e-9

_HEADER = (INCLUDE / "android/NeuralNetworksTypes.h").read_text("utf-8")
_ENUMS = {name: body for body, name in re.findall(r"typedef enum {([^}]*)} (\w+);", _HEADER)}


class Codes(dict[int, str]):
    """The names of some enums' values, without their prefix."""

    def __init__(self, what: str, *enums: str) -> None:
        members = re.findall(r"ANEURALNETWORKS_(\w+) = (\d+)", "".join(_ENUMS[e] for e in enums))
        super().__init__((int(code), name) for name, code in members)
        self._what = what
        self.code_of = {name: code for code, name in self.items()}

    def name_of(self, code: int) -> str:
        if code not in self:
            raise InputError(f"{code} is not {self._what}")
        return self[code]


OPERAND_TYPES = Codes("an operand type", "OperandCode")
OPERAND_TYPES[OPERAND_TYPES.code_of["MODEL"]] = "SUBGRAPH"
OPERATIONS = Codes("an operation", "OperationCode", "ANeuralNetworksExperimentalOperationCode")
# Android keeps these out of the NDK, in a header for vendors.
OEM_SCALAR, OEM_TENSOR, OEM_OPERATION = 10000, 10001, "OEM_OPERATION"
OPERATIONS[10000] = OEM_OPERATION
PREFERENCES = Codes("a preference", "PreferenceCode")
PRIORITIES = Codes("a priority", "PriorityCode")
DURATIONS = Codes("a kind of duration", "DurationCode")
DEVICE_TYPES = Codes("a device type", "DeviceTypeCode")
FEATURE_LEVELS = Codes("a feature level", "FeatureLevelCode")
