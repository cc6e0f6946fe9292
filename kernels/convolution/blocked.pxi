# What the direct and the depthwise convolutions share: the walk over their blocks, and their tail.

from libc.stdint cimport uint8_t

ctypedef void (*BlockFunction)(
    const void* record, uint8_t** operands, const Block* block, Visit visit, uint8_t* scratch
) noexcept nogil

cdef struct BlockedLayer:  # the start of such a kernel's record
    BlockFunction compute
    const Epilogue* epilogue
    const Tail* tail  # or NULL
    Image image
    Blocking blocking
    Py_ssize_t parts  # the units of a block: one for each panel, or one for all


cdef inline void visit_block(
    const BlockedLayer* layer, uint8_t** operands, const Block* block, Visit visit, uint8_t* scratch
) noexcept nogil:
    layer.compute(layer, operands, block, visit, scratch)
    if not layer.tail:
        return
    cdef Py_ssize_t first = first_channel(layer.epilogue, visit.first_panel), row
    cdef Py_ssize_t end = layer.epilogue.channels, line = layer.image.columns.outputs
    cdef Py_ssize_t together = block.height if block.width == line else 1
    if visit.end_panel < layer.parts:
        end = first_channel(layer.epilogue, visit.end_panel)
    for row from 0 <= row < block.height by together:
        apply_tail(
            layer.tail,
            operands[OUTPUT],
            operands[RESIDUAL],
            first_pixel(&layer.image, block) + row * line,
            together * block.width,
            first,
            end - first,
        )


cdef Status run_blocks(
    const void* record, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
) noexcept nogil:
    cdef const BlockedLayer* layer = <const BlockedLayer*>record
    cdef Visit visit
    cdef Block block
    cdef unsigned rounding = set_rounding_for(layer.epilogue)
    while begin < end:
        visit = next_visit(&begin, end, layer.parts)
        block = find_block(&layer.image, &layer.blocking, visit.block)
        visit_block(layer, operands, &block, visit, scratch)
    restore_rounding(rounding)
    return OK


cdef class ImageLayerKernel(LayerKernel):
    cdef dict use_image(self, const Epilogue** field, EpilogueOwner epilogue, const Image* image):
        """Like `use_epilogue`, and adds the input's extent."""
        cdef Py_ssize_t pixels = image.batch * image.rows.outputs * image.columns.outputs
        cdef dict extents = self.use_epilogue(field, epilogue, image.batch, pixels)
        extents["input"] = image.batch * image.rows.size * image.columns.size * image.pixel_bytes
        return extents


cdef class BlockedKernel(ImageLayerKernel):
    cdef void* new_layer(
        self,
        Py_ssize_t size,
        BlockFunction compute,
        const Image* image,
        Blocking blocking,
        EpilogueOwner epilogue,
    ) except NULL:
        """A record of `size` bytes, with the BlockedLayer at its start filled in."""
        cdef BlockedLayer* layer = <BlockedLayer*>self.new_record(size, run_blocks)
        self.link_function(&layer.compute, <void*>compute)
        layer.image, layer.blocking, layer.parts = image[0], blocking, epilogue.data.panel_count
        self.units = count_blocks(image, &blocking) * layer.parts
        self.set_extents(self.use_image(&layer.epilogue, epilogue, image))
        return layer

    cdef int add_extent(self, str role, Py_ssize_t size) except -1:
        cdef dict extents = dict(zip(self.roles, self.extents))
        extents.pop(None, None)
        self.set_extents(extents | {role: size})

    def set_tail(self, FloatTail tail):
        """The layer must store float32."""
        cdef BlockedLayer* layer = <BlockedLayer*>self.record
        self.link(&layer.tail, tail.data)
        self.parts.append(tail)
        cdef Py_ssize_t pixels = self.extents[OUTPUT] // layer.epilogue.pixel_bytes
        if tail.data.residual_channels:
            self.add_extent("residual", 4 * pixels * tail.data.residual_channels)
