"""Functions, their calls in progress, and their variables."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from functools import cached_property
from types import MethodType
from typing import Any

from plaingrad import ir
from plaingrad.ir import Position, current_position
from plaingrad.library.registry import bind, unsupported
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.heap import Composite
from plaingrad.stage.state.slots import DEAD, UNBOUND, Slot
from plaingrad.stage.syntax.bodies import Body
from plaingrad.stage.syntax.names import NOTHING, Names

# Why the statements that follow are skipped. Where paths differ, this is a run-time integer.
RUNNING, CONTINUING, BREAKING, RETURNING = range(4)
# The keys of outcomes, which no variable can have for a name.
JUMP, RESULT, ERROR = ".jump", ".result", ".error"


class Scope(Composite):
    """Variables by name. `load` fetches those that exist outside, when they are first used."""

    def __init__(self, load: Callable[[str], Any] | None = None) -> None:
        self.values: dict[str, Any] = {}
        self.load = load

    is_mutable = True

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return tuple(self.values), tuple(self.values.values())

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        scope = cls()
        scope.values = dict(zip(names, items, strict=True))
        return scope


class Variable(Slot):
    is_variable = True
    owner: Scope
    key: str

    def get(self) -> Any:
        values, load = self.owner.values, self.owner.load
        if load and self.key not in values:
            values[self.key] = load(self.key)
        return values.get(self.key, UNBOUND)

    def put(self, value: Any) -> None:
        self.owner.values[self.key] = value


class Outcome(Variable):
    """How a frame's statements ended, or what it returns."""

    is_outcome = True
    is_variable = False

    @property
    def description(self) -> str:
        return "the result"


