# Copies a block's input, with its padding, into the form that the matrix product reads.

from libc.stdint cimport uint8_t

cdef struct Stager:
    uint8_t* target
    vec flip
    vec padding
    Py_ssize_t growth  # 2 if bytes become words, otherwise 1


cdef inline Coding centered(Coding coding) noexcept nogil:
    """The coding that stages bytes less STAGED_CENTER."""
    coding.flip ^= STAGED_CENTER
    coding.zero_point ^= STAGED_CENTER
    return coding


cdef inline Stager stager_for(
    uint8_t* target, const Coding* coding, Py_ssize_t growth
) noexcept nogil:
    cdef Stager stager
    cdef vec used = splat_words(255 if growth == 2 else -1)
    stager.target, stager.growth = target, growth
    stager.flip = splat_bytes(coding.flip) & used
    stager.padding = splat_bytes(coding.zero_point) & used
    return stager


cdef inline void stage_values(
    Stager* stager, const uint8_t* source, Py_ssize_t size
) noexcept nogil:
    """Like `stage_padding`, it may write up to a vector past the end."""
    cdef Py_ssize_t at
    if GROUP == 2 and stager.growth == 2:
        for at from 0 <= at < size by PANEL:
            store(stager.target + 2 * at, <vec>load_words(source + at) ^ stager.flip)
    else:
        for at from 0 <= at < size by VECTOR_BYTES:
            store(stager.target + at, load(source + at) ^ stager.flip)
    stager.target += size * stager.growth


cdef inline void stage_padding(Stager* stager, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t at
    for at from 0 <= at < size * stager.growth by VECTOR_BYTES:
        store(stager.target + at, stager.padding)
    stager.target += size * stager.growth


cdef inline void stage_band(
    Stager stager, const uint8_t* source, const Image* image, const Block* block, Py_ssize_t width
) noexcept nogil:
    """The rows under the block, each of `width` pixels."""
    cdef const Axis* rows = &image.rows
    cdef const Axis* columns = &image.columns
    cdef Py_ssize_t pixel = image.pixel_bytes, top = block.top * rows.stride - rows.before, y
    cdef Py_ssize_t left = block.left * columns.stride - columns.before
    cdef Py_ssize_t before = clip(-left, 0, width)
    cdef Py_ssize_t inside = clip(columns.size - left - before, 0, width - before)
    for y in range(top, top + reach(rows, block.height)):
        if 0 <= y < rows.size:
            stage_padding(&stager, before * pixel)
            stage_values(
                &stager, source + (y * columns.size + left + before) * pixel, inside * pixel
            )
            stage_padding(&stager, (width - before - inside) * pixel)
        else:
            stage_padding(&stager, width * pixel)


cdef inline void stage_windows(
    Stager stager, const uint8_t* source, const Image* image, const Block* block
) noexcept nogil:
    """Each pixel's window by itself."""
    cdef Axis rows = image.rows, columns = image.columns
    cdef Py_ssize_t pixel = image.pixel_bytes, row, column, row_tap, column_tap, y, x
    for row in range(block.top, block.top + block.height):
        for column in range(block.left, block.left + block.width):
            for row_tap in range(rows.taps):
                y = row * rows.stride + row_tap * rows.dilation - rows.before
                for column_tap in range(columns.taps):
                    x = column * columns.stride + column_tap * columns.dilation - columns.before
                    if 0 <= y < rows.size and 0 <= x < columns.size:
                        stage_values(&stager, source + (y * columns.size + x) * pixel, pixel)
                    else:
                        stage_padding(&stager, pixel)
