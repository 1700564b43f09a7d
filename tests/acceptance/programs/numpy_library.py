"""The NumPy and SciPy functions that scientific code leans on, a few related ones to a program."""

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from scipy import special, stats

from acceptance.cases import case


def normal(*shape):
    return lambda r: (r.normal(size=shape),)


def weighed(*arrays):
    """A scalar in which every element of every array counts differently."""
    total = 0.0
    for k, a in enumerate(arrays):
        total = total + np.sum(np.sin(np.ravel(a) + k) * np.arange(1, np.size(a) + 1))
    return total


@case(lambda r: (r.uniform(0.1, 0.9, 4), r.normal(size=4)), wrt=(0, 1))
def elementwise_functions(p, x):
    inverse = np.arcsin(p) + np.arctanh(p) + np.arccosh(1 + p) + np.arctan2(x, p)
    logs = np.log2(p) + np.log1p(p) + np.logaddexp(p, x) + np.exp2(x) + p**x
    others = np.hypot(p, x) + np.cbrt(x) + np.sinc(x) + np.deg2rad(x)
    pieces = np.clip(x, -p, p) + np.mod(x, p) + np.floor(x) * p + np.copysign(p, x)
    return weighed(inverse, logs, others, pieces, np.where(x > 0, p, x))


@case(normal(2, 3, 4))
def reductions_with_axis_and_keepdims(a):
    centred = (a - a.mean(axis=(0, 2), keepdims=True)) / a.std(axis=-1, ddof=1, keepdims=True)
    return weighed(
        centred.max(axis=1),
        np.prod(a, axis=0),
        np.var(a, axis=(1, 2)),
        np.ptp(a, axis=2),
        np.average(a, axis=1, weights=a[0, :, 0] ** 2),
        np.sum(a, axis=0, where=a > 0),
    )


@case(normal(3, 4))
def cumulative_operations_and_differences(a):
    return weighed(
        np.cumsum(a, axis=0),
        a.cumprod(axis=1),
        np.maximum.accumulate(a[0]),
        np.diff(a, n=2, prepend=0.0),
        np.gradient(a[1], 0.5),
        np.trapezoid(a[2], np.cumsum(a[0] ** 2)),
    )


@case(normal(3, 6))
def sort_median_and_quantile(a):
    order = np.argsort(a[0])[::-1]
    return weighed(
        np.sort(a, axis=0),
        a[1][order],
        np.median(a, axis=1),
        np.quantile(a, [0.1, 0.75]),
        np.partition(a[2], 2)[2],
        np.take_along_axis(a, np.argmin(a, axis=0)[None], axis=0),
    )


@case(
    lambda r: (r.uniform(-0.5, 5, 6), np.cumsum(r.uniform(0.5, 1, 5)), r.normal(size=5)),
    wrt=(0, 1, 2),
)
def interp_searchsorted_and_linspace(x, knots, values):
    steps = values[np.clip(np.searchsorted(knots, x) - 1, 0, 4)]
    grid = np.linspace(knots[0] + 0.1, knots[-1] - 0.1, 4)
    return weighed(np.interp(x, knots, values), steps * x, np.interp(grid, knots, values))


@case(lambda r: (r.normal(size=7), r.normal(size=3)), wrt=(0, 1))
def convolve_correlate_and_sliding_windows(signal, taps):
    windows = np.lib.stride_tricks.sliding_window_view(signal, 3)
    return weighed(
        np.convolve(signal, taps),
        np.convolve(signal, taps, mode="same"),
        np.correlate(signal, taps, mode="valid"),
        windows.max(axis=-1) * (windows @ taps),
    )


@case(normal(3, 4))
def pad_roll_flip_and_tile(a):
    return weighed(
        np.pad(a, 1),
        np.pad(a, ((0, 1), (2, 1)), mode="reflect"),
        np.pad(a[0], 2, mode="edge"),
        np.roll(a, (1, -1), axis=(0, 1)) * np.flip(a),
        np.tile(a[1], 2) * np.repeat(a[2], 2),
        np.rot90(a),
    )


