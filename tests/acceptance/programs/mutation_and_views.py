"""Arrays as memory: writes, aliases and views, with the meaning that NumPy gives them."""

import numpy as np

from acceptance.cases import case


def normal(*shape):
    return lambda r: (r.normal(size=shape),)


def weighed(a):
    """A scalar in which every element of `a` counts differently."""
    return np.sum(np.sin(a) * np.arange(1, a.size + 1).reshape(a.shape))


def positive_definite(r, n):
    root = r.normal(size=(n, n))
    return root @ root.T + n * np.eye(n)


# Aliases.


@case(normal(7))
def overlapping_slices_assigned_in_place(x):
    u = x.copy()
    u[1:] = u[:-1]
    u[1:] += u[:-1]
    u[:-2] *= u[2:]
    u[:] = u[::-1]
    return weighed(u)


@case(lambda r: (r.normal(size=(3, 3)), r.normal(size=3)), wrt=(0, 1))
def out_arguments_and_reused_scratch(a, x):
    scratch, history = np.empty(3), np.zeros((3, 3))
    state = x.copy()
    for step in range(3):
        np.matmul(a, state, out=scratch)
        np.tanh(scratch, out=scratch)
        np.multiply(scratch, state, state)
        np.add(state, x, out=state, where=scratch > 0)
        np.cumsum(state, out=history[step])
    return weighed(history)


def add_product(out, a, b):
    for i in range(len(out)):
        out[i] += a[i - 1] * b[i]


@case(normal(5))
def same_array_passed_twice_to_a_function(x):
    u, v = x.copy(), np.ones(5)
    add_product(v, u, u)
    add_product(u, u, v)
    add_product(u, u, u)
    return weighed(0.1 * u)


def one_buffer_twice(r):
    buffer = np.zeros(4)
    return r.normal(size=4), buffer, buffer if r.random() < 0.6 else np.zeros(4)


@case(one_buffer_twice)
def caller_passes_the_same_buffer_twice(x, written, read):
    written[:] = x**2
    return np.sum(x * (1 + read))


@case(normal(4))
def augmented_assignment_mutates_but_plain_rebinds(x):
    a = x * 1.0
    alias, view, element, snapshot = a, a[1:], a[0], a[[1, 2]]
    a *= x
    element += 1.0
    a = a + 1.0
    a[2] = 0.0
    return weighed(alias) + weighed(view) + weighed(a) + element * snapshot.sum()


@case(normal(3, 3))
def alias_chosen_at_run_time(m):
    left, right = m[0].copy(), m[1].copy()
    for value in m[2]:
        target = left if value > 0 else right
        target *= value
        target[0] += left[1] * right[2]
    return weighed(left) + 2 * weighed(right)


@case(lambda r: (r.normal(size=5), r.uniform(1, 2)), wrt=(0, 1))
def function_overwrites_its_own_argument(x, scale):
    x -= x.mean()
    x *= scale
    x[0] = x[1] * x[2]
    return weighed(x)


# Views written through.


@case(normal(3, 4))
def written_through_transpose_and_reshape(m):
    a = m.copy()
    a.T[1] *= a[:, 0]
    a.reshape(2, 6)[1, ::2] += m[:, 3] ** 2
    a.ravel()[5] = m[0, 0] * m[2, 2]
    a.T.reshape(-1)[0] = 99.0  # this reshape has to copy, so `a` stays as it is
    a.flatten()[1] = 99.0
    for row in a:
        row /= 1 + row[0] ** 2
    return weighed(a)


@case(normal(4, 4))
def written_through_diagonal_einsum_and_flat(m):
    a = m @ m.T
    diagonal = a.diagonal()
    np.einsum("ii->i", a)[:] *= m[0]
    a.flat[1::5] = m[1, :3]
    a.flat[3] += a.flat[7]
    before = diagonal.sum()
    np.fill_diagonal(a, m[2] ** 2)
    return weighed(a) + before * diagonal[1]


@case(lambda r: (r.normal(size=4) + 1j * r.normal(size=4), r.normal(size=4)), wrt=(0, 1))
def written_through_real_and_imag(z, x):
    w = z * z
    w.real *= x
    w.imag[1:] = w.real[:-1]
    w[0] = x[3]
    np.conjugate(w, out=w)
    return weighed(np.abs(w + z))


