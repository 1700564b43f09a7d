"""Activations and losses, held against PyTorch's, also far from zero and at kinks."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn import functional as F

import plaingrad as pg
from plaingrad import nn

X = np.array([[-800, -3, -0.5, 0], [0.25, 1, 4, 900], [0.3, -0.2, 0.1, 2]])
LABELS, WEIGHT = np.array([0, 3, 1]), np.array([1, 2, 0.5, 3])
SHARES = np.array([[0.5, 0.5, 0, 0], [0, 0, 0, 1], [0.1, 0.2, 0.3, 0.4]])
CASES = [
    *[(x, (), {}) for x in ("relu", "leaky_relu", "elu", "gelu", "sigmoid", "log_sigmoid")],
    *[(x, (), {}) for x in ("silu", "softplus", "tanh")],
    ("gelu", (), {"approximate": "tanh"}),
    ("softmax", (0,), {}),
    ("log_softmax", (-1,), {}),
    ("mse_loss", (SHARES,), {}),
    ("l1_loss", (SHARES,), {"reduction": "sum"}),
    ("huber_loss", (SHARES,), {"delta": 0.7, "reduction": "none"}),
    ("binary_cross_entropy_with_logits", (SHARES,), {"pos_weight": WEIGHT}),
    ("cross_entropy", (LABELS,), {}),
    ("cross_entropy", (LABELS,), {"weight": WEIGHT, "label_smoothing": 0.1, "ignore_index": 3}),
    ("cross_entropy", (np.array([0, -100, 2]),), {"ignore_index": -100, "reduction": "none"}),
    ("cross_entropy", (SHARES,), {"weight": WEIGHT, "label_smoothing": 0.2}),
    ("nll_loss", (LABELS,), {"reduction": "sum"}),
]


def converted(convert, args, options):
    def each(x):
        return convert(x) if isinstance(x, np.ndarray) else x

    return map(each, args), {name: each(x) for name, x in options.items()}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("mode", ["eager", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("name", "args", "options"), CASES)
def test_function_agrees_with_pytorch_and_keeps_float32(name, args, options, mode):
    ours, tensor = getattr(nn, name), torch.tensor(X, requires_grad=True)
    given, named = converted(torch.tensor, args, options)
    expected = getattr(F, name.replace("log_sigmoid", "logsigmoid"))(tensor, *given, **named)
    direction = np.random.default_rng(0).normal(size=expected.shape)
    expected.backward(torch.tensor(direction))
    assert_allclose(ours(X, *args, **options), expected.detach(), rtol=1e-12, atol=1e-14)
    gradient = pg.grad(lambda x: np.sum(ours(x, *args, **options) * direction), mode=mode)
    assert_allclose(gradient(X), tensor.grad, rtol=1e-12, atol=1e-14)
    given, named = converted(lambda x: x if x.dtype == int else x.astype("f4"), args, options)
    assert ours(X.astype("f4"), *given, **named).dtype == np.float32


def test_cross_entropy_takes_any_batch_axes_and_impossible_classes():
    each = nn.cross_entropy(X, LABELS, reduction="none")
    assert nn.cross_entropy(X[0], 0) == each[0]
    assert_allclose(nn.cross_entropy(X[None], LABELS[None].astype(np.uint8)), each.mean())
    for target in 1, [0.0, 1.0, 0.0]:
        assert_allclose(nn.cross_entropy([-np.inf, 0, 0], target), np.log(2))


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_a_label_out_of_range_is_named(mode):
    gradient = pg.grad(nn.cross_entropy, mode=mode)
    for label in -1, 4:
        with pytest.raises(IndexError, match=f"label {label} is out of range.* 0 to 3"):
            gradient(X, np.array([0, label, 1]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.mse_loss(X[:, :1], X[:, 0]), ValueError, r"\(3, 1\) and target has \(3,\)"),
        (lambda: nn.mse_loss(X, X, reduction="avg"), ValueError, "'mean', 'sum' or 'none'"),
        (lambda: nn.cross_entropy(X, LABELS[:, None]), ValueError, r"labels of shape \(3,\)"),
        (lambda: nn.cross_entropy(X, LABELS * 1.0), TypeError, "label must be an integer"),
        (lambda: nn.binary_cross_entropy_with_logits(X, -SHARES), ValueError, "from 0 to 1"),
    ],
)
def test_a_wrong_target_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_bytes_do_not_wrap_around_in_a_softmax():
    assert_allclose(nn.softmax(np.array([1, 3], np.uint8)), 1 / (1 + np.exp([2, -2])))


def test_huber_loss_measures_a_complex_error_by_its_size():
    losses = nn.huber_loss(np.array([0.5j, 3 + 4j]), np.zeros(2), reduction="none")
    assert_allclose(losses, [0.125, 4.5])
