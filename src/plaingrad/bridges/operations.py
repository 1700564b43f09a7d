"""A user's function as an operation on a list of arrays, whose derivatives and batches are
operations too. A framework then needs one rule of each kind, and gets every order and nesting.

The functions that are built here are compiled along with the user's. Their options are booleans,
which the compiler always takes as known.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

import plaingrad as pg

if TYPE_CHECKING:
    from plaingrad.bridges.calls import Call

Mode = Literal["auto", "native", "eager"]
Function = Callable[..., Any]
Mask = tuple[bool, ...]
Arrays = Sequence[np.ndarray[Any, Any]]
TRIALS = 6  # of a function whose value in a derivative is not the value that it had before


@dataclass(frozen=True, eq=False)
class Operation:
    """The call itself. Each batch has a flag for each operand, the outermost batch first. An
    operand has a leading axis for each of its flags that is set, and a result has all of them."""

    call: Call
    batches: tuple[Mask, ...] = field(default=(), kw_only=True)
    taped: Mask = field(default=(), kw_only=True)  # the operands for which a run keeps a pullback

    def __repr__(self) -> str:
        return self.call.bridge.name

    def mapped(self, batch: Mask) -> Self:
        return replace(self, batches=(batch, *self.batches))

    @cached_property
    def function(self) -> Function:
        """From the operands to the results. It is to be had once a run has shown those."""
        return self.call.listing(self._batched(self.call.function))

    def _batched(self, function: Function) -> Function:
        for batch in reversed(self.batches):
            function = _mapping(function, batch)
        return function

    def run(self, operands: Arrays) -> Arrays:
        return self.run_and_keep(operands)[0]

    def run_and_keep(self, operands: Arrays) -> tuple[Arrays, Function | None]:
        """The results, and perhaps a function from their cotangents to those of the `taped`."""
        function, mode = self._batched(self.call.function), self.call.bridge.mode
        if not any(self.taped):
            return self.call.results_in(isolated(function, operands, mode)), None
        of_taped = wrapping(function, _partial(function, operands, self.taped))
        found, pullback = pg.vjp(of_taped, *compress(operands, self.taped), mode=mode)
        return self.call.results_in(found), lambda seeds: pullback(self.call.as_result(seeds))


@dataclass(frozen=True, eq=False, repr=False)
class Derivative(Operation):
    """Its operands are the parent's, then the results that the parent gave, then the seeds.

    Forward, it takes tangents of the `moving` operands to those of the `moved` results. In reverse,
    it takes cotangents the other way, by plaingrad's convention for complex numbers.
    """

    parent: Operation
    moving: Mask
    moved: Mask
    is_reverse: bool

    @property
    def first_seed(self) -> int:
        return len(self.moving) + len(self.moved)

    @cached_property
    def function(self) -> Function:
        with_values = self._with_values
        return wrapping(with_values, lambda *operands: with_values(*operands)[1])

    @cached_property
    def _with_values(self) -> Function:
        parent = self.parent.function
        return self._batched(_sweeping(parent, self.moving, self.moved, self.is_reverse))

    def run_and_keep(self, operands: Arrays) -> tuple[Arrays, None]:
        values, slopes = self._evaluate(operands)
        count = len(self.moving)
        earlier = [self._aligned(operands[k], k) for k in range(count, self.first_seed)]
        if not _agree(values, earlier) and not self._repeats(operands, values, earlier):
            raise pg.NotDifferentiableError(
                f"this derivative has to run {self!r} again, and it then gives another result",
                "If it draws random numbers, pass it the draws, or an integer seed for "
                "np.random.default_rng. If it reads an array or a setting that has since changed, "
                "pass it a copy.",
            )
        return slopes, None

    def _evaluate(self, operands: Arrays) -> list[Arrays]:
        found = isolated(self._with_values, operands, self.call.bridge.mode)
        return [[np.asarray(x) for x in part] for part in found]

    def _aligned(self, array: Any, position: int) -> Any:
        """With an axis of length 1 for each batch that the operand at `position` is not in."""
        return np.expand_dims(array, [k for k, x in enumerate(self.batches) if not x[position]])

    def _repeats(self, operands: Arrays, values: Arrays, earlier: Arrays) -> bool:
        """Two compiled versions may add in different orders, and chaos or cancellation can make
        much of that. But then each of them still agrees with itself."""
        parent, count, bridge = self.parent, len(self.moving), self.call.bridge
        for batch in reversed(self.batches):
            parent = parent.mapped(batch[:count]) if any(batch[:count]) else parent
        absent = [k for k, batch in enumerate(self.batches) if not any(batch[:count])]

        def parent_repeats() -> bool:
            again = [np.expand_dims(x, absent) for x in parent.run(operands[:count])]
            return _agree(again, earlier, digits=0.5)

        if bridge.has_passed_trials:
            return parent_repeats()
        # A function that only tosses a coin would pass one trial too often.
        bridge.has_passed_trials = all(
            parent_repeats() and _agree(self._evaluate(operands)[0], values) for _ in range(TRIALS)
        )
        return bridge.has_passed_trials


def _agree(arrays: Arrays, others: Arrays, digits: float = 0.75) -> bool:
    """To that share of the digits of their largest entries. `others` may be broadcast."""
    return len(arrays) == len(others) and all(
        _is_close(x, y, digits) for x, y in zip(arrays, others, strict=True)
    )


def _is_close(x: Any, y: Any, digits: float) -> bool:
    if x.ndim != y.ndim or any(m not in (1, n) for n, m in zip(x.shape, y.shape, strict=True)):
        return False
    if (is_same := bool((x == y).all())) or y.dtype.kind not in "fc":
        return is_same
    with np.errstate(all="ignore"):
        size, precision = np.abs(y[np.isfinite(y)]).max(initial=0), np.finfo(y.dtype).eps
        return np.allclose(x.astype(y.dtype), y, 0, size * precision**digits, equal_nan=True)


def wrapping(inner: Function, outer: Function) -> Function:
    """The compiler keeps its versions by a function's code and by what that wraps. So this gives
    each of the user's functions versions of its own."""
    outer.__wrapped__ = inner  # type: ignore[attr-defined]
    return outer


