"""Learning rates. A schedule is any function of the number of steps that have been taken."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from plaingrad.transforms.markers import no_derivative

Rate = float | Callable[[int], float]


def rate_at(lr: Rate, step: int) -> float:
    return lr(step) if callable(lr) else lr


def require_within(name: str, number: float, least: float = 0, below: float = math.inf) -> None:
    if not least <= number < below:
        limit = "finite" if below == math.inf else f"less than {below}"
        raise ValueError(f"{name} must be at least {least} and {limit}, not {number}")


@dataclass(frozen=True)
class Constant:
    """`lr` at every step, as the number itself gives."""

    lr: float = no_derivative()

    def __post_init__(self) -> None:
        require_within("lr", self.lr)

    def __call__(self, step: int) -> float:
        return self.lr


@dataclass(frozen=True)
class StepDecay:
    """`lr`, multiplied by `gamma` after each `step_size` steps. It is PyTorch's `StepLR`."""

    lr: float = no_derivative()
    step_size: int = no_derivative()
    gamma: float = no_derivative(default=0.1)

    def __post_init__(self) -> None:
        require_within("lr", self.lr)
        require_within("step_size", self.step_size, 1)
        require_within("gamma", self.gamma)

    def __call__(self, step: int) -> float:
        return self.lr * math.pow(self.gamma, step // self.step_size)


@dataclass(frozen=True)
class ExponentialDecay:
    """`lr * gamma ** step`. It is PyTorch's `ExponentialLR`."""

    lr: float = no_derivative()
    gamma: float = no_derivative()

    def __post_init__(self) -> None:
        require_within("lr", self.lr)
        require_within("gamma", self.gamma)

    def __call__(self, step: int) -> float:
        return self.lr * math.pow(self.gamma, step)


@dataclass(frozen=True)
class CosineDecay:
    """Half a cosine from `lr` down to `final` in `steps` steps, and `final` from then on.

    Up to there it is PyTorch's `CosineAnnealingLR`.
    """

    lr: float = no_derivative()
    steps: int = no_derivative()
    final: float = no_derivative(default=0.0)

    def __post_init__(self) -> None:
        require_within("lr", self.lr)
        require_within("steps", self.steps, 1)
        require_within("final", self.final)

    def __call__(self, step: int) -> float:
        share = (1 + math.cos(math.pi * min(step, self.steps) / self.steps)) / 2
        return self.final + (self.lr - self.final) * share


@dataclass(frozen=True)
class Warmup:
    """A straight rise for `steps` steps, and then `lr`: a number, or a schedule from its start.

    Step `k` of the rise has `(k + 1) / (steps + 1)` of the rate that follows it.
    """

    lr: Rate = no_derivative()
    steps: int = no_derivative()

    def __post_init__(self) -> None:
        require_within("lr", rate_at(self.lr, 0))
        require_within("steps", self.steps)

    def __call__(self, step: int) -> float:
        share = min((step + 1) / (self.steps + 1), 1.0)
        return share * rate_at(self.lr, max(step - self.steps, 0))
