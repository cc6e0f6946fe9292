include "elementwise/unary.pxi"
include "elementwise/binary.pxi"
include "elementwise/pairs.pxi"
include "elementwise/float_maps.pxi"
