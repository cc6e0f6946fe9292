"""Mutants of .tflite files: blind changes to bytes, and changes to the fields that we read."""

import functools
import struct
from collections import defaultdict
from unittest import mock

import numpy as np

import nnexec
from nnexec.memory.subbyte import is_packed
from nnexec.runtime.signatures import ends
from nnexec.tflite.flatbuffer import SCALARS, VECTORS, Table
from nnexec.tflite.schema import tables
from tests.fuzz import values
from tests.fuzz.trial import LIMITS, filled

_INT32 = np.dtype("i4")
_OPTIONS = {id(each.fields) for each in tables().values() if each.union}


@functools.cache
def _places(content):
    """By kind, where loading finds each number: its position, type and count."""
    places = defaultdict(dict)
    base = np.frombuffer(content, np.uint8).ctypes.data

    def spy(name, note):
        original = getattr(Table, name)

        def method(table, *arguments):
            note(table, *arguments)
            return original(table, *arguments)

        return mock.patch.object(Table, name, method)

    def add(kind, position, dtype, count=1):
        if count:
            places[kind][position, np.dtype(dtype), count] = None

    def field(table, name):
        number, kind, *_ = table.fields[name]
        if kind in SCALARS and table.offsets[number]:
            is_option = id(table.fields) in _OPTIONS
            at = table.position + table.offsets[number]
            add("option" if is_option else "field", at, SCALARS[kind].format)

    def vector(table, name):
        (start, count), kind = table.extent(name), table.fields[name].type
        if name != "name":
            add(kind, start, VECTORS[kind], count)
            add("length", start - 4, _INT32, bool(start))

    with spy("__getattr__", field), spy("array", vector):
        model = nnexec.load(content)
    for operand in (each for graph in model.subgraphs for each in graph.operands):
        if (value := operand.value) is not None and 0 <= value.ctypes.data - base < len(content):
            dtype = np.uint8 if is_packed(value) else value.dtype
            add("constant", value.ctypes.data - base, dtype, value.size)
    return [list(each) for each in places.values()]


def _change_field(rng, seed, content):
    position, dtype, count = rng.choice(rng.choice(_places(seed)))
    numbers = np.frombuffer(content, dtype, count, position)
    if count > 1 and rng.random() < 0.1:
        numbers[:] = np.roll(numbers, 1)
    else:
        numbers[:] = values.damaged(rng, numbers)


def _change_size(rng, seed, content):
    """The same size everywhere, so that shapes still agree."""
    lists = (place for kind in _places(seed) for place in kind if place[1] == _INT32)
    shapes = [np.frombuffer(content, _INT32, n, at) for at, _, n in lists if n > 1]
    if shapes:
        old = int(rng.choice(rng.choice(shapes)))
        new = values.integer(rng, old)
        for shape in shapes:
            shape[shape == old] = new


def _change_bytes(rng, content):
    content += bytes(max(8 - len(content), 0))
    at, kind = rng.randrange(len(content) - 4), rng.random()
    if kind < 0.35:
        content[at] ^= 1 << rng.randrange(8)
    elif kind < 0.6:
        content[at] = rng.choice([0, 1, 4, 127, 128, 255, rng.randrange(256)])
    elif kind < 0.85:
        (old,) = struct.unpack_from("<i", content, at & ~3)
        struct.pack_into("<i", content, at & ~3, values.integer(rng, old))
    elif kind < 0.95:
        source, length = rng.randrange(len(content)), rng.choice([2, 4, 8, 16])
        content[at : at + length] = content[source : source + length]
    else:
        del content[max(at, 8) : rng.choice([at + 4, None])]


def _attempt(trial, content, seed_inputs):
    rng = trial.rng
    model = nnexec.load(content, limits=LIMITS)
    compiled = trial.compile(model)
    signature = rng.choice([None, *model.signatures])
    inputs = [filled(each.shape, each.dtype) for each in ends(model, signature)[0]]
    for k, (made, given) in enumerate(zip(inputs, seed_inputs, strict=False)):
        if (made.shape, made.dtype) == (given.shape, given.dtype):
            inputs[k] = values.damaged(rng, given) if rng.random() < 0.3 else given
    trial.run(model, compiled, inputs, signature)


def damage_bytes(trial, seed):
    _, original, inputs = seed
    content = bytearray(original)
    for _ in range(trial.rng.choice([1, 2, 4, 8])):
        _change_bytes(trial.rng, content)
    _attempt(trial, content, inputs)


def damage_fields(trial, seed):
    _, original, inputs = seed
    content = bytearray(original)
    for _ in range(trial.rng.choice([1, 1, 2, 3])):
        (_change_size if trial.rng.random() < 0.15 else _change_field)(trial.rng, original, content)
    _attempt(trial, content, inputs)
