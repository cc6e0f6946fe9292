# How the convolutions divide their work.
#
# A block is a run of consecutive output pixels: whole rows, or part of one. A unit is one panel
# of one block, and the units of a block are consecutive, so a task prepares each block once.

cdef struct Block:
    Py_ssize_t image
    Py_ssize_t top
    Py_ssize_t left
    Py_ssize_t height
    Py_ssize_t width

cdef struct Blocking:
    Py_ssize_t height
    Py_ssize_t width

cdef struct Visit:  # the units of one block that a task computes
    Py_ssize_t block
    Py_ssize_t first_panel
    Py_ssize_t end_panel


cdef inline Visit next_visit(Py_ssize_t* unit, Py_ssize_t end, Py_ssize_t panels) noexcept nogil:
    """Takes the units from `unit` to the end of its block, or to `end`."""
    cdef Py_ssize_t block = unit[0] // panels, first = unit[0] % panels
    unit[0] = min(end, (block + 1) * panels)
    return Visit(block=block, first_panel=first, end_panel=unit[0] - block * panels)


cdef inline Py_ssize_t count_blocks(const Image* image, const Blocking* size) noexcept nogil:
    return (
        image.batch
        * divide_up(image.rows.outputs, size.height)
        * divide_up(image.columns.outputs, size.width)
    )


cdef inline Block find_block(
    const Image* image, const Blocking* size, Py_ssize_t index
) noexcept nogil:
    cdef Py_ssize_t across = divide_up(image.columns.outputs, size.width)
    cdef Py_ssize_t down = divide_up(image.rows.outputs, size.height)
    cdef Py_ssize_t top = index // across % down * size.height, left = index % across * size.width
    return Block(
        image=index // across // down,
        top=top,
        left=left,
        height=min(size.height, image.rows.outputs - top),
        width=min(size.width, image.columns.outputs - left),
    )


cdef inline Py_ssize_t first_pixel(const Image* image, const Block* block) noexcept nogil:
    return (block.image * image.rows.outputs + block.top) * image.columns.outputs + block.left
