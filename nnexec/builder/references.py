"""Gathers the subgraphs of the models that a model refers to."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from nnexec.errors import ModelError
from nnexec.graph import Dialect, Model, Subgraph
from nnexec.ops.nnapi_validation import validate

# The subgraph that each renumbered one was made from. Without it, a subgraph that two models
# share would be copied once for each path to it, and paths multiply with depth.
_ORIGINALS: WeakKeyDictionary[Subgraph, Subgraph] = WeakKeyDictionary()


class References:
    """The subgraphs after a model's main one, each held once."""

    def __init__(self) -> None:
        self.subgraphs: list[Subgraph] = []
        self._positions: dict[Subgraph, int] = {}

    def add(self, model: Model) -> int:
        """Takes in the model's subgraphs, and returns the position of its main one."""
        if not isinstance(model, Model) or model.dialect is not Dialect.NNAPI:
            raise ModelError(f"a subgraph must be a finished NNAPI model, not {model!r}")
        originals = [_ORIGINALS.get(subgraph, subgraph) for subgraph in model.subgraphs]
        positions = [self._positions.setdefault(o, len(self._positions) + 1) for o in originals]
        for subgraph, original, position in zip(model.subgraphs, originals, positions, strict=True):
            if position > len(self.subgraphs):
                operands = tuple(
                    each
                    if each.subgraph is None
                    else replace(each, subgraph=positions[each.subgraph])
                    for each in subgraph.operands
                )
                self.subgraphs.append(replace(subgraph, operands=operands))
                _ORIGINALS[self.subgraphs[-1]] = original
        return positions[0]

    def truncate(self, count: int) -> None:
        """Forgets all but the first `count` subgraphs."""
        del self.subgraphs[count:]
        while len(self._positions) > count:
            self._positions.popitem()

    def complete(self, name: str, main: Subgraph, relaxed: bool, shapes: bool = True) -> Model:
        """The validated model whose main subgraph refers to these."""
        model = Model(name, (main, *self.subgraphs), dialect=Dialect.NNAPI, relaxed=bool(relaxed))
        validate(model, main_only=True, shapes=shapes)
        return model
