"""A Hypothesis strategy for well-formed NumPy programs, as source text."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from fuzz.grammar import CASTS, HEADING, INTEGERS, RULES, VARIABLES
from hypothesis import strategies as st

DEEPEST_EXPRESSION, DEEPEST_BLOCK, MOST_STATEMENTS = 2, 3, 6
MOST_STEPS = 400  # of a program with long vectors, since the eager tier runs each one
LAYOUTS = ["dense", "fortran", "strided", "reversed", "unaligned"]
PLACEHOLDER = re.compile(r"<(\w+)>")


def variables_in(text):
    return VARIABLES.keys() & re.findall(r"(?<![\w<.'])\w+", text)


@dataclass
class Program:
    body: list[str]
    shape: tuple[int, int] = (3, 2)
    layout: str = "dense"  # of the arguments
    overlap: int | None = None  # how far `also_given` lies after `given`, if they share memory
    integer: str = "int64"
    complex: str = "complex128"
    real: str = "float64"  # of the array arguments
    seed: int = 0

    @functools.cached_property
    def source(self):
        used = {"a", "u"} | variables_in(" ".join(self.body))
        starts, terms = zip(*[(x, VARIABLES[x][1]) for x in VARIABLES if x in used], strict=True)
        made = [f"{x} = {VARIABLES[x][0]}".format(**vars(self)) for x in starts if VARIABLES[x][0]]
        lines = [*made, *self.body, f"return {' + '.join(terms)}"]
        return HEADING + "".join(f"    {line}\n" for line in lines)

    @property
    def has_single(self):
        return self.real == "float32" or "32)" in self.source or "complex64" in self.source

    def arguments(self, growth=0):
        """Fresh ones, since a program writes to them."""
        rng, (n, p) = np.random.default_rng(self.seed), self.shape
        n += growth
        x, m, store = (self._laid_out(rng.normal(size=size)) for size in (n, (n, p), 2 * n + 1))
        start = n + 1 if self.overlap is None else self.overlap
        return [x, m, rng.normal(), store[:n], store[start : start + n], 5 + self.seed % 3 + growth]

    def _laid_out(self, values):
        values = values.astype(self.real)
        if self.layout == "unaligned":
            return np.frombuffer(bytearray(b"." + values.tobytes()), self.real, offset=1).reshape(
                values.shape
            )
        if self.layout == "strided":
            return np.repeat(values, 2, axis=0)[::2]
        return {"fortran": np.asfortranarray(values), "reversed": values[::-1]}.get(
            self.layout, values
        )


@functools.cache
def _rules(cast):
    """For each name, the choices that end a descent and all of them, given these variables."""
    rules = {}
    for name, text in RULES.items():
        parts = [[" ".join(x.split()) for x in part.split(";")] for part in text.split(" |\n")]
        parts = [[x.strip() for x in part] for part in parts]
        rules[name] = [[x for x in part if variables_in(x) <= cast] for part in parts]
    # The first choices of a name never lead back to it, so one without them has no end.
    while empty := {name for name, parts in rules.items() if not parts[0]}:
        rules = {
            name: [[x for x in part if empty.isdisjoint(PLACEHOLDER.findall(x))] for part in parts]
            for name, parts in rules.items()
            if name not in empty
        }
    return {name: (parts[0], sum(parts, [])) for name, parts in rules.items()}  # noqa: RUF017


class _Writer:
    def __init__(self, choose):
        self.choose = choose
        groups = [choose(CASTS) for _ in range(choose([1, 2, 3]))]
        self.cast = frozenset(["a", "u", *" ".join(groups).split()])
        self.rules, self.left = _rules(self.cast), MOST_STATEMENTS

    def expanded(self, name, depth=0):
        choices = self.rules[name][depth <= DEEPEST_EXPRESSION]
        # Half the time, something that is special to this cast.
        special = [x for x in choices if x not in _rules(frozenset("au")).get(name, [(), ()])[1]]
        template = self.choose(special if special and self.choose([False, True]) else choices)
        return PLACEHOLDER.sub(lambda found: self.expanded(found[1], depth + 1), template)

    def block(self, depth, is_in_loop):
        lines = []
        for _ in range(self.choose([1, 2, 3] if depth else [1, 2, 2, 3, 3, 4])):
            kind, self.left = self.choose(range(12)), self.left - 1
            if kind < 7 or depth == DEEPEST_BLOCK or self.left <= 0:
                lines.append(self.expanded("statement"))
            elif kind == 7 and is_in_loop:
                lines += [f"if {self.expanded('test', 1)}:", f"    {self.expanded('jump', 1)}"]
            else:
                lines += self.compound(depth, is_in_loop, is_while=kind == 8)
            if self.left <= 0:
                break
        return lines

    def compound(self, depth, is_in_loop, is_while):
        def nested(is_in_loop):
            return [f"    {line}" for line in self.block(depth + 1, is_in_loop)]

        if is_while:
            left, test = f"left{depth}", self.expanded("test", 1)
            header = f"while {left} > 3 or ({left} and {test}):"
            return [f"{left} = 6", header, f"    {left} -= 1", *nested(True)]
        header = self.expanded("header")
        lines = [header, *nested(is_in_loop or header.startswith("for"))]
        return [*lines, "else:", *nested(is_in_loop)] if self.choose(range(5)) == 4 else lines


def _most_steps(body, length):
    """No loop makes more trips than the largest `count`, or than the longest vector has items."""
    trips, total = [1], 0
    for line in body:
        del trips[(len(line) - len(line.lstrip())) // 4 + 1 :]
        is_quadratic = bool(re.search("pairs|push|sweep", line)) or "[:, None] -" in line
        total += trips[-1] * length ** (
            is_quadratic + bool(re.search("relax|first_|settle|y in|pairs|bends|leap|push", line))
        )
        is_loop = line.lstrip().startswith(("for", "while"))
        trips.append(trips[-1] * (max(length, 7) if is_loop else 1))
    return total


def program_from(choose):
    """`choose(options)` makes each choice."""
    body = _Writer(choose).block(0, False)
    lengths = [
        n for n in (3, 1, 2, 5, 6, 12, 19, 37) if n <= 3 or _most_steps(body, n) <= MOST_STEPS
    ]
    return Program(
        body,
        (choose(lengths), choose([2, 1, 3, 4, 4, 5, 6, 11, 11, 0])),
        choose(LAYOUTS),
        choose([None, None, 0, 1]),
        choose(INTEGERS),
        choose(["complex128"] * 3 + ["complex64"]),
        choose(["float64"] * 9 + ["float32"]),
        choose(range(1000)),
    )


@functools.cache
def _places(count):
    return st.sampled_from(range(count))


@st.composite
def programs(draw):
    return program_from(lambda options: options[draw(_places(len(options)))])
