"""Time one whole training step, the gradient and Adam's update, beside PyTorch's on the CPU.

    python training.py [--process-time] [NAME ...]

Both are in float32 and use all cores, and start from the same weights and data. Each runs in a
process of its own, so that neither's idle threads slow the other, and they take turns. Their losses
after a few steps must agree. `--process-time` counts CPU time, for a machine that is not idle.
"""

from __future__ import annotations

import argparse
import multiprocessing
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import plaingrad as pg
from plaingrad import nn, optim

WARM_UP, STEPS = 5, 30


@dataclass
class Reader:
    """Classifies a sequence by its last hidden state."""

    lstm: nn.LSTM
    head: nn.Dense

    def __call__(self, x):
        _, (hidden, _) = self.lstm(x)
        return self.head(hidden)


@dataclass
class Block:
    """A causal transformer block."""

    first_norm: nn.LayerNorm
    attention: nn.MultiheadAttention
    second_norm: nn.LayerNorm
    mlp: nn.Chain

    def __call__(self, x):
        x = x + self.attention(self.first_norm(x), is_causal=True)
        return x + self.mlp(self.second_norm(x))


def classify(model, x, labels):
    return nn.cross_entropy(model(x), labels)


def regress(model, x, targets):
    return nn.mse_loss(model(x), targets)


def noise(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def digit_sums(rng):
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
    import digit_sums as example

    batch = example.draw_sets(rng, *example.split_digits(rng)[0], 32)
    return example.make_model(rng), example.loss, batch


def mlp(rng):
    first, second, last = (nn.Dense(*x, rng=rng) for x in [(784, 256), (256, 256), (256, 10)])
    model = nn.Chain(first, nn.relu, second, nn.relu, last)
    return model, classify, (noise(rng, 128, 784), rng.integers(10, size=128))


def cnn(rng):
    model = nn.Chain(
        *(nn.Conv2d(1, 16, 3, padding=1, rng=rng), nn.relu, nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1, rng=rng), nn.relu, nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dense(32 * 7 * 7, 64, rng=rng), nn.relu, nn.Dense(64, 10, rng=rng)),
    )
    return model, classify, (noise(rng, 64, 1, 28, 28), rng.integers(10, size=64))


def lstm(rng):
    model = Reader(nn.LSTM(32, 128, rng=rng), nn.Dense(128, 10, rng=rng))
    return model, classify, (noise(rng, 32, 50, 32), rng.integers(10, size=32))


def attention(rng):
    widen = nn.Chain(nn.Dense(128, 512, rng=rng), nn.gelu, nn.Dense(512, 128, rng=rng))
    heads = nn.MultiheadAttention(128, 4, rng=rng)
    model = Block(nn.LayerNorm(128), heads, nn.LayerNorm(128), widen)
    return model, regress, (noise(rng, 16, 64, 128), noise(rng, 16, 64, 128))


WORKLOADS = {x.__name__: x for x in (digit_sums, mlp, cnn, lstm, attention)}


def our_step(model, loss, batch) -> Callable[[], float]:
    gradient, optimiser = pg.value_and_grad(loss, mode="native"), optim.Adam()

    def step():
        nonlocal model
        value, slopes = gradient(model, *batch)
        model = optimiser.step(model, slopes)
        return float(value)

    return step


def torch_step(model, loss, batch) -> Callable[[], float]:
    import torch
    from torch.nn import functional

    parameters = []

    def filled(module, layer):
        for name, parameter in module.named_parameters():
            array = layer
            for part in name.removesuffix("_l0").split("."):
                array = getattr(array, part)
            parameter.data = torch.tensor(array)
            parameters.append(parameter)
        return module

    def twin(layer) -> Any:
        match layer:
            case nn.Dense():
                return filled(torch.nn.Linear(*layer.weight.shape[::-1]), layer)
            case nn.Conv2d():
                outputs, inputs, *kernel = layer.weight.shape
                return filled(torch.nn.Conv2d(inputs, outputs, kernel, padding=1), layer)
            case nn.LayerNorm():
                return filled(torch.nn.LayerNorm(layer.weight.shape), layer)
            case nn.MaxPool2d():
                return torch.nn.MaxPool2d(layer.kernel_size)
            case nn.Flatten():
                return torch.nn.Flatten()
            case nn.Chain():
                return torch.nn.Sequential(*map(twin, layer))
            case nn.DeepSet():
                phi, rho = twin(layer.phi), twin(layer.rho)
                return lambda sets, mask: rho(
                    (phi(sets.flatten(0, 1)).unflatten(0, mask.shape) * mask[..., None]).sum(1)
                )[:, 0]
            case Reader():
                sizes = layer.lstm.weight_ih.shape[1], layer.lstm.weight_hh.shape[1]
                cell = filled(torch.nn.LSTM(*sizes, batch_first=True), layer.lstm)
                head = twin(layer.head)
                return lambda x: head(cell(x)[1][0][0])
            case Block():
                sizes = len(layer.first_norm.weight), layer.attention.num_heads
                block = torch.nn.TransformerEncoderLayer(
                    *sizes, dropout=0.0, activation="gelu", batch_first=True, norm_first=True
                )
                filled(block.self_attn, layer.attention)
                block.norm1, block.norm2 = twin(layer.first_norm), twin(layer.second_norm)
                block.linear1, block.linear2 = twin(layer.mlp[0]), twin(layer.mlp[2])
                future = torch.nn.Transformer.generate_square_subsequent_mask(batch[0].shape[1])
                return lambda x: block(x, future, is_causal=True)
        return {nn.relu: torch.nn.ReLU}[layer]()

    network, (*inputs, targets) = twin(model), map(torch.tensor, batch)
    losses = {classify: functional.cross_entropy, regress: functional.mse_loss}
    criterion = losses.get(loss, functional.l1_loss)
    optimiser = torch.optim.Adam(parameters, fused=True)  # the fastest of its three on a CPU

    def step():
        optimiser.zero_grad()
        value = criterion(network(*inputs), targets)
        value.backward()
        optimiser.step()
        return value.item()

    return step


def measure(make_step, names, clock) -> list[tuple[float, float]]:
    """For each workload, the seconds of a step, and the loss after the first few."""
    found = []
    for name in names:
        step = make_step(*WORKLOADS[name](np.random.default_rng(0)))
        losses, seconds = [step() for _ in range(WARM_UP)], []
        for _ in range(STEPS):
            start = clock()
            step()
            seconds.append(clock() - start)
        found.append((median(seconds), losses[-1]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--process-time", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    names = options.names or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    clock = time.process_time if options.process_time else time.perf_counter
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        turns = [our_step, torch_step] * options.rounds
        runs = np.array([pool.apply(measure, (step, names, clock)) for step in turns])
    print(f"{'ms a step':12}{'plaingrad':>10}{'PyTorch':>10}{'ratio':>8}")
    for k, name in enumerate(names):
        np.testing.assert_allclose(runs[0, k, 1], runs[1, k, 1], rtol=1e-3, err_msg=name)
        ours, theirs = (runs[turn::2, k, 0].min() * 1e3 for turn in (0, 1))
        print(f"{name:12}{ours:10.2f}{theirs:10.2f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
