"""Where a compiler or a tape drifts from what CPython and NumPy do: loops, memory, integers."""

import math

import numpy as np

from acceptance.cases import case

# Loops and branches.


# The way back sees the first or the last value of a variable that the loop overwrites.
@case(lambda r: (r.uniform(0.5, 1.5, 2), int(r.integers(20, 40))))
def variable_overwritten_in_a_loop(x, steps):
    level = x[0]
    for _ in range(steps):
        level = 0.95 * level + 0.1 * math.sin(level * x[1])
    return x[0] / (2 + level**2)


# After continue and break, the gradient lands on the last pass instead of the one that won.
@case(lambda r: (r.normal(size=(4, 8)), r.permutation([0, 0, 1, 2, 3, 1, 2, 3])))
def best_so_far_with_continue_and_break(scores, weights):
    total = 0.0
    for i, row in enumerate(scores):
        best = -10.0
        for j in range(len(row)):
            if weights[j] == 0:
                continue
            if j > i + 3:
                break
            if weights[j] * row[j] > best:
                best = weights[j] * row[j]
        total += best**2
    return total


# A loop that runs until it converges is refused, as its length is unknown beforehand.
@case(lambda r: (r.uniform(0.5, 2.5), r.uniform(0.1, 0.7)), wrt=(0, 1))
def newton_until_converged(mean_anomaly, eccentricity):
    angle = mean_anomaly
    while True:
        miss = angle - eccentricity * math.sin(angle) - mean_anomaly
        angle -= miss / (1 - eccentricity * math.cos(angle))
        if abs(miss) < 1e-12:
            return math.cos(angle)


# An empty range runs once, or resets the loop variable that is read after it.
@case(
    lambda r: (
        r.normal(size=6),
        np.array([[2, 1, 2], [0, 5, 2], [3, 3, 1], [5, 1, -3], [1, 2, -1]]),
    )
)
def empty_ranges_and_the_index_afterwards(x, spans):
    total, k = 1.0, 1
    for start, stop, step in spans:
        for k in range(start, stop, step):
            total = 0.5 * total + x[k] ** 2
        total += x[k] * math.cos(total)
    return total


# A recording made on the first call is replayed on a later call that takes the other branch.
@case(lambda r: (r.normal(size=3),))
def branch_differs_between_calls(x):
    if x[1] > 0:
        return np.sum(x**3)
    return np.sum(np.cos(x))


# Memory.


# Entries that a later duplicate overwrites still get a gradient; += and add.at get confused.
@case(lambda r: (r.normal(size=5), np.array([2, 0, 2, -2, 1])))
def scatter_to_repeated_indices(values, slots):
    stored, bumped, summed = np.ones(4), np.ones(4), np.ones(4)
    stored[slots] = values
    bumped[slots] += values**2
    np.add.at(summed, slots, values)
    return np.sum(np.sin(stored) + stored * bumped + summed**2)


# Whether an axis of length 1 is stretched shows only at run time, so it is not summed back.
@case(lambda r: (r.normal(size=(3, 4)), r.normal(size=4), r.permutation([1, 4, 1])), wrt=(0, 1))
def broadcast_decided_at_run_time(table, gains, lengths):
    total = 0.0
    for length in lengths:
        total += np.sum(np.sin(table * gains[:length]))
    return total


# Copying element by element reads what it has just written; NumPy reads the old values.
@case(lambda r: (r.normal(size=9),))
def assignment_between_overlapping_views(x):
    work = x.copy()
    work[2:] = work[:-2]
    work[1:] *= work[:-1]
    square = work.reshape(3, 3)
    square += square.T
    square -= square[0]
    return np.sum(np.sin(work + x))


# The way back reads the weights and indices as they are at the end, not as they were when used.
@case(lambda r: (r.normal(size=6),))
def constants_overwritten_after_use(x):
    window, weights = np.arange(3), np.array([1.0, 2.0, 3.0])
    total = 0.0
    for _ in range(3):
        total += weights @ x[window] ** 2
        window += 1
        weights *= -0.5
    return total


# One name holds now a constant array and now a differentiated one: refused, or the data is damaged.
@case(lambda r: (r.normal(size=3), r.normal(size=3), r.permutation([True, False, False, True])))
def constant_or_active_array_by_branch(x, defaults, fitted):
    state = defaults
    for use_fit in fitted:
        source = x if use_fit else defaults
        state = np.tanh(state * source + x)
    return np.sum(state * defaults)


SCRATCH = np.zeros(4)


# A preallocated buffer is taken for a constant, and the gradient through it is dropped.
@case(lambda r: (r.normal(size=4),))
def gradient_through_a_global_buffer(x):
    SCRATCH[:] = np.cos(x)
    np.multiply(SCRATCH, x[::-1], out=SCRATCH)
    return np.sum(SCRATCH**2)


STIFFNESS = 1.0
REST = np.zeros(3)


def springs_with_new_settings(r):
    global STIFFNESS
    STIFFNESS = r.uniform(1, 5)
    REST[:] = r.normal(size=3)
    return (r.normal(size=3),)


# Globals are frozen at the first call, though one is rebound and one changed in place since.
@case(springs_with_new_settings)
def globals_change_between_calls(x):
    return STIFFNESS * np.sum((x - REST) ** 2)


# Numbers.


# A Python float widens float32 to float64, and comparisons that NumPy finds equal no longer are.
@case(lambda r: (r.uniform(1, 2, 3).astype(np.float32), np.array([0.1, 0.2, 0.3], np.float32)))
def python_scalars_keep_float32(x, levels):
    total = np.sum(x[levels <= 0.2] ** 2)
    for k in range(3):
        if levels[k] * 10.0 == k + 1:
            total += 0.5 * x[k] ** 3
    return total


# Machine division rounds toward zero; Python and NumPy round down.
@case(lambda r: (r.normal(size=8), np.array([-7, -1, 5, -4])))
def floor_division_of_negative_integers(x, offsets):
    total = np.sum(x[offsets // 2] ** 3)
    for k in range(-5, 3):
        total += x[k // 3] * x[k % 4] * (k // -2)
    return total


# A Python integer outgrows 64 bits at 21!, and a machine integer silently wraps.
@case(lambda r: (r.uniform(18, 22), 40), native=False)
def python_integer_beyond_64_bits(x, terms):
    total, factorial = 1.0, 1
    for k in range(1, terms):
        factorial *= k
        total += x**k / factorial
    return math.log(total)