def isolated(function: Function, operands: Sequence[Any], mode: Mode) -> Any:
    """Calls it as a derivative would: its writes are undone, and its results are new arrays."""
    beside_zero = wrapping(function, lambda zero, *operands: (zero, function(*operands)))
    return pg.grad(beside_zero, has_aux=True, mode=mode)(0.0, *operands)[1]


def spread(items: Iterable[Any], mask: Mask, others: Sequence[Any] = ()) -> list[Any]:
    """The items where the mask is set, and elsewhere what `others` has, or None."""
    remaining = list(items)
    return [
        remaining.pop(0) if is_set else others[k] if others else None
        for k, is_set in enumerate(mask)
    ]


def _chosen(items: Sequence[Any], mask: Mask) -> list[Any]:
    return [items[k] for k, is_set in enumerate(mask) if is_set]


def _partial(function: Function, operands: Sequence[Any], moving: Mask) -> Function:
    others = [None if is_set else operands[k] for k, is_set in enumerate(moving)]
    return lambda *own: function(*spread(own, moving, others))


def _sweeping(function: Function, moving: Mask, moved: Mask, is_reverse: bool) -> Function:
    def sweep(*operands: Any) -> Any:
        of_moving = _partial(function, operands, moving)
        primals, seeds = _chosen(operands, moving), operands[len(moving) + len(moved) :]
        if is_reverse:
            values, pullback = pg.vjp(of_moving, *primals)
            return values, pullback(spread(seeds, moved))
        values, tangents = pg.jvp(of_moving, primals, seeds)
        # A path that returns the integer 0 in place of a float has no tangent.
        pairs = _chosen(list(zip(values, tangents, strict=True)), moved)
        return values, [np.zeros(np.shape(x)) if slope is None else slope for x, slope in pairs]

    return wrapping(function, sweep)


def _mapping(function: Function, batch: Mask) -> Function:
    def one(*operands: Any) -> Any:
        # As a derivative, so that no member of the batch sees what another one has written.
        return pg.vjp(lambda: function(*operands))[0]

    def each(*operands: Any) -> Any:
        return pg.vmap(one, tuple([0 if is_set else None for is_set in batch]))(*operands)

    return wrapping(function, each)
