import copy

import numpy as np
import pytest
from library.table import error_table, flags, integers, normal, row, table

import plaingrad as pg

PARTICLE = np.dtype([("position", "f8", (2,)), ("mass", "f8"), ("kind", "i4")], align=True)


def slices_by_run_time_bounds(a, n):
    i, j, step = n
    return a[i:j], a[j:i:-1], a[::step], a[-j:], a[i], a[j + 99 :], a[i::-step]


def writes_to_slices(a, v):
    a[0] = v
    a[1:, ::2] = 2.5
    a[-1, -1] = v[0] * v[1]
    a[:, 1:] = a[:, :-1]
    a[..., 0] *= a[..., 1]
    a[1, :2] = [v[2], 1]
    a[2] = v[None, None] * a[2]
    return a


def writes_by_arrays(a, v, i):
    a[i, 0] = v
    a[[0, 0, 1], [1, 1, 2]] = v * v
    a[:, i] += v
    a[i[:, None], i] *= 2
    return a


def writes_by_masks(a, mask):
    a[a < -0.5] = 0
    a[mask] = a[mask] ** 2
    a[mask[:, 0], 1:] = a[0, 1:]
    a[a > 1] *= 3
    a[mask] += np.arange(mask.sum())
    return a


def writes_that_cast(n, b, x):
    n[0], n[1:3], b[:] = 2.7, x[:2] * 9, x
    x[0] = n[1]
    return n, b


def single_booleans(x):
    y = np.array(x[0])
    y[y < 0] = 0.5
    y[y > 0] *= 2
    return y, x[x[0] > 0], x[x[0] < 0], x[True]


def records(x):
    swarm = np.zeros(3, PARTICLE)
    swarm["position"] = x
    swarm["mass"] = x[:, 0] ** 2
    swarm[1]["kind"] = 4
    swarm[2] = swarm[1]
    swarm[0] = (x[2], 2.0, 1)
    picked = swarm[[2, 0]]
    return swarm["position"], picked["mass"], swarm["kind"], swarm[1]["mass"], swarm[0][1]


def records_taken_apart(x):
    swarm = np.zeros(3, PARTICLE)
    swarm["position"], swarm["mass"] = x, x[:, 0] ** 2
    position, mass, kind = swarm[1]
    total = sum(m * p[1] for p, m, _ in swarm)
    return position, mass, kind, total, *swarm[2].item(), swarm[:1].item()[1], swarm.tolist()[1][1]


def records_from_lists(x):
    swarm = np.array([(x[0], x[0, 0] ** 2, 1), ([x[1, 0], 2.0], x[2, 1], 2)], PARTICLE)
    swarm[:1] = [(x[2], x[1, 1], 3)]
    joined = np.concatenate([np.roll(swarm, 1), np.array([swarm[1], swarm[0]])])
    return joined["position"], joined["mass"], joined[1:] == joined[:-1], swarm[0] != swarm[1]


def copies_of_a_record(x):
    swarm = np.ones(2, PARTICLE)
    swarm["mass"] = x
    copies = (
        copy.copy(swarm[0]),
        copy.deepcopy(swarm[1]),
        swarm[0].copy(),
        swarm[1].astype(PARTICLE),
    )
    swarm["mass"] = 0.0
    masses = [each["mass"] for each in copies]
    for each in copies:
        each["mass"] = 1.0
    return *masses, np.isscalar(swarm[0])


test_rows = table(
    [
        row(
            lambda a: (a[1], a[-1, 2], a[0, 1, -2], a[()], a[...], a[0, 0, 0, ...]), normal(2, 3, 4)
        ),
        row(
            lambda a: (a[1:], a[::-1, 1::2], a[..., None, -2:], a[5:2], a[None, :, 0], a[-9:9:3]),
            normal(-3, -4),
        ),
        row(slices_by_run_time_bounds, normal(7), np.array([1, 5, 2], np.int16)),
        row(
            lambda a, i: (a[i], a[:, i], a[i, :, i], a[0, :, i], a[:, i[:, None], i], a[..., [1]]),
            normal(3, 3, 4),
            integers(-3, 3, -2),
        ),
        row(
            lambda a, i: (a[i], a[[]], a[np.array(1)], a[[[0], [1]], [0, 1]], a[range(2)], a[i[0]]),
            normal(3, 2),
            integers(0, 3, 4, dtype=np.uint8),
        ),
        row(
            lambda a, m: (a[m], a[m[:, 0]], a[:, m[0]], a[m[:, 0], 1], a[None][:, m], a[a > 9]),
            normal(3, 4),
            flags(3, 4),
        ),
        row(writes_to_slices, normal(-3, 4), normal(4)),
        row(writes_by_arrays, normal(3, 3), normal(3), np.array([2, -1, 0])),
        row(writes_by_masks, normal(4, 3), flags(4, 3)),
        row(writes_that_cast, integers(0, 5, 3, dtype=np.int8), flags(3), normal(3)),
        row(single_booleans, normal(2)),
        row(lambda a: (a.item((1, 0)), a.item(1, 0), a.item((3,)), a.item(3)), normal(2, 3)),
        row(records, normal(3, 2)),
        row(records_taken_apart, normal(3, 2)),
        row(records_from_lists, normal(3, 2)),
        row(copies_of_a_record, normal(2)),
    ]
)


def test_a_list_of_run_time_length_gives_each_field_its_own_item():
    def f(x):
        return np.array([(v, v * v) for v in x if v > 0], "f8,f8")["f1"].sum()

    with pytest.warns(pg.FallbackWarning, match="making records"):
        assert pg.grad(f)(np.array([3.0, -1.0, 2.0])).tolist() == [6, 0, 4]


def store(a, key, value):
    a[key] = value


test_errors = error_table(
    [
        row(lambda a, i: a[i], normal(3), np.array([0, 3])),
        row(lambda a, i: a[i[0]], normal(3), np.array([-4])),
        row(lambda a: a[0, 0], normal(3)),
        row(lambda a: a[a[0]], normal(3)),
        row(lambda a, m: a[m], normal(3), flags(2)),
        row(lambda a, i: a[:: i[0]], normal(3), np.array([0])),
        row(lambda a: a[[0, 1], [0, 1, 2]], normal(3, 3)),
        row(store, normal(3), slice(2), normal(3)),
        row(store, normal(3), np.array([True, False, True]), normal(3)),
        row(store, normal(3), 0, normal(2)),
        row(store, normal(3), 0, 1j),
        row(store, integers(0, 3, 3), 0, float("nan")),
        row(lambda a: store(np.diagonal(a), 0, 1), normal(2, 2)),
    ]
)
