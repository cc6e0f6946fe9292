# What the two LSTM kernels share.

cdef enum GateOrder:
    FORGET_GATE
    CELL_GATE
    OUTPUT_GATE
    INPUT_GATE  # last, since it may be coupled to the forget gate
