"""Python's own `random`. As with NumPy's, the real generator makes each draw."""

from __future__ import annotations

import random
from functools import partial
from typing import Any

from plaingrad.ir import FLOAT64, INT64, DType
from plaingrad.library.random import Generator, create
from plaingrad.library.registry import implements
from plaingrad.library.values import scalar

DRAWS = ("random", "uniform", "gauss", "normalvariate", "expovariate", "randint", "randrange")


class PythonRandom(Generator):
    """The parameters are applied as `random` applies them, so the draws are smooth in them."""

    def _number(self, name: str, *args: Any, dtype: DType = FLOAT64) -> Any:
        return scalar(self._call(name, args, {}, dtype)[0], weak=True)

    def random(self) -> Any:
        return self._number("random")

    def uniform(self, a: Any, b: Any) -> Any:
        return a + (b - a) * self.random()

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + self._number("gauss", 0.0, 1.0) * sigma

    def normalvariate(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + self._number("normalvariate", 0.0, 1.0) * sigma

    def expovariate(self, lambd: Any = 1.0) -> Any:
        return self._number("expovariate", 1.0) / lambd

    def randint(self, a: Any, b: Any) -> Any:
        return self._number("randint", a, b, dtype=INT64)

    def randrange(self, *bounds: Any) -> Any:
        return self._number("randrange", *bounds, dtype=INT64)


implements(random.Random)(partial(create, PythonRandom, random.Random, random.Random))
for _name in (*DRAWS, "seed"):
    implements(getattr(random, _name))(getattr(PythonRandom(random.Random, random), _name))
