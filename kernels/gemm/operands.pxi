# The operands of the kernels that compute layers. Each role has a fixed slot.

from libc.stdint cimport uint8_t

cdef enum:
    OUTPUT = 0
    INPUT = 1
    WEIGHTS = 2  # if they arrive at run time
    ROW_CODINGS = 3  # of a dynamic range layer's input
    BIAS = 3  # a float layer's, if it arrives at run time; such a layer has no row codings
    SURVEY = 2  # float Winograd's, whose weights are constants
    RESIDUAL = 4  # that a tail adds

cdef dict SLOTS = {
    "output": OUTPUT,
    "input": INPUT,
    "weights": WEIGHTS,
    "row_codings": ROW_CODINGS,
    "bias": BIAS,
    "survey": SURVEY,
    "residual": RESIDUAL,
}


cdef class LayerKernel(Kernel):
    """A kernel whose operands are given by role."""

    cdef readonly tuple roles  # each slot's, by name, or None if the slot is unused

    cdef int set_extents(self, dict extents) except -1:
        """`extents` has the bytes that the kernel addresses, for each role that it has."""
        cdef list roles = [None] * (1 + max([SLOTS[role] for role in extents]))
        for role in extents:
            roles[SLOTS[role]] = role
        self.roles, self.extents = tuple(roles), tuple([extents.get(role, 0) for role in roles])

    cdef dict use_epilogue(
        self, const Epilogue** field, EpilogueOwner epilogue, Py_ssize_t images, Py_ssize_t pixels
    ):
        """Links to an epilogue, and returns its operands' extents for so many `pixels` in all."""
        cdef const Epilogue* data = <Epilogue*>self.link(field, epilogue.data)
        self.parts.append(epilogue)
        cdef dict extents = {"output": pixels * data.pixel_bytes}
        if data.kind == DYNAMIC_RANGE_EPILOGUE:
            extents["row_codings"] = (
                pixels if data.dynamic_range.codes_pixels else images
            ) * sizeof(RowCoding)
        if data.has_runtime_bias:
            extents["bias"] = data.pixel_bytes
        return extents


cdef inline const RowCoding* find_codings(
    const Epilogue* epilogue, uint8_t** operands, Py_ssize_t image, Py_ssize_t pixel
) noexcept nogil:
    """That of a pixel, which is counted from the start of the batch. NULL unless dynamic range."""
    if epilogue.kind != DYNAMIC_RANGE_EPILOGUE:
        return NULL
    return <RowCoding*>operands[ROW_CODINGS] + (
        pixel if epilogue.dynamic_range.codes_pixels else image
    )


cdef inline const uint8_t* find_bias(const Epilogue* epilogue, uint8_t** operands) noexcept nogil:
    """Four bytes for each lane of each panel. It may not be aligned."""
    return operands[BIAS] if epilogue.has_runtime_bias else <uint8_t*>epilogue.bias
