"""The type variables. Tensors of one variable have the same type in a sound file."""

from dataclasses import replace

from tests.coverage.templates import Slot

T, U = Slot("T"), Slot("U")
POSITIVE = replace(T, drawn=(1, 3))
C = Slot("C", "bool")
N = Slot("N", "int32")
INDEX = Slot("I", "int32", counts=True)
PLACE = replace(INDEX, variable="O")  # an index that is a result
P = replace(INDEX, variable="P", is_constant=True)  # parameters
Q = replace(P, variable="Q")
W = Slot("W", is_constant=True, span=(-1, 1), drawn=(-0.9, 0.9))
B = Slot("B", is_constant=True, drawn=(-1, 1))
