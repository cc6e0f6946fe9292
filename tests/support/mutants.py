"""Nets that are one small change away from a pattern, which a careless pass would still match."""

from copy import copy
from dataclasses import replace

import numpy as np

import nnexec
from tests.support.writer import RELU, Tensor, constant

_OTHER_NAMES = {
    "ADD": ["SUB", "MUL"],
    "SUB": ["ADD"],
    "MUL": ["ADD", "DIV"],
    "DIV": ["MUL"],
    "MEAN": ["SUM"],
    "RSQRT": ["SQRT"],
    "NEG": ["ABS"],
}
_OTHER_OPTIONS = {
    "fused_activation_function": lambda _: RELU,
    "keep_dims": lambda value: not value,
    "adj_x": lambda value: not value,
    "adj_y": lambda value: not value,
    "asymmetric_quantize_inputs": lambda value: not value,
    "axis": lambda value: value - 1,
    "beta": lambda value: value / 2,
}


def _other_inputs(tensor, earlier):
    if tensor.dtype == np.int32:  # axes, an order, a shape or a slice
        values = tensor.value
        changes = values[::-1], np.roll(values, 1), values - 1, [*values[:-1], values[-1] + 1]
        yield from (constant(each, np.int32) for each in changes)
        yield constant([*values[:-2], *values[:-3:-1]], np.int32)
    elif tensor.dtype == np.float32:
        yield from (each for each in earlier if each is not tensor and each.shape == tensor.shape)
        yield from map(Tensor, {tensor.shape, tensor.shape[-1:], (*tensor.shape[:-1], 1)})
        yield Tensor((2, *tensor.shape))
        if tensor.value is not None:
            yield from (
                replace(tensor, value=np.asarray(k)) for k in (-tensor.value, tensor.value + 1)
            )


def _changes(operator, earlier):
    for name in _OTHER_NAMES.get(operator.name, ()):
        yield {"name": name}
    for option in operator.options.keys() & _OTHER_OPTIONS.keys():
        yield {
            "options": operator.options | {option: _OTHER_OPTIONS[option](operator.options[option])}
        }
    if len(operator.inputs) == 2:
        yield {"inputs": operator.inputs[::-1]}
    for k, tensor in enumerate(operator.inputs):
        for other in _other_inputs(tensor, earlier) if tensor else ():
            yield {"inputs": [*operator.inputs[:k], other, *operator.inputs[k + 1 :]]}


def _nets(net):
    earlier = {}
    for k, operator in enumerate(net.operators):
        for change in _changes(operator, [each for each in earlier if each]):
            mutant, changed = copy(net), copy(operator)
            vars(changed).update(change)
            mutant.operators = [*net.operators[:k], changed, *net.operators[k + 1 :]]
            yield mutant
        earlier |= dict.fromkeys(operator.inputs + operator.outputs)
        mutant = copy(net)
        mutant.also_returned = operator.outputs
        yield mutant


def mutants(net, without):
    """Each one that is a valid model, with its inputs and its outputs `without` optimizations."""
    for mutant in _nets(net):
        try:
            model, inputs = nnexec.load(mutant.content), mutant.inputs()
            outputs = nnexec.compile(model, without=without).run(*inputs)
        except nnexec.NnexecError:
            continue
        yield model, inputs, outputs
