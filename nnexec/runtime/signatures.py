"""The names and the order that a signature gives to a subgraph's inputs and outputs."""

from collections.abc import Sequence
from dataclasses import replace

from nnexec.errors import InputError
from nnexec.graph import Model, Operand, SignatureDef


def find_signature(model: Model, name: object) -> SignatureDef:
    """An input that the signature leaves out follows the others, under its tensor's name."""
    if not (isinstance(name, str) and name in model.signatures):
        known = list(model.signatures)
        raise InputError(f"signature is {name!r}, which is not one of the model's: {known}")
    signature = model.signatures[name]
    subgraph = model.subgraphs[signature.subgraph]
    inputs, named = dict(signature.inputs), set(signature.inputs.values())
    for index in subgraph.inputs:
        if index not in named:
            own = subgraph.operands[index].name
            inputs[own if own and own not in inputs else f"tensor {index}"] = index
    return replace(signature, inputs=inputs)


def input_aliases(model: Model) -> list[tuple[str, int]]:
    """The names that signatures give the main subgraph's inputs, with the operands' indices."""
    mains = (each for each in model.signatures.values() if each.subgraph == 0)
    return [pair for each in mains for pair in each.inputs.items()]


def ends(model: Model, name: str | None) -> tuple[Sequence[Operand], Sequence[Operand]]:
    """The inputs and outputs of `run` with this signature, under the names that it gives them."""
    if name is None:
        return model.inputs, model.outputs
    signature = find_signature(model, name)
    operands = model.subgraphs[signature.subgraph].operands
    inputs, outputs = (
        [replace(operands[index], name=key) for key, index in names.items()]
        for names in (signature.inputs, signature.outputs)
    )
    return inputs, outputs
