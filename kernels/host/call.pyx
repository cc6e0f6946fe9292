"""Runs programs from Python. The checks and copies here would dominate a tiny model's time."""

import numpy as np

cdef object ndarray = np.ndarray, empty = np.empty

include "core/interface.pxi"
include "core/thread_pool.pxi"
include "core/walker.pxi"
include "host/default_floats.pxi"
include "host/tensor_buffer.pxi"
include "host/arena.pxi"
include "host/run.pxi"
include "host/executable.pxi"
include "host/caller.pxi"
include "host/tensor_table.pxi"
include "host/embedding.pxi"
