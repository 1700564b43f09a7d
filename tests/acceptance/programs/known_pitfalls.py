"""Points where a textbook derivative rule gives NaN or a wrong number, though the answer is clear.

Conventions: an exactly zero cotangent contributes zero, even times inf or NaN; abs and norm have
slope 0 at 0; NumPy's max, min, maximum and minimum share a tie equally; Python's own max, min
and if follow the branch taken.
"""

import numpy as np

from acceptance.cases import case


def complex_normal(r, size):
    return r.normal(size=size) + 1j * r.normal(size=size)


# Zero times infinity.


# The side that np.where discards is NaN, and leaks into the gradient.
@case(lambda r: (r.uniform(0.5, 2, 6) * [1, -1, -1, 1, -1, 1],))
def where_discards_a_nan(x):
    return np.sum(np.where(x > 0, np.sqrt(x) * np.log(x), x**3))


# Residuals at missing observations are NaN; the sum skips them but the gradient does not.
@case(lambda r: (r.normal(size=2), r.normal(size=6) + [0, np.nan, 0, 0, np.nan, 0]))
def fit_with_missing_observations(line, observed):
    residual = line[0] + line[1] * np.arange(6) - observed
    return np.nansum(residual**2) + np.nanmean(line[0] * observed)


# At x = 0 the rule k * x**(k - 1) is NaN for k = 0, and skipping a zero base loses k = 1.
@case(lambda r: (r.normal(size=4) * [0, 1, 0, 1], r.uniform(1, 2, 4)), wrt=(0, 1))
def powers_of_a_zero_base(x, coefficients):
    total = np.sum(x[:, None] ** np.arange(4.0) @ coefficients)
    for k in range(4):
        total += coefficients[k] * x[0] ** k
    return total


# The slope in the exponent, 0**p * log(0), comes out NaN instead of 0.
@case(lambda r: (r.uniform(0.5, 2.5), r.uniform(1, 3, 5) * [0, 1, 1, 0, 1]))
def zero_to_a_fitted_power(exponent, dose):
    raised = dose**exponent
    return np.sum(raised / (1 + raised))


def points_one_on_the_centre(r):
    points = r.normal(size=(4, 3))
    return points, points[2].copy()


# A squared length is smooth at 0, but the square root inside it divides 0 by 0.
@case(points_one_on_the_centre, wrt=(0, 1))
def squared_distance_of_zero(points, centre):
    by_norm = np.linalg.norm(points - centre, axis=1)
    by_hand = np.sqrt(np.sum((points - centre) ** 2, axis=1))
    return np.sum(np.exp(-(by_norm**2)) + 0.1 * by_hand**2)


# Dividing the product by each factor fails in rows that hold one zero or two.
@case(lambda r: (r.uniform(1, 2, (3, 4)) * [[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 1, 0]],))
def products_with_zeros(factors):
    return factors.prod(axis=1) @ np.array([1.0, 2.0, 3.0])


# States not yet reachable hold -inf, and logaddexp of two of them has NaN weights.
@case(lambda r: (r.normal(size=(6, 4)),))
def log_space_paths_through_unreachable_states(scores):
    reach = np.full(4, -np.inf)
    reach[0] = 0.0
    for row in scores:
        reach[1:] = np.logaddexp(reach[1:], reach[:-1])
        reach += row
    return reach[-1]


# Overflow and cancellation.


# exp overflows harmlessly in the value, and the way back meets 0 * inf or inf / inf.
@case(lambda r: (r.normal(size=5) + [-900, -400, 0, 1, 900],))
def sigmoid_and_softplus_far_out(x):
    return np.sum(1 / (1 + np.exp(-x))) + 0.01 * np.sum(np.logaddexp(0, x))


# Taking the slope from the result, as expm1(x) + 1, rounds it to 0.
@case(lambda r: (r.uniform(-60, -40, 3),), exact=lambda x: (np.exp(x),))
def expm1_far_below_zero(x):
    return np.sum(np.expm1(x))


