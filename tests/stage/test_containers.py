"""Lists, dicts, sets and queues whose contents are decided at run time."""

import bisect
import collections
import copy
import dataclasses
import heapq
import itertools
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.agreement import assert_agrees, differences, vectors

import plaingrad as pg


def weigh(items):
    """A number that depends on the order of the items."""
    return sum((k + 1) * item for k, item in enumerate(items))


def positives(x):
    return [v for v in x if v > 0]


def list_methods(x):
    items = positives(x)
    items.insert(1, x[0])
    items.reverse()
    items.append(items.pop(0) * 2)
    items.remove(x[0]) if x[0] in items else None
    items.sort(reverse=True)
    del items[0]
    items[1:2] = [x[1], x[2]]
    first, *rest = items + items[::-2]
    return weigh(rest) * first + items.index(x[2]) + items.count(x[1])


def list_as_index_and_value(x):
    chosen = [k for k in range(len(x)) if x[k] > 0]
    y = x.copy()
    y[len(x) - len(chosen) :] = positives(x)
    y[chosen] *= x[chosen]
    return weigh(y)


def list_rebuilt_in_a_loop(x):
    points = [x[0], x[0] + 2]
    while points[1] - points[0] > 0.3:
        finer = [points[0]]
        for a, b in itertools.pairwise(points):
            finer += [(a + b) / 2, b]
        points = finer
    return weigh(np.sin(points))


def lists_in_a_list(x):
    near = [[] for _ in range(int(np.sum(x < 9)))]
    for i, j in itertools.combinations(range(len(x)), 2):
        if abs(x[i] - x[j]) < 1:
            near[i].append(j)
            near[j].append(i)
    return weigh(sum(x[j] ** 2 for j in row) for row in near)


def table_of_lists(x):
    n = 20
    cost = [[0.0] * n for _ in range(n)]
    for i in range(1, n):
        for j in range(1, n):
            cost[i][j] = max(cost[i - 1][j], cost[i][j - 1]) * 0.9 + x[i % 5] * x[j % 3]
    return np.array(cost).sum()


def ragged_arrays(x):
    parts = [x[x > v] ** 2 for v in x if v > -1]
    parts[0] += x[0]
    return weigh(np.concatenate(parts))


def records(x):
    log = []
    for k, v in enumerate(x):
        if v > 0:
            log.append({"step": k, "kind": "big" if v > 0.5 else "small", "note": f"{v:.1f}"})
            log[-1]["step"] += 1
    return sum(x[0] * entry["step"] for entry in log if entry["kind"] == "big")


class Particle:
    def __init__(self, position, parent=None):
        self.position, self.parent, self.age = np.array([position, 1.0]), parent, 0


def objects_that_change(x):
    alive = [Particle(v) for v in x if v > 0]
    for p in alive:
        p.position *= x[0]
        if p.parent is None:
            alive.append(Particle(p.position.sum(), p))
            p.age += 1
    alive.remove(alive[1])
    return weigh(p.position[0] + (p.parent.age if p.parent else 0) for p in alive)


@dataclasses.dataclass(order=True)
class Event:
    time: float
    name: str = dataclasses.field(compare=False)


def events_in_order(x):
    queue, total = [], 0.0
    for v in x:
        heapq.heappush(queue, Event(v, "start"))
    while queue:
        event = heapq.heappop(queue)
        total = 0.9 * total + event.time
        if event.name == "start" and event.time < 0:
            heapq.heappush(queue, Event(event.time + 1, "stop"))
    return total


def sorting_and_bisecting(x):
    ranked = []
    for v in x:
        bisect.insort(ranked, v)
    pairs = sorted([(v > 0, -v, "tag") for v in x], key=operator.itemgetter(0, 2, 1))
    events = sorted(Event(v, "a") for v in x[:3])
    return weigh(ranked) + pairs[bisect.bisect(ranked, 0.0)][1] + events[1].time


def delay_line(x):
    line = collections.deque([0.0] * 3, maxlen=3)
    total = 0.0
    for v in itertools.islice(itertools.cycle(x), 25):
        line.append(v * line[0] + 1)
        line.rotate(1)
        total += np.mean(line) + line[-1]
    return total


