"""`numpy.random`. The originals come from where they are defined, as tests often patch them."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.random import mtrand
from numpy.random._generator import Generator, default_rng

from plaingrad.library.random import CONTINUOUS, DISCRETE, GENERATORS, RandomGenerator, create
from plaingrad.library.registry import implements

for _make, _kind in (default_rng, Generator), (mtrand.RandomState, mtrand.RandomState):
    GENERATORS.add(_kind)
    implements(_make)(partial(create, RandomGenerator, _make, _kind))

_GLOBAL = RandomGenerator(mtrand.RandomState, np.random)
for _name in [*CONTINUOUS, *DISCRETE, *vars(RandomGenerator), "seed"]:
    if _name[0] != "_" and hasattr(mtrand, _name):
        implements(getattr(mtrand, _name))(getattr(_GLOBAL, _name))
