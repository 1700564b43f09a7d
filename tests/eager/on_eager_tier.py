"""One call on the eager tier with every floating-point argument active, seen from the inside."""

import copy
import math
from unittest.mock import patch

import numpy as np

from plaingrad import eager, ops
from plaingrad.eager.nests import leaves, nested
from plaingrad.eager.shortcuts import calls
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.library.values import as_array, is_weak, scalar, value_of

# How much work a signature must have cost before it gets a recipe.
ROUTES = {"library": math.inf, "recipes": 0}


def on_route(route):
    recipes = calls._recipes if route == "recipes" else {}
    return patch.multiple(calls, WORK_OF_A_RECIPE=ROUTES[route], _recipes=recipes, _work={})


def is_inexact(x):
    return isinstance(x, np.ndarray | float | complex | np.inexact) and (
        np.asarray(x).dtype.kind in "fc"
    )


def in_execution(function):
    return eager.run(function, (), lambda found, _: found)


class EagerCall:
    """`look(result, args)` sees the real memory, before the function's writes are undone."""

    def __init__(self, route, function, args, look):
        args = copy.deepcopy(args)
        places = [k for k, x in enumerate(args) if is_inexact(x)]

        def body(inputs):
            execution, given = DIFFERENTIATOR.get(), list(args)
            for k, value in zip(places, inputs, strict=True):
                if isinstance(args[k], np.ndarray):
                    ops.write(as_array(args[k]).region, value)
                else:
                    given[k] = scalar(value, is_weak(args[k]))
            found = execution.invoke(function, given, {})
            real = nested(execution.hooks.real, found)
            look(real, nested(execution.hooks.real, given))
            pairs = zip(leaves(found), leaves(real), strict=True)
            return [value_of(x) for x, plain in pairs if is_inexact(plain)]

        def linearise():
            self.inputs = [value_of(args[k]) for k in places]
            return DIFFERENTIATOR.get().linearise(body, self.inputs)

        with on_route(route):
            self.results, self.linear = in_execution(linearise)

    def push(self, tangents):
        return _swept(self.linear.push, tangents, self.inputs)

    def pull(self, cotangents):
        return _swept(self.linear.pull, cotangents, self.results)


def _swept(sweep, seeds, values):
    pairs = zip(seeds, values, strict=True)
    return [x.data for x in in_execution(lambda: sweep([value_of(s, x.dtype) for s, x in pairs]))]