def cells(x):
    grid = collections.defaultdict(list)
    for k, v in enumerate(x):
        grid[int(np.floor(2 * v)), k % 2].append(v)
    return weigh(sum(members) * key[0] for key, members in grid.items())


def item_changed_after_a_merge(x):
    groups = {}
    for k in range(len(x)):
        groups.setdefault(int(x[k] * 2), []).append(k)
    return sum(x[members].sum() ** 2 for members in groups.values())


def distribution(x):
    chances = {0: 1.0}
    for v in positives(x):
        after = {}
        for state, p in chances.items():
            for step in -1, 2:
                after[state + step] = after.get(state + step, 0.0) + p * v
        chances = after
    chances.pop(0, None)
    return weigh(chances.values()) + len(chances)


def keys_added_on_some_paths(x):
    found = {"total": x.sum()}
    if x[0] > 0.2:
        found["squares"] = x**2
    return np.sum(found.get("squares", 1.0)) * found["total"] * len(found)


def counting(x):
    counts = collections.Counter(int(2 * v) for v in x)
    return weigh(x[key] * n for key, n in counts.most_common(2)) + counts[7]


def sets_in_pythons_order(x):
    labels = (x * 20).astype(int)
    waiting = set(labels)
    waiting.discard(labels[1])
    return x[0] * weigh(waiting) + x[1] * weigh(sorted(set(labels) - {labels[0]}))


