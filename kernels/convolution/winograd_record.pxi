# What describes a layer that Winograd's method computes, and where its tiles lie.

from libc.stdint cimport uint8_t

cdef struct WinogradRecord:
    const WinogradWeights* weights
    const Epilogue* epilogue
    Image image
    int flip, side
    Run depth
    Py_ssize_t across, down, tiles  # along a row, along a column, and in the whole batch
    Py_ssize_t blocks  # each is a run of tiles, in raster order
    # In vectors of scratch. A plane holds one position of all a block's tiles.
    Py_ssize_t tile_vectors, pixel_plane, product_plane, products_at, sums_at, weights_at
    Py_ssize_t survey_step  # floats for each tile
    const Py_ssize_t* row_offsets
    const uint8_t* padding  # one pixel

cdef struct Tile:
    Py_ssize_t image
    Py_ssize_t top
    Py_ssize_t left


cdef inline Tile find_tile(const WinogradRecord* layer, Py_ssize_t index) noexcept nogil:
    return Tile(
        image=index // layer.across // layer.down,
        top=index // layer.across % layer.down * layer.side,
        left=index % layer.across * layer.side,
    )


cdef inline void find_tile_pixels(
    const WinogradRecord* layer,
    const uint8_t** pixels,
    const uint8_t* source,
    Py_ssize_t index,
    int side,
) noexcept nogil:
    cdef const Image* image = &layer.image
    cdef Tile tile = find_tile(layer, index)
    cdef Py_ssize_t top = tile.top - image.rows.before, height = image.rows.size
    cdef Py_ssize_t left = tile.left - image.columns.before, width = image.columns.size
    cdef Py_ssize_t pixel = image.pixel_bytes
    cdef const uint8_t* padding = layer.padding
    cdef int i, j
    source += ((tile.image * height + top) * width + left) * pixel
    for i in range(side + 2):
        for j in range(side + 2):
            pixels[i * MAX_SPAN + j] = (
                source + (i * width + j) * pixel
                if <size_t>(top + i) < <size_t>height and <size_t>(left + j) < <size_t>width
                else padding
            )


cdef inline void store_tiles(
    const WinogradRecord* layer,
    uint8_t* output,
    const vec* sums,
    Py_ssize_t first,
    Py_ssize_t count,
    Py_ssize_t panel,
) noexcept nogil:
    """From the sums of tiles that lie side by side, leaving out pixels beyond the image."""
    cdef Py_ssize_t height = layer.image.rows.outputs, width = layer.image.columns.outputs
    cdef Py_ssize_t pixels = count * layer.side, row
    cdef Tile tile = find_tile(layer, first)
    cdef Destination to = destination(layer.epilogue, output, panel, min(pixels, width - tile.left))
    to.start += to.stride * ((tile.image * height + tile.top) * width + tile.left)
    for row in range(min(layer.side, height - tile.top)):
        finish_sums(layer.epilogue, sums + row * pixels * vectors_for(to.width), panel, &to)
        to.start += width * to.stride
