"""The Python language as numerical people write it: control flow, containers, classes, closures."""

import functools
import heapq
import itertools
import math
import operator
from collections import namedtuple
from enum import Enum
from math import cos, exp, pi, sqrt

import numpy as np
from numpy import array, dot, sin, zeros

from acceptance.cases import case


def vector(n):
    return lambda r: (r.normal(size=n),)


def any_length(r):
    return (r.normal(size=r.integers(4, 9)),)


# Control flow that depends on the data.


@case(lambda r: (r.normal(size=8), r.uniform(0.5, 6)), wrt=(0, 1))
def while_with_break_continue_and_else(x, budget):
    spent, i = 0.0, -1
    while i < len(x) - 1:
        i += 1
        if x[i] < -0.5:
            continue
        spent += x[i] ** 2
        if spent > budget:
            left = (budget - spent) * x[i]
            break
    else:
        left = math.log1p(budget - spent)
    return spent + left


@case(lambda r: (r.normal(size=(3, 4)), r.uniform(0.5, 2.5)), wrt=(0, 1))
def early_return_from_nested_loops(table, level):
    seen = 1.0
    for i in range(table.shape[0]):
        for j in range(table.shape[1]):
            if table[i, j] > level:
                return seen * (table[i, j] - level) + i
            seen *= 1 + 0.1 * table[i, j]
    return -seen * level


def adaptive_simpson(f, a, b, tolerance):
    middle = (a + b) / 2
    coarse = (b - a) * f(middle)
    fine = (b - a) * (f(a) + 4 * f(middle) + f(b)) / 6
    if abs(fine - coarse) < tolerance:
        return fine
    return adaptive_simpson(f, a, middle, tolerance / 2) + adaptive_simpson(
        f, middle, b, tolerance / 2
    )


@case(lambda r: (r.uniform(1, 4), r.uniform(1, 2)), wrt=(0, 1))
def recursion_to_a_run_time_depth(sharpness, end):
    return adaptive_simpson(lambda t: 1 / (1 + sharpness * t * t), 0.0, end, 3e-3)


@case(lambda r: (r.normal(size=7),))
def conditional_expression_and_short_circuit(x):
    total, i = 0.0, 0
    while i < len(x) and x[i] < 1.5:
        total += math.log(x[i]) if x[i] > 0 else x[i] ** 3
        if i == 0 or not -0.5 < x[i - 1] <= 0.5:
            total += x[i] > 0 and math.sqrt(x[i])
        i += 1
    return total + (max(x[0], 0.0) or x[1]) * x[2]


class Shape(Enum):
    DISC = 1
    BOX = 2


@case(lambda r: (r.uniform(1, 2, 3), ["sum", "max", "rms"][r.integers(3)]))
def match_on_patterns_enums_and_strings(size, how):
    areas = []
    for item in [
        (Shape.DISC, size[0]),
        (Shape.BOX, size[1], size[2]),
        (Shape.BOX, size[2], size[0]),
    ]:
        match item:
            case (Shape.DISC, radius):
                areas.append(pi * radius**2)
            case (Shape.BOX, width, height) if width > height:
                areas.append(width * height)
            case (_, *sides):
                areas.append(sum(sides))
    match how:
        case "sum" | "total":
            return sum(areas)
        case "max":
            return max(areas)
        case _:
            return sqrt(sum(area**2 for area in areas) / len(areas))


@case(lambda r: (r.uniform(0.1, 1, 5), None if r.random() < 0.5 else r.uniform(1, 2, 5)))
def assert_and_raise_on_bad_input(p, weights):
    p = np.asarray(p, dtype=float)
    assert p.ndim == 1, "need a vector"
    if not np.all(np.isfinite(p)) or (p <= 0).any():
        raise ValueError(f"probabilities must be positive, the least is {p.min():.3g}")
    if weights is None:
        weights = np.ones_like(p)
    elif not isinstance(weights, np.ndarray) or weights.shape != p.shape:
        raise TypeError("weights must be an array like p")
    p = p / p.sum()
    return float(-np.sum(weights * p * np.log(p)))


# Variables whose type or identity changes.


@case(any_length)
def int_zero_becomes_float_then_complex(x):
    total = 0
    for k in range(len(x)):
        total += x[k] ** 2
        if k >= 2:
            total = total * complex(cos(x[k]), 0.5) + 1j * x[k - 1]
    return abs(total) + total.imag


@case(lambda r: (r.normal(size=(r.integers(2, 5), 3)),))
def scalar_becomes_an_array_and_none_a_value(rows):
    mean, previous, travelled = 0, None, 0
    for row in rows:
        mean += row / len(rows)
        if previous is not None:
            travelled = travelled + np.abs(row - previous)
        previous = row
    return np.dot(mean, travelled)


@case(any_length)
def running_total_kept_in_a_list(x):
    total, totals = 0.0, []
    for value in x:
        total += value  # a scalar: this makes a new one, and those in the list stay as they were
        totals.append(total)
    return sum(t * t for t in totals)


