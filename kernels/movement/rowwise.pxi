# Kernels that map rows of elements to rows of elements, under any strides and broadcasts.

cdef enum:
    MAX_LOOPS = 32  # TILE has two for each axis
    GRAIN = 1024  # the elements in a unit, when there is only one row

ctypedef fused Item:
    int8_t
    int16_t
    int32_t
    int64_t


cdef inline const uint8_t* row_start(
    const uint8_t* source, Py_ssize_t step, int item_bytes, vec* room
) noexcept nogil:
    """Where to load an input's vectors from. One that repeats is spread over `room`."""
    if step:
        return source
    room[0] = repeat_item(source, item_bytes)
    return <const uint8_t*>room


cdef class Rowwise(Kernel):
    """A subclass defines `map_row`. `layout` gives the rows' length and the loops around them.

    Some subclasses let an input *repeat* one item along each row, which `item_bytes` of 0 says.
    An operand starts at its lowest address, even if a stride is negative.
    """

    cdef Py_ssize_t length
    cdef int loops, operand_count
    cdef Py_ssize_t item_bytes[MAX_OPERANDS]
    cdef Py_ssize_t first_items[MAX_OPERANDS]
    cdef Py_ssize_t counts[MAX_LOOPS]  # innermost first
    cdef Py_ssize_t strides[MAX_LOOPS][MAX_OPERANDS]

    def __cinit__(self, layout, *_arguments):
        self.length, self.loops, self.units = layout.length, len(layout.loops), 1
        self.operand_count = len(layout.item_bytes)
        if self.loops > MAX_LOOPS or self.operand_count > MAX_OPERANDS:
            raise ValueError(f"{layout} has too many loops or operands")
        extents = [self.length * size for size in layout.item_bytes]
        for operand, size in enumerate(layout.item_bytes):
            self.item_bytes[operand] = size
        for loop, (count, strides) in enumerate(layout.loops):
            self.counts[loop] = count
            self.units *= count
            for operand, stride in enumerate(strides):
                self.strides[loop][operand] = stride
                extents[operand] += (count - 1) * abs(stride)
                self.first_items[operand] += (count - 1) * max(-stride, 0)
        self.extents = tuple(extents)
        if not self.loops:
            self.units = divide_up(self.length, GRAIN)

    cdef Status map_row(
        self, uint8_t* out, const uint8_t* a, const uint8_t* b, Py_ssize_t count
    ) noexcept nogil:
        return OK

    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        """Runs along the innermost loop."""
        cdef const Py_ssize_t* step = self.strides[0]
        cdef Status status = OK
        cdef Py_ssize_t row = 0
        while row < rows and status == OK:
            status = self.map_row(
                at[0] + row * step[0], at[1] + row * step[1], at[2] + row * step[2], count
            )
            row += 1
        return status

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef uint8_t* at[MAX_OPERANDS]
        cdef Py_ssize_t rest, rows
        cdef Status status = OK
        cdef int loop, operand
        if not self.loops:
            for operand in range(MAX_OPERANDS):
                at[operand] = operands[operand] + begin * GRAIN * self.item_bytes[operand]
            return self.map_rows(at, min(end * GRAIN, self.length) - begin * GRAIN, 1)
        while begin < end and status == OK:
            for operand in range(MAX_OPERANDS):
                at[operand] = operands[operand] + self.first_items[operand]
            rest = begin
            for loop in range(self.loops):
                for operand in range(MAX_OPERANDS):
                    at[operand] += rest % self.counts[loop] * self.strides[loop][operand]
                rest //= self.counts[loop]
            rows = min(self.counts[0] - begin % self.counts[0], end - begin)
            status = self.map_rows(at, self.length, rows)
            begin += rows
        return status


