include "epilogue/rescale.pxi"
include "epilogue/proof.pxi"
include "epilogue/output.pxi"
include "epilogue/byte_output.pxi"