@case(lambda r: (r.normal(size=6), r.uniform(0.1, 0.4), int(r.integers(3, 7))), wrt=(0, 1))
def swap_of_two_buffers(start, rate, steps):
    old, new = start.copy(), np.zeros_like(start)
    first = old
    for _ in range(steps):
        for i in range(1, len(old) - 1):
            new[i] = old[i] + rate * (old[i - 1] - 2 * old[i] + old[i + 1]) - 0.05 * old[i] ** 3
        old, new = new, old
    return np.sum(old**2) + first[2]


# Containers and iteration.


@case(lambda r: (r.normal(size=(4, 3)),))
def comprehensions_of_every_kind(m):
    gram = [[sum(a * b for a, b in zip(u, v)) for v in m] for u in m]
    norms = {f"row{i}": gram[i][i] ** 0.5 for i in range(len(m))}
    kept = [half for row in gram for g in row if (half := g / 2) > 0]
    sizes = {len(row) for row in gram}
    return sum(kept) / max(sizes) + norms["row1"] * min(norms.values())


@case(lambda r: (r.normal(size=5), r.normal(size=(5, 2))), wrt=(0, 1))
def zip_enumerate_reversed_and_unpacking(weights, points):
    first, *middle, last = weights
    total = first * last
    for k, (w, (x, y)) in enumerate(zip(reversed(middle), points[1:]), start=1):
        total += w * math.atan2(y, x) / k
    xs, ys = zip(*points)
    return total + sorted(xs, key=abs)[0] * max(ys)


@case(lambda r: (r.uniform(2, 6), r.uniform(0.5, 0.8)), wrt=(0, 1))
def list_append_in_a_run_time_loop(height, restitution):
    bounces = [[height, 0.0]]
    while bounces[-1][0] > 0.3:
        h, t = bounces[-1]
        bounces.append([h * restitution**2, t + 2 * sqrt(2 * h / 9.81)])
    last = bounces.pop()
    table = np.array(bounces)
    return table[:, 0] @ table[:, 1] + last[1] / len(bounces)


Orbit = namedtuple("Orbit", "radius phase turns")


@case(lambda r: (Orbit(r.uniform(1, 2), r.normal(size=3), 3),))
def namedtuple_in_and_rebuilt_in_a_loop(orbit):
    for _ in range(orbit.turns):
        orbit = orbit._replace(phase=orbit.phase + orbit.radius**-1.5, radius=0.9 * orbit.radius)
    radius, phase, _ = orbit
    return radius * np.cos(phase).sum() + Orbit(phase[0], phase, 0)[0]


def nested_parameters(r):
    layers = [{"w": r.normal(size=(3, 3)), "b": r.normal(size=3)} for _ in range(2)]
    return {
        "layers": layers,
        "gain": r.uniform(1, 2),
        "unused": r.normal(size=2),
        "name": "net",
    }, r.normal(size=3)


@case(nested_parameters)
def dict_of_parameters(params, x):
    settings = {"decay": 0.1, "gain": 1.0, **params}
    penalty = 0.0
    for layer in params["layers"]:
        x = np.tanh(layer["w"] @ x + layer["b"]) * params.get("gain", 1.0)
        penalty += sum(np.sum(value**2) for key, value in layer.items() if key != "b")
    if "offset" in params:
        x = x + params["offset"]
    return x.sum() * settings["gain"] + settings["decay"] * penalty


@case(lambda r: (r.normal(size=(4, 2)),))
def itertools_pairs_products_and_chains(points):
    energy = sum(1 / (0.1 + math.dist(p, q)) for p, q in itertools.combinations(points, 2))
    for i, j in itertools.product(range(4), range(2)):
        energy += 0.1 * (i - j) * points[i, j]
    running = itertools.accumulate(itertools.chain(points[:, 0], points[:, 1]))
    return energy + sum(a * b for a, b in itertools.pairwise(running))


# Functions as values.


@case(lambda r: (r.normal(size=5), r.uniform(0.2, 0.8)), wrt=(0, 1))
def closures_with_nonlocal_and_late_binding(x, memory):
    def smoother(level):
        def update(sample):
            nonlocal level
            level = memory * level + (1 - memory) * sample
            return level

        return update

    fast, slow = smoother(0.0), smoother(x[0])
    late = [lambda: x[k] for k in range(3)]
    early = [lambda k=k: x[k] for k in range(3)]
    total = sum(fast(v) * slow(v * v) for v in x)
    return total + late[0]() * early[0]()


def blend(first, *others, power=2, scale=1.0, **extra):
    total = first**power
    for other in others:
        total = total + scale * other**power
    return total + extra.get("shift", 0.0)


@case(vector(5))
def star_arguments_and_keyword_defaults(x):
    options = {"scale": x[4], "shift": x[3]}
    return blend(x[0]) * blend(*x[:3], power=3) + blend(x[1], x[2], **options)


@case(vector(5))
def functools_partial_reduce_and_map(x):
    cubic = functools.partial(blend, power=3, shift=x[0])
    horner = functools.reduce(lambda value, c: value * x[1] + c, x[2:], 0.0)
    product = functools.reduce(operator.mul, map(cubic, x[1:]))
    return horner + product + sum(filter(lambda v: v > 0, x))


