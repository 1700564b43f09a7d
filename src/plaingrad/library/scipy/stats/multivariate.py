"""Distributions of several variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special as sp
from scipy import stats

from plaingrad import ops
from plaingrad.ir import FLOAT64
from plaingrad.library.arrays import creation, triangles, views
from plaingrad.library.elementwise.ufuncs import choose, elementwise
from plaingrad.library.registry import Proxy, implements, stands_for, unsupported
from plaingrad.library.scipy.special.functions import logsumexp
from plaingrad.library.tracers import Array
from plaingrad.library.values import require, value_of

# SciPy takes a covariance to be singular if its eigenvalues span more than this.
SINGULAR_RATIO = 1e6 * np.finfo(float).eps
SINGULAR = "cannot compile a multivariate normal whose covariance is singular"


def _squeezed(found: Any) -> Any:
    found = views.squeeze(found)
    return found if found.ndim else found[()]


class Covariance(Proxy):
    """`whiten` takes rows of deviations to rows that have the identity for their covariance."""

    python_type = type(stats.multivariate_normal().cov_object)

    def __init__(self, whiten: Callable[[Any], Any], log_determinant: Any) -> None:
        self.whiten, self.log_pdet = whiten, log_determinant


@stands_for(Covariance.python_type)
def factored_outside(thing: Any, part: Callable[[str], Any]) -> Covariance:
    # Its public matrix is the caller's, which may have changed since it was factored.
    whitening = part("_LP")
    ops.give_up_unless(value_of(part("_rank") == whitening.shape[0]), SINGULAR)
    return Covariance(lambda rows: rows @ whitening, part("_log_pdet"))


def _factored(matrix: Array, allow_singular: bool) -> Covariance:
    require(np.isfinite(matrix), ValueError, "array must not contain infs or NaNs")
    spectrum = np.linalg.eigvalsh(elementwise(ops.stop_gradient, [matrix], [None]))
    least, floor = spectrum[0], SINGULAR_RATIO * abs(spectrum).max()
    require(
        least >= -floor, ValueError, "The input matrix must be symmetric positive semidefinite."
    )
    if allow_singular:
        ops.give_up_unless(value_of(least > floor), SINGULAR)
    else:
        message = "When `allow_singular is False`, the input matrix must be positive definite."
        require(least > floor, np.linalg.LinAlgError, message)
    lower = np.linalg.cholesky(matrix)
    log_determinant = 2 * np.log(views.diagonal(lower)).sum()
    return Covariance(lambda rows: np.linalg.solve(lower, rows.T).T, log_determinant)


class FrozenNormal(Proxy):
    python_type = type(stats.multivariate_normal())

    def __init__(self, mean: Array, covariance: Covariance) -> None:
        self.mean, self._covariance = mean, covariance

    def logpdf(self, x: Any) -> Any:
        x, dim = creation.at_least(1, x, FLOAT64), self.mean.shape[0]
        if x.ndim == 1:
            if not isinstance(dim, int):
                cause = "a multivariate normal of one variable reads a vector as many points"
                ops.give_up_unless(value_of(dim != 1), cause)
            x = x[:, None] if isinstance(dim, int) and dim == 1 else x[None]
        deviations = x - self.mean
        white = self._covariance.whiten(deviations.reshape(-1, deviations.shape[-1]))
        distances = (white * white).sum(-1).reshape(deviations.shape[:-1])
        return _squeezed(-0.5 * (dim * np.log(2 * np.pi) + self._covariance.log_pdet + distances))

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))


@stands_for(FrozenNormal.python_type)
def frozen_outside(thing: Any, part: Callable[[str], Any]) -> FrozenNormal:
    covariance = part("cov_object")
    if not isinstance(covariance, Covariance):
        raise unsupported(f"a multivariate normal with a {type(thing.cov_object).__name__}")
    return FrozenNormal(part("mean"), covariance)


class Normal(Proxy):
    python_type = type(stats.multivariate_normal)

    def __call__(
        self, mean: Any = None, cov: Any = 1, allow_singular: bool = False
    ) -> FrozenNormal:
        cov = creation.asarray(1.0 if cov is None else cov, FLOAT64)
        if mean is None:
            mean = creation.zeros(cov.shape[0] if cov.ndim > 1 else 1)
        mean = creation.asarray(mean, FLOAT64)
        dim = mean.size
        if isinstance(dim, int) and dim == 1:
            mean, cov = mean.reshape(1), cov.reshape(1, 1)
        require(mean.ndim == 1, ValueError, "Array 'mean' must be a vector.")
        require(cov.ndim <= 2, ValueError, "Array 'cov' must be at most two-dimensional.")
        if cov.ndim < 2:
            cov = triangles.diag(cov) if cov.ndim else cov * triangles.eye(dim)
        require(
            (cov.shape[0] == dim) & (cov.shape[1] == dim), ValueError, "'cov' does not fit 'mean'"
        )
        return FrozenNormal(mean, _factored(cov, allow_singular))

    def logpdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        return self(mean, cov, allow_singular).logpdf(x)

    def pdf(self, x: Any, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> Any:
        return self(mean, cov, allow_singular).pdf(x)


class FrozenDirichlet(Proxy):
    python_type = type(stats.dirichlet([1.0, 1.0]))

    def __init__(self, alpha: Any) -> None:
        self.alpha = creation.asarray(alpha)
        require(~(self.alpha <= 0), ValueError, "All parameters must be greater than 0")
        require(self.alpha.ndim == 1, ValueError, "Parameter vector 'a' must be one dimensional")

    def logpdf(self, x: Any) -> Any:
        """The components run along the first axis, and the last may be left out."""
        alpha, given = self.alpha, creation.asarray(x)
        if given.ndim not in (1, 2):
            raise unsupported(f"a Dirichlet density at points with {given.ndim} axes")
        missing = alpha.shape[0] - given.shape[0]
        require(
            (missing == 0) | (missing == 1),
            ValueError,
            "Vector 'x' does not fit the parameter vector",
        )
        x = creation.empty((alpha.shape[0], *given.shape[1:]), np.result_type(given.dtype, 1.0))
        x[-1] = 1 - given.sum(0)
        x[: given.shape[0]] = given
        require(~((x < 0) | (x > 1)), ValueError, "Each entry in 'x' must be between zero and one.")
        message = "Each entry in 'x' must be greater than zero if its alpha is less than one."
        require(~((x.T == 0) & (alpha < 1)), ValueError, message)
        require(
            ~(abs(x.sum(0) - 1) > 1e-9),
            ValueError,
            "The input vector 'x' must lie within the simplex.",
        )
        constant = sp.gammaln(alpha.sum()) - sp.gammaln(alpha).sum()
        return _squeezed(constant + sp.xlogy(alpha - 1, x.T).sum(-1))

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))


class Dirichlet(Proxy):
    python_type = type(stats.dirichlet)

    def __call__(self, alpha: Any) -> FrozenDirichlet:
        return FrozenDirichlet(alpha)

    def logpdf(self, x: Any, alpha: Any) -> Any:
        return self(alpha).logpdf(x)

    def pdf(self, x: Any, alpha: Any) -> Any:
        return self(alpha).pdf(x)


class Multinomial(Proxy):
    python_type = type(stats.multinomial)

    def logpmf(self, x: Any, n: Any, p: Any) -> Any:
        counts, given = creation.asarray(x), creation.asarray(p, FLOAT64)
        is_usual = (given >= 0).all() & (abs(given.sum(-1) - 1) <= 1e-15).all()
        cause = "the probabilities of a multinomial distribution do not sum to one"
        ops.give_up_unless(value_of(is_usual), cause, "Divide them by their sum.")
        found = sp.gammaln(n + 1.0) + (sp.xlogy(counts, given) - sp.gammaln(counts + 1.0)).sum(-1)
        is_possible = ((counts >= 0) & (counts == np.floor(counts))).all(-1) & (counts.sum(-1) == n)
        return creation.asarray(choose(is_possible, found, -np.inf))

    def pmf(self, x: Any, n: Any, p: Any) -> Any:
        return np.exp(self.logpmf(x, n, p))


class Student(Proxy):
    python_type = type(stats.multivariate_t)

    def logpdf(self, x: Any, loc: Any = None, shape: Any = 1, df: Any = 1) -> Any:
        normal = Normal()(loc, shape)
        dim, peak = normal.mean.shape[0], normal.logpdf(normal.mean)
        distances = 2 * (peak - normal.logpdf(x))
        ops.give_up_unless(value_of(np.isfinite(df)), "a multivariate t is a normal")
        constant = sp.gammaln((df + dim) / 2) - sp.gammaln(df / 2) + dim / 2 * np.log(2 / df)
        return peak + constant - (df + dim) / 2 * np.log1p(distances / df)

    def pdf(self, x: Any, loc: Any = None, shape: Any = 1, df: Any = 1) -> Any:
        return np.exp(self.logpdf(x, loc, shape, df))


class KernelDensity(Proxy):
    """A Gaussian kernel density estimate."""

    python_type = stats.gaussian_kde

    def __init__(self, dataset: Any, weights: Any, covariance: Any) -> None:
        self.dataset, self.weights, self.covariance = dataset, weights, covariance

    def logpdf(self, x: Any) -> Any:
        points, dim = creation.array(x, FLOAT64, ndmin=2), self.dataset.shape[0]
        if isinstance(dim, int) and dim > 1 and points.region.shape[0] == 1:
            points = points.T  # one point
        require(
            points.shape[0] == dim, ValueError, "the points and the dataset differ in dimension"
        )
        lower = np.linalg.cholesky(self.covariance)
        at, centres = (np.linalg.solve(lower, each) for each in (points, self.dataset))
        distances = ((at[:, :, None] - centres[:, None]) ** 2).sum(0)
        constant = dim / 2 * np.log(2 * np.pi) + np.log(views.diagonal(lower)).sum()
        return logsumexp(np.log(self.weights) - distances / 2, axis=1) - constant

    def evaluate(self, points: Any) -> Any:
        return np.exp(self.logpdf(points))

    __call__ = pdf = evaluate


@implements(stats.gaussian_kde)
def gaussian_kde(dataset: Any, bw_method: Any = None, weights: Any = None) -> KernelDensity:
    data = creation.array(dataset, FLOAT64, ndmin=2)
    dim, count = data.shape
    shares = creation.full(count, 1.0) if weights is None else creation.asarray(weights, FLOAT64)
    shares = shares / shares.sum()
    if callable(bw_method):
        raise unsupported("gaussian_kde with a function for its bandwidth")
    if bw_method is None or isinstance(bw_method, str):
        share = {None: 1, "scott": 1, "silverman": (dim + 2) / 4}[bw_method]
        bw_method = (share / (shares * shares).sum()) ** (-1 / (dim + 4))
    deviations = data - (data @ shares)[:, None]
    covariance = (deviations * shares) @ deviations.T / (1 - (shares * shares).sum())
    return KernelDensity(data, shares, covariance * bw_method**2)


@stands_for(stats.gaussian_kde)
def _kernels_from_outside(_: Any, part: Callable[[str], Any]) -> KernelDensity:
    return KernelDensity(part("dataset"), part("weights"), part("covariance"))


stands_for(Multinomial.python_type)(lambda thing, part: Multinomial())
stands_for(Student.python_type)(lambda thing, part: Student())
stands_for(Normal.python_type)(lambda thing, part: Normal())
stands_for(Dirichlet.python_type)(lambda thing, part: Dirichlet())
stands_for(FrozenDirichlet.python_type)(lambda thing, part: FrozenDirichlet(part("alpha")))
