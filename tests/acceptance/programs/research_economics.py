"""Econometrics and finance, in the untidy style of research code."""

import math

import numpy as np
from scipy import optimize, stats
from scipy.special import logsumexp

from acceptance.cases import case

# Volatility with leverage and fat tails.


class Garch:
    names = ("mu", "omega", "alpha", "gamma", "beta", "nu")

    def __init__(self, returns):
        self.returns = np.asarray(returns).ravel()
        self.nobs = self.returns.shape[0]
        self.sigma2 = np.empty(self.nobs)

    def backcast(self, resid, decay=0.94):
        tau = min(10, self.nobs)
        w = decay ** np.arange(tau)
        return np.sum(resid[:tau] ** 2 * w / w.sum())

    def loglike(self, params, individual=False):
        p = dict(zip(self.names, params))
        if p["alpha"] + p["gamma"] / 2 + p["beta"] >= 1 or p["nu"] <= 2:
            return -1e10
        e = self.returns - p["mu"]
        self.sigma2[0] = self.backcast(e)
        for t in range(1, self.nobs):
            shock = (p["alpha"] + p["gamma"] * (e[t - 1] < 0)) * e[t - 1] ** 2
            self.sigma2[t] = p["omega"] + shock + p["beta"] * self.sigma2[t - 1]
        scale = np.sqrt(self.sigma2 * (p["nu"] - 2) / p["nu"])
        lls = stats.t.logpdf(e, df=p["nu"], scale=scale)
        return lls if individual else lls.sum()


@case(
    lambda r: (
        np.array([0.1, 0.1, 0.05, 0.1, 0.8, 7]) * r.uniform(0.95, 1.05, 6),
        r.normal(size=r.integers(15, 25)),
    )
)
def garch_with_leverage(params, returns):
    return -Garch(returns).loglike(params)


# Demand for differentiated products, with random tastes.

DRAWS = np.random.RandomState(0).randn(6)


def market_shares(delta, price, sigma):
    utility = np.exp(delta[:, None] + sigma * price[:, None] * DRAWS[None, :])
    return (utility / (1 + utility.sum(0, keepdims=True))).mean(1)


def contraction(shares, price, sigma, tol=1e-14):
    delta = np.log(shares) - np.log(1 - shares.sum())
    converged = False
    while not converged:
        new = delta + np.log(shares / market_shares(delta, price, sigma))
        converged = np.max(np.abs(new - delta)) < tol
        delta = new
    return delta


def products(r):
    market = np.repeat(np.arange(3), r.integers(2, 5, 3))
    n = len(market)
    cost = r.uniform(0, 1, (n, 2))
    data = {"market": market, "share": r.uniform(0.03, 0.12, n), "cost": cost}
    return r.uniform(0.3, 0.8), {**data, "price": 1 + cost.sum(1) + 0.1 * r.normal(size=n)}


@case(products)
def demand_by_moments(sigma, data):
    delta = np.empty_like(data["share"])
    for m in np.unique(data["market"]):
        rows = data["market"] == m
        delta[rows] = contraction(data["share"][rows], data["price"][rows], sigma)
    ones = np.ones(len(delta))
    X, Z = np.c_[ones, data["price"]], np.c_[ones, data["cost"], data["cost"][:, 0] ** 2]
    W = np.linalg.pinv(Z.T @ Z)
    XZ = X.T @ Z
    beta = np.linalg.solve(XZ @ W @ XZ.T, XZ @ W @ Z.T @ delta)
    g = Z.T @ (delta - X @ beta).reshape(-1, 1)
    return (g.T @ W @ g).item()


# When to replace the engine of a bus.

SETTINGS = {"states": 7, "discount": 0.8, "moves": [0.35, 0.6, 0.05]}


def transition_matrix(n, moves):
    P = np.zeros((n, n))
    for i in range(n):
        for jump, prob in enumerate(moves):
            P[i, min(i + jump, n - 1)] += prob
    assert np.allclose(P.sum(1), 1)
    return P


