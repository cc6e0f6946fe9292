"""Plain immutable data: models, subgraphs, operands and operations, as NNAPI has them."""

from nnexec.graph.model import Dialect, Model, Operation, SignatureDef, Subgraph
from nnexec.graph.operand import (
    Array,
    DeclaredShape,
    Lifetime,
    Operand,
    OperandType,
    Quantization,
    Shape,
)

__all__ = [
    "Array",
    "DeclaredShape",
    "Dialect",
    "Lifetime",
    "Model",
    "Operand",
    "OperandType",
    "Operation",
    "Quantization",
    "Shape",
    "SignatureDef",
    "Subgraph",
]
