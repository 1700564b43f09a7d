"""Raising exceptions, for a `try` statement of the staged code or for the caller."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError, Error, innermost, internal_error, is_deliberate
from plaingrad.ir import Block, Value
from plaingrad.library.effects import Deferred, perform
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Scalar
from plaingrad.library.values import value_of
from plaingrad.stage.state.context import Abort, heap, staging
from plaingrad.stage.state.frames import ERROR, Frame, Outcome, Scope
from plaingrad.stage.state.lessons import is_news
from plaingrad.stage.values.texts import PendingError


class Thrown(Abort):
    """The path being staged goes on in the handlers of a `try` statement."""

    def __init__(self, catch: Catch) -> None:
        self.catch = catch


# These come from the compiler, and are not the program's to raise.
OURS = (Error, Abort, RecursionError, MemoryError)

# Nor is an error that native code raises because it was handed one of these.
STAND_INS = re.compile(
    r"'(Optional|Choice|Scalar|Array|Record|Range|Cursor|Generator|Text|PendingError|Opaque|Stream"
    r"|GrowingList|PooledList|Nested|OutsideFunction|Native|NativeClosure|Deque|Mapped|Members"
    r"|Tallies|Viewed|LongTuple|Cells|Chain|Namespace|Managed|Buffer|Table|Labelled|Value|Const)'"
)


class Catch(Scope):
    """A `try` statement under way. One that `only_cleans_up` lets every exception go on."""

    def __init__(self, kinds: tuple[type, ...], only_cleans_up: bool, frame: Frame) -> None:
        super().__init__()
        self.kinds, self.only_cleans_up = kinds, only_cleans_up
        self.block, self.position = ir.current().block, ir.current().position
        self.frame, self.frames = frame, list(staging().frames)
        self.error, self.values = Outcome(self, ERROR), {ERROR: None}
        self.is_hidden = False  # while the loop that consumes its generator runs
        heap().adopt(self)

    def is_reachable(self) -> bool:
        """A flag cannot leave a recursion, or a loop that the library makes."""
        block: Block | None = ir.current().block
        while block and block is not self.block and block in staging().blocks:
            block = block.parent
        return block is self.block

    def leave_to_python(self) -> None:
        """If the exception comes, the call starts again on the eager tier."""
        setattr(staging(), "cleans_up_at" if self.only_cleans_up else "catches_at", self.position)


def catches_of(kind: type) -> list[Catch]:
    """Innermost first."""
    return [x for x in staging().catches[::-1] if not x.is_hidden and issubclass(kind, x.kinds)]


def throw(error: PendingError) -> NoReturn:
    catches = catches_of(error.python_type)
    if catches and catches[0].is_reachable():
        heap().set(catches[0].error, error)
        raise Thrown(catches[0])
    ir.current().position = error.site
    if all(isinstance(tracer, Scalar) for tracer in error.tracers):
        fail(error, error.python_type, map(value_of, error.tracers))
    perform(Deferred(_raise, [error]))
    fail(AssertionError, error.python_type)


def _raise(error: BaseException) -> NoReturn:
    raise error


def fail(make: Callable[..., BaseException], kind: type, details: Iterable[Value] = ()) -> NoReturn:
    """The call ends on this path, with the exception `make(*details)`."""
    for catch in catches_of(kind):
        catch.leave_to_python()
    ops.check_that(ir.FALSE, Final(make, kind.__name__), list(details))
    raise Abort


class Final(ops.Failure):
    """No handler is to be looked for."""


@contextmanager
def raising_later() -> Iterator[None]:
    """Python would raise an error only if this path is taken, and after what came before it."""
    try:
        yield
    except (AssertionError, NotImplementedError) as error:
        raise internal_error(error) from error
    except OURS:
        raise
    except Exception as error:
        if isinstance(error, TypeError | AttributeError) and STAND_INS.search(str(error)):
            raise unsupported("this use of a run-time value") from None
        if _is_deliberate(error) and catches_of(type(error)):
            throw(PendingError(type(error), error.args))
        fail(partial(_made_anew, error.with_traceback(None)), type(error))


def _made_anew(error: Exception) -> BaseException:
    """Not by `copy`, for which Dask registers a way that loses an exception's slots."""
    recipe: Any = error.__reduce__()
    twin: BaseException = recipe[0](*recipe[1])
    twin.__setstate__(recipe[2] if recipe[2:] else None)
    return twin


def _is_deliberate(error: Exception) -> bool:
    """A handler must not hide a slip of our own."""
    last = innermost(error)
    is_native = last is not None and last.tb_frame.f_code.co_name == "call_native"
    return is_deliberate(error) or is_native or isinstance(error, ImportError)


@contextmanager
def left_to_python_if_hard(is_conditional: bool) -> Iterator[None]:
    """On the last try, an arm that cannot be compiled sends the calls that take it to Python."""
    state = staging()
    try:
        yield
    except CannotCompileError as error:
        may_skip = is_conditional and state.lessons.skips_hard_paths
        if not may_skip or is_news(error, state.lessons):
            raise
        state.skipped, ir.current().position = error, error.position
        ops.give_up_unless(ir.FALSE, error.cause, error.advice)
        raise Abort from None