class Closure:
    """A Python function, which is interpreted when called. Native code may call it too."""

    is_cached = False

    def __init__(self, name: str, file: str, is_library: bool = False) -> None:
        self.__name__ = self.__qualname__ = name
        self.file, self.is_library = file, is_library

    @cached_property
    def body(self) -> Body:
        raise NotImplementedError

    @cached_property
    def defaults(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        raise NotImplementedError

    @cached_property
    def attributes(self) -> Scope:
        return heap().make_as_old(Scope(), self)  # type: ignore[no-any-return]

    def free_variable(self, name: str) -> Variable | None:
        raise NotImplementedError

    def global_variable(self, name: str) -> Variable:
        raise NotImplementedError

    @cached_property
    def signature(self) -> inspect.Signature:
        arguments, (trailing, by_name) = self.body.arguments, self.defaults
        positional = [arg.arg for arg in arguments.posonlyargs + arguments.args]
        defaults = dict(zip(reversed(positional), reversed(trailing), strict=False)) | by_name
        kind = inspect.Parameter
        groups = (
            (arguments.posonlyargs, kind.POSITIONAL_ONLY),
            (arguments.args, kind.POSITIONAL_OR_KEYWORD),
            ([arguments.vararg] if arguments.vararg else [], kind.VAR_POSITIONAL),
            (arguments.kwonlyargs, kind.KEYWORD_ONLY),
            ([arguments.kwarg] if arguments.kwarg else [], kind.VAR_KEYWORD),
        )
        return inspect.Signature(
            [
                kind(arg.arg, how, default=defaults.get(arg.arg, kind.empty))
                for group, how in groups
                for arg in group
            ]
        )

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        bound = bind(self.signature, self.__qualname__, args, kwargs)
        bound.apply_defaults()
        if self.body.arguments.kwarg:
            heap().adopt(bound.arguments[self.body.arguments.kwarg.arg])
        return self.start(dict(bound.arguments))

    def start(self, arguments: dict[str, Any]) -> Any:
        if self.body.is_generator:
            return Generator(self, arguments)
        return staging().run(Frame(self, arguments))


class Nested(Closure, Composite):
    """A function that staged code defines."""

    def __init__(self, body: Body, frame: Frame, defaults: tuple[Any, Any] = ((), {})) -> None:
        super().__init__(body.name, frame.function.file, frame.function.is_library)
        self.body, self.frame, self.defaults = body, frame, defaults
        heap().adopt(self)

    def free_variable(self, name: str) -> Variable | None:
        if self.frame.body.is_class and name != "__class__":
            return self.frame.function.free_variable(name)
        return self.frame.variable(name)

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        (trailing, by_name), own = self.defaults, vars(self).get("attributes")
        items = self.frame, own if own and own.values else None, trailing, *by_name.values()
        return (self.body, *by_name), items

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        frame, own, trailing, *named = items
        if not isinstance(frame, Frame) or not isinstance(own, Scope | None):
            raise unsupported("a function that one of several calls made")
        function = cls(names[0], frame, (trailing, dict(zip(names[1:], named, strict=True))))
        function.attributes = own or function.attributes
        return function

    def global_variable(self, name: str) -> Variable:
        return self.frame.function.global_variable(name)


class NativeClosure(Closure):
    """A function of ours that staged code holds. It runs as it is, on tracers."""

    def __init__(self, name: str, run: Callable[..., Any]) -> None:
        super().__init__(name, "", is_library=True)
        self._run = run
        heap().adopt(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(*args, **kwargs)


class OneShot:
    """An iterator. We follow those that are used once, by one loop."""

    def __init__(self) -> None:
        self.is_spent: Any = False
        heap().made_at(self, frozenset([(OneShot, birth_site())]))

    @property
    def is_shared(self) -> bool:
        """Whether an earlier try found that it is used again after a loop has begun on it."""
        return heap().sites(self) <= staging().lessons.general


class Generator(OneShot, Composite):
    """It runs when a loop consumes it, with the body of that loop in place of each `yield`."""

    def __init__(self, function: Closure, arguments: dict[str, Any]) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments
        self.is_stepped: Any = False  # whether `next` has been called, so that it runs in `frame`
        self.frame: Frame | None = None

    is_mutable = True

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        if self.is_spent is not False or self.is_stepped is not False:
            raise unsupported("a generator that has begun, and that a branch or loop hands on")
        return (self.function.body, *self.arguments), (self.function, *self.arguments.values())

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        if not isinstance(items[0], Closure):
            raise unsupported("a generator that one of several calls made")
        return cls(items[0], dict(zip(names[1:], items[1:], strict=True)))


class Frame(Scope):
    def __init__(
        self,
        function: Closure,
        arguments: dict[str, Any],
        consumer: Callable[[Any], Any] | None = None,
        body: Body | None = None,
    ) -> None:
        super().__init__()
        self.function, self.body, self.consumer = function, body or function.body, consumer
        self.caller: Position | None = current_position()
        self.jump, self.result = Outcome(self, JUMP), Outcome(self, RESULT)
        self.values = {**arguments, JUMP: RUNNING, RESULT: DEAD}
        self.live = self.body.locals  # what the statements to come may read
        self.live_after_jump = NOTHING  # what is read after a `break` or `continue`
        self.live_in_handlers = NOTHING  # and after an exception
        self.is_around = False  # whether the exceptions of its consumer come out of its `yield`
        self.loop_depth = 0
        self.unrolls = 0  # for a generator whose items go into a list: as in `Loop`
        heap().adopt(self)

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Once the call has ended, only what its closures use is left."""
        names = sorted(self.body.captured & self.body.locals)
        return (self.body, *names), (self.function, *[Variable(self, x).get() for x in names])

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        if not isinstance(items[0], Closure):
            raise unsupported("a function that one of several calls made")
        return cls(items[0], dict(zip(names[1:], items[1:], strict=True)), body=names[0])

    def begin(self) -> None:
        """Make it ready to run again."""
        self.caller, self.live = current_position(), self.body.locals
        heap().set(self.jump, RUNNING)
        heap().set(self.result, DEAD)

    def needed(self) -> Names:
        jump, always = self.jump.get(), self.body.captured | self.live_in_handlers
        if type(jump) is not int:
            return always | self.live | self.live_after_jump
        live = {RUNNING: self.live, RETURNING: NOTHING}.get(jump, self.live_after_jump)
        return always | live

    def variable(self, name: str) -> Variable:
        if name in self.body.locals:
            return Variable(self, name)
        free = None if name in self.body.globals else self.function.free_variable(name)
        return free or self.function.global_variable(name)


def birth_site(detail: Hashable = None) -> Hashable:
    """The place in the user's code, and in ours, that is making something."""
    position, frames = ir.current().position, staging().frames
    body = frames[-1].body if frames else None
    return position and position._replace(caller=None), detail or body
