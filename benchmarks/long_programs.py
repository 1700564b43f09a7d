"""Generated programs of any number of lines, of the kinds that people write or generate.

Each is the text of a module whose `model(x)` takes a vector of `SIZE` positive numbers.
"""

from __future__ import annotations

import linecache
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

SIZE = 40
KINDS: dict[str, Callable[[int], str]] = {}
_serials = count()


def load(text: str, name: str = "model") -> Any:
    """A function of the module, whose source is at hand as that of a notebook cell is."""
    file, names = f"<generated {next(_serials)}>", dict[str, Any]()
    text = f"import math\nimport numpy as np\n{text}\n"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), names)
    return names[name]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def function(header: str, lines: Iterable[str]) -> str:
    return "\n".join([f"def {header}:", *indented(lines), ""])


def kind(write: Callable[[int], str]) -> Callable[[int], str]:
    KINDS[write.__name__] = write
    return write


def _draws(number: int, among: int = SIZE) -> Iterator[tuple[int, int, int, int, float]]:
    """A serial number, three places and a coefficient."""
    rng = random.Random(0)
    for k in range(number):
        a, b, c = rng.sample(range(among), 3)
        yield k, a, b, c, round(rng.uniform(0.1, 0.9), 4)


def _reactions(lines: int) -> Iterator[str]:
    """All the rates, and then what each does to the species, as a mechanism's generator writes."""
    yield f"{', '.join(f'y{k}' for k in range(SIZE))} = y"
    yield f"{' = '.join(f'd{k}' for k in range(SIZE))} = 0.0"
    for k, a, b, _, rate in _draws(lines // 4):
        yield f"r{k} = {rate} * math.exp(-{rate} / y0) * y{a} * y{b}"
    for k, a, b, c, _ in _draws(lines // 4):
        yield from (f"d{a} -= r{k}", f"d{b} -= r{k}", f"d{c} += 2 * r{k}")
    yield f"return np.array([{', '.join(f'd{k}' for k in range(SIZE))}])"


@kind
def scalars(lines: int) -> str:
    model = ["return np.sum(rates(x) ** 2)"]
    return function("rates(y)", _reactions(lines)) + function("model(x)", model)


@kind
def scalars_in_a_loop(lines: int) -> str:
    model = ["for _ in range(100):", "    x = x + 1e-5 * rates(x)", "return np.sum(x**2)"]
    return function("rates(y)", _reactions(lines)) + function("model(x)", model)


@kind
def arrays(lines: int) -> str:
    body = [f"v{k} = x + {k}" for k in range(8)]
    body += [f"v{a} = {w} * v{a} + np.sin(v{b}) / 9" for _, a, b, _, w in _draws(lines, 8)]
    return function("model(x)", [*body, "return np.sum(v0 * v1)"])


@kind
def stores(lines: int) -> str:
    body = [f"y[{a}] += {w} * x[{b}] * y[{c}] / 99" for _, a, b, c, w in _draws(lines)]
    return function("model(x)", ["y = x.copy()", *body, "return np.sum(y**2)"])


@kind
def branches(lines: int) -> str:
    body = ["total = 0.0"]
    for _, a, b, c, w in _draws(lines // 4):
        body += [f"if x[{a}] > {w} + total / 999:", f"    total += math.log(x[{b}]) * x[{c}]"]
        body += ["else:", f"    total = {w} * total + x[{b}]"]
    return function("model(x)", [*body, "return total"])


@kind
def loops(lines: int) -> str:
    body = ["total, y = 0.0, x.copy()"]
    for _, a, _, _, w in _draws(lines // 4):
        body += ["for i in range(1, len(x)):", f"    y[i] = {w} * y[i] + 0.1 * y[i - 1] * x[{a}]"]
        body += ["    total += y[i] * x[i]", f"total *= {w}"]
    return function("model(x)", [*body, "return total"])


@kind
def helpers(lines: int) -> str:
    text, body = "", ["total = 0.0"]
    for k, a, b, _, w in _draws(lines // 4):
        text += function(f"flux{k}(u, v)", [f"gap = u - {w} * v", "return gap / (1 + gap * gap)"])
        body += [f"total += flux{k}(x[{a}], x[{b}] + total / 99)"]
    return text + function("model(x)", [*body, "return total"])
