"""Small models behind C handles."""

import ctypes
import mmap
import os

import numpy as np
import pytest

from nnexec.conformance.case import Case, CaseOperand, CaseSubgraph
from nnexec.graph import Operation
from tests.capi.client import Refused, counted
from tests.support.vectors import addition, operand, with_operand

FLOATS, U32 = "TENSOR_FLOAT32", ctypes.c_uint32
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE


def refused(code):
    return pytest.raises(Refused, match=f"^{code}$")


def constant_addition(nn, count):
    """An unfinished ADD, whose operand 1 still needs its value."""
    zeros = [0] * count
    case = with_operand(addition(x=zeros, y=zeros, total=zeros), 1, lifetime="TEMPORARY_VARIABLE")
    return nn.model(case, finish=False)


def doubling(nn, *devices):
    """The compilation of x + x, for a vector of any length."""
    vectors = [CaseOperand(FLOATS, (0,), f"SUBGRAPH_{role}") for role in ("INPUT", "OUTPUT")]
    operands = *vectors, operand("INT32", 0, "CONSTANT_COPY")
    main = CaseSubgraph(operands, (Operation("ADD", (0, 0, 2), (1,)),), (0,), (1,))
    return nn.compile(nn.model(Case("doubling", (main,))), *devices)


def evaluate(nn, model, values, finish=False):
    if finish:
        nn.Model_finish(model)
    compilation, x = nn.compile(model), np.float32(values)
    result = np.zeros_like(x)
    execution = nn.execution(compilation, [x], [result])
    nn.Compilation_free(compilation)
    nn.Execution_compute(execution)
    nn.Execution_free(execution)
    return result.tolist()


def mapped(nn, content, protection=READ_WRITE):
    """Memory from a descriptor, and an array over the same bytes."""
    fd = nn.library.ASharedMemory_create(b"test", ctypes.c_size_t(content.nbytes))
    assert nn.library.ASharedMemory_getSize(fd) == content.nbytes
    view = np.frombuffer(mmap.mmap(fd, content.nbytes), content.dtype)
    view[:] = content
    memory = nn.get("Memory_createFromFd", content.nbytes, protection, fd, 0)
    os.close(fd)
    return memory, view


def described(nn, compilation, *roles, dimensions=()):
    description = nn.get("MemoryDesc_create")
    nn.MemoryDesc_setDimensions(description, *counted(dimensions))
    for role in roles:
        getattr(nn, f"MemoryDesc_add{role}Role")(description, compilation, 0, 1.0)
    nn.MemoryDesc_finish(description)
    memory = nn.get("Memory_createFromDesc", description)
    nn.MemoryDesc_free(description)
    return memory
