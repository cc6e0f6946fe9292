include "movement/rowwise.pxi"
include "movement/transpose.pxi"
include "movement/resize.pxi"
include "movement/float_resize.pxi"
