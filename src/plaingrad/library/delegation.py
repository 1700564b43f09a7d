"""Pure functions of SciPy's that the library lacks. Compiled code calls SciPy itself for them.

The form of the result is learnt beforehand, by trying the function on made-up arrays, and is
checked on every call. No derivative is known, which is an error only if one is needed.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import ArrayType, Dim, Type, Value
from plaingrad.library.effects import Deferred
from plaingrad.library.nesting import leaves, rebuilt
from plaingrad.library.registry import F, Replacement, implements, name_of, unsupported
from plaingrad.library.samples import as_python_has_it, made_up, quietly
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import new_array, scalar, shape_of, supported, value_of
from plaingrad.ops import barriers

PURE_PACKAGES = (
    *("numpy.polynomial", "numpy.lib.scimath", "scipy.cluster.hierarchy", "scipy.constants"),
    *("scipy.fft", "scipy.integrate", "scipy.interpolate", "scipy.linalg", "scipy.ndimage"),
    *("scipy.optimize", "scipy.signal", "scipy.spatial", "scipy.special", "scipy.stats"),
)
RANDOM_PARAMETERS = {"rng", "seed", "random_state"}
SETTINGS = ("set", "get_workers", "geterr", "register", "skip", "show")
ATOMS = (type(None), bool, int, float, complex, str, np.generic, np.dtype, type, slice, range)
NUMERIC = (bool, int, float, complex, np.bool_, np.number, np.ndarray)
ADVICE = "Write that step with NumPy, or compute it outside the function if it is a constant."


def is_delegable(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return not function.__name__.endswith("(vectorized)")
    if inspect.isclass(function) or inspect.ismethod(function) or not inspect.isroutine(function):
        return False
    if not str(getattr(function, "__module__", None)).startswith(PURE_PACKAGES):
        return False
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return False
    return not RANDOM_PARAMETERS & parameters.keys() and not function.__name__.startswith(SETTINGS)


def _form(found: Any) -> Any:
    """All of a result but its lengths and numbers."""

    def form(leaf: Any) -> Any:
        if not isinstance(leaf, NUMERIC):
            return repr(leaf)
        return type(leaf), np.asarray(leaf).dtype, np.ndim(leaf)

    return type(found), rebuilt(found, form), list(map(form, leaves(found)))


def _numbers(found: Any) -> list[Any]:
    return [leaf for leaf in leaves(found) if isinstance(leaf, NUMERIC)]


class Call(Deferred):
    def __call__(self, *contents: Any) -> Any:
        """None if the function wrote to an argument or gave a view of one: a callback cannot."""
        copies = [np.array(x) for x in contents]
        given = map(as_python_has_it, self.tracers, copies)
        found = self._run(dict(zip(map(id, self.tracers), given, strict=True)))
        is_intact = all(
            copy.tobytes() == np.asarray(x).tobytes()
            and not any(np.may_share_memory(copy, each) for each in _numbers(found))
            for copy, x in zip(copies, contents, strict=True)
        )
        return found if is_intact else None


class Plan(NamedTuple):
    """`loose` says which lengths of the result are known only once the function has run."""

    call: Call
    form: Any
    dtypes: tuple[ir.DType, ...]
    ranks: tuple[int, ...]
    loose: tuple[bool, ...]
    why: barriers.Reason

    def __hash__(self) -> int:
        return id(self)

    def run(self, operands: Sequence[Any]) -> tuple[list[Any], list[int]] | None:
        found = self.call(*operands[: len(self.call.tracers)])
        numbers = _numbers(found)
        lengths = [length for x in numbers for length in np.shape(x)]
        return (numbers, lengths) if _form(found) == self.form else None


class Measure(ops.Foreign):
    """`measure[plan](*arguments)` gives the loose lengths."""

    is_smooth = False

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        return [ir.INDEX] * sum(attrs["plan"].loose)

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        loose = attrs["plan"].loose
        _, lengths = attrs["plan"].run(operands) or ([], [0] * len(loose))
        return [length for length, is_loose in zip(lengths, loose, strict=True) if is_loose]


class Delegated(ops.Foreign):
    """`delegated[plan](*arguments, *lengths)` gives whether the result is as planned, and its
    numbers."""

    def infer(self, *operands: Value, **attrs: Any) -> Sequence[Type]:
        plan = attrs["plan"]
        shapes = _split(ir.as_shape(operands[len(plan.call.tracers) :]), plan.ranks)
        return [ir.FLAG, *map(ArrayType, plan.dtypes, shapes)]

    def evaluate(self, *operands: Any, **attrs: Any) -> Any:
        plan = attrs["plan"]
        found, expected = plan.run(operands), list(operands[len(plan.call.tracers) :])
        if found and found[1] == expected:
            return [True, *found[0]]
        return [False, *map(np.zeros, _split(expected, plan.ranks))]

    def tangents(
        self,
        outs: Sequence[Value],
        operands: Sequence[Value],
        tangents: Sequence[ops.Tangent],
        **attrs: Any,
    ) -> Sequence[ops.Tangent]:
        def slope(out: Value) -> Value:
            moving = [x for x in tangents if x is not None]
            why = attrs["plan"].why
            return reduce(ops.add, [barriers.unknown_slope(x, out, why) for x in moving])

        return [slope(out) if ir.is_inexact(out.dtype) else None for out in outs]


MEASURE, DELEGATED = Measure("measure"), Delegated("delegated")


def _split(lengths: Sequence[Any], ranks: Sequence[int]) -> list[tuple[Any, ...]]:
    remaining = iter(lengths)
    return [tuple(next(remaining) for _ in range(rank)) for rank in ranks]


def _trials(call: Call) -> Iterator[tuple[Any, dict[int, Dim]]]:
    """Results on made-up arguments, each with the run-time lengths that its own stand for."""
    rng = np.random.default_rng(0)
    dims = [dim for x in call.tracers for dim in shape_of(x) if not isinstance(dim, int)]
    for attempt in range(6):
        lengths: dict[Dim, int] = {dim: 67 + 7 * attempt + 3 * k for k, dim in enumerate(dims)}
        if attempt > 3:
            lengths = dict.fromkeys(lengths, 67 + attempt)
        samples = [made_up(x, lengths, rng, attempt % 2 == 1) for x in call.tracers]
        try:
            with quietly():
                found = call(*samples)
        except Exception:
            continue
        if found is not None:
            yield found, {length: dim for dim, length in lengths.items()}


def _tracer_for(leaf: Any, value: Value) -> Any:
    if isinstance(leaf, np.ndarray):
        return new_array(value, None)
    return scalar(value, weak=not isinstance(leaf, np.generic))


def _constant(leaf: Any) -> Any:
    return _tracer_for(leaf, ir.const(leaf, supported(leaf.dtype))) if _is_array(leaf) else leaf


def _is_array(leaf: Any) -> bool:
    return type(leaf) is np.ndarray


def delegate(
    function: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    is_loose: bool = False,
    refusal: CannotCompileError | None = None,
) -> Any:
    """`function(*args, **kwargs)`, computed by the function itself at run time.

    If it `is_loose`, every length of the result depends on the contents of the arguments.
    `refusal` says why our own version does not serve.
    """
    name = name_of(function) + (f" ({refusal.cause})" if refusal else "")
    refusal = refusal or unsupported(f"this call of {name}", ADVICE)
    if not all(isinstance(x, (*ATOMS, Scalar, Array)) for x in leaves((list(args), kwargs))):
        raise refusal
    call = Call(function, args, kwargs)
    if not call.tracers:
        trials: list[tuple[Any, dict[int, Dim]]] = [(call(), {})]
    elif ir.current().is_eager:
        trials = [(call(*[value_of(x).data for x in call.tracers]), {})]  # type: ignore[attr-defined]
    else:
        trials = list(_trials(call))
    if not trials or (call.tracers and trials[0][0] is None):
        raise refusal
    example = trials[0][0]
    if not all(isinstance(leaf, ATOMS) or _is_array(leaf) for leaf in leaves(example)):
        raise refusal
    if not call.tracers:
        return rebuilt(example, _constant)
    values = iter(_emit(call, trials, name, is_loose))
    return rebuilt(
        example, lambda leaf: _tracer_for(leaf, next(values)) if isinstance(leaf, NUMERIC) else leaf
    )


def _emit(
    call: Call, trials: list[tuple[Any, dict[int, Dim]]], name: str, is_loose: bool
) -> Sequence[Value]:
    form, numbers = _form(trials[0][0]), _numbers(trials[0][0])
    seen = [
        [dims.get(length, length) for x in _numbers(found) for length in np.shape(x)]
        for found, dims in trials
        if _form(found) == form
    ]
    loose = tuple(
        is_loose or len(set(column)) > 1 or 0 in column for column in zip(*seen, strict=True)
    )
    dtypes = tuple(supported(np.asarray(x).dtype) for x in numbers)
    cause = (
        f"a value that depends on what is differentiated enters {name}, for which no derivative "
        "is known"
    )
    ranks = tuple(map(np.ndim, numbers))
    plan = Plan(call, form, dtypes, ranks, loose, barriers.reason(cause, ADVICE))
    operands = [value_of(x) for x in call.tracers]
    measured = iter(MEASURE.emit(*operands, plan=plan) if any(loose) else ())
    lengths = [next(measured) if x else dim for dim, x in zip(seen[0], loose, strict=True)]
    is_as_planned, *values = DELEGATED.emit(*operands, *lengths, plan=plan)
    ops.give_up_unless(is_as_planned, f"{name} gave a result of a form that was not foreseen")
    return values


def implements_or_delegates(*originals: Any) -> Callable[[F], F]:
    """Where ours refuses a call, SciPy's own serves, unless a derivative is needed."""

    def register(ours: F) -> F:
        for original in originals:
            implements(original)(
                partial(_first_ours, Replacement(name_of(original), ours), original)
            )
        return ours

    return register


def _first_ours(ours: Replacement, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return ours(*args, **kwargs)
    except CannotCompileError as refusal:
        return delegate(original, args, kwargs, refusal=refusal)


def _delegating(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return delegate(function, args, kwargs, is_loose=True)


def delegates(*functions: Any) -> None:
    """For searches, whose results are positions, and so are of use beside a derivative."""
    for function in functions:
        implements(function)(partial(_delegating, function))
