"""Finite elements, and dense linear algebra written out by hand."""

import math

from acceptance.cases import case


def packed(i, j):
    return i * (i + 1) // 2 + j


def cholesky_packed(ap, n):
    """Overwrites ap. Returns 0, or the order of the minor that is not positive."""
    for i in range(n):
        for j in range(i + 1):
            s = ap[packed(i, j)] - sum(ap[packed(i, k)] * ap[packed(j, k)] for k in range(j))
            if j < i:
                ap[packed(i, j)] = s / ap[packed(j, j)]
            elif s <= 0:
                return i + 1
            else:
                ap[packed(i, i)] = s**0.5
    return 0


def forward(ap, b):
    out = []
    for i, bi in enumerate(b):
        row = ap[packed(i, 0) : packed(i, i) + 1]
        pivot = row.pop()
        out.append((bi - sum(l * z for l, z in zip(row, out))) / pivot)
    return out


def draw_boreholes(r):
    holes = [tuple(row) for row in r.uniform(0, 3, (12, 3)).tolist()]
    return r.normal(0, 0.3, 4), holes


@case(draw_boreholes)
def kriging_restricted_likelihood(logpar, holes):
    sill, rx, ry, nugget = map(math.exp, logpar)
    ap = []
    for i, (x1, y1, _) in enumerate(holes):
        for x2, y2, _ in holes[:i]:
            h = math.sqrt(3) * math.hypot((x1 - x2) / rx, (y1 - y2) / ry)
            ap.append(sill * (1 + h) * math.exp(-h))
        ap.append(sill + 0.1 * nugget)
    n = len(holes)
    if cholesky_packed(ap, n):
        return 1e10
    z = forward(ap, [hole[-1] for hole in holes])
    one = forward(ap, [1.0] * n)
    info = math.fsum(o * o for o in one)
    mean = math.fsum(o * v for o, v in zip(one, z)) / info
    logdet = 2 * sum(math.log(ap[packed(i, i)]) for i in range(n))
    return 0.5 * (logdet + math.log(info) + sum((v - mean * o) ** 2 for o, v in zip(one, z)))
