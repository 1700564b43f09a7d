import numpy as np
from library.table import row, table


def windows(n):
    return (
        np.hanning(n[0]),
        np.hamming(n[1]),
        np.blackman(n[0]),
        np.bartlett(n[0]),
        np.hanning(n[2]),
    )


test_rows = table(
    [row(lambda beta: (np.kaiser(5, beta), np.i0(beta)), 2.5), row(windows, np.array([6, 1, 0]))]
)
