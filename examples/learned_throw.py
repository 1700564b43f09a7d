"""Train a PyTorch network to throw a ball through a hoop, wherever the hoop is put.

The network never sees a good throw. Its only teacher is the gradient of the miss, which comes back
through the NumPy simulator of `bouncing_ball.py`, unchanged.
"""

import time

import numpy as np
import torch
from bouncing_ball import fly, squared_miss
from plots import figure

import plaingrad as pg
from plaingrad.bridges import to_torch

NEAREST, FARTHEST = torch.tensor([5.0, 0.3]), torch.tensor([7.0, 1.0])  # where hoops may be
FIRST_THROW = torch.tensor([4.0, 2.5])


class Thrower(torch.nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(2, width), torch.nn.Tanh(), torch.nn.Linear(width, 2)
        )

    def forward(self, hoops):
        return FIRST_THROW + self.layers(2 * (hoops - NEAREST) / (FARTHEST - NEAREST) - 1)


def random_hoops(count):
    return NEAREST + torch.rand(count, 2) * (FARTHEST - NEAREST)


def mean_miss(launches, hoops):
    """By plain NumPy."""
    return np.mean([np.sqrt(squared_miss(*pair)) for pair in zip(launches, hoops, strict=True)])


def main(steps=1500, batch=32, trials=20):
    print(f"Training a network through a bouncing ball: {steps:,} steps of {batch} throws")
    torch.manual_seed(0)
    thrower, hoops = Thrower(), random_hoops(trials)
    untrained = thrower(hoops).detach().numpy()

    squared_misses = to_torch(pg.vmap(squared_miss), mode="native")
    optimiser = torch.optim.Adam(thrower.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    losses, start = [], time.perf_counter()
    for _ in range(steps):
        targets = random_hoops(batch)
        loss = squared_misses(thrower(targets), targets).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    print(f"  that took {time.perf_counter() - start:.1f} s, with compilation")

    trained, hoops = thrower(hoops).detach().numpy(), hoops.numpy()
    before, after = mean_miss(untrained, hoops), mean_miss(trained, hoops)
    print(
        f"  it misses {trials} new hoops by {after * 1e3:.0f} mm, down from {before * 1e3:.0f} mm"
    )

    with figure("learned_throw", columns=2) as (left, right):
        left.semilogy(np.sqrt(losses), linewidth=0.8)
        left.set(xlabel="step", ylabel="root-mean-square miss (m)", title="Training")
        for launch, hoop in zip(trained[:5], hoops[:5], strict=True):
            (line,) = right.plot(*fly(launch).T, linewidth=1)
            right.plot(*hoop, "o", color=line.get_color(), fillstyle="none", markersize=9)
        right.set(xlabel="distance (m)", ylabel="height (m)", title="Throws at new hoops")
    return after


if __name__ == "__main__":
    main()
