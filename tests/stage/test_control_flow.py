"""Branches and loops on run-time values mean what they mean in Python."""

import collections
import copy
import dataclasses
import enum
import functools
import itertools
import math

import numpy as np
import pytest
from support.agreement import assert_agrees, forget_compiled_code, vectors

import plaingrad as pg

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def returns_from_every_depth(x):
    if x[0] > 0.5:
        return x[0] ** 2
    for i in range(len(x)):
        for j in range(i):
            if x[i] * x[j] < -0.6:
                return x[i] * np.sin(x[j])
        if x[i] > 1.2:
            break
    else:
        return x.sum() ** 2
    return x[i] ** 3


@program
def continue_and_break_in_nested_loops(x):
    total = 0
    for i, a in enumerate(x):
        if a < -1:
            continue
        for b in x[i:]:
            if b > 1:
                break
            if b < 0:
                continue
            total += a * b
        else:
            total *= 0.9
            continue
        total += a
    return total


@program
def break_in_the_else_of_an_inner_loop(x):
    total = x[0]
    for a in x:
        for b in x:
            if b > a + 0.5:
                break
        else:
            total *= a
            break
        total += a * b
    return total


@program
def none_until_something_is_found(x):
    best, where = None, None
    for i, value in enumerate(x):
        if value > -5 and (best is None or value**2 < best):
            best, where = value**2, i
    return x[0] if best is None else best * x[where - 1]


@program
def variable_first_bound_inside_the_loop(x):
    for value in x:
        if value > -5:
            last = np.array([value, value**2])
    return last.prod()


@program
def zero_becomes_an_array(x):
    total = 0
    for k in range(len(x) - 1):
        total = total + x[k : k + 2] * k
    return np.sum(total**2)


@program
def array_shrinks_from_trip_to_trip(x):
    while len(x) > 1:
        x = np.tanh(x[1:] + 0.5 * x[:-1])
    return x[0]


@program
def walrus_and_chained_comparison(x):
    i = total = 0
    while i < len(x) and -2 < (value := x[i]) < 1.5:
        total, i = total + value * i, i + 1
    return total + x[0]


@program
def tuples_are_carried(x):
    state = (0.0, (1.0, x[0]))
    for value in x:
        total, (a, b) = state
        state = (total + a * b, (b, np.sin(a + value)) if value > 0 else (a, b))
    return state[0]


@program
def alias_survives_a_loop_that_rebinds(x):
    current = first = x[:3].copy()
    for value in x:
        current[0] += value**2
        if value > 0.3:
            current = current * 2
    return (first * current).sum()


@program
def two_names_for_one_carried_array(x):
    a = b = x[:2] * 1.0
    for value in x:
        a[0] += value
        a = b = a * b[::-1] * 0.1 + 1
    return a[0] + 2 * b[1]


@program
def dict_and_list_updated_in_a_loop(x):
    sums, pair = {"up": 0.0, "down": 1.0}, [0.0, 0.0]
    for i, value in enumerate(x):
        if value > 0:
            sums["up"] += value**2
        else:
            sums["down"] *= value
        pair[i % 2] += value * sums["up"]
    return sums["down"] + pair[0] * pair[1]


@program
def run_time_choice_among_arrays(x):
    parts = [x[:2], x[1:3] ** 2, np.ones(2)]
    return sum(parts[int(abs(value) * 7) % 3] @ x[2:4] for value in x)


def squares(x):
    for value in x:
        if value > 1.3:
            return
        yield value**2


@program
def generator_stops_when_its_consumer_does(x):
    total = x[0]
    for k, square in enumerate(squares(x)):
        total += k * square
        if total > 2:
            break
    return total + any(value > 1 for value in x) + next((v for v in x if v < -0.5), 0.0)


@program
def builtins_over_run_time_values(x):
    nearest = min(range(len(x)), key=lambda i: abs(x[i] - 0.3))
    return max(x) * x[nearest] + math.prod(map(math.cos, x)) + sum(filter(lambda v: v > 0, x))


@program
def endless_iterators(x):
    halvings = itertools.takewhile(lambda k: abs(x[0]) / 2**k > 0.01, itertools.count())
    steps = itertools.islice(itertools.pairwise(itertools.accumulate(x)), 1, None, 2)
    return sum(x[1] ** 2 / (1 + k) for k in halvings) + sum(a * b for a, b in steps)


@program
def list_grows_in_a_branch(x):
    kept = [0]
    for value in x:
        if value > 0:
            kept.append(value * kept[-1] + value)
    kept[0] = x[0]
    return np.sum(np.array(kept) ** 2) + sum(kept[1:]) / len(kept) + kept.pop()