def scaled(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return factor * function(*args, **kwargs)

        return wrapper

    return decorate


@functools.lru_cache
def binomial(n, k):
    return 1 if k in (0, n) else binomial(n - 1, k - 1) + binomial(n - 1, k)


@case(lambda r: (r.normal(size=5), r.uniform(0.2, 0.8)), wrt=(0, 1))
@scaled(0.5)
def decorated_function_calling_a_cached_one(control, t):
    n = len(control) - 1
    return sum(binomial(n, k) * t**k * (1 - t) ** (n - k) * control[k] for k in range(n + 1))


def series_terms(x):
    term, k = 1.0, 0
    while abs(term) > 1e-14:
        yield term
        k += 1
        term *= x / k


def all_terms(xs):
    for x in xs:
        yield from series_terms(x)


@case(vector(3))
def generators_with_yield_from(x):
    return sum(term * term for term in all_terms(x))


# Classes.


class Vec:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vec(factor * self.x, factor * self.y)

    def __neg__(self):
        return -1.0 * self

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    @property
    def length(self):
        return (self @ self) ** 0.5

    @classmethod
    def polar(cls, radius, angle):
        return cls(radius * np.cos(angle), radius * np.sin(angle))


@case(lambda r: (r.uniform(1, 2, 3),))
def operator_overloading_and_properties(p):
    position, velocity = Vec.polar(p[0], p[1]), Vec(0.0, p[2])
    for _ in range(5):
        velocity += 0.1 * -position
        position += 0.1 * velocity
    return position.length + position @ velocity


class Spring:
    damping = 0.2

    def __init__(self, stiffness, position):
        self.stiffness, self.position, self.velocity = stiffness, position, 0.0

    def force(self):
        return -self.stiffness * self.position - self.damping * self.velocity

    def step(self, dt):
        self.velocity += dt * self.force()
        self.position += dt * self.velocity


class HardeningSpring(Spring):
    def force(self):
        return super().force() - self.position**3


@case(lambda r: ([Spring(*r.uniform(1, 2, 2)), HardeningSpring(*r.uniform(1, 2, 2))],))
def inheritance_and_attribute_mutation_in_a_loop(springs):
    for _ in range(6):
        for spring in springs:
            spring.step(0.1)
    return springs[0].position * springs[1].velocity


# Names from outside the function.

GRAVITY = 9.81
WEIGHTS = np.array([0.2, 0.3, 0.5])
UNITS = {"km": 1000.0, "m": 1.0}


@case(vector(3))
def global_constants_and_names_imported_bare(x):
    out = zeros(3)
    for i in range(3):
        out[i] = exp(-(x[i] ** 2)) * cos(pi * x[i]) / sqrt(GRAVITY)
    return dot(WEIGHTS, sin(out)) + dot(array([x[0], 1.0, x[1]]), x) / UNITS["km"]


@case(lambda r: (r.normal(size=3), r.uniform(0.5, 1), int(r.integers(100))), wrt=(0, 1))
def seeded_random_generator_inside(mean, spread, seed):
    rng = np.random.default_rng(seed)
    total = 0.0
    for _ in range(4):
        sample = mean + spread * rng.standard_normal(3)
        if rng.random() < 0.7:
            total += np.tanh(sample[rng.integers(3)] * sample).sum()
    return total + spread * mean[rng.permutation(3)][0]


# Beyond what a compiler need take whole. The gradient must be right all the same.


@case(vector(6), native=False)
def try_except_around_numeric_work(x):
    total = 0.0
    for value in x:
        try:
            total += value
            total += math.sqrt(value)
        except ValueError:
            total -= value**2
        finally:
            total *= 0.9
    return total


def integrating_controller(gain):
    stored, output = 0.0, 0.0
    while True:
        error = yield output
        stored += error
        output = gain * (error + 0.3 * stored)


@case(lambda r: (r.uniform(0.3, 0.9), r.normal()), wrt=(0, 1), native=False)
def generator_driven_by_send(gain, target):
    controller, state = integrating_controller(gain), 0.0
    next(controller)
    for _ in range(5):
        state += np.tanh(controller.send(target - state))
    return state


@case(lambda r: (r.uniform(1, 3, (5, 5)),), native=False)
def shortest_paths_by_heapq_and_run_time_keys(cost):
    settled, queue = {}, [(0.0, 0)]
    while queue:
        distance, node = heapq.heappop(queue)
        if node in settled:
            continue
        settled[node] = distance
        for other in (node + 1, node + 2):
            if other < len(cost):
                heapq.heappush(queue, (distance + cost[node, other] ** 2, other))
    return sum(settled.values())


@case(
    lambda r: (r.normal(size=3), ["a * sin(b) + c", "a / (1 + b * b) - c**3"][r.integers(2)]),
    native=False,
)
def formula_given_as_text_to_eval(x, formula):
    return eval(formula, {"sin": math.sin}, dict(zip("abc", x)))
