"""A Hypothesis strategy for well-formed NumPy programs, as source text.

Every variable exists from the start and keeps its kind, so any statement may stand anywhere, and
shrinking can drop any. All vectors have one length. Rebinding them to each other and to views of
the larger arrays is what makes chains of aliases.
"""

import re
from dataclasses import dataclass

from hypothesis import strategies as st

PROLOGUE = """\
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

def f(x, m, s, given, also_given, count):
    n, i, j = len(x), 0, 1
    a, b, c = s, 0.25, x[0]
    u, v, w = x, x * s, np.zeros(n)
    long, z, single = np.cos(np.arange(2 * n) * s), x + 0.5j, x.astype(np.float32)
    order, kept, box = np.arange(n)[::-1] * 2 % n, [0.5], Box(0.0, np.ones(n))
"""
EPILOGUE = """\
    sums = u @ np.cos(np.arange(n)) + np.sin(v).sum() + w @ w + np.tanh(long).sum() + (m * m).sum()
    return a + b * c + sums + abs(z + 3).sum() + sum(kept) + box.total + box.state[0] + given.sum()
"""

# In a rule, `<name>` stands for any choice of that name. The first choices end the descent.
RULES = {
    "a": ["a", "b", "c"],
    "v": ["u", "v", "w"],
    "target": ["u", "v", "w", "given", "also_given", "box.state", "m[:, j % 2]", "z.imag"],
    "i": ["i % n", "0", "-1", "(i + j) % n", "order[j % n]", "np.int8(j % n)", "count % n"],
    "number": ["0.37", "-0.61", "1.13"],
    "view": [
        *("<target>", "<v>[::-1]", "m.T[1]", "long[::2]", "long[1 : n + 1]", "z.real"),
        *("long.reshape(n, 2)[:, 1]", "z.view(np.float64)[1::2]", "<v>[None, :][0]"),
    ],
    "scalar": [
        *("<a>", "<number>", "<view>[<i>]", "m[<i>, 1]", "box.total", "kept[-1]", "s"),
        *("np.sin(<scalar> * <scalar>)", "(<scalar> - <scalar>)", "np.tanh(<vector> @ <vector>)"),
        *("np.mean(<vector>)", "np.max(<vector>)", "<view>[1:1].sum()", "<view>[i % n :].sum()"),
        *("(<scalar> if <test> else <scalar>)", "max(<scalar>, <number>)", "abs(z[<i>] + 3)"),
        *("first_above(<view>, <number>)", "np.sqrt(1 + <scalar> ** 2)", "np.sum(<v>[<v> > 0.21])"),
        "(<scalar> / (2 + np.cos(<scalar>)))",
    ],
    "vector": [
        *("(<view> * 1.0)", "np.sin(<view>)", "np.full(n, <scalar>)", "<view>[order]"),
        *("(<vector> + <vector>)", "np.tanh(<vector> * <scalar>)", "np.cos(<vector> * <view>)"),
        *("np.where(<vector> > <number>, <vector>, <scalar>)", "np.maximum(<vector>, <number>)"),
        *("np.sin(m @ m[<i>])", "np.sin(np.cumsum(<view>))", "np.roll(<view>, j)", "<view>.copy()"),
        *("np.sin(<view>[:, None] * <view>[None, :1]).sum(axis=1)", "np.tanh(z * z.conj()).real"),
        *("np.cos(<view>[:, None] - <view>).mean(axis=0)", "stretch(<view>, <a>)"),
        "pg.checkpoint(stretch)(<view>, <a>)",
    ],
    "test": ["<scalar> > <number>", "(i + j) % 2 == 0", "count > 5", "(<test> and not <test>)"],
    "statement": [
        *("<a> = np.sin(<scalar>)", "<a> += np.sin(<scalar>)", "<v> = <vector>", "<v> = <view>"),
        *("<view>[<i>] = <scalar>", "<view>[<i>] += np.sin(<scalar>)", "<view>[:] = <vector>"),
        *("<v> *= np.cos(<vector>)", "<v> += np.sin(<scalar>)", "u, v = v, u", "u, v, w = v, w, u"),
        *("<view>[1:] -= np.sin(<view>[:-1])", "u[1:] = u[:-1]", "<view>[order] = <vector>"),
        *("np.add.at(<view>, order, np.sin(<vector>))", "<view>[<vector> > <number>] = <scalar>"),
        *("np.sin(<vector>, out=<view>)", "m[...] = np.sin(m * <view>[:, None])", "j += 1"),
        *("z[:] = np.exp(1j * <vector>) + 0.5 * z", "z[<i>] *= np.exp(1j * <scalar>)"),
        *("kept.append(np.sin(<scalar>))", "box.absorb(<vector>)", "relax(<view>, <scalar>)"),
        "<view>[:0] += <scalar>",
    ],
    "single": ["single[:] = <vector>", "<v> = np.sin(<vector> * single)", "single *= 0.5"],
    "header": [
        *(
            "if <test>:",
            "for i in range(count):",
            "for i in range(5):",
            "for i in range(j % 3, n):",
        ),
        *(
            "for i in range(n - 1, -1, -2):",
            "for c in <vector>:",
            "for i, b in enumerate(<vector>):",
        ),
    ],
    "jump": ["break", "continue", "return <scalar> + u.sum()"],
}
LEAVES = {"scalar": 7, "vector": 2, "test": 3}
DEEPEST_EXPRESSION, DEEPEST_BLOCK = 3, 3
MOST_STEPS = 3000  # of a program with long vectors, since the eager tier runs each one


