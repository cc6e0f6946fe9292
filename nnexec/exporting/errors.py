"""What an exported library's functions return. A code is its position here, and never changes."""

ERRORS = {
    "OK": "success",
    "NULL_POINTER": "a pointer is null",
    "BAD_THREADS": "the number of threads is not from 1 to 256",
    "UNSUPPORTED_CPU": "this CPU can run none of the library's builds",
    "OUT_OF_MEMORY": "out of memory",
    "BAD_INDEX": "an index in the data is out of range",
    "DIVISION_BY_ZERO": "division by zero",
    "LOOP_TIMED_OUT": "a loop did not end within its time limit",
    "BAD_VALUE": "an input of 4 or 2 bits holds a value outside its range",
    "BAD_STATE": "a variable that the run reads has no value yet, or another shape",
}
