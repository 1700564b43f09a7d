"""Where values and errors leave the eager tier. No derivative is lost there without a word."""

from __future__ import annotations

import functools
import io
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from plaingrad import ops
from plaingrad.eager.leaks.refusals import lack_of_derivative, refusal, without_tracer_names
from plaingrad.eager.leaks.texts import Spelled, Texts
from plaingrad.eager.nests import nested
from plaingrad.eager.recording.arrays import Arrays, is_active, value_alone
from plaingrad.eager.recording.scopes import Scope
from plaingrad.eager.redirecting.natives import call_native
from plaingrad.eager.redirecting.rewriting import is_rewritten
from plaingrad.errors import CannotCompileError, Error, chain_of
from plaingrad.library.registry import name_of
from plaingrad.library.tracers import Array, Shown, Tier, Tracer
from plaingrad.library.values import value_of
from plaingrad.user_code import user_frame

# What these make of a number has no slope.
FLAT = (bool, int, operator.index)
FORMATTERS = (
    np.array2string,
    np.array_str,
    np.array_repr,
    np.format_float_positional,
    np.format_float_scientific,
)
WITHOUT_RULE = "cannot differentiate {}, a function with no rule"
Function = Callable[..., Any]


def call_with_constants(function: Function, args: Any, kwargs: Any) -> Any:
    """Its frame lets a refusal name the function, if a callback brings it an active value."""
    return function(*args, **kwargs)


class Exits(Tier):
    """The half of `Hooks` that refuses, and that remembers a refusal."""

    def __init__(self, scopes: list[Scope]) -> None:
        self.arrays, self.texts, self._scopes = Arrays(scopes), Texts(), scopes
        self._refusal: Exception | None = None  # kept, since the user may catch it

    def reveal(self, use: Function, tracer: Tracer, args: Any, kwargs: Any) -> Any:
        is_mistake = use is hash and type(tracer) is Array
        is_text = use in (str, repr, format) or type(use) is Shown
        if is_active(tracer) and not is_text and use not in FLAT and not is_mistake:
            raise self._refuse_plain_use(use, tracer)
        found = use(self.arrays.unwrap(tracer), *args, **kwargs)
        if use is int and is_active(tracer) and tracer.dtype.kind in "fc":
            # An integrator watches for jumps. The library's `int` would stop at 64 bits.
            ops.trunc(ops.real(value_of(tracer)))
        if is_text and is_active(tracer):
            self.texts.note(found)
            frame = user_frame()
            if frame and not is_rewritten(frame.f_code):
                text, found = found, Spelled(found)
                found.refuse = functools.partial(self.require_unread, 0.0, text)
        return found

    def as_text(self, function: Any, args: Any, kwargs: Any) -> Any:
        found = function(*args, **kwargs)
        if function is np.savetxt:
            twin = io.StringIO()
            np.savetxt(twin, *args[1:], **{k: x for k, x in kwargs.items() if k != "fname"})
        self.texts.note(twin.getvalue() if function is np.savetxt else found)
        return found

    def refuse(self, cause: str, advice: str, args: Any) -> Exception:
        self._refusal = refusal(cause, advice, args, self._scopes)
        return self._refusal

    def refuse_call(self, name: str, args: Any) -> Exception:
        advice = (
            f"Give {name.rpartition('.')[2]} a rule with plaingrad.custom_vjp, or pass "
            "plaingrad.stop_gradient({}) to treat its result as a constant."
        )
        return self.refuse(WITHOUT_RULE.format(name), advice, args)

    def _refuse_plain_use(self, use: Function, tracer: Tracer) -> Exception:
        frame, outer = sys._getframe(), user_frame()
        while frame is not outer and frame.f_back:
            if frame.f_code is call_native.__code__:
                return self.refuse_call(name_of(frame.f_locals["function"]), frame.f_locals["args"])
            if frame.f_code is call_with_constants.__code__:
                name = name_of(frame.f_locals["function"])
                advice = (
                    "A function that it calls hands it a differentiated value. Give "
                    f"{name.rpartition('.')[2]} a rule with plaingrad.custom_vjp, or make a "
                    "constant of that value with plaingrad.stop_gradient."
                )
                return self.refuse(WITHOUT_RULE.format(name), advice, [tracer])
            frame = frame.f_back
        if use is hash:
            cause = "cannot differentiate a value that is used as a key"
            return self.refuse(cause, "Use plaingrad.stop_gradient of it as the key.", [tracer])
        return self.refuse(
            "cannot differentiate code that takes this value as a plain number or array",
            "Write that step with NumPy's functions, or make a constant of the value with "
            "plaingrad.stop_gradient.",
            [tracer],
        )

    def require_hidden(self, what: str, spans: Iterable[tuple[int, int]]) -> None:
        """No active memory may lie at these addresses."""
        for memory in [x for span in spans if (x := self.arrays.active_within(*span)) is not None]:
            raise self.refuse(
                f"cannot differentiate through {what} that shows differentiated memory",
                "Read the array itself, or write the differentiated values to a copy of it.",
                [memory],
            )

    def require_unread(self, found: Any, given: Any) -> None:
        """A call must not have made `found` of an active value's text among `given`."""
        if self.texts.spellings and (error := self.texts.parsed(given, found)):
            self._refusal = error
            raise error

    def caught(self) -> None:
        """A handler must not take what the library lacks for an error of the program's."""
        if isinstance(error := sys.exception(), CannotCompileError):
            self._refusal = self._refusal or lack_of_derivative(error)
            raise error

    def make_presentable(self, error: Exception) -> None:
        """An error leaves the tier, and must show nothing of it."""
        if isinstance(error, CannotCompileError) and not self._refusal:
            self._refusal = lack_of_derivative(error)
        for each in [x for x in chain_of(error) if not isinstance(x, Error)]:
            each.args = nested(self._as_python_has_it, each.args)
            vars(each).update(nested(self._as_python_has_it, vars(each)))

    def _as_python_has_it(self, thing: Any) -> Any:
        if isinstance(thing, str):
            return without_tracer_names(thing)
        return value_alone(thing) if isinstance(thing, Tracer) else thing

    def repeat_refusal(self) -> None:
        if self._refusal:
            raise self._refusal from None