class Options(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__

    def __missing__(self, key):
        return 2.0


OPTIONS = Options(rate=0.5)


def subclass_of_dict(x):
    own = Options(OPTIONS, shift=x[0])
    for v in x:
        own.shift += v * own.rate * OPTIONS.other
    return own["shift"]


def arrays_that_change_shape(x):
    rows, flat = np.empty((0, 2)), np.array([])
    for v in x:
        if v > 0:
            rows = np.vstack([rows, [v, v * v]])
            flat = np.append(flat, rows.sum())
    return weigh(flat)


def copies(x):
    first = {"items": positives(x), "array": x * 1}
    second = copy.deepcopy(first)
    second["items"].append(x[0])
    second["array"] *= 2
    return weigh(first["items"]) * weigh(second["items"]) + first["array"] @ second["array"]


def long_tuples(x):
    values, squares = zip(*[(v, v * v) for v in x if v > 0], strict=True)
    return np.dot(values, squares) + max(*values, 0.1) + len(tuple(positives(x)))


def array_of_objects(x):
    parts = np.empty((2, 2), dtype=object)
    for i, j in np.ndindex(2, 2):
        parts[i, j] = x[: j + 1] ** (i + 1)
    return parts[1, -1].sum()


LEVELS = [Event(float(k), "a") for k in range(40)]


def copy_of_an_item_is_changed(x):
    chosen, before = LEVELS[int(abs(x[0]))], LEVELS[0].time
    LEVELS[0].time = x[1]
    seen, LEVELS[0].time = chosen.time, before
    return seen * x[0]


@pytest.mark.parametrize(
    "function",
    [
        *(list_methods, list_as_index_and_value, list_rebuilt_in_a_loop, lists_in_a_list),
        *(ragged_arrays, objects_that_change, events_in_order),
        *(sorting_and_bisecting, delay_line, cells, keys_added_on_some_paths),
        *(counting, sets_in_pythons_order, subclass_of_dict, arrays_that_change_shape, copies),
        *(item_changed_after_a_merge, long_tuples, array_of_objects, copy_of_an_item_is_changed),
        *[pytest.param(f, marks=pytest.mark.slow) for f in (table_of_lists, records, distribution)],
    ],
)
def test_agrees_with_python(function):
    assert_agrees(function, *vectors(7, 7, 7))


def test_containers_come_out_of_jit():
    def f(x, log):
        log.extend((k, "big" if v > 0.5 else None) for k, v in enumerate(x) if v > 0)
        return positives(x), {int(3 * v): v for v in x}, collections.deque(x, 2)

    (x,) = vectors(7)
    compiled, plain = [(-1, None)], [(-1, None)]
    assert pg.jit(f, mode="native")(x, compiled) == f(x, plain)
    assert compiled == plain


def test_a_table_of_the_callers_is_filled_under_jit():
    def f(x, squares):
        for v in x:
            if int(3 * v) not in squares:
                squares[int(3 * v)] = v * v

    (x,) = vectors(7)
    compiled, plain = {0: 5.0}, {0: 5.0}
    pg.jit(f, mode="native")(x, compiled)
    f(x, plain)
    assert list(compiled.items()) == list(plain.items())


def test_a_list_that_is_initialised_again_starts_empty():
    def f(x):
        items = [x]
        items.__init__([x * x])
        return sum(items)

    assert pg.grad(f, mode="native")(3.0) == 6


def above(x, limit):
    return [k for k in range(len(x)) if x[k] > limit]


def adds_at_a_tuple(x):
    grid = np.outer(x, x)
    np.add.at(grid, tuple(above(x, 0.4)), x[0])
    return grid.sum()


@pytest.mark.parametrize(
    ("f", "cause"),
    [
        (adds_at_a_tuple, "indices or axes"),
        (lambda x: np.ones((2, 2, 4)).sum(axis=tuple(above(x, 1))).size * x[0], "indices or axes"),
        (lambda x: np.block([x * x[k] for k in above(x, 0)])[1].sum(), "np.block of a list"),
        (lambda x: np.array(tuple(x[k] for k in above(x, 0.4)), "f8,f8")["f0"].sum(), "records"),
        (lambda x: np.full(2, (x[0], x[1]), "f8,f8")["f0"].sum(), "records"),
        (lambda x: np.outer(x, x**2).transpose(above(x[1::-1], 0))[0, 1], "run-time int"),
        (lambda x: x[0] * (range(len(above(x, 0.4))) == range(2)), "comparison of ranges"),
    ],
)
def test_a_sequence_is_not_taken_for_an_array_where_numpy_tells_them_apart(f, cause):
    x = np.array([0.3, 1.1, -0.7, 0.55])
    with pytest.warns(pg.FallbackWarning, match=cause):
        assert_allclose(pg.grad(f)(x), differences(f, (x,)), atol=1e-7)


@pytest.mark.parametrize(
    "write", [np.random.default_rng(0).shuffle, lambda items: np.negative(items, out=items)]
)
def test_a_write_to_a_list_of_run_time_length_is_not_lost(write):
    def f(x):
        items = [v for v in x if v > 0]
        write(items)
        return items[0]

    with pytest.raises(pg.CannotCompileError, match="writes to a sequence"):
        pg.jit(f, mode="native")(np.arange(5.0))


def views_compared(x):
    ours, theirs = ({k: x[k] for k in above(x, limit)} for limit in (0.0, 0.5))
    return (
        ours.keys() == theirs.keys(),
        ours.items() != theirs.items(),
        ours.values() == ours.values(),
        set(ours) == theirs.keys(),
        set(ours) == {0: 1, 1: 2}.keys(),
        ours.keys() == {0, 1},
    )


def orders_compared(x):
    ours, theirs = collections.OrderedDict(), collections.OrderedDict()
    for k in above(x, 0):
        ours[k] = theirs[1 - k] = 1.0
    return ours == theirs, ours == dict(theirs)


def extended_by_itself(x):
    queue = collections.deque(x, maxlen=3)
    queue.extend(queue)
    return tuple(queue)


@pytest.mark.parametrize("f", [views_compared, orders_compared, extended_by_itself])
def test_containers_of_run_time_contents_answer_as_pythons_do(f):
    compiled = pg.jit(f, mode="native")
    for x in np.array([0.7, 0.9]), np.array([0.2, 0.9]):
        assert compiled(x) == f(x)


def test_equal_ranges_of_run_time_length_are_one_key():
    def f(x):
        count = len(above(x, 0))
        return x[0] * len({range(count), range(0, count)})  # noqa: PIE808

    with pytest.warns(pg.FallbackWarning):
        assert pg.grad(f)(np.ones(2)).tolist() == [1, 0]