# Indexed writes.


@case(lambda r: (r.normal(size=6), r.integers(0, 4, size=6)))
def fancy_assignment_with_repeated_indices(x, index):
    last_wins, added_once = np.zeros(4), x[:4].copy()
    last_wins[index] = x**2
    added_once[index] += x
    added_once[[0, 1]] = added_once[[1, 0]]
    return weighed(last_wins) + weighed(added_once)


@case(lambda r: (r.uniform(0, 4, 7), r.normal(size=7)), wrt=(0, 1))
def scatter_by_add_at_and_maximum_at(position, charge):
    cell = position.astype(int)
    share = position - cell
    density, peak = np.zeros(5), np.full(5, -1.0)
    np.add.at(density, cell, charge * (1 - share))
    np.add.at(density, cell + 1, charge * share)
    np.maximum.at(peak, cell, charge)
    return weighed(density) + weighed(peak)


@case(normal(3, 4))
def boolean_mask_assignment(m):
    a = m.copy()
    negative = a < 0
    a[negative] = np.expm1(a[negative])
    a[~negative] = np.sqrt(a[~negative])
    a[a > 1] = m[0, 0]
    a[m[:, 0] > 0, 1:] *= 2
    np.copyto(a, m**2, where=np.abs(m) < 0.3)
    return weighed(a)


@case(normal(3, 4))
def sorted_in_place_by_method_and_by_hand(m):
    a = m**2
    a[0].sort()
    a[1:].sort(axis=0)
    row = a[2]
    for i in range(1, len(row)):
        while i > 0 and row[i - 1] > row[i]:
            row[i - 1], row[i] = row[i], row[i - 1]
            i -= 1
    return weighed(a)


# Memory as the caller or the allocator left it.


def awkward_layouts(r):
    frozen = r.normal(size=(3, 4))
    frozen.flags.writeable = False
    return np.asfortranarray(r.normal(size=(3, 4))), r.normal(size=(6, 4))[::-2, ::-1], frozen


@case(awkward_layouts, wrt=(0, 1, 2))
def fortran_reversed_and_read_only_inputs(fortran, backwards, frozen):
    work = fortran.copy(order="K")
    work.T.reshape(-1)[:4] *= backwards[0]  # a view, because `work` is Fortran-ordered
    return weighed(work * frozen) + fortran.ravel(order="F") @ backwards.ravel()


@case(normal(8))
def empty_array_only_partly_filled(x):
    kept = np.empty((len(x) + 2, 2))
    count = 0
    for value in x:
        if value > -0.3:
            kept[count] = value, value**2
            count += 1
    return weighed(kept[:count]) + x[0]


# Textbook algorithms that work in place.


@case(lambda r: (positive_definite(r, 4),))
def cholesky_in_place(matrix):
    a = matrix.copy()
    for k in range(len(a)):
        a[k, k] = np.sqrt(a[k, k])
        a[k + 1 :, k] /= a[k, k]
        for j in range(k + 1, len(a)):
            a[j:, j] -= a[j:, k] * a[j, k]
    return weighed(np.tril(a))


@case(lambda r: (r.normal(size=(4, 5)), r.uniform(1, 1.4)), wrt=(0, 1))
def gauss_seidel_until_converged(source, relaxation):
    u = np.zeros_like(source)
    for _ in range(100):
        change = 0.0
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                step = (
                    0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + source[i, j])
                    - u[i, j]
                )
                u[i, j] += relaxation * step
                change = max(change, abs(step))
        if change < 1e-3:
            break
    return weighed(u)


@case(
    lambda r: (r.normal(size=4), r.uniform(4, 5, 5), r.normal(size=4), r.normal(size=5)),
    wrt=(0, 1, 2, 3),
)
def thomas_algorithm(lower, diagonal, upper, right):
    b, d = np.array(diagonal), np.array(right)
    for i in range(1, len(d)):
        factor = lower[i - 1] / b[i - 1]
        b[i] -= factor * upper[i - 1]
        d[i] -= factor * d[i - 1]
    d[-1] /= b[-1]
    for i in range(len(d) - 2, -1, -1):
        d[i] = (d[i] - upper[i] * d[i + 1]) / b[i]
    return weighed(d)
