import numpy as np
import pytest
from library.table import complex_normal, integers, normal, row, table
from numpy import fft

import plaingrad as pg


def one_axis(z):
    return (
        fft.fft(z),
        fft.ifft(z, 7, 0),
        fft.fft(z.real, 2, norm="ortho"),
        fft.ifft(z, norm="forward"),
    )


def halves(x, z, n):
    forward = fft.rfft(x), fft.rfft(x, n, norm="forward"), fft.ihfft(x)
    return forward, fft.irfft(z), fft.irfft(z, n, norm="ortho"), fft.hfft(z, x.size)


def many_axes(x):
    whole = fft.fft2(x), fft.ifftn(x, (3, -1), (0, 2), "ortho"), fft.fftn(x, axes=(1, 1))
    return whole, fft.rfftn(x), fft.irfft2(x * (1 + 2j), (4, 5)), fft.irfftn(x)


def frequencies(x, spacing):
    bins = fft.fftfreq(len(x), spacing), fft.rfftfreq(len(x), spacing)
    return bins, fft.fftshift(x), fft.ifftshift(x, 0)


def stepped(u, steps):
    for _ in range(steps):
        u = fft.irfft(fft.rfft(np.sin(u)) * 0.5j, len(u))
    return u


test_rows = table(
    [
        row(one_axis, complex_normal(-3, 4)),
        row(halves, normal(-7), complex_normal(-4), 6, name="odd"),
        row(halves, normal(8), complex_normal(5), 11, name="even"),
        row(many_axes, normal(2, 3, 4)),
        row(lambda x: (fft.fft(x), fft.irfft(fft.rfft(x))), normal(6, dtype="f")),
        row(lambda x: (fft.fft(x), fft.rfft(x)), integers(0, 9, 5, dtype=np.int16)),
        row(lambda z: fft.fft(z, out=z), complex_normal(5)),
        row(frequencies, normal(-5, 4), 0.3),
        row(stepped, normal(10), 30),
    ]
)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: fft.fft(x, 0), ValueError),
        (lambda x: fft.irfft(x[:1]), ValueError),
        (lambda x: fft.fft(x, norm="unit"), ValueError),
        (lambda x: fft.rfft(x * 1j), TypeError),
        (lambda x: fft.fft2(x), IndexError),
    ],
)
def test_errors_are_numpys(function, error):
    for each in function, pg.jit(function, mode="native"):
        with pytest.raises(error):
            each(np.ones(4))
