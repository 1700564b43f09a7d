from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import plaingrad as pg
from plaingrad.nests import Nest


@pytest.fixture
def example(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    monkeypatch.setenv("PLOTS", str(tmp_path))
    import digit_sums

    return digit_sums


def test_the_model_learns_to_add_digits_that_it_has_not_seen(example):
    assert example.main(steps=400, batch=24, members=3) < 0.35


def test_its_gradients_agree_with_pytorch(example):
    rng = np.random.default_rng(0)
    model = example.make_model(rng)
    sets, mask, sums = example.draw_sets(rng, *example.split_digits(rng)[0], 24, 3)
    value, slopes = pg.value_and_grad(example.loss, mode="native")(model, sets, mask, sums)

    t = torch.nn
    twin = t.Sequential(
        *(t.Conv2d(1, 16, 3, padding=1), t.ReLU(), t.MaxPool2d(2)),
        *(t.Conv2d(16, 32, 3, padding=1), t.ReLU(), t.MaxPool2d(2), t.Flatten()),
        *(t.Linear(128, 128), t.ReLU(), t.Linear(128, 64), t.ReLU(), t.Linear(64, 1)),
    )
    for parameter, leaf in zip(twin.parameters(), Nest(model).leaves, strict=True):
        parameter.data = torch.tensor(leaf)
    pooled = [twin[:-1](torch.tensor(x[real])).sum(0) for x, real in zip(sets, mask, strict=True)]
    expected = t.functional.l1_loss(twin[-1](torch.stack(pooled))[:, 0], torch.tensor(sums))
    expected.backward()
    assert_allclose(value, expected.item(), rtol=1e-5)
    for slope, parameter in zip(Nest(slopes).leaves, twin.parameters(), strict=True):
        assert slope.dtype == np.float32
        assert_allclose(slope, parameter.grad, atol=1e-5 * np.abs(slope).max())
