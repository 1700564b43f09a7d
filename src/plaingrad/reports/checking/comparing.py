"""Holds each entry of a gradient against differences.

Many entries are probed at once, along a random direction. A group that does not agree is halved,
so only a single entry is ever found wrong.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from plaingrad.reports.checking.differences import NOISIEST, SAFETY, Estimate, Line
from plaingrad.reports.checking.problems import NDArray, Part, Problem

Kind = Literal["wrong", "jump", "unresolved", "kink"]
FEW_IN_ALL, FEW_IN_LEAF = 100, 4  # entries that are probed one by one
BAND, BANDS = 100.0, 6  # a group holds entries whose influence is within this factor
NEAREST_FEATURE = 1e-3  # of an entry's size: a kink this near must not make it look wrong
MOST_SPLITS, MOST_FAULTS_IN_LEAF, MOST_FAULTS = 60, 5, 20


@dataclass(frozen=True)
class Finding:
    """An entry that does not simply agree. `slope` is that of the differences, within `error`. At a
    kink `sides` has the slopes to the left and right, and at a jump the changes of the value.

    It `is_tentative` if it is barely beyond that error, or if only long steps show it, which may
    have passed a kink that rounding hides.
    """

    kind: Kind
    name: str
    index: tuple[int, ...]
    gradient: float
    slope: float
    error: float
    sides: tuple[float, float] | None = None
    is_tentative: bool = False


@dataclass
class Comparison:
    findings: list[Finding] = field(default_factory=list)
    checked: int = 0
    coarse: int = 0  # of those, the entries whose slope is lost in the rounding of the value
    unchecked: int = 0
    is_informative: bool = False  # whether any probe could have failed

    @property
    def faults(self) -> list[Finding]:
        return [x for x in self.findings if x.kind != "kink" and not x.is_tentative]


class _Verdict(NamedTuple):
    kind: Kind | None
    estimate: Estimate = Estimate(math.nan, math.inf)
    sides: tuple[float, float] | None = None  # towards zero, and away
    is_usual_kink: bool = False  # whether the gradient is the slope of one side, or their mean
    is_tentative: bool = False


@dataclass
class Comparer:
    problem: Problem
    rtol: float
    atol: float
    seed: int

    def __post_init__(self) -> None:
        self._random, self._found = np.random.default_rng(self.seed), Comparison()
        parts = self.problem.point.parts
        self._is_small = sum(part.values.size for part in parts) <= FEW_IN_ALL
        # A gradient is rounded too, and an entry that should cancel keeps a trace of the largest.
        influences = [np.abs(part.slopes.ravel()) * _scales(part) for part in parts]
        self._trace = 16 * self.problem.epsilon * max(x.max(initial=0.0) for x in influences)

    def run(self) -> Comparison:
        for part in self.problem.point.parts:
            self._search(part)
        return self._found

    def _search(self, part: Part) -> None:
        found, scales = self._found, _scales(part)
        pending, splits, faults, has_kink = self._groups(part, scales)[::-1], 0, 0, False
        while pending and faults < MOST_FAULTS_IN_LEAF and len(found.faults) < MOST_FAULTS:
            places = pending.pop()
            direction = self._direction(part, places, scales)
            verdict = self._probe(part, places, direction)
            if verdict.kind is None or (places.size > 1 and verdict.is_usual_kink and has_kink):
                found.checked += places.size
            elif places.size == 1:
                found.checked += 1
                found.findings.append(_finding(part, int(places[0]), float(direction[0]), verdict))
                has_kink |= verdict.kind == "kink"
                faults += verdict.kind != "kink" and not verdict.is_tentative
            elif splits < MOST_SPLITS * (1 if faults or has_kink else 4):
                splits += 1
                pending += np.array_split(places, 2)[::-1]
            else:
                found.unchecked += places.size
        found.unchecked += sum(places.size for places in pending)

    def _groups(self, part: Part, scales: NDArray) -> list[NDArray]:
        """Entries of like influence, so that none hides behind another."""
        values, influence = part.values.ravel(), np.abs(part.slopes.ravel()) * scales
        places = np.flatnonzero(np.isfinite(values))
        if not places.size:
            return []
        values, influence = values[places], influence[places]
        if self._is_small or places.size <= FEW_IN_LEAF:
            keys = np.where(influence > 0, places, places.max() + 1 + (values == 0))
        else:
            bands = np.minimum(np.log(influence.max() / influence) // math.log(BAND), BANDS)
            keys = np.where(influence > 0, bands, BANDS + 1) * 2 + (values == 0)
        return [places[keys == key] for key in np.unique(keys)]

    def _direction(self, part: Part, places: NDArray, scales: NDArray) -> NDArray:
        """Away from zero, and with about the same share of the slope for each entry."""
        direction: NDArray = np.where(part.values.flat[places] < 0, -1, 1) * scales[places]
        if places.size == 1:
            return direction
        influence = np.abs(part.slopes.flat[places] * direction)
        if influence.min() > 0:
            direction *= np.maximum(influence.min() / influence, 1 / BAND)
        return direction * self._random.uniform(0.25, 1.0, places.size)

    def _probe(self, part: Part, places: NDArray, direction: NDArray) -> _Verdict:
        problem, values = self.problem, part.values.flat[places].astype(float)
        slopes = part.slopes.flat[places].astype(float)
        shares = slopes * direction
        claim, least = math.fsum(shares), float(np.abs(shares).min())
        # Both the value and the moved entries are rounded.
        moved = float(np.abs(slopes * values).max()) * math.sqrt(places.size)
        line = Line(
            lambda step: problem.moved(part, places, step * direction),
            problem.value,
            problem.epsilon,
            rounding=problem.epsilon * (abs(problem.value) + moved),
            unit=1 / max(float(np.abs(direction).max()), 1e-100),
            is_at_zero=not values.any(),
        )
        allowed = self.rtol * least + self.atol * float(np.abs(direction).min())
        verdict = _glanced(line, claim, allowed, least if places.size > 1 else None)
        verdict = verdict or _judged(line, claim, allowed, self._trace)
        slope, error, step, _ = verdict.estimate
        noise = max(SAFETY * line.rounding, error * step)
        if verdict.kind == "wrong" and abs(claim - slope) < max(noise / NEAREST_FEATURE, 4 * error):
            verdict = verdict._replace(is_tentative=True)
        is_nil = abs(claim) <= problem.epsilon * min(abs(problem.value) or 1.0, 1.0)
        if verdict.kind or is_nil or error <= 0.02 * max(abs(claim), line.swing):
            self._found.is_informative = True
        if not verdict.kind and least and error + self._trace > 0.005 * least:
            self._found.coarse += places.size
        return verdict


def _scales(part: Part) -> NDArray:
    """How far it is natural to move each entry. A zero goes by its neighbours."""
    sizes = np.abs(part.values.ravel()).astype(float)
    is_usual = np.isfinite(sizes) & (sizes > 0)
    return np.where(is_usual, sizes, np.median(sizes[is_usual]) if is_usual.any() else 1.0)


def _glanced(line: Line, claim: float, allowed: float, least: float | None) -> _Verdict | None:
    """A group, whose smallest share is `least`, is only being searched, and needs less care."""
    quick = line.glance()
    gap = abs(claim - quick.slope) - allowed
    enough = max(allowed, min(100 * allowed, 1e-3 * least)) if least else allowed
    if gap <= quick.error <= enough:
        return _Verdict(None, quick)
    return _Verdict("wrong", quick) if least and gap > 100 * quick.error > 0 else None


def _judged(line: Line, claim: float, allowed: float, trace: float) -> _Verdict:
    def fits(estimate: Estimate) -> bool:
        return abs(claim - estimate.slope) <= allowed + trace + estimate.error

    towards, away = (line.side(sign, allowed) for sign in (-1, 1))
    if towards.jump or away.jump:
        return _Verdict("jump", sides=(towards.jump, away.jump))
    if not (towards.regimes and away.regimes):  # at an edge, one side has to do
        smooth = towards.regimes or away.regimes
    else:
        pairs = [(a, b) for a in towards.regimes for b in away.regimes]
        smooth = [
            min(a, b, key=lambda x: x.error)
            for a, b in pairs
            if a.meets(b._replace(error=b.error + allowed))
        ]
        if not smooth:
            return _kink(towards.regimes[0], away.regimes[0], claim, allowed + trace)
        # The side towards zero cannot speak of steps that it does not take.
        smooth += [x for x in away.regimes if x.reach > 1 and x not in smooth and x.step > 0.02]
    if not smooth:
        # Terms that cancel exactly, as in sum(x - x.mean()), leave nothing but their rounding.
        noise = Estimate(0.0, NOISIEST * line.epsilon * max(1.0, 1 / line.unit))
        is_noise = max(line.swing, abs(claim)) <= noise.error
        return _Verdict(None, noise) if is_noise else _Verdict("unresolved")
    if match := next(filter(fits, smooth), None):
        return _Verdict(None, match)
    nearest = min(smooth, key=lambda x: abs(x.slope - claim))
    is_in_doubt = any(x.slope and fits(x) for x in (*towards.doubtful, *away.doubtful))
    return _Verdict("unresolved" if is_in_doubt else "wrong", nearest)


def _kink(towards: Estimate, away: Estimate, claim: float, allowed: float) -> _Verdict:
    """Any slope between the two will do."""
    sides = towards.slope, away.slope
    middle = Estimate(sum(sides) / 2, towards.error + away.error)
    slack = allowed + middle.error
    is_between = min(sides) - slack <= claim <= max(sides) + slack
    is_usual = any(abs(claim - x) <= slack for x in (*sides, middle.slope))
    return _Verdict("kink" if is_between else "wrong", middle, sides, is_usual)


def _finding(part: Part, place: int, direction: float, verdict: _Verdict) -> Finding:
    assert verdict.kind is not None
    sides = verdict.sides
    if sides:
        left, right = sides if direction > 0 else sides[::-1]
        sides = (left, right) if verdict.kind == "jump" else (left / direction, right / direction)
    slope, error = verdict.estimate.slope / direction, verdict.estimate.error / abs(direction)
    entry = part.name_of(place), part.index(place), float(part.slopes.flat[place])
    return Finding(verdict.kind, *entry, slope, error, sides, verdict.is_tentative)
