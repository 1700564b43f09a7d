"""Calls of the library on the eager tier. Those that keep coming back get a recipe."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.eager.nests import nested
from plaingrad.eager.recording.arrays import Arrays
from plaingrad.eager.recording.duals import to_datum
from plaingrad.eager.recording.recorder import Recorder
from plaingrad.eager.shortcuts import subscripts
from plaingrad.eager.shortcuts.recipes import Recipe, UnfitError
from plaingrad.eager.shortcuts.subscripts import INTEGERS
from plaingrad.library.python.operators import IN_PLACE, UFUNCS
from plaingrad.library.registry import FUNCTIONS, METHODS, Replacement
from plaingrad.library.tracers import Array, Scalar

# A recipe is made once calls like it have cost about what making it does, counted in primitives.
WORK_OF_A_RECIPE, WORK_OF_A_CALL = 200, 10
# The library may loop over an array of this many elements, so that even one call is worth a recipe.
WORK_OF_A_LOOP = 256
MOST_SIGNATURES, LONGEST_SEQUENCE = 4096, 64

GET, SET = FUNCTIONS[operator.getitem], FUNCTIONS[operator.setitem]
FLOATS = frozenset([float, complex, np.float32, np.float64, np.complex64, np.complex128])
NUMBERS = FLOATS | INTEGERS
NOTHING: frozenset[type] = frozenset()
NAMES = frozenset([bool, np.bool_, str, type(None), type(...), type])
# To these, an integer is only another number. To the rest it may be an axis or a length.
ARITHMETIC = frozenset(
    id(FUNCTIONS[x]) for x in (*UFUNCS, *IN_PLACE, *UFUNCS.values()) if x in FUNCTIONS
)
# A known exponent is far cheaper than any exponent.
POWERS = frozenset(id(FUNCTIONS[x]) for x in (operator.pow, operator.ipow, np.power))

_work: dict[tuple[Any, ...], int] = {}
_recipes: dict[tuple[Any, ...], Recipe | None] = {}
_loops: dict[int, bool] = {}  # whether a function's latest recipe had a loop


class Shortcuts:
    def __init__(self, recorder: Recorder, arrays: Arrays, unusual: Callable[..., Any]) -> None:
        """`unusual` makes the calls whose arguments are not all numbers and arrays."""
        self._recorder, self._arrays, self._unusual = recorder, arrays, unusual

    def apply(self, replacement: Replacement, /, *args: Any, **kwargs: Any) -> Any:
        if replacement is GET and len(args) == 2:
            return self.get(*args)
        if replacement is SET and len(args) == 3:
            return self.set(*args)
        return self.call(replacement, args, kwargs)

    def get(self, array: Any, key: Any) -> Any:
        if type(array) is Array and self._recorder.takes_shortcuts:
            if (view := subscripts.selected(array, key)) is not None:
                return view if view.region.shape else subscripts.element(view)
            key = self._with_index_arrays(array, key)
        return self.call(GET, (array, key), {})

    def set(self, array: Any, key: Any, value: Any) -> None:
        is_number = type(value) is Scalar or type(value) in FLOATS
        if type(array) is Array and array.writeable:
            view = subscripts.selected(array, key)
            if view is None:
                key = self._with_index_arrays(array, key, keeps_mask=is_number)
            elif view.region.shape or is_number or type(value) is int:
                region: Any = view.region
                if type(value) is Scalar and value.value.type == (region.dtype, region.shape):
                    self._recorder.change(ops.WRITE, region[0], region[1:], to_datum(value.value))
                    return
                array, key = view, ...
        self.call(SET, (array, key, value), {})

    def _with_index_arrays(self, array: Array, key: Any, keeps_mask: bool = False) -> Any:
        key = nested(lambda x: self._arrays.wrap(x) if type(x) is np.ndarray else x, key)
        found = None if keeps_mask else subscripts.positions(array, key)
        return key if found is None else tuple(self._arrays.wrap(x, is_new=True) for x in found)

    def call(self, replacement: Replacement, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = id(replacement)
        parts: list[Any] = [name]
        operands: list[Any] = []
        given, varying = (*args, *kwargs.values()) if kwargs else args, _varying(name, args)
        if not (self._recorder.takes_shortcuts and self._describe(given, varying, parts, operands)):
            return self._unusual(replacement, args, kwargs)
        signature = (*parts, *kwargs)
        recipe = _recipes.get(signature)
        if recipe is None and signature not in _recipes:
            work = _work.get(signature, 0)
            is_long = _loops.get(name, True) and any(map(_is_large, operands))
            if work + is_long * WORK_OF_A_LOOP < WORK_OF_A_RECIPE:
                before = self._recorder.work
                found = replacement(*args, **kwargs)
                _remember(_work, signature, work + self._recorder.work - before + WORK_OF_A_CALL)
                return found
            recipe = _recipe_for(replacement, args, kwargs, varying, operands)
            _remember(_recipes, signature, recipe)
            _remember(_loops, name, bool(recipe and recipe.has_loop))
        found = UnfitError if recipe is None else recipe.follow(self._recorder, operands)
        return replacement(*args, **kwargs) if found is UnfitError else found

    def _describe(
        self, things: Any, varying: frozenset[type], parts: list[Any], operands: list[Any]
    ) -> bool:
        """Add all that the library may look at to `parts`, and what it computes with to
        `operands`. False if there is anything else."""
        for x in things:
            kind = type(x)
            if kind is np.ndarray:
                x = self._arrays.wrap(x)
                kind = type(x)
            if kind is Array:
                _, _, shape, strides, dtype = x.region
                if dtype.names:
                    return False
                parts += Array, shape, strides, dtype, x.ranks, x.writeable
                operands.append(x)
            elif kind is Scalar:
                parts += Scalar, x.value.type, x.weak
                operands.append(x)
            elif kind in varying:
                if kind is int and not -(2**63) <= x < 2**63:
                    return False
                parts.append(kind)
                operands.append(x)
            elif kind in INTEGERS or kind in NAMES or isinstance(x, np.dtype):
                parts.append((kind, x))
            elif kind in FLOATS:
                parts.append((kind, repr(x)))  # which tells the zeros apart
            elif kind is slice:
                parts.append(slice)
                if not self._describe((x.start, x.stop, x.step), NOTHING, parts, operands):
                    return False
            elif (kind is tuple or kind is list) and len(x) <= LONGEST_SEQUENCE:
                parts.append((kind, len(x)))
                if not self._describe(x, varying, parts, operands):
                    return False
            else:
                return False
        return True


def _is_large(x: Any) -> bool:
    return type(x) is Array and x.size >= WORK_OF_A_LOOP


def _varying(name: int, args: tuple[Any, ...]) -> frozenset[type]:
    """The classes of the plain numbers whose values are no part of the signature."""
    if name in POWERS and len(args) > 1 and type(args[1]) in NUMBERS:
        return NOTHING
    return NUMBERS if name in ARITHMETIC else FLOATS


def _remember(table: dict[Any, Any], signature: Any, entry: Any) -> None:
    if len(table) >= MOST_SIGNATURES:
        table.clear()
    table[signature] = entry


def _recipe_for(
    replacement: Replacement, args: Any, kwargs: Any, varying: frozenset[type], operands: list[Any]
) -> Recipe | None:
    # One that is not registered may hold tracers of its own.
    if not any(x is replacement for table in (FUNCTIONS, METHODS) for x in table.values()):
        return None

    def filled(thing: Any, stand_ins: Iterator[Any]) -> Any:
        if type(thing) in (tuple, list):
            return type(thing)(filled(item, stand_ins) for item in thing)
        is_operand = type(thing) in (np.ndarray, Array, Scalar) or type(thing) in varying
        return next(stand_ins) if is_operand else thing

    def call(stand_ins: list[Any]) -> Any:
        remaining = iter(stand_ins)
        new_args, values = filled((args, tuple(kwargs.values())), remaining)
        if next(remaining, None) is not None:
            raise UnfitError
        return replacement(*new_args, **dict(zip(kwargs, values, strict=True)))

    try:
        return Recipe(call, operands)
    except Exception:
        # The library will run on the real values, and raise whatever is the user's mistake.
        return None
