"""SGD, Adam and AdamW.

A step is one compiled call for the whole nest, whose guards stand in for the checks. For a nest of
many leaves that would take long to compile, so Python goes through it, and the leaves share code.
Either way only compiled code touches the leaves, wherever they live.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from plaingrad.nests import opened
from plaingrad.optim.leaves import like, on_reals, parts_of
from plaingrad.optim.schedules import Rate, rate_at, require_within
from plaingrad.transforms.jit import jit
from plaingrad.transforms.markers import no_derivative

Model = TypeVar("Model")
State = dict[str, dict[str, Any]]
MOST_LEAVES_AT_ONCE = 24


@dataclass(eq=False)
class _Optimiser:
    lr: Rate = no_derivative(default=1e-3)
    # Counts are arrays, which code that is compiled around `step` never takes for constants.
    count: Any = field(default_factory=lambda: np.zeros((), np.int64), kw_only=True, repr=False)
    state: State = field(default_factory=dict, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.lr, int | float | np.number) and not _is_schedule(self.lr):
            raise TypeError(
                f"lr must be a number or a schedule, not {type(self.lr).__name__}. The model goes "
                "to each step: model = optimiser.step(model, gradient)"
            )
        require_within("lr", rate_at(self.lr, 0))

    @property
    def rate(self) -> float:
        """The learning rate of the next step."""
        return float(rate_at(self.lr, int(self.count)))

    def init(self, model: Any) -> Self:
        """Starts afresh, with a state of zeros that fits `model`, and gives the optimiser itself.

        The first step does that too. Call it to make an optimiser that `nn.load` can fill.
        """
        self.count, self.state = np.zeros((), np.int64), _zeros(model, self._moments())
        return self

    def step(self, model: Model, gradient: Any) -> Model:
        """A new model, one step on. Of the three, only the optimiser is changed.

        `model` is any nest that `grad` takes, and `gradient` has its structure. A leaf whose
        gradient is None stays as it is. After an error the optimiser is as it was.
        """
        state, rate = self.state or _zeros(model, self._moments()), self.rate
        require_within("the learning rate", rate)
        stepped = _stepped_at_once if len(state) <= MOST_LEAVES_AT_ONCE else _Optimiser._stepped
        model, state = stepped(self, model, gradient, state, rate)
        self.count, self.state = np.asarray(self.count + 1), state
        return model

    def _stepped(self, model: Any, gradient: Any, old: State, rate: float) -> tuple[Any, State]:
        leaves, slopes, with_leaves = opened(model, gradient, "gradient")
        if not leaves:
            raise TypeError("the model has no floats to optimise")
        if list(old) != list(leaves) and (unlike := set(old) ^ set(leaves)):
            raise ValueError(_another_model(f"only one of them has {_named(min(unlike))}"))
        state, moved = {}, []
        for (key, leaf), slope in zip(leaves.items(), slopes, strict=True):
            new, state[key] = (
                (leaf, old[key]) if slope is None else self._step(key, leaf, slope, old[key], rate)
            )
            moved.append(new)
        return with_leaves(moved), state

    def _step(self, key: str, leaf: Any, slope: Any, state: dict[str, Any], rate: float) -> Any:
        x, first = _with_dtype(leaf), state.get(self._moments()[0])
        _require_fit(key, x, _with_dtype(slope))
        if first is not None and first.shape != x.shape:
            shapes = f"had the shape {first.shape} and now has {x.shape}"
            raise ValueError(_another_model(f"{_named(key)} {shapes}"))
        return self._moved(leaf, slope, state, rate)

    @jit
    def _moved(self, leaf: Any, slope: Any, state: dict[str, Any], rate: float) -> Any:
        x, slope, names = np.asarray(leaf), np.asarray(slope), self._moments()
        moments = [state[name] if name in state else np.zeros_like(x) for name in names]
        step = int(state["step"]) + 1
        x, *moments = on_reals(lambda *xs: self._update(rate, step, *xs), [x, *moments, slope])
        return like(leaf, x), {"step": np.array(step), **dict(zip(names, moments, strict=True))}

    def _moments(self) -> tuple[str, ...]:
        """The names of the arrays that it keeps for each leaf."""
        raise NotImplementedError

    def _update(self, rate: float, step: int, *vectors: Any) -> Any:
        """From a leaf, its moments and its gradient, the new leaf and moments."""
        raise NotImplementedError


_stepped_at_once = jit(_Optimiser._stepped)


def _zeros(model: Any, moments: tuple[str, ...]) -> State:
    return {key: _zeros_for(leaf, moments) for key, leaf in opened(model)[0].items()}


@jit
def _zeros_for(leaf: Any, moments: tuple[str, ...]) -> dict[str, Any]:
    return {"step": np.zeros((), np.int64)} | {name: np.zeros_like(leaf) for name in moments}


def _with_dtype(leaf: Any) -> Any:
    return leaf if hasattr(leaf, "dtype") else np.asarray(leaf)


def _is_schedule(thing: Any) -> bool:
    """A model can be called too, but it holds arrays."""
    return callable(thing) and not any(np.ndim(x) > 1 for x in opened(thing)[0].values())


def _named(key: str) -> str:
    return key or "the parameter"


def _another_model(difference: str) -> str:
    return (
        f"this is not the model that the optimiser has been stepping: {difference}. Give each "
        "model an optimiser of its own, or start afresh with optimiser.init(model)."
    )


def _require_fit(key: str, x: Any, slope: Any) -> None:
    if slope.dtype != x.dtype:
        kinds = {"f": "fiu", "c": "cfiu"}.get(x.dtype.kind, "")
        if slope.dtype.kind not in kinds and not _has_the_fields(slope, x):
            raise TypeError(f"{_named(key)} holds {x.dtype}, and its gradient holds {slope.dtype}")
    if slope.shape != x.shape:
        raise ValueError(
            f"{_named(key)} has the shape {x.shape}, and its gradient has {slope.shape}"
        )


def _has_the_fields(slope: Any, x: Any) -> bool:
    if x.dtype.names is None or slope.dtype.names != x.dtype.names:
        return False
    return [part.shape for part in parts_of(slope)] == [part.shape for part in parts_of(x)]


@dataclass(eq=False)
class SGD(_Optimiser):
    """Gradient descent, with optional momentum. `lr` is a number or a schedule.

    Each step adds `weight_decay * x` to the gradient `g`, sets
    `velocity = momentum * velocity + (1 - dampening) * g`, and subtracts `lr * velocity`. With
    `nesterov`, it subtracts `lr * (g + momentum * velocity)`. The first velocity is `g`.
    """

    momentum: float = no_derivative(default=0.0)
    dampening: float = no_derivative(default=0.0)
    weight_decay: float = no_derivative(default=0.0)
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("momentum", self.momentum)
        require_within("dampening", self.dampening)
        require_within("weight_decay", self.weight_decay)
        if self.nesterov and (self.momentum == 0 or self.dampening != 0):
            raise ValueError("nesterov needs a momentum, and no dampening")

    def _moments(self) -> tuple[str, ...]:
        return ("momentum_buffer",)

    def _update(self, rate: float, step: int, *vectors: Any) -> Any:
        share = 1.0 if step == 1 or self.momentum == 0 else 1.0 - float(self.dampening)
        momentum, decay = float(self.momentum), float(self.weight_decay)
        x, velocity, slope = vectors
        return _sgd(x, velocity, slope, rate, momentum, share, decay, bool(self.nesterov))


def _sgd(
    x: Any,
    velocity: Any,
    slope: Any,
    rate: float,
    momentum: float,
    share: float,
    decay: float,
    nesterov: bool,
) -> Any:
    slope = slope + _scaled(x, decay)
    velocity = _scaled(velocity, momentum) + share * slope
    return x - rate * (slope + momentum * velocity if nesterov else velocity), velocity


def _scaled(x: Any, factor: float) -> Any:
    """An option that is off does nothing, even to an infinity."""
    return factor * np.where((factor == 0) & ~np.isfinite(x), 0, x)


@dataclass(eq=False)
class Adam(_Optimiser):
    """Kingma and Ba's method. `lr` is a number or a schedule.

    `betas` are the decay rates of the means of the gradient and of its square, and `eps` is added
    to the root of the second. `weight_decay * x` is added to the gradient. The two parts of a
    complex number are two parameters.
    """

    betas: tuple[float, float] = no_derivative(default=(0.9, 0.999))
    eps: float = no_derivative(default=1e-8)
    weight_decay: float = no_derivative(default=0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.betas) != (2,):
            raise TypeError(f"betas must be a pair of numbers, not {self.betas}")
        for beta in self.betas:
            require_within("each of betas", beta, 0, 1)
        require_within("eps", self.eps)
        require_within("weight_decay", self.weight_decay)

    def _moments(self) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"

    def _decays(self, rate: float) -> tuple[float, float]:
        """The share of a parameter that is added to its gradient, and the share that is kept."""
        return float(self.weight_decay), 1.0

    def _update(self, rate: float, step: int, *vectors: Any) -> Any:
        first, second = float(self.betas[0]), float(self.betas[1])
        # These make up for the averages' start at zero.
        size, unbias = rate / (1 - first**step), 1 / math.sqrt(1 - second**step)
        (x, mean, square, slope), eps = vectors, float(self.eps)
        return _adam(x, mean, square, slope, first, second, size, unbias, eps, *self._decays(rate))


@dataclass(eq=False)
class AdamW(Adam):
    """`Adam` whose weight decay is apart from the gradient: each step first multiplies the
    parameters by `1 - lr * weight_decay`."""

    weight_decay: float = no_derivative(default=1e-2)

    def _decays(self, rate: float) -> tuple[float, float]:
        return 0.0, 1 - rate * float(self.weight_decay)


def _adam(
    x: Any,
    mean: Any,
    square: Any,
    slope: Any,
    first: float,
    second: float,
    size: float,
    unbias: float,
    eps: float,
    decay: float,
    kept: float,
) -> Any:
    slope = slope + _scaled(x, decay)
    mean = first * mean + (1 - first) * slope
    square = second * square + (1 - second) * slope * slope
    return kept * x - size * mean / (np.sqrt(square) * unbias + eps), mean, square
