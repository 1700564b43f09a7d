import os
import re
import stat
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from numpy.testing import assert_allclose, assert_array_equal

import plaingrad as pg
from plaingrad import nn, optim
from plaingrad.nests import Nest

VERSION_1 = Path(__file__).with_name("version_1.safetensors")


class Pair(NamedTuple):
    rate: float
    count: int


@dataclass(frozen=True)
class Scaler:
    table: np.ndarray = pg.no_derivative()
    mean: float = pg.no_derivative()


def everything(k):
    """The committed file holds `everything(2)`. It stands for users' files: never write it anew."""
    layers = [nn.Dense(1, 1), nn.Conv1d(1, 1, 1, k), nn.Conv2d(1, 1, 1, padding="same")]
    layers += [nn.Embedding(1, 1), nn.LayerNorm(1), nn.LSTM(1, 1), nn.MultiheadAttention(1)]
    layers += [nn.MaxPool1d(k), nn.AvgPool2d(k), nn.Flatten(-k), nn.DeepSet(nn.relu)]
    model = Nest(nn.Chain(layers))
    return {
        "model": model.with_leaves([np.full_like(x, k + n) for n, x in enumerate(model.leaves)]),
        "dropout": nn.Dropout(k / 4, rng=np.random.Generator(np.random.Philox(k))),
        "optimisers": [optim.Adam(optim.Warmup(k / 8, k)).init(1.0), optim.SGD(k).init([1.0])],
        "strided": (k * np.arange(12.0).reshape(3, 4)).T[::-2],
        "numbers": [k / 3, k * 1j, np.float32(k), np.array(k / 7), k * 2**70, k > 1, "é" * k],
        "complex": [k * np.array([1 + 2j, 3j]), np.array(k * 1j, np.complex64)],
        "whole": [k * np.arange(3, dtype=">i2"), np.arange(3) < k, np.zeros((0, 2), np.uint8)],
        "records": np.array([(k / 2, [k, 1])], [("mass", "f4"), ("cell", "i8", 2)]),
        "pair": Pair(k / 5, k),
        "scaler": Scaler(np.array([k, np.nan]), k * np.inf if k > 1 else 0.0),
        "a.b": k + 0.1,
        "a": {"b": k + 0.2},
        1: k + 0.3,
        "1": k + 0.4,
        "__metadata__": k + 0.5,
    }


def assert_same(found, expected):
    kinds = np.ndarray | np.generic | np.random.Generator | complex | float | int | str
    found, expected = (Nest(x, is_leaf=lambda x: isinstance(x, kinds)) for x in (found, expected))
    assert found.paths == expected.paths
    for a, b in zip(found.leaves, expected.leaves, strict=True):
        assert type(a) is type(b)
        if isinstance(a, np.random.Generator):
            a, b = a.random(3), b.random(3)
        assert_array_equal(a, b)
        if isinstance(a, np.ndarray):
            assert (a.shape, a.dtype) == (b.shape, b.dtype.newbyteorder("="))
            assert a.flags.writeable


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def test_all_kinds_of_leaf_come_back_and_the_template_is_left_alone(path):
    nn.save(path, everything(3))
    like = everything(1)
    assert_same(nn.load(str(path), like), everything(3))
    assert_same(like, everything(1))
    nn.save(path, np.arange(3.0))
    assert_array_equal(nn.load(path, np.zeros(3)), [0, 1, 2])


def test_a_file_of_version_1_opens():
    assert_same(nn.load(VERSION_1, everything(1)), everything(2))


def test_weights_go_to_pytorch_and_back(path):
    module, x = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.LayerNorm(2)), torch.ones(3)
    safetensors.torch.save_file(module.state_dict(), path, {"format": "pt"})
    like = nn.Chain(nn.Dense(3, 2), nn.LayerNorm(2))
    model = nn.load(path, like, rename=lambda name: name.removeprefix("layers."))
    assert_allclose(model(x.numpy()), module(x).detach(), rtol=1e-4)
    nn.save(path, like[0])
    module[0].load_state_dict(safetensors.torch.load_file(path))
    assert_allclose(like[0](x.numpy()), module[0](x).detach(), atol=1e-6)


