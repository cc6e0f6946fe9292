include "sequence/lstm.pxi"
include "sequence/float_lstm.pxi"
include "sequence/float_spectrum.pxi"
