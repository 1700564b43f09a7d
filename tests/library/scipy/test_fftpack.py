import pytest
from library.table import normal, row, table
from scipy import fftpack


def older_transforms(x):
    inverses = fftpack.idct(x), fftpack.idst(x, 1), fftpack.idct(x, norm="ortho")
    return fftpack.fft(x), fftpack.dct(x), fftpack.ifft2(x.reshape(2, 5)), inverses


test_rows = pytest.mark.slow(table([row(older_transforms, normal(10))]))
