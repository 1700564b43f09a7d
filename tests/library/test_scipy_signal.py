from scipy import signal
from table import complex_normal, normal, row, table, uniform

MODES = "full", "same", "valid"

test_rows = table(
    [
        row(lambda a, b: [signal.convolve(a, b, mode) for mode in MODES], normal(-3), normal(4)),
        row(
            lambda a, b: [signal.correlate(a, b, m) for m in MODES],
            normal(2, 3),
            complex_normal(4, 4),
        ),
        row(lambda a, b: [signal.convolve2d(a, b, m) for m in MODES], normal(5, 4), normal(2, 3)),
        row(lambda a, b: [signal.correlate2d(a, b, m) for m in MODES], normal(2, 3), normal(4, 4)),
        row(lambda a, b: signal.fftconvolve(a, b, "same", axes=1), normal(2, -6), normal(1, 4)),
        row(lambda a, b: signal.convolve(a, b, "valid"), normal(300), complex_normal(400)),
        row(lambda b, a, x: signal.lfilter(b, a, x), normal(2), uniform(1, 2, 3), normal(-6)),
        row(lambda b, x, z: signal.lfilter(b, 2, x, 0, z), normal(3), normal(5, 2), normal(2, 2)),
    ]
)
