# Walks an array of kernel calls without the GIL.

from cpython.ref cimport PyObject

cdef struct Call:
    PyObject* kernel
    uint8_t* operands[MAX_OPERANDS]
    Py_ssize_t tasks
    uint8_t* scratch
    Py_ssize_t scratch_stride
    uint64_t status

cdef dict FAULTS = {
    INDEX_OUT_OF_RANGE: "an index is out of range",
    DIVISION_BY_ZERO: "division by zero",
}


cdef void run_task(void* job, uint32_t task, int thread) noexcept nogil:
    cdef Call* call = <Call*>job
    cdef Py_ssize_t units = (<Kernel>call.kernel).units
    cdef Status status = (<Kernel>call.kernel).function(
        (<Kernel>call.kernel).record,
        call.operands,
        units * task // call.tasks,
        units * (task + 1) // call.tasks,
        call.scratch + thread * call.scratch_stride,
    )
    if status != OK:
        shared_store(&call.status, status)


@cython.final
cdef class Program(Owner):
    """Kernels bound to one arena. A kernel's fault is raised as `error(position, cause)`."""

    cdef Call* calls
    cdef Py_ssize_t count
    cdef Pool pool
    cdef object error

    def __init__(self, calls, scratch, Pool pool, error):
        """Each call is a kernel, a byte array for each operand, and its number of tasks."""
        cdef Kernel kernel
        cdef Call* call
        self.calls = <Call*>self.allocate(len(calls) * sizeof(Call))
        self.error = error
        for kernel, operands, tasks in calls:
            call = self.calls + self.count
            self.count += 1
            self.borrowed.append(kernel)
            call.kernel = <PyObject*>kernel
            for index, (array, extent) in enumerate(zip(operands, kernel.extents, strict=True)):
                call.operands[index] = <uint8_t*>self.borrow(array, extent + OVERREAD)
            call.tasks = clip(tasks, 1, kernel.units)
            call.scratch_stride = scratch.shape[1]
            if scratch.shape[0] < pool.threads or call.scratch_stride < kernel.scratch_bytes:
                raise BufferError(f"a kernel needs {kernel.scratch_bytes} bytes of scratch")
            call.scratch = <uint8_t*>self.borrow(scratch, 0)
            if call.tasks > 1:
                self.pool = pool

    def __call__(self):
        cdef Team* team = NULL if self.pool is None else self.pool.lend()
        cdef Py_ssize_t position = 0
        cdef Status status = OK
        with nogil:
            while position < self.count and status == OK:
                status = run_call(self.calls + position, team)
                position += 1
        if team:
            self.pool.lent = False
        if status != OK:
            raise self.error(position - 1, FAULTS[status])


cdef inline Status run_call(Call* call, Team* team) noexcept nogil:
    if not team or call.tasks == 1:
        return (<Kernel>call.kernel).function(
            (<Kernel>call.kernel).record, call.operands, 0, (<Kernel>call.kernel).units, call.scratch
        )
    call.status = OK
    fork_join(team, run_task, call, call.tasks)
    return <Status>call.status
