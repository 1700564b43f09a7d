from library.table import complex_normal, normal, refusal_table, row, table
from scipy import fft


def fourier(z):
    hermitian = fft.hfftn(z, (2, 5)), fft.ihfft2(z.real, norm="ortho")
    return fft.ifft(z, 6, workers=2), fft.rfftn(z.imag, axes=0), fft.fftshift(z), hermitian


def of_every_type(x):
    cosines = [fft.dct(x, kind) for kind in (1, 2, 3, 4)]
    return cosines, [fft.idst(x, kind) for kind in (1, 2, 3, 4)]


def normalised(x):
    plain = fft.idct(x.real, 1, norm="ortho", orthogonalize=False)
    return fft.dctn(x, norm="ortho"), fft.dst(x, 3, 5, 0, "forward"), plain


test_rows = table(
    [
        row(fourier, complex_normal(3, 4)),
        row(of_every_type, normal(11)),
        row(normalised, complex_normal(-3, 4)),
    ]
)

test_refusals = refusal_table([(lambda x: fft.fft(x, plan=1), "plan")])