# Going through sinh and cosh gives inf / inf, in the value or in the slope.
@case(lambda r: (complex_normal(r, 4) + [900, -900, 400, 2],))
def complex_tanh_far_out(z):
    return np.sum(np.abs(np.tanh(z) - 0.5j) ** 2)


# Squaring the divisor overflows or underflows, though the quotient is near 1.
@case(lambda r: (complex_normal(r, 3), complex_normal(r, 3) + 4), wrt=(0, 1))
def complex_division_of_huge_and_tiny(a, b):
    huge = (a * 1e200) / (b * 1e200)
    tiny = (a * 1e-200) / (b * 1e-200)
    return np.sum(huge.real + 2 * tiny.imag)


# Ties.


def tied_arrays(r):
    top, low = r.uniform(2, 3), r.uniform(0, 0.5)
    return np.array([top, low, top, top]), np.array([top, low, top + 1, top - 1])


# A tie gives the whole gradient to every side, or to none, or to one that differs by function.
@case(
    tied_arrays,
    wrt=(0, 1),
    exact=lambda x, y: (np.array([2.5, 1.5, 3.0, 2.0]), np.array([1.5, 1.5, 1.0, 2.0])),
)
def numpy_ties_share_equally(x, y):
    return 3 * x.max() + np.sum(np.maximum(x, y) + 2 * np.minimum(x, y))


# Python's max and min return their first argument on a tie; treating them as NumPy's splits it.
@case(lambda r: (np.full(2, r.normal()),), exact=lambda x: (np.array([2.0, 8.0]),))
def python_ties_follow_the_branch(x):
    a, b = x
    return 2 * max(a, b) + 3 * min(b, a) + 5 * (a if a > b else b) + 7 * abs(a - b)


# Complex numbers.


# The real rule 1 / sqrt(z*z - 1) has the wrong sign left of the imaginary axis.
@case(
    lambda r: (r.uniform(0.3, 2, 4) * [-1, -1, 1, 1] + r.uniform(0.3, 1, 4) * [1j, -1j, 1j, -1j],)
)
def complex_arccosh_in_every_quadrant(z):
    return np.sum(((1 + 2j) * np.arccosh(z)).real)


# A real argument gets a complex gradient, or a conjugate goes missing on the way back.
@case(lambda r: (r.normal(size=4), complex_normal(r, 4)), wrt=(0, 1))
def real_argument_through_complex_steps(x, probe):
    field = x.astype(np.complex128)
    field *= np.exp(1j * x[::-1])
    overlap = np.vdot(probe, field) + np.sum(probe * field.conj() ** 2)
    return overlap.real + 2 * overlap.imag


# The last bin stands for two frequencies when the length is odd, and for one when it is even.
@case(lambda r: (r.normal(size=8), complex_normal(r, 5)), wrt=(0, 1))
def real_fft_of_odd_and_even_length(signal, response):
    total = 0.0
    for n in (7, 8):
        spectrum = np.fft.rfft(signal[:n]) * response[: n // 2 + 1]
        total += np.sum(np.sin(np.fft.irfft(spectrum, n)))
    return total


# Linear algebra.


def singular_matrices(r):
    zero_row, twin_rows = r.normal(size=(2, 3, 3))
    zero_row[1] = 0
    twin_rows[2] = twin_rows[0]
    return zero_row, twin_rows


# det(a) * inv(a).T raises, or gives NaN or 0, where the cofactors are ordinary numbers.
@case(singular_matrices, wrt=(0, 1))
def determinant_of_singular_matrices(a, b):
    return np.linalg.det(a) + 2 * np.linalg.det(b)


# NumPy reads the lower triangle only, so a symmetrised gradient is not this function's.
@case(lambda r: (r.uniform(-1, 1, (4, 4)) + 5 * np.eye(4),))
def cholesky_reads_one_triangle(a):
    return np.sum(np.sin(np.linalg.cholesky(a)))


# The unused eigenvectors still get divided by the zero gaps between eigenvalues.
@case(lambda r: (np.diag(r.uniform(0, 1, 2)[[0, 0, 1, 0]]),))
def symmetric_function_of_repeated_eigenvalues(a):
    values, _ = np.linalg.eigh(a + a.T)
    return np.sum(np.exp(values))
