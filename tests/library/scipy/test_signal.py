import pytest
from library.table import complex_normal, normal, row, table, uniform
from scipy import signal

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


SECTIONS = signal.butter(3, 0.3, output="sos")


def designed(x, w):
    bands = signal.butter(3, [w, 0.6], "band"), signal.butter(2, [w, 0.7], "bandstop")
    others = signal.butter(2, 50 * w, "high", fs=100), signal.bilinear([w, 1], [1, w, 3], 2.0)
    return signal.filtfilt(*signal.butter(2, w), x, padtype="even"), bands, others


def in_sections(x):
    at_rest = signal.sosfilt_zi(SECTIONS) * x[0, 0]
    return signal.sosfiltfilt(SECTIONS, x, 0), signal.sosfilt(SECTIONS, x[:, 0], zi=at_rest)


def smoothed(x):
    fits = signal.savgol_filter(x, 7, 2, 1, 0.3), signal.savgol_filter(x, 5, 2, mode="mirror")
    rates = signal.resample(x, 12), signal.resample(x, 50), signal.decimate(x, 2)
    return fits, rates, signal.detrend(x), signal.medfilt(x, 5), signal.hilbert(x)


def densities(x):
    whole = signal.periodogram(x, window="hann", scaling="spectrum")
    return whole, signal.coherence(x, x * x, nperseg=9, detrend="linear")


def responses(x):
    digital = signal.freqz(x[:3], [1, x[3]], 16), signal.sosfreqz(SECTIONS, x)
    shapes = signal.windows.gaussian(10, x[0]), signal.chirp(x, 1, 2, x[0])
    return digital, signal.freqs(x[:2], x[2:5], x), shapes


def beyond_the_edges(a, b):
    filled = signal.convolve2d(a, b, "same", fillvalue=b[0, 0])
    return filled, signal.convolve2d(a, b, "same", "wrap"), signal.correlate2d(a, b, "full", "symm")


test_spectrum = table([row(lambda x: signal.welch(x, 10.0, nperseg=16), normal(40))])

test_more_rows = pytest.mark.slow(
    table(
        [
            row(designed, normal(40), 0.2),
            row(in_sections, normal(30, 2)),
            row(smoothed, normal(-40)),
            row(densities, normal(-40)),
            row(
                lambda x: (signal.spectrogram(x, 2.0, nperseg=16), signal.stft(x, nperseg=11)),
                normal(40),
            ),
            row(responses, normal(12)),
            row(beyond_the_edges, normal(5, 4), normal(2, 3)),
        ]
    )
)


def coherence_of_columns(x, y):
    return signal.coherence(x, y, 1.0, "hann", 4, 2, None, "constant", 0)


test_the_axis_of_a_coherence_may_come_by_position = table(
    [row(coherence_of_columns, normal(8, 8), normal(8, 8), gradient=False)]
)


test_a_zero_order_hold = pytest.mark.slow(
    table([row(lambda a: signal.cont2discrete((a, a[:, :1], a, a), a[0, 0])[:2], normal(4, 4))])
)