cdef inline void copy_items(
    uint8_t* out,
    Py_ssize_t out_step,
    const uint8_t* source,
    Py_ssize_t step,
    Py_ssize_t count,
    int size,
) noexcept nogil:
    cdef vec repeated = repeat_item(source, size)
    cdef Py_ssize_t i
    if step == 0 and out_step == size:
        for i from 0 <= i < count * size by VECTOR_BYTES:
            store_up_to(out + i, repeated, count * size - i)
    else:
        for i in range(count):
            memcpy(out + i * out_step, source + i * step, size)


@cython.final
cdef class Copy(Rowwise):
    cdef Status map_rows(self, uint8_t** at, Py_ssize_t count, Py_ssize_t rows) noexcept nogil:
        cdef Py_ssize_t size = count * self.item_bytes[0], row, done
        cdef Py_ssize_t out_step = self.strides[0][0], step = self.strides[0][1]
        cdef uint8_t* out = at[0]
        cdef const uint8_t* source = at[1]
        if size == 1:
            copy_items(out, out_step, source, step, rows, 1)
        elif size == 2:
            copy_items(out, out_step, source, step, rows, 2)
        elif size == 4:
            copy_items(out, out_step, source, step, rows, 4)
        elif size <= VECTOR_BYTES:
            for row in range(rows):
                copy_short(out + row * out_step, source + row * step, size)
        elif size <= 512:
            for row in range(rows):
                done = 0
                while done < size - VECTOR_BYTES:
                    store(out + done, load(source + done))
                    done += VECTOR_BYTES
                store(out + size - VECTOR_BYTES, load(source + size - VECTOR_BYTES))
                out += out_step
                source += step
        else:
            for row in range(rows):
                memcpy(out + row * out_step, source + row * step, size)
        return OK


cdef struct Gathered:
    # The input is [batch, groups, indexed axes, slice], and the indices [batch, picks, axes].
    Py_ssize_t batch
    Py_ssize_t groups
    Py_ssize_t picks
    Py_ssize_t slice_bytes
    Py_ssize_t index_bytes


@cython.final
cdef class GatherSlices(Kernel):
    """GATHER and GATHER_ND: a unit copies the slice that one tuple of indices names."""

    cdef Gathered shape
    cdef Py_ssize_t depth
    cdef Py_ssize_t* sizes

    def __init__(self, Gathered shape, sizes):
        self.shape, self.depth = shape, len(sizes)
        self.units = shape.batch * shape.groups * shape.picks
        self.sizes = <Py_ssize_t*>self.allocate(self.depth * sizeof(Py_ssize_t))
        cdef Py_ssize_t source_bytes = shape.batch * shape.groups * shape.slice_bytes
        for axis, size in enumerate(sizes):
            self.sizes[axis] = size
            source_bytes *= size
        self.extents = (
            self.units * shape.slice_bytes,
            source_bytes,
            shape.batch * shape.picks * self.depth * shape.index_bytes,
        )

    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Gathered shape = self.shape
        cdef Py_ssize_t size = shape.slice_bytes, group = 0, group_end = 0, at = 0
        cdef Py_ssize_t unit, axis, position
        cdef int64_t index
        for unit in range(begin, end):
            if unit >= group_end:
                group = unit // shape.picks
                group_end = (group + 1) * shape.picks
                at = (group // shape.groups * shape.picks + unit % shape.picks) * self.depth
            position = group
            for axis in range(self.depth):
                if shape.index_bytes == 4:
                    index = (<int32_t*>operands[2])[at]
                elif shape.index_bytes == 8:
                    index = (<int64_t*>operands[2])[at]
                else:
                    index = (<int16_t*>operands[2])[at]
                if not 0 <= index < self.sizes[axis]:
                    return INDEX_OUT_OF_RANGE
                position, at = position * self.sizes[axis] + index, at + 1
            if size <= VECTOR_BYTES:
                copy_short(operands[0] + unit * size, operands[1] + position * size, size)
            else:
                memcpy(operands[0] + unit * size, operands[1] + position * size, size)
        return OK