@program
def list_of_arrays_grows_in_a_loop(x):
    state, path = x[:3].copy(), []
    for _ in range(40):
        state += 0.1 * np.sin(state[::-1])
        path.append(state.copy())
    return np.array(path)[::7].std() + path[20] @ path[-1]


@program
def comprehension_of_pairs(x):
    pairs = [(a, a * b) for a in x for b in x if a > b]
    return sum(p * q for p, q in pairs) + np.mean(pairs)


@program
def match_statement(x):
    total = 0.0
    for i, value in enumerate(x):
        match (i % 3, value):
            case (0, v) if v > 0:
                total += v**2
            case (1 | 2, v):
                total = total * 0.5 + np.sin(v)
    return total


@dataclasses.dataclass
class Particle:
    pos: np.ndarray
    m: float


@program
def function_chosen_at_run_time(x):
    s = 0
    for v in x:
        f = np.sin if v > 0 else np.cos
        s += f(v)
    return s


@program
def string_changes_from_trip_to_trip(x):
    mode = "a"
    s = 0.0
    for v in x:
        if mode == "a":
            s += v
            mode = "b"
        else:
            s *= v
            mode = "a"
    return s


@program
def nested_lists_updated_by_run_time_index(x):
    n = len(x)
    T = [[0.0] * 3 for _ in range(3)]
    for i in range(n):
        for j in range(3):
            T[i % 3][j] += x[i] * j
    return sum(map(sum, T)) ** 2


@program
def objects_chosen_by_run_time_index_are_changed(x):
    ps = [Particle(x[i : i + 2].copy(), 1 + i) for i in range(4)]
    for _ in range(10):
        for i in range(len(ps)):
            for j in range(i + 1, len(ps)):
                d = ps[i].pos - ps[j].pos
                ps[i].pos += 0.01 * d / ps[i].m
                ps[j].pos = ps[j].pos - 0.01 * d
    return sum(q.pos @ q.pos for q in ps)


@program
def dict_from_an_early_return_is_changed(x):
    def stats(v):
        if v[0] > 0:
            return {"m": v.mean(), "s": v.std()}
        return {"m": v[0], "s": 1.0}

    r = stats(x)
    r["z"] = r["m"] / r["s"]
    return r["z"]


@program
def deep_copy(x):
    s = {"a": x.copy(), "l": [x[0]]}
    t = copy.deepcopy(s)
    t["a"] *= 2
    return (t["a"] * s["a"]).sum()


@program
def history_decides_when_to_stop(x):
    h = []
    e = 1.0
    while e > 1e-3:
        e *= 0.5 + 0.1 * np.tanh(x[0])
        h.append(e)
        if len(h) > 2 and abs(h[-1] - h[-2]) < 1e-2:
            break
    return np.log(h).sum() + max(h) + h[::-1][0] + np.concatenate([h, x])[1]


@program
def function_defined_in_a_loop(x):
    s = 0
    for i in range(len(x)):

        def g(t):
            return t * x[i]  # noqa: B023

        s += g(s + 1)
    return s


@program
def dicts_with_keys_chosen_at_run_time(x):
    scores = {"low": x[0], "high": x[1] ** 2, "flat": 0.1}
    totals, gains = dict.fromkeys(scores, 0.0), {0: 1.0, 1: -2.0}
    groups = collections.defaultdict(list)
    for k in range(3):
        groups[k % 2].append(x[k])
    best = min(scores, key=scores.get)
    for i, value in enumerate(x):
        totals[best] += value * scores[best] * gains[i % 2] * gains.get(i, 0.5)
    return totals["low"] + 2 * totals["high"] + 3 * totals["flat"] + math.prod(groups[0])


@program
def iterator_advanced_by_hand(x):
    items = iter(x)
    total = next(items) * next(items)
    while total < 0.5 and (value := next(items, None)) is not None:
        total += value**2
    return total + sum(np.sin(value) for value in items)


@pytest.mark.parametrize("function", PROGRAMS)
def test_agrees_with_python_at_any_length(function):
    assert_agrees(function, *vectors(6, 6, 9, 5, 7, 8, 9, 7))


def test_list_that_aliases_a_changing_array_is_right():
    def f(x):
        state, path = x.copy(), []
        for _ in range(20):
            state *= 0.9
            path.append(state)
        return np.sum(np.array(path) ** 2)

    assert_agrees(f, *vectors(3))