def test_no_flipped_bit_or_lost_tail_gives_another_model(path):
    model = {"w": np.arange(2.0), "z": np.array([1j]), "epoch": 7}
    nn.save(path, model)
    data = path.read_bytes()
    for k in range(len(data)):
        for damaged in data[:k], data[:k] + bytes([data[k] ^ 1]) + data[k + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"damaged|does not fit"):
                nn.load(path, model)


def test_a_newer_version_is_named(path):
    safetensors.numpy.save_file({"w": np.ones(1)}, path, {"plaingrad.version": "2"})
    with pytest.raises(ValueError, match=r"version 2 .* newer plaingrad"):
        nn.load(path, {"w": np.ones(1)})


def test_each_leaf_that_does_not_fit_is_named(path):
    nn.save(path, {"shape": np.ones(2), "dtype": np.ones(1), "extra": 1.0})
    with pytest.raises(ValueError, match="does not fit") as caught:
        nn.load(path, {"shape": np.ones(3), "dtype": np.ones(1, "f4"), "missing": 1.0})
    assert str(caught.value).split("\n  ")[1:] == [
        "'shape' is float64 of shape (2,) in the file, and float64 of shape (3,) in the model",
        "'dtype' is float64 of shape (1,) in the file, and float32 of shape (1,) in the model",
        "'missing' is missing from the file",
        "'extra' is extra in the file",
    ]
    nn.save(path, optim.Adam().init([1.0]))
    with pytest.raises(ValueError, match=r"optimiser\.init\(model\)"):
        nn.load(path, optim.Adam())


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_the_old_file_survives_a_failure(path, monkeypatch, step, error):
    def fail(*args):
        raise error

    nn.save(path, [1.0])
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        nn.save(path, [2.0])
    assert nn.load(path, [0.0]) == [1.0]
    assert list(path.parent.iterdir()) == [path]


def test_permissions_and_links_are_as_after_a_plain_write(path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.write_bytes(b"")
    nn.save(path, [1.0])
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    nn.save(link, [2.0])
    assert (stat.S_IMODE(path.stat().st_mode), nn.load(path, [0.0])) == (0o640, [2.0])


def test_mistakes_are_named(path):
    with pytest.raises(TypeError, match="path comes first"):
        nn.save(nn.Dense(1, 1), path)
    with pytest.raises(TypeError, match="no arrays or numbers"):
        nn.save(path, lambda x: x)
    with pytest.raises(TypeError, match="cannot save x"):
        nn.save(path, {"x": np.array([print])})
    with pytest.raises(FileNotFoundError, match=r"model\.safetensors/inside"):
        nn.save(path / "inside", [1.0])
    with pytest.raises(IsADirectoryError):
        nn.save(path.parent, [1.0])
    assert not list(path.parent.iterdir())


def test_training_resumes_exactly(path):
    def fresh(seed):
        model = nn.Chain(nn.Dense(2, 8, rng=seed), nn.Dropout(rng=seed), nn.Dense(8, 1, rng=seed))
        return model, optim.AdamW(optim.CosineDecay(0.1, 10)).init(model)

    def train(model, optimiser):
        for _ in range(3):
            slopes = pg.grad(lambda model: np.sum(model(np.eye(2)) ** 2), mode="eager")(model)
            model = optimiser.step(model, slopes)
        return model, optimiser

    halfway = train(*fresh(0))
    nn.save(path, halfway)
    assert_same(train(*nn.load(path, fresh(1))), train(*halfway))


def test_contents_that_are_not_saved_are_named(tmp_path):
    run = {
        "model": nn.Chain(nn.Dense(2, 2, rng=0), nn.relu, nn.Dropout(rng=0)),
        "replay": deque([np.ones(2)]),
        "rng": np.random.RandomState(0),
        "extra": [torch.ones(2)],
    }
    with pytest.warns(UserWarning, match="lacks the contents") as caught:
        nn.save(tmp_path / "run", run)
    assert re.findall("'(.*)', of type", str(caught[0].message)) == ["replay", "rng", "extra.0"]
    assert_array_equal(nn.load(tmp_path / "run", run)["model"][0].weight, run["model"][0].weight)
