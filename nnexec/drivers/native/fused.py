"""The parameters of the nodes that passes make of a transformer's float32 operations."""

from typing import NamedTuple

from nnexec.drivers.native.layout import Loops


class Attention(NamedTuple):
    """The node's inputs hold the queries, the keys, the values and any mask. `loops` go over the
    rows of scores. Their strides, and `starts`, are those of the output and then of the inputs."""

    keys: int
    depth: int
    value_depth: int
    key_steps: tuple[int | None, int | None]  # along the keys, and along the depth
    value_steps: tuple[int | None, int | None]
    scale: float
    loops: Loops
    starts: tuple[int, ...]


class Rotary(NamedTuple):
    """The node's inputs hold the rows, the cosines and the sines."""

    half: int
    shares_angles: bool
    clamps_negation: bool
    loops: Loops
    starts: tuple[int, ...]


class Normalization(NamedTuple):
    """The node's inputs are the rows, and then the gains and offsets that it has."""

    form: str
    epsilon: float
    clamps_squares: bool
    has_gains: bool
    has_offsets: bool
