"""What it takes to write a driver. docs/drivers.md is the guide."""

from typing import TYPE_CHECKING

from nnexec.lazy import lazily

if TYPE_CHECKING:
    from nnexec.drivers.public import Driver, Partition
    from nnexec.graph import OperandType
    from nnexec.ops.node import Node, Tensor
else:
    __getattr__, __dir__ = lazily(
        __name__,
        {
            "nnexec.drivers.public": "Driver Partition",
            "nnexec.graph": "OperandType",
            "nnexec.ops.node": "Node Tensor",
        },
    )

__all__ = ["Driver", "Node", "OperandType", "Partition", "Tensor"]