def solve_bellman(cost, replacement, P, discount, tol=1e-13):
    EV = np.zeros(len(cost))
    distance, n_iter = 1e9, 0
    while distance > tol:
        keep = -cost + discount * EV
        values = np.stack([keep, np.repeat(keep[0] - replacement, len(keep))], axis=1)
        EV, old = P @ logsumexp(values, axis=1), EV
        distance = max(abs(EV - old))
        n_iter += 1
    return {"values": values, "iterations": n_iter, "success": True}


@case(lambda r: (list(r.uniform(1, 3, 2)), r.integers(0, 7, 15), r.integers(0, 2, 15)))
def engine_replacement(theta, mileage, replaced):
    replacement, slope = theta
    n = SETTINGS["states"]
    cost = np.array([0.1 * slope * s for s in range(n)])
    solution = solve_bellman(
        cost, replacement, transition_matrix(n, SETTINGS["moves"]), SETTINGS["discount"]
    )
    if not solution["success"]:
        return np.nan
    log_choice = solution["values"] - logsumexp(solution["values"], axis=1, keepdims=True)
    return -sum(log_choice[s, d] for s, d in zip(mileage, replaced))


# Saving under risky income, on an endogenous grid.


def tauchen(rho, sd, n=3, width=2):
    top = width * sd / math.sqrt(1 - rho**2)
    y = np.linspace(-top, top, n)
    half = (y[1] - y[0]) / 2
    P = np.empty((n, n))
    for i in range(n):
        z = (y[:-1] + half - rho * y[i]) / sd
        P[i] = np.diff(stats.norm.cdf(z), prepend=0, append=1)
    return np.exp(y), P


class Household:
    def __init__(self, beta=0.96, crra=2.0, r=0.03, rho=0.8, sd=0.2):
        self.__dict__.update(beta=beta, crra=crra, r=r)
        self.income, self.P = tauchen(rho, sd)
        self.grid = np.geomspace(1, 6, 8) - 1

    def step_back(self, c_next):
        expected = self.P @ c_next**-self.crra
        c = (self.beta * (1 + self.r) * expected) ** (-1 / self.crra)
        out = np.empty_like(c)
        for s, y in enumerate(self.income):
            cash = (1 + self.r) * self.grid + y
            saved = np.interp(cash, c[s] + self.grid, self.grid)
            out[s] = cash - saved
        return out


@case(
    lambda r: (
        r.uniform([0.92, 1.5, 0.01, 0.6, 0.1], [0.97, 3, 0.04, 0.9, 0.3]),
        int(r.integers(4, 8)),
    )
)
def saving_over_a_lifetime(theta, ages):
    hh = Household(*theta)
    policies = [(1 + hh.r) * hh.grid + hh.income[:, None]]
    for _ in range(ages):
        policies.insert(0, hh.step_back(policies[0]))
    stationary = np.linalg.matrix_power(hh.P, 20)[0]
    mpc = np.diff(policies[0]) / np.diff(hh.grid)
    return stationary @ mpc[:, 1]


# A yield curve, bootstrapped from bonds.


def discount_factor(t, times, zeros):
    if t <= times[0]:
        return math.exp(-zeros[0] * t)
    for k in range(1, len(times)):
        if t <= times[k]:
            w = (t - times[k - 1]) / (times[k] - times[k - 1])
            return math.exp(-t * ((1 - w) * zeros[k - 1] + w * zeros[k]))
    return math.exp(-zeros[-1] * t)


def bond_price(coupon, maturity, times, zeros, frequency=2):
    dates = [(k + 1) / frequency for k in range(int(maturity * frequency))]
    annuity = sum(discount_factor(t, times, zeros) for t in dates) / frequency
    return coupon * annuity + discount_factor(maturity, times, zeros)


@case(lambda r: (np.sort(r.uniform(0.02, 0.05, 3)), r.uniform(0.02, 0.05)), wrt=(0, 1))
def bootstrapped_yield_curve(par_yields, coupon, maturities=(1, 2, 4)):
    times, zeros = [], []
    for maturity, par in zip(maturities, par_yields):
        times.append(maturity)

        def mispricing(z):
            return bond_price(par, maturity, times, zeros + [z]) - 1

        zeros.append(optimize.brentq(mispricing, -0.05, 0.5, xtol=1e-15))
    return 100 * bond_price(coupon, 3, times, zeros)
