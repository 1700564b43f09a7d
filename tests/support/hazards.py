"""Programs that tempt a compiler into a wrong answer.

Each takes a vector `x`, which it leaves alone, and indices `k` into it, with repeats. It gives a
number.
"""

import numpy as np

PROGRAMS = []


def program(f):
    PROGRAMS.append(f)
    return f


def arguments(length):
    rng = np.random.default_rng(length)
    k = rng.integers(0, length, length)
    k[-1] = k[0]
    return 0.7 * rng.normal(size=length), k


def weigh(y):
    """A number that depends on the order of the elements."""
    return np.sum(np.sin(y) * np.arange(1, len(y) + 1))


@program
def overlapping_slices(x, k):
    y = x.copy()
    y[1:] += y[:-1]
    y[:-1] = y[1:] * y[:-1]
    y[:] = y[::-1]
    y[::2] -= y[0]
    return weigh(y)


@program
def value_outlives_its_memory(x, k):
    y = x * x
    before = y + 1
    y[k[0]] = 0.0
    total = np.sum(y[:, None] * before, axis=0)
    y *= x
    return weigh(before + total * 0.1 + y)


@program
def stored_value_outlives_the_store(x, k):
    y, dear = np.empty_like(x), np.exp(x) * np.sin(x)
    y[:] = dear
    for i in range(len(x)):
        y[i] *= y[k[i]]
    return weigh(y * dear)


@program
def last_of_repeated_indices_wins(x, k):
    y = np.zeros_like(x)
    y[k] = np.cos(x)
    return weigh(y)


@program
def gather_and_scatter_in_one_array(x, k):
    y = x * 2
    y[k] += y[::-1] * y[k]
    return weigh(y[k] + y)


@program
def rows_at_repeated_indices(x, k):
    m = x[:, None] * np.cos(x)
    m[k] = m.T * x
    return weigh(m @ x)


@program
def product_into_its_own_factor(x, k):
    m = np.sin(x[:, None] - 2 * x) / len(x)
    m[:] = m @ m.T
    m[1:] += m[:-1] @ m
    m[0] = m.sum(axis=1)
    return weigh(x @ m)


@program
def swapped_buffers(x, k):
    u, v = x.copy(), np.cos(x)
    for _ in range(5):
        v[1:] += 0.3 * u[:-1] * v[:-1]
        u, v = v, u
    return weigh(u - 2 * v)


@program
def buffer_chosen_by_a_branch(x, k):
    u, v = x.copy(), np.cos(x)
    for i in range(len(x)):
        chosen = u if x[i] > 0 else v
        chosen[k[i]] += u[i] * v[i]
    return weigh(u - 2 * v)


@program
def arrays_carried_crosswise(x, k):
    u, v = x * 1.0, np.cos(x)
    for i in range(4):
        u, v = v[::-1] * 0.9, np.sin(u) + v
        if u[i % len(x)] > 0:
            u = u * v
    return weigh(u - 2 * v)


@program
def length_changes_with_each_trip(x, k):
    y, total = x[:1] * 1.0, 0.0
    for i in range(len(x)):
        y = np.concatenate([np.sin(y[::2]), x[: k[i]] * y[0] + 1])
        total += np.sum(y * y[::-1]) + np.sum(np.exp(x[i:]) * x[i]) / len(x)
    return total


@program
def loops_that_end_early(x, k):
    total = 0.0
    for i in range(len(x)):
        if k[i] % 3 == 1:
            continue
        term, j = x[i], 0
        while j < k[i]:
            term = np.sin(term) + x[j]
            j += 1
            if term > 1.1:
                break
        total += term * term
    return total


@program
def recurrence_and_prefix_sum(x, k):
    y, sums, total = x.copy(), np.empty_like(x), 0.0
    for i in range(1, len(x)):
        y[i] += 0.5 * y[i - 1] * x[i]
    for i in range(len(x)):
        total += y[i]
        sums[i] = total
    return weigh(sums)


@program
def reads_ahead_and_behind(x, k):
    y = x.copy()
    for i in range(len(x) - 2):
        y[i + 2] = y[i] * x[i]
    for i in range(len(x)):
        y[i] += np.sin(y[len(x) - 1 - i])
    return weigh(y)


@program
def histogram(x, k):
    bins = np.ones(3)
    for i in range(len(x)):
        bins[k[i] % 3] += x[i]
    for i in range(len(x)):
        bins[k[i] % 2] *= np.cos(x[i])
    return weigh(bins)


@program
def conditional_stores_and_running_minimum(x, k):
    y, least, last = np.zeros_like(x), 9.0, 0.0
    for i in range(len(x)):
        least = min(least, x[i])
        y[i] = least
    for i in range(len(x)):
        if x[i] > 0:
            y[i] = last = x[i] * y[i]
    return weigh(y) + last


@program
def sums_that_feed_each_other(x, k):
    first, second, alternating = 0.0, 0.0, 0.0
    for i in range(len(x)):
        first += x[i]
        second += first
    for i in range(len(x)):
        alternating = x[i] * x[i] - alternating
    return np.sin(first) * second + alternating


@program
def recurrence_in_each_column(x, k):
    m = np.sin(x[:, None] - 2 * x)
    for j in range(len(x)):
        for i in range(1, 3):
            m[i, j] += m[i - 1, j] * x[j]
    return weigh(m.sum(axis=0)) + weigh(m.max(axis=1))


@program
def zeros_that_are_partly_overwritten(x, k):
    total = 0.0
    for i in range(3):
        y = np.zeros(len(x))
        y[i:] = x[i:]
        y[k[i]] += y[0] + y[-1]
        y[0] = x[1]
        total += weigh(y)
    return total


@program
def complex_memory_seen_as_real(x, k):
    z = np.exp(1j * x) * x
    z *= z[::-1].conj() + 0.5j
    parts = z.view(np.float64)
    parts[1::2] *= parts[::2]
    z.real += abs(z[k])
    return weigh(parts)


@program
def maximum_of_sums_in_a_loop(x, k):
    m, total = np.sin(x[:, None] * np.arange(1, 6)), 0.0
    for i in range(len(x)):
        total += np.max(np.sum(m * x[i], axis=1)) ** 2
    return total