@case(lambda r: (r.normal(size=(2, 2)), r.normal(size=2)), wrt=(0, 1))
def stacking_blocks_and_grids(a, v):
    x, y = np.meshgrid(v, a.ravel(), indexing="ij")
    return weighed(
        np.block([[a, np.diag(v)], [np.eye(2), np.triu(a)]]),
        np.vstack([a, v]) * np.column_stack((a, v)).T,
        np.concatenate([v, [1.0, v[0]], a[1]]),
        np.moveaxis(np.stack([x, y], axis=-1), -1, 0),
        np.r_[0.0, v] * np.append(v, a[0, 0]),
        np.insert(np.delete(a.ravel(), 1), 0, v[1]),
    )


@case(lambda r: (r.normal(size=(2, 3, 3)), r.normal(size=3)), wrt=(0, 1))
def einsum_and_tensor_products(a, v):
    return weighed(
        np.einsum("i,bij,j->b", v, a, v),
        np.einsum("...ii", a),
        np.tensordot(a, a, axes=([1, 2], [2, 1])),
        a @ a.swapaxes(1, 2) @ v,
    )


@case(lambda r: (r.normal(size=(2, 2)), r.normal(size=(2, 3))), wrt=(0, 1))
def kron_outer_cross_and_trace(a, b):
    return weighed(
        np.kron(a, b),
        np.outer(a[0], b[1]),
        np.subtract.outer(b[0], b[1]),
        np.cross(b[0], b[1]),
        np.trace(np.linalg.matrix_power(a, 3)),
    )


@case(lambda r: (r.normal(size=8), r.normal(size=(3, 4)) + 1j * r.normal(size=(3, 4))), wrt=(0, 1))
def fourier_transforms_real_and_complex(signal, field):
    k = np.fft.rfftfreq(8)
    derivative = np.fft.irfft(1j * k * np.fft.rfft(signal), n=8)
    far = np.fft.fftshift(np.fft.fft2(field, norm="ortho"))
    padded = np.fft.ifft(np.fft.fft(signal, n=11) ** 2)
    return weighed(derivative, np.abs(far), np.angle(far), padded.real, np.fft.irfft(field[0], n=7))


@case(lambda r: (r.normal(size=(2, 3, 3)) + 4 * np.eye(3), r.normal(size=(3, 2))), wrt=(0, 1))
def solve_inverse_and_determinants(a, b):
    sign, logarithm = np.linalg.slogdet(a[0] - 6 * np.eye(3))
    return weighed(
        np.linalg.solve(a, b), np.linalg.inv(a[1]), np.linalg.det(a) / 50, sign * logarithm
    )


@case(normal(3, 3))
def cholesky_and_eigh_read_one_triangle(m):
    lopsided = m + 6 * np.eye(3)
    values, vectors = np.linalg.eigh(lopsided)
    root = (vectors * np.sqrt(values)) @ vectors.T
    return weighed(np.linalg.cholesky(lopsided), root, np.linalg.eigvalsh(m, UPLO="U"))


