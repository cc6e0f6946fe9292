import zlib

import numpy as np
import pytest

from nnexec.arithmetic.fixedmath import inverse_sqrt, logistic16, tanh16

EVERY_INT16 = np.arange(-(2**15), 2**15)
# Checksums of what gemmlowp (e844ffd) gives for every input, by the number of integer bits.
TANH = 2739460856, 3380206877, 1949260215, 1890749950, 558921650, 979980552, 853570734
LOGISTIC = 2310271886


def checksum(values):
    return zlib.crc32(values.astype("<i2").tobytes())


@pytest.mark.parametrize("bits", range(7))
def test_tanh(bits):
    result = tanh16(EVERY_INT16, bits)
    np.testing.assert_allclose(result / 2**15, np.tanh(EVERY_INT16 / 2 ** (15 - bits)), atol=5e-4)
    assert checksum(result) == TANH[bits]


def test_logistic():
    result = logistic16(EVERY_INT16)
    np.testing.assert_allclose(result / 2**15, 1 / (1 + np.exp(-EVERY_INT16 / 2**12)), atol=3e-4)
    assert checksum(result) == LOGISTIC


def test_inverse_sqrt():
    values = np.geomspace(1, 2**31 - 1, 1000).astype(np.int64)
    mantissa, exponent = inverse_sqrt(values)
    np.testing.assert_allclose(mantissa * 2.0 ** (exponent - 31), values**-0.5, rtol=5e-5)
    mantissa, exponent = inverse_sqrt(np.array([0, 2, 1000, 2147215645]))
    assert mantissa.tolist() == [2**31 - 1, 1518498372, 271637587, 189824382]
    assert exponent.tolist() == [0, 0, -2, -12]
