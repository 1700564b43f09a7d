"""Optimisers, schedules and clipping, held step for step against PyTorch's."""

import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.optim import lr_scheduler

import plaingrad as pg
from plaingrad import nn, optim
from plaingrad.nests import Nest
from plaingrad.optimize import driver


def draw(seed):
    rng = np.random.default_rng(seed)
    return {
        "wide": rng.normal(size=(3, 2)).T,
        "narrow": rng.normal(size=3).astype(np.float32),
        "complex": rng.normal(size=4).view(complex),
        "numbers": (rng.normal(), np.float32(rng.normal()), np.array(rng.normal()), 1j * seed),
        "name": "constant",
    }


def tensors_of(nest):
    return [torch.tensor(np.array(leaf), requires_grad=True) for leaf in Nest(nest).leaves]


def assert_close(nest, tensors):
    for leaf, tensor in zip(Nest(nest).leaves, tensors, strict=True):
        tolerance = 2e-6 if tensor.dtype == torch.float32 else 1e-13
        assert_allclose(leaf, tensor.detach(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
        ("SGD", {"momentum": 0.8, "nesterov": True}),
        ("Adam", {}),
        ("Adam", {"betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1}),
        ("AdamW", {}),
    ],
)
def test_optimiser_steps_as_pytorch_does(name, options):
    model = start = draw(0)
    tensors, ours = tensors_of(model), getattr(optim, name)(optim.StepDecay(0.1, 3), **options)
    theirs = getattr(torch.optim, name)(tensors, 0.1, **options)
    schedule = lr_scheduler.StepLR(theirs, 3)
    for step in range(8):
        gradient = draw(step + 1)
        for tensor, slope in zip(tensors, tensors_of(gradient), strict=True):
            tensor.grad = slope.detach()
        if step in (0, 4):
            gradient["wide"] = tensors[0].grad = None
        model, ours = ours.step(model, gradient), pickle.loads(pickle.dumps(ours))
        theirs.step()
        schedule.step()
        assert_close(model, tensors)
    assert_close(start, tensors_of(draw(0)))
    for new, old in zip(Nest(model).leaves, Nest(start).leaves, strict=True):
        assert (type(new), np.asarray(new).dtype) == (type(old), np.asarray(old).dtype)
    assert model["name"] == "constant"


@pytest.mark.filterwarnings("ignore:.*(optimizer.step|epoch parameter)")
@pytest.mark.parametrize(
    ("ours", "make"),
    [
        (optim.Constant(0.1), lambda x: lr_scheduler.ConstantLR(x, 1)),
        (optim.ExponentialDecay(0.1, 0.9), lambda x: lr_scheduler.ExponentialLR(x, 0.9)),
        (optim.CosineDecay(0.1, 9, 0.01), lambda x: lr_scheduler.CosineAnnealingLR(x, 9, 0.01)),
        (
            optim.Warmup(optim.CosineDecay(0.1, 6), 3),
            lambda x: lr_scheduler.SequentialLR(
                x,
                [lr_scheduler.LinearLR(x, 1 / 4, 1, 3), lr_scheduler.CosineAnnealingLR(x, 6)],
                [3],
            ),
        ),
    ],
)
def test_schedule_agrees_with_pytorch(ours, make):
    theirs = make(torch.optim.SGD(tensors_of(1.0), 0.1))
    for step in range(10):
        assert_allclose(ours(step), theirs.get_last_lr()[0], atol=1e-15)
        theirs.step()


@pytest.mark.parametrize("limit", [0.5, 100.0])
@pytest.mark.parametrize("norm_type", [1, 2, np.inf])
def test_clipping_by_norm_agrees_with_pytorch(limit, norm_type):
    gradient, tensors = draw(1), tensors_of(draw(1))
    for tensor in tensors:
        tensor.grad = tensor.detach().clone()
    norm = torch.nn.utils.clip_grad_norm_(tensors, limit, norm_type)
    clipped = optim.clip_grad_norm(gradient, limit, norm_type)
    assert_allclose(optim.grad_norm(gradient, norm_type), norm, rtol=1e-6)
    for leaf, tensor in zip(Nest(clipped).leaves, tensors, strict=True):
        assert_allclose(leaf, tensor.grad, rtol=1e-6)
        assert np.asarray(leaf).dtype == tensor.grad.numpy().dtype


def test_clipping_by_value_and_of_an_exploded_gradient():
    assert optim.clip_grad_value([3.0, None, -5 + 0.5j], 1) == [1.0, None, -1 + 0.5j]
    assert_allclose(optim.clip_grad_norm(np.float32([3e30, 4e30]), 1), [0.6, 0.8], rtol=1e-6)


def test_the_floats_of_a_structured_array_are_stepped():
    model = np.array([(1.0, 7), (2.0, 8)], [("mass", float), ("count", int)])
    gradient = pg.grad(lambda x: np.sum(x["mass"] ** 2), mode="eager")(model)
    assert optim.SGD(0.25).step(model, gradient).tolist() == [(0.5, 7), (1.0, 8)]


def test_later_steps_and_other_optimisers_compile_nothing(monkeypatch):
    optimiser, model = optim.Adam(optim.ExponentialDecay(0.1, 0.9)), [np.ones(2), np.ones(3)]
    for _ in range(2):
        model = optimiser.step(model, model)
    passes = []
    monkeypatch.setattr(driver, "OBSERVERS", [lambda *args: passes.append(args)])
    for _ in range(5):
        model = optimiser.step(model, model)
    optim.Adam(0.5).step(model, model)
    assert not passes


@pytest.mark.filterwarnings("error")
def test_the_leaves_of_a_large_nest_share_code(monkeypatch):
    def stepped(count):
        model = [np.full(2, float(k)) for k in range(count)]
        return optim.SGD(0.5).step(model, model)

    stepped(30)
    passes = []
    monkeypatch.setattr(driver, "OBSERVERS", [lambda *args: passes.append(args)])
    assert_array_equal(stepped(40), [[k / 2] * 2 for k in range(40)])
    assert not passes


@pytest.mark.filterwarnings("error")
def test_a_step_shares_what_it_does_not_move_and_sees_changed_options():
    kept = {"rng": np.random.default_rng(0), "labels": np.arange(2), "f": np.tanh, "still": ONES}
    optimiser, model = optim.SGD(0.5), {"x": np.ones(2), **kept}
    gradient = dict.fromkeys(kept) | {"x": [1, 2]}
    model = optimiser.step(model, gradient)
    optimiser.weight_decay = 1.0
    model = optimiser.step(model, gradient)
    assert_array_equal(model["x"], [-0.25, -1])
    assert all(model[key] is kept[key] for key in kept)


@pytest.mark.parametrize(
    "kind", [optim.Adam, pytest.param(lambda lr: optim.SGD(lr, 0.9, 0.1), marks=pytest.mark.slow)]
)
def test_a_whole_training_step_compiles(kind):
    def train(model, optimiser):
        slopes = pg.grad(lambda model: np.sum(nn.eval_mode(model)(np.eye(2)) ** 2))(model)
        return optimiser.step(model, optim.clip_grad_norm(slopes, 0.5))

    def run(step):
        model = nn.Chain(nn.Dense(2, 2, rng=0, dtype=float), np.tanh, nn.Dropout(0.2, rng=0))
        optimiser = kind(optim.Warmup(optim.CosineDecay(0.1, 5), 2))
        for _ in range(4):
            model = step(model, optimiser)
        assert optimiser.count == 4
        return model, optimiser.state

    assert_close(run(pg.jit(train, mode="native")), tensors_of(run(train)))


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_steps_can_be_differentiated(mode):
    def after_descent(lr):
        optimiser, model = optim.SGD(lr), {"x": np.array([1.0, 2.0])}
        for _ in range(6):
            model = optimiser.step(model, {"x": 2 * model["x"]})
        return model["x"].sum()  # 3 * (1 - 2 * lr) ** 6

    assert_allclose(pg.grad(after_descent, mode=mode)(0.1), -36 * 0.8**5)


ONES = np.ones(2)


@pytest.mark.parametrize(
    ("model", "gradient", "error", "message"),
    [
        (None, {"a": ONES, "b": np.ones(1)}, ValueError, r"b has the shape \(2,\).* \(1,\)"),
        (None, {"a": ONES, "b": ONES * 1j}, TypeError, "b holds float64.* complex128"),
        (None, {"a": ONES}, TypeError, "gradient is a dict with 'a', and must be"),
        (None, (1.0, {"a": ONES, "b": ONES}), TypeError, "gradient is a tuple"),
        ({"a": ONES}, {"a": ONES}, ValueError, "only one of them has b"),
        ({"a": ONES, "b": 1.0}, {"a": ONES, "b": 1.0}, ValueError, "b had the shape"),
    ],
)
def test_a_misfit_is_named_and_changes_nothing(model, gradient, error, message):
    optimiser, fit = optim.Adam(), {"a": ONES, "b": ONES}
    optimiser.step(fit, fit)
    untouched = copy.deepcopy(optimiser)
    with pytest.raises(error, match=message):
        optimiser.step(model or fit, gradient)
    assert optimiser.count == 1
    assert_array_equal(*(x.step(fit, {"b": ONES, "a": -ONES})["a"] for x in (optimiser, untouched)))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: optim.Adam(nn.Dense(2, 2)), TypeError, "model goes to each step"),
        (lambda: optim.Adam(-1), ValueError, "lr must be at least 0"),
        (lambda: optim.Adam(betas=(0.9, 1)), ValueError, "less than 1"),
        (lambda: optim.SGD(nesterov=True), ValueError, "needs a momentum"),
        (lambda: optim.CosineDecay(0.1, 0), ValueError, "steps must be at least 1"),
        (lambda: optim.clip_grad_norm([1.0], -1), ValueError, "max_norm"),
    ],
)
def test_a_wrong_option_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
