"""The error for an active value that goes where its derivative cannot follow."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterator, Sequence
from typing import Any

from plaingrad.eager.nests import leaves
from plaingrad.eager.recording.arrays import buffer_of
from plaingrad.eager.recording.duals import Dual
from plaingrad.eager.recording.scopes import Scope
from plaingrad.eager.recording.tape import trace_back
from plaingrad.errors import CannotCompileError, NotDifferentiableError
from plaingrad.ir import Position
from plaingrad.library.classes.labelled import Labelled
from plaingrad.library.registry import parameter_names
from plaingrad.library.tracers import Array, Scalar, Tracer
from plaingrad.stage.trees import take_apart
from plaingrad.user_code import user_position

MOST_NAMED = 3
TRACER_NAME = re.compile(r"(?<=['\" .])(Scalar|Array|Record|Labelled)(?=['\")]| is not | to |$)")


def names_a_tracer(error: Exception) -> bool:
    """Whether native code has turned one down, by its class."""
    return any(isinstance(x, str) and TRACER_NAME.search(x) for x in error.args)


def without_tracer_names(message: str) -> str:
    real = {"Scalar": "numpy.float64", "Array": "numpy.ndarray", "Record": "numpy.void"}
    return re.sub(
        r"(?<=')(Scalar|Array|Record)(?=')|(?<=, )(Scalar|Array)(?= found)",
        lambda x: real[x[0]],
        message,
    )


def lack_of_derivative(error: CannotCompileError) -> NotDifferentiableError:
    """What the library cannot do on this tier, nothing can."""
    cause = re.sub("^cannot compile", "cannot differentiate", error.cause)
    twin = NotDifferentiableError(cause, error.advice, error.position, error.note)
    return twin.with_traceback(error.__traceback__)


def refusal(cause: str, advice: str, args: Sequence[Any], scopes: list[Scope]) -> Exception:
    """`args` are those of the call that the user's code is making, as far as they are known.
    `advice` has `{}` for the text of the one that is to blame."""
    position, text = user_position(), "..."
    blamed = [k for k, arg in enumerate(args) if any(map(_marks, leaves(arg)))]
    if position and blamed and (found := _argument(position, blamed[0], len(args))):
        position, text = found
    names = [name for scope in scopes[-1:] for name in _sources(scope, args)]
    listed = ", ".join(names[:MOST_NAMED]) + " and more" * (len(names) > MOST_NAMED)
    note = f"depends on {listed}" if names else ""
    return NotDifferentiableError(cause, advice.replace("{}", text), position, note)


def _argument(position: Position, index: int, count: int) -> tuple[Position, str] | None:
    """The place and the text of an argument, if the position is that of such a call."""
    if position.columns is None:
        return None
    start, end = position.columns
    source = linecache.getline(position.file, position.line).encode()[start:end]
    try:
        call = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError):
        return None
    if not isinstance(call, ast.Call) or len(call.args) != count:
        return None
    first, last = call.args[index].col_offset, call.args[index].end_col_offset or 0
    return position._replace(columns=(start + first, start + last)), source[first:last].decode()


def _marks(thing: Any) -> list[Any]:
    """The tangents and shadows that name its derivatives."""
    if isinstance(thing, Labelled):
        return _marks(thing.numbers)
    if not isinstance(thing, Array | Scalar):
        return []
    found: list[Any] = list(buffer_of(thing).shadows) if isinstance(thing, Array) else []
    value = buffer_of(thing).held if isinstance(thing, Array) else thing.value
    while type(value) is Dual:
        found.append(value.tangent)
        value = value.primal
    return found


def _sources(scope: Scope, things: Sequence[Any]) -> Iterator[str]:
    """The differentiated inputs that the things depend on, by the function's names for them."""
    marks = [mark for leaf in leaves(tuple(things)) for mark in _marks(leaf)]
    needed = trace_back(scope.level.steps, marks)[1]
    function, args = scope.call or (None, ())
    names = parameter_names(function)
    for k, arg in enumerate(args):
        name = names[k] if k < len(names) else f"argument {k}"
        try:
            outline = take_apart(arg, lambda x: isinstance(x, Tracer))[0]
        except RecursionError:
            continue  # A constant argument may contain itself.
        yield from (
            path for path, leaf in outline.align(arg, name) if not needed.isdisjoint(_marks(leaf))
        )