@case(normal(4, 3))
def svd_qr_and_matrix_norms(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    q, r = np.linalg.qr(a)
    norms = np.linalg.norm(a, 2) + np.linalg.norm(a, "nuc") + np.linalg.norm(a, ord=1, axis=0)
    return weighed(u @ vt, s, q, r, norms)


@case(normal(4, 4))
def eigenvalues_that_may_be_complex(a):
    values = np.linalg.eigvals(a)
    return np.max(np.abs(values)) + np.sum(np.exp(values.real) * values.imag**2)


@case(lambda r: (r.normal(size=(6, 3)), r.normal(size=6)), wrt=(0, 1))
def least_squares_three_ways(a, y):
    fitted, residual, _, _ = np.linalg.lstsq(a, y, rcond=None)
    parabola = np.polyfit(a[:, 0], y, 2)
    return weighed(fitted, residual, np.linalg.pinv(a) @ y, np.polyval(parabola, 0.5))


@case(lambda r: (r.normal(size=(3, 6)), r.random((3, 6)) < [0, 0, 0.5, 0.5, 0.5, 0.5]))
def covariance_and_statistics_with_missing_values(a, missing):
    holed = np.where(missing, np.nan, a)
    return weighed(
        np.cov(a),
        np.corrcoef(a[0], a[1])[0, 1],
        np.nanmean(holed, axis=1),
        np.nanstd(holed),
        np.nan_to_num(holed),
    )


@case(normal(3, 4))
def shapes_that_depend_on_the_data(a):
    positive = a[a > 0]
    rows, columns = np.nonzero(np.abs(a) > 0.5)
    tail = a.ravel()[np.flatnonzero(a < 0)[0] :]
    return np.log(positive).mean() + weighed(a[rows, columns] * rows, tail) / positive.size


@case(lambda r: (r.normal(size=9), r.integers(0, 6, size=9) * 10))
def group_means_by_unique_and_bincount(x, labels):
    _, group, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.bincount(group, weights=x) / counts
    return np.sum((x - means[group]) ** 2) + weighed(means, np.unique(x))


@case(lambda r: (r.normal(size=4).astype(np.float32), r.normal(size=4)), wrt=(0, 1))
def single_and_double_precision_mixed(single, double):
    narrow = np.zeros(4, dtype=single.dtype)
    narrow += 0.5 * single**2
    return np.sum(narrow * double) + np.tanh(single).sum() * double[0] + single.astype(float).mean()


@case(lambda r: (r.uniform(0.5, 3, 4), r.normal(size=4)), wrt=(0, 1))
def special_functions(a, x):
    return weighed(
        special.gammaln(a) + special.digamma(a) + special.betaln(a, a[::-1]),
        special.erf(x) + special.ndtr(x) + special.expit(x),
        special.j0(x) + special.i0e(x) + special.xlogy(x, a),
        special.logsumexp(x, b=a) + special.softmax(x),
    )


@case(lambda r: (0.5 * r.normal(size=(3, 3)), r.normal(size=3)), wrt=(0, 1))
def matrix_exponential_and_lu(a, b):
    factors = scipy.linalg.lu_factor(a + 3 * np.eye(3))
    return weighed(scipy.linalg.expm(a) @ b, scipy.linalg.lu_solve(factors, b, trans=1))


@case(lambda r: (r.normal(size=(3, 3)), r.normal(size=3)), wrt=(0, 1))
def triangular_banded_and_cholesky_solves(m, b):
    bands = m + np.array([[0.0], [5.0], [0.0]])
    factor = scipy.linalg.cho_factor(m @ m.T + np.eye(3), lower=True)
    return weighed(
        scipy.linalg.solve_triangular(m + 4 * np.eye(3), b, lower=True),
        scipy.linalg.solve_banded((1, 1), bands, b),
        scipy.linalg.cho_solve(factor, b),
    )


@case(lambda r: (r.uniform(1, 2, 3), r.uniform(0.5, 3, 5), r.poisson(3, 5)), wrt=(0, 1))
def log_densities_from_scipy_stats(theta, data, counts):
    covariance = np.diag(theta) + 0.3
    return (
        stats.norm.logpdf(data, loc=theta[0], scale=theta[1]).sum()
        + stats.gamma.logpdf(data, theta[2], scale=theta[0]).sum()
        + stats.t.logpdf(data, df=2 + theta[1]).sum()
        + stats.poisson.logpmf(counts, theta[0] * data).sum()
        + stats.multivariate_normal.logpdf(data[:3], mean=theta, cov=covariance)
    )


LAPLACIAN = scipy.sparse.diags_array(
    [-1.0, 2.5, -0.7], offsets=[-1, 0, 1], shape=(6, 6), format="csr"
)


@case(normal(6))
def constant_sparse_matrix_times_vector(x):
    u = x
    for _ in range(3):
        u = u - 0.2 * (LAPLACIAN @ np.tanh(u))
    return weighed(u, LAPLACIAN.T.dot(x))


@case(normal(6), native=False)
def compiled_library_called_on_constants_in_a_loop(x):
    total = 0.0
    for k in range(1, 4):
        mode = scipy.sparse.linalg.spsolve(LAPLACIAN, np.arange(6.0) ** k)
        total += np.cos(special.jn_zeros(k, 1)[0] * x) @ mode / mode.max()
    return total
