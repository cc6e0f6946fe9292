# RESIZE_BILINEAR of float32, with the reference's order of products and sums.


@cython.final
cdef class FloatBilinear(Resize):
    cdef Status run(
        self, uint8_t** operands, Py_ssize_t begin, Py_ssize_t end, uint8_t* scratch
    ) noexcept nogil:
        cdef Py_ssize_t size = self.pixel_bytes, unit, x, i, left, right
        cdef uint8_t* out = operands[0] + begin * self.out_width * size
        cdef const uint8_t* top
        cdef const uint8_t* bottom
        cdef vec_float above, below, near, far, total
        cdef Sample row
        for unit in range(begin, end):
            row = self.rows[unit % self.out_height]
            top = self.source_row(operands[1], unit, row.lower)
            bottom = self.source_row(operands[1], unit, row.upper)
            below = as_float(splat(row.weight))
            above = splat_float(1) - below
            for x in range(self.out_width):
                left, right = self.columns[x].lower * size, self.columns[x].upper * size
                far = as_float(splat(self.columns[x].weight))
                near = splat_float(1) - far
                for i from 0 <= i < size by VECTOR_BYTES:
                    total = splat_float(0) + load_floats(top + left + i) * above * near
                    total = total + load_floats(bottom + left + i) * below * near
                    total = total + load_floats(top + right + i) * above * far
                    total = total + load_floats(bottom + right + i) * below * far
                    store_up_to(out + i, as_bits(total), size - i)
                out += size
        return OK
