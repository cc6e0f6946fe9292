include "core/interface.pxi"
include "core/owner.pxi"
include "core/kernel.pxi"
