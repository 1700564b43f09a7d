"""Values of which it is decided at run time which they are."""

from __future__ import annotations

from typing import Any, NoReturn

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError
from plaingrad.ir import Value
from plaingrad.library.registry import unsupported
from plaingrad.records import dataclass
from plaingrad.stage.state.context import staging


class Optional:
    """`value` if `present` holds at run time, and otherwise the constant `absent`."""

    def __init__(self, present: Value, absent: Any, value: Any) -> None:
        self.present, self.absent, self.value = present, absent, value

    def _undecided(self, *args: Any) -> NoReturn:
        raise unsupported(f"this use of a value that may be {self.absent!r}")

    __bool__ = __eq__ = __hash__ = __repr__ = _undecided


class Choice:
    """`options[index]`, where the options are objects that must keep their identities, such as
    functions or what may be changed. Whatever is done to it is done to each under a branch."""

    def __init__(self, index: Value, options: tuple[Any, ...]) -> None:
        self.index, self.options = index, options

    def _undecided(self, *args: Any) -> NoReturn:
        raise unsupported("this use of an object that is chosen at run time")

    __bool__ = __eq__ = __hash__ = __repr__ = __len__ = __iter__ = _undecided


def force(value: Any) -> Any:
    value = present(value)
    return present(staging().collapse(value)) if type(value) is Choice else value


def present(value: Any) -> Any:
    while type(value) is Optional:
        cause = f"a value is used that is {value.absent!r} on the path that was taken"
        ops.give_up_unless(value.present, cause)
        value = value.value
    return value


def narrowed(value: Any) -> Any:
    """The value without what the branch or check that it is under has ruled out."""
    while type(value) is Optional and (
        value.present is ir.TRUE or ir.current().find((ops.CHECK, value.present))
    ):
        value = value.value
    return value


@dataclass(frozen=True)
class Unusable:
    """What a variable holds where its paths cannot be merged. Only reading it is an error."""

    error: CannotCompileError
