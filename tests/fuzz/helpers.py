"""What fuzzed programs may call."""

import numpy as np

import plaingrad as pg


class Box:
    def __init__(self, total, state):
        self.total, self.state = total, state

    def absorb(self, values):
        self.total += np.sin(values.sum())
        self.state *= 0.5
        self.state += np.cos(values)


def relax(values, rate):
    for i in range(1, len(values)):
        values[i] += 0.3 * np.tanh(rate * values[i - 1])
    return values


def first_above(values, limit):
    for value in values:
        if value > limit:
            return value
    return limit


def stretch(values, scale):
    values[0] *= 0.5
    return np.sin(values * scale)


def halve(value, depth):
    return value if depth <= 0 else np.sin(halve(value * 0.5, depth - 1)) + value


def pairs(values, cutoff):
    total = 0.0
    for i in pg.prange(len(values)):
        for j in range(i):
            gap = values[i] - values[j]
            if gap < cutoff:
                total += np.cos(gap * values[j])
    return total


def settle(values, weights):
    out = np.empty(len(values))
    for i in range(len(values)):
        level = values[i]
        for weight in weights:
            level = np.tanh(level * weight + 0.2)
        out[i] = level
    return out


def bends(values, weights, limit):
    total, previous = 0.0, 0.5
    for i in range(1, len(values) - 1):
        if weights[i] > limit:
            total += np.sin(values[i + 1] - values[i - 1]) * values[i]
    for value in weights:
        total, previous = total + value * previous, value
    return total


def push(values, places, out):
    for i in pg.prange(len(values)):
        for j in range(len(places)):
            out[places[j]] += 0.1 * values[i] * j
        out[i] -= 0.1 * values[i]


def sweep(table, lean):
    for i in range(1, len(table)):
        for j in range(1, table.shape[1] - 1):
            table[i, j] += 0.5 * np.sin(table[i - 1, j + lean] * table[i, j - 1])


def leap(now, steps):
    past, now, future = now * 0.9, now.copy(), np.zeros_like(now)
    for _ in range(steps):
        future[1:-1] = 0.4 * (now[2:] + now[:-2]) - past[1:-1] * np.cos(now[1:-1])
        past, now, future = now, future, past
    return now