def test_variable_that_no_trip_bound_raises_as_in_python():
    def f(x):
        for value in x:
            if value > 0:
                last = value
        return last

    compiled = pg.grad(f)
    assert compiled(np.array([1.0, 2.0, -1.0, -1.0, -1.0])).tolist() == [0, 1, 0, 0, 0]
    with pytest.raises(UnboundLocalError, match="last"):
        compiled(-np.ones(5))


def test_a_loop_stays_a_loop(passes):
    def f(x, steps):
        history = []
        for _ in range(steps):
            x = math.sin(x)
            history.append(x)
        return sum(history)

    sizes = []
    for steps in 100, 1_000_000:
        forget_compiled_code()
        pg.grad(f)(1.0, steps)
        sizes.append(len(list(passes[-1].body.walk())))
    assert sizes[0] == sizes[1]


def test_an_arm_that_would_raise_does_no_harm_until_it_is_taken():
    def f(x):
        return sum(value * value if value > -9 else x[99] for value in x)

    assert_agrees(f, *vectors(6))
    with pytest.raises(IndexError):
        pg.grad(f)(np.full(6, -10.0))


def test_a_loop_with_no_trips_allocates_nothing():
    def f(x, sizes):
        total = x[0]
        for i in range(sizes[0]):
            total += np.sum(np.sin(np.full((sizes[1], 20), 1.0) * np.arange(20)) * x[i])
        return total

    assert_agrees(f, *[(np.ones(2), np.array([0, rows])) for rows in (-3, 2**45)])


def test_loop_over_flat():
    def f(x):
        return sum(k * value**2 for k, value in enumerate(np.outer(x, x[:2]).T.flat))

    assert_agrees(f, *vectors(3, 5))


def test_a_failed_check_goes_to_its_handler():
    def f(x):
        total = 0.0
        for value in x:
            try:
                root = math.sqrt(value)
            except ValueError:
                total -= value
            else:
                total += root
        return total

    assert_agrees(f, np.arange(1.0, 7.0))
    slopes = pg.grad(f, mode="native")(np.array([4.0, -1, 4, 4, 4]))
    assert slopes.tolist() == [0.25, -1, 0.25, 0.25, 0.25]


def worklist(x):
    total, queue = 0.0, [x[0], x[1]]
    for value in queue:
        total += value**2
        if value < 1.5:
            queue.append(value + 3)
    return total


def zipped_list_grows(x):
    items = [x[0]]
    for item, value in zip(items, x, strict=False):
        items.append(item * value)
    return sum(items)


@pytest.mark.filterwarnings("ignore::plaingrad.FallbackWarning")
@pytest.mark.parametrize("function", [worklist, zipped_list_grows])
def test_a_list_that_grows_while_it_is_gone_through(function):
    (x,) = vectors(5)
    assert pg.value_and_grad(function)(x)[0] == pytest.approx(function(x))


class Unit(enum.Enum):
    PAIR = (2.0, 3.0)

    @property
    def area(self):
        return self.value[0] * self.value[1]


def test_attribute_that_a_first_trip_sets():
    def f(x):
        total, state = 0.0, Particle(x, Unit.PAIR.area)
        for value in x:
            if hasattr(state, "last"):
                total += state.last * value
            state.last = value + getattr(state, "last", 1.0)
        return total * dataclasses.asdict(state)["m"]

    assert_agrees(f, *vectors(6))


def unlike_values_on_two_paths(x):
    weights, shift = (x**2, "none") if x[0] > 0.2 else (1.0, x[1])
    law = (lambda v: v * x[3]) if x[1] > 0 else functools.partial(np.multiply, x[2])
    return np.sum(law(weights * x)) + (0 if isinstance(shift, str) else shift)


def arm_that_is_never_taken(x):
    if x[0] > 100:
        with open("dump.txt", "w") as file:
            file.write(str(x))
    return x @ x


@pytest.mark.parametrize("function", [unlike_values_on_two_paths, arm_that_is_never_taken])
def test_arms_that_have_nothing_in_common(function):
    assert_agrees(function, *vectors(7, 7, 7))


def test_a_short_loop_with_a_large_body_is_not_unrolled(passes):
    def f(x, count):
        def simulate(v):
            for _ in range(4):
                for _ in range(4):
                    v = np.sin(v * x) / (2 + np.cos(v)) + np.exp(-v * v) * np.tanh(v + x) * v * x
                    v = np.sin(v * x) / (2 + np.cos(v)) + np.exp(-v * v) * np.tanh(v + x) * v * x
            return v

        return sum([simulate(x * k) for k in range(count)])

    assert pg.jit(f, mode="native")(0.3, 12) == pytest.approx(f(0.3, 12))
    assert sum(node.op.name == "tanh" for node in passes[0].body.walk()) <= 32