@dataclass
class Program:
    body: list[str]
    length: int
    layout: str  # of the arguments: "dense", "fortran" or "strided"
    overlap: int | None  # how far `also_given` lies after `given`, if they share memory
    seed: int

    @property
    def source(self):
        return PROLOGUE + "".join(f"    {line}\n" for line in self.body) + EPILOGUE

    @property
    def has_single(self):
        return any("single" in line for line in self.body)

    def __repr__(self):
        facts = f"length={self.length}, layout={self.layout!r}, overlap={self.overlap}"
        return (
            "Program([\n"
            + "".join(f"    {x!r},\n" for x in self.body)
            + f"], {facts}, seed={self.seed})"
        )


def _expanded(choose, name, depth=0):
    choices = RULES[name][: LEAVES.get(name) if depth >= DEEPEST_EXPRESSION else None]
    template = choose(choices)
    return re.sub(r"<(\w+)>", lambda found: _expanded(choose, found[1], depth + 1), template)


def _block(choose, depth, is_in_loop, uses_single):
    lines = []
    for _ in range(choose(range(1, 4 if depth else 7))):
        kind = choose(range(12))
        if kind < 7 or depth == DEEPEST_BLOCK:
            lines.append(_expanded(choose, "single" if uses_single and kind == 6 else "statement"))
        elif kind == 7 and is_in_loop:
            lines += [f"if {_expanded(choose, 'test')}:", f"    {_expanded(choose, 'jump')}"]
        else:
            lines += _compound(choose, depth, is_in_loop, uses_single, is_while=kind == 8)
    return lines


def _compound(choose, depth, is_in_loop, uses_single, is_while):
    def nested(is_in_loop):
        return [f"    {line}" for line in _block(choose, depth + 1, is_in_loop, uses_single)]

    if is_while:
        left, test = f"left{depth}", _expanded(choose, "test")
        header = [f"{left} = 6", f"while {left} > 3 or ({left} and {test}):", f"    {left} -= 1"]
        return [*header, *nested(True)]
    header = _expanded(choose, "header")
    lines = [header, *nested(is_in_loop or header.startswith("for"))]
    return [*lines, "else:", *nested(is_in_loop)] if choose(range(4)) == 3 else lines


def _most_steps(body, length):
    """No loop makes more trips than the largest `count`, or than the longest vector has items."""
    trips, total = [1], 0
    for line in body:
        del trips[(len(line) - len(line.lstrip())) // 4 + 1 :]
        total += trips[-1] * (length + 2 if re.search(r"relax|first_above", line) else 1)
        is_loop = line.lstrip().startswith(("for", "while"))
        trips.append(trips[-1] * (max(length + 2, 9) if is_loop else 1))
    return total


def program_from(choose):
    """`choose(options)` makes each choice."""
    body = _block(choose, 0, False, uses_single=choose(range(6)) == 5)
    lengths = [n for n in (3, 1, 2, 5, 12, 70) if n <= 3 or _most_steps(body, n) <= MOST_STEPS]
    return Program(
        body,
        choose(lengths),
        choose(["dense", "fortran", "strided"]),
        choose([None, None, 0, 1]),
        choose(range(1000)),
    )


@st.composite
def programs(draw):
    return program_from(lambda options: draw(st.sampled_from(options)))
