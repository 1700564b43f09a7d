"""The first mistakes that people make, and the very words that they get."""

import traceback

import numpy as np
import pytest

import plaingrad as pg

X = np.ones(3)
FLOAT_ADVICE = "Write 3.0 in place of 3, or convert an array with astype(float)."
REDUCE_ADVICE = "Reduce it to one number, with np.sum for example, or use plaingrad.jacobian."
NOT_SCALAR = "a gradient needs a real scalar, and the function returns"
BY_ARGUMENT = "cannot differentiate with respect to argument 0 (`x`), which"


def total(x, scale=2.0):
    return np.sum(x * scale)


def twice(x):
    return 2 * x


def forgetful(x):
    total(x)


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize("transform", [pg.grad, pg.jacobian, pg.hessian])
@pytest.mark.parametrize(
    ("x", "cause", "advice"),
    [
        *[(x, "holds integers", FLOAT_ADVICE) for x in (3, np.int32(3), np.arange(3), [1, [2]])],
        (True, "holds booleans", FLOAT_ADVICE),
        (
            {1.0},
            "is a set",
            "Pass floats in an array, a list, a dict or an object, or choose another argnums.",
        ),
    ],
)
def test_what_is_not_a_variable(transform, x, cause, advice, mode):
    with pytest.raises(pg.NotDifferentiableError) as caught:
        transform(total, mode=mode)(x)
    lines = str(caught.value).splitlines()
    assert (lines[0], lines[-1]) == (f"{BY_ARGUMENT} {cause}.", advice)
    assert lines[2].startswith(f"  {__file__}:")
    assert lines[3].strip() in ("transform(total, mode=mode)(x)", "def total(x, scale=2.0):")


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize(
    ("function", "cause", "advice"),
    [
        (twice, f"{NOT_SCALAR} an array of shape (3,).", REDUCE_ADVICE),
        (lambda x: [x[0]], f"{NOT_SCALAR} a list.", REDUCE_ADVICE),
        (lambda x: f"{x}", f"{NOT_SCALAR} a string.", "Return one number."),
        (
            lambda x: x[0] * 1j,
            f"{NOT_SCALAR} a complex number.",
            "Return its .real, or abs(z) ** 2.",
        ),
        (
            lambda x: (x[0], x),
            f"{NOT_SCALAR} a tuple.",
            "Return one number, or a pair (value, aux) with has_aux=True.",
        ),
        (
            forgetful,
            "the function returns None, which has no derivative.",
            "Return the result. Is a `return` missing?",
        ),
    ],
)
def test_what_is_not_a_real_scalar(function, cause, advice, mode):
    with pytest.raises(pg.NotDifferentiableError) as caught:
        pg.grad(function, mode=mode)(X)
    lines = str(caught.value).splitlines()
    assert (lines[0], lines[-1]) == (cause, advice)
    assert lines[2].startswith(f"  {__file__}:")


NOT_ARGNUMS = "argnums must be an integer or a tuple of them, not"
CALLS = {
    TypeError: [
        (
            lambda m: pg.grad(total, 1, mode=m)(X),
            "argnums names argument 1, but the call has 1 positional argument. Arguments count "
            "from 0, and those passed by keyword or by default do not count.",
        ),
        (
            lambda m: pg.jacobian(total, 1, mode=m)(X, scale=1.0),
            "argnums names argument 1, but the call has 1 positional argument. Pass `scale` by "
            "position: an argument passed by keyword is a constant.",
        ),
        (
            lambda m: pg.grad(total, "scale"),
            f"{NOT_ARGNUMS} a string. Give the position of the argument, counting from 0, and not "
            "its name.",
        ),
        (
            lambda m: pg.grad(total, X),
            f"{NOT_ARGNUMS} an array. To get a derivative at a point, call what the transform "
            "returns: grad(f)(x).",
        ),
        (
            lambda m: pg.grad(total, True),
            f"{NOT_ARGNUMS} a bool. If that was meant for has_aux, write has_aux=True.",
        ),
        (
            lambda m: pg.grad(total(X)),
            "expected a function to transform, not a float64. Pass the function itself, and call "
            "the result: grad(f)(x), and not grad(f(x)).",
        ),
        (
            lambda m: pg.grad(lambda x: (x, x, x), has_aux=True, mode=m)(1.0),
            "with has_aux=True, the function must return a pair (value, aux), and it returns a "
            "tuple of 3 items. Return a pair, or leave has_aux out.",
        ),
        (
            lambda m: pg.jvp(total, X, X, mode=m),
            "primals must be a tuple with an item for each argument, such as (x,), and not "
            "an array",
        ),
        (
            lambda m: pg.jvp(total, (X,), (X, X), mode=m),
            "tangents is a tuple of 2 items, and must be a tuple of 1 item",
        ),
        (
            lambda m: pg.jvp(lambda p: p["a"], ({"a": X},), ({"b": X},), mode=m),
            "tangents[0] is a dict with 'b', and must be a dict with 'a'",
        ),
        (
            lambda m: pg.vjp(twice, X, mode=m)[1]((X,)),
            "the cotangent is a tuple, and must be a number or an array",
        ),
        (
            lambda m: pg.vjp(twice, X, mode=m)[1](X, X),
            "a pullback takes one cotangent, and was given 2. Give it the structure of the "
            "function's result: a tuple for a tuple.",
        ),
        (
            lambda m: pg.hvp(total, mode=m)(X),
            "a Hessian-vector product takes the point and then the vector: hvp(f)(x, v)",
        ),
        (
            lambda m: pg.vmap(total, (0, 0), mode=m)(X),
            "in_axes is a tuple of 2 items, and must be a tuple of 1 item",
        ),
    ],
    ValueError: [
        (
            lambda m: pg.jvp(total, (X,), (X[:2],), mode=m),
            "tangents[0] has the shape (2,), and must have (3,)",
        ),
        (
            lambda m: pg.vjp(twice, X, mode=m)[1](1.0),
            "the cotangent has the shape (), and must have (3,)",
        ),
        (
            lambda m: pg.vmap(total, 1, mode=m)(X),
            "in_axes has the axis 1 for an argument with 1 dimension. Axes count from 0.",
        ),
        (
            lambda m: pg.vmap(total, 0, 1, mode=m)(X),
            "out_axes has the axis 1 for a stacked result with 1 dimension. Axes count from 0.",
        ),
        (
            lambda m: pg.vmap(total, None, mode=m)(X),
            "vmap needs an argument to map over: give one an axis in in_axes",
        ),
        (
            lambda m: pg.vmap(total, mode=m)(X, X[:2]),
            "vmap needs axes of one length, and has 3 and 2",
        ),
    ],
}


@pytest.mark.parametrize("mode", ["native", "eager"])
@pytest.mark.parametrize(
    ("kind", "call", "message"), [(kind, *row) for kind, rows in CALLS.items() for row in rows]
)
def test_a_wrong_call(kind, call, message, mode):
    with pytest.raises(kind) as caught:
        call(mode)
    assert str(caught.value) == message
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}


def test_a_name_from_jax_leads_to_ours():
    with pytest.raises(AttributeError, match=r'Use plaingrad.jacobian\(f, direction="forward"\)'):
        pg.jacfwd(np.sin)
