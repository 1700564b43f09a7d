"""pandas' objects and other arrays with rules of their own are right, or are refused by name."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support.agreement import differences

import plaingrad as pg

pytestmark = pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
W = np.array([0.31, 0.72, 1.43])


def frame():
    columns = {"x": [1.0, 2, 4], "y": [2, np.nan, 5], "n": [1, 2, 3], "g": ["a", "b", "a"]}
    return pd.DataFrame(columns)


def assert_agrees(function, mode, *rest):
    value, slope = pg.value_and_grad(function, mode=mode)(W, *rest)
    assert_allclose(value, function(W, *rest))
    assert_allclose(slope, differences(lambda w: function(w, *rest), [W]), rtol=1e-5, atol=1e-6)


def columns(w, df):
    arrays = w @ df.x.values + w @ df["n"].to_numpy() + np.sum(df[["x", "n"]].values @ w[:2])
    return arrays + (w * df["x"]).sum() + np.sum(df.x / w) + np.dot(w, df.x) + w @ df.x


def missing_values(w, df):
    error = w[0] * df.x + w[1] - df.y
    reductions = [error.mean(), error.std(), np.std(error), error.var(ddof=0), error.prod()]
    return sum(reductions) + np.max(error) + error.min() + np.sum(error**2) + error.cumsum().sum()


def alignment(w, df):
    shuffled, short = df.x[::-1], df.y.iloc[1:]
    return np.sum(w * shuffled * df.n) + (w[0] * short + w * df.x).mean() + (w * shuffled)[0]


def selections(w, df):
    chosen = np.where(df.g == "a", w[0], w[1]) * df.x + w[df.n - 1]
    return chosen[df.n > 1].sum() + np.sum(w[2] * df[df.g == "a"].x) / len(df) + chosen.iloc[-1]


def constants(w, df):
    means = df.groupby("g")["x"].transform("mean")
    return np.sum(w * (df.x - means) / df.x.std()) + w[0] * np.log(df.y).sum() * ("x" in df)


def methods(w, df):
    y = w * df.y
    filled = y.fillna(w[0]).diff().abs() + y.clip(upper=w[2]).shift(-1).where(df.n > 1, 0.0)
    rest = y.median() + np.sum(w[0] * df.index) + (y - pg.stop_gradient(0 * y)).sum()
    return rest + filled.sum() + df.x.mul(w).dot(w) + y.count() * w[1] + np.nansum(y.to_numpy())


def frames(w, df):
    table = df[["x", "y"]] * w[:2]
    return (table.sum(axis=1) ** 2).sum() + table.std().sum() + (df[["x", "n"]] @ w[1:]).std()


def libraries(w, df):
    likelihood = stats.norm.logpdf(df.x, w[0] * df.n, w[1]).sum()
    return (
        likelihood + special.expit(w * df.y).sum() + np.polynomial.polynomial.polyval(df.y, w).sum()
    )


def loops(w, df):
    total = w[0] * df.y
    for k in range(10):
        total = np.sin(total) + w[1] * df.x
        total *= (w[2] + df.x[k % 3] * df.n.iloc[k % 2]) / 10
    return total.sum() + sum(w[0] * x * n for x, n in zip(df.x, df.n, strict=True))


def in_place(w, df):
    first = second = w * df.x
    first += df.n
    y = w.copy()
    y *= df.y
    return (second**2).sum() + y.sum()


COMPILED = [columns, missing_values, alignment, selections, constants, methods, frames, libraries]


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize("function", [*COMPILED, loops, in_place])
def test_columns_are_constant_data(function, mode):
    assert_agrees(function, mode, frame())


@pytest.mark.parametrize(
    "function",
    [
        lambda w, df: sum(w[0] * row.x for row in df.itertuples()),
        lambda w, df: (pd.Series(w, index=[2, 1, 0]) * df.y).sum(),
        lambda w, df: df.x.map(lambda x: x * w[0]).sum(),
    ],
)
def test_the_rest_falls_back(function):
    assert_agrees(function, "auto", frame())


def test_a_changed_frame_is_seen():
    df = frame()
    slope = pg.grad(lambda w: np.sum(w * df.x * df.y) / df.n.max(), mode="native")
    assert slope(1.0) == pytest.approx(22 / 3)
    df.loc[1, "y"] = 4.0
    assert slope(1.0) == pytest.approx(10)
    df["n"] = [1, 5, 2]
    assert slope(1.0) == pytest.approx(6)
    df = df.iloc[1:].copy()
    assert slope(1.0) == pytest.approx(28 / 5)
    del df["x"]
    with pytest.raises(AttributeError, match="no attribute 'x'"):
        slope(1.0)
    df["x"] = 1.0
    assert slope(1.0) == pytest.approx(9 / 5)


def test_changed_labels_are_seen():
    slope = pg.grad(lambda w, a, b: (w * a * b).sum(), mode="native")
    a = pd.Series([1.0, 10.0])
    assert [slope(1.0, a, pd.Series([1.0, 2.0], x)) for x in ([0, 1], [1, 0], [1, 5])] == [
        21,
        12,
        10,
    ]


def test_a_write_to_the_memory_of_a_frame_is_seen():
    def f(w, array, series):
        array[0] = 5.0
        return w * series.sum()

    compiled, array = pg.jit(f), np.ones(2)
    assert compiled(1.0, np.ones(2), pd.Series(array)) == 2
    assert compiled(1.0, array, pd.Series(array, copy=False)) == 6


def test_other_transforms():
    df = frame()
    residual = lambda w: w[0] * df.x**2 - df.n  # noqa: E731
    for mode in "native", "eager":
        assert_array_equal(pg.jacobian(residual, mode=mode)(W)[:, 0], [1, 4, 16])
        assert pg.hessian(lambda w: ((w * df.y) ** 2).sum(), mode=mode)(1.0) == 58
        assert pg.jvp(lambda w, y: (w * y).sum(), (1.0, df.y), (1.0, None), mode=mode)[1] == 7
    assert_allclose(pg.vmap(lambda w: (w * df.y).mean(), mode="native")(W), 3.5 * W)
    pd.testing.assert_series_equal(pg.jit(lambda w: w * df.y)(2.0), 2 * df.y)


def test_a_gradient_leaves_the_frame_as_it_was():
    def f(w, df):
        df["z"] = df.x * np.arange(3)
        df.loc[0, "x"] = 7.0
        df.fillna(1.0, inplace=True)
        return (w * df.z * df.y + w * df.x).sum()

    df = frame()
    assert pg.grad(f)(1.0, df) == f(1.0, frame())
    pd.testing.assert_frame_equal(df, frame())


class Kilo(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        plain = [1000 * np.asarray(x) if isinstance(x, Kilo) else x for x in inputs]
        return getattr(ufunc, method)(*plain, **kwargs)


MASKED, KILO = np.ma.array([1.0, 2, 4], mask=[0, 1, 0]), np.ones(3).view(Kilo)


def stored(w):
    df = frame()
    df["p"] = w
    return df.p.sum()


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda w: (w * MASKED).sum(), "MaskedArray"),
        (lambda w: np.mean(MASKED - w[0]), "MaskedArray"),
        (lambda w: np.ma.masked_less(w, 0.5).sum(), "masked_less"),
        (lambda w: np.multiply(w, KILO).sum(), "Kilo"),
        (lambda w: (2 * w.view(Kilo)).sum(), "Kilo"),
        (lambda w: (w * frame().x).rolling(2).sum().sum(), "Series.rolling"),
        (lambda w: (w * frame().x.astype("Float64")).sum(), "Float64"),
        (lambda w: np.hypot(w * frame().x, frame().x[::-1]).sum(), "labels differ"),
        (stored, "stored in a DataFrame"),
    ],
)
def test_other_rules_are_refused_by_name(function, name):
    with pytest.raises(pg.NotDifferentiableError, match=f"{name}(.|\n)*{__file__}"):
        pg.grad(function)(W)


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize("x", [MASKED, KILO, pd.Series(W), pd.DataFrame({"a": W})])
def test_they_cannot_be_differentiated(x, mode):
    for call in (
        lambda: pg.grad(lambda p: 1.0, mode=mode)({"x": x}),
        lambda: pg.jvp(lambda x: x.sum(), (x,), (x,), mode=mode),
    ):
        with pytest.raises(pg.NotDifferentiableError, match=f"respect to a {type(x).__name__}"):
            call()


class Wrapper:
    def __init__(self, numbers):
        self.numbers = numbers

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.numbers, dtype)


class Doubled(Wrapper):
    def __array_ufunc__(self, ufunc, method, *inputs):
        return ufunc(*[2 * x.numbers if isinstance(x, Doubled) else x for x in inputs])

    def __array_function__(self, function, types, args, kwargs):
        return 3 * function(self.numbers)


def test_wrappers_and_plain_uses_of_subclasses(tmp_path):
    mapped = np.memmap(tmp_path / "data", float, "w+", shape=3)
    mapped[:] = 2.0
    records = np.rec.array([(1.0, 2.0)] * 3, names="a,b")

    def f(w):
        wrapped = np.dot(Wrapper(w**2), w) + np.sum(w * Wrapper([1, 2, 3]))
        overridden = np.sin(Doubled(w)).sum() + np.sum(Doubled(w)) + (w * Doubled(w)).sum()
        constant = (np.arange(3) * MASKED).mean() + (np.ones(3) * KILO).sum()
        return wrapped + overridden + w @ (mapped * w * records.b * MASKED.filled(0)) * constant

    assert_agrees(f, "auto")


def test_pandas_is_not_imported():
    program = "import sys, plaingrad as pg; pg.grad(abs)(1.0); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
