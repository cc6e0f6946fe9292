include "math/geometry.pxi"
include "math/lanes.pxi"
include "math/fixed_point.pxi"
include "math/float_math.pxi"
