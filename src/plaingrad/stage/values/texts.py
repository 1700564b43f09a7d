"""Strings and exceptions that are not known until run time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from plaingrad import ir
from plaingrad.library.effects import Deferred
from plaingrad.library.registry import unsupported
from plaingrad.library.values import scalar
from plaingrad.stage.state.heap import Composite
from plaingrad.stage.values.choices import Choice, Optional


class Text(Deferred, Composite):
    """`function(*args, **kwargs)`, which can only be shown. Its arguments never change."""

    python_type: Any = str

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any = (), site: Any = None):
        super().__init__(function, args, kwargs)
        self.parts = tuple(args), tuple(dict(kwargs).items())
        self.site = site or ir.current().position

    def taken_apart(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (self.function, self.site), self.parts

    @classmethod
    def put_together(cls, names: tuple[Any, ...], items: list[Any]) -> Any:
        return cls(names[0], *items, site=names[1])  # type: ignore[misc]

    def _template(self, thing: Any) -> Any:
        """Merging two texts may have left a choice among their arguments."""
        if type(thing) is Choice:
            thing = Text(_chosen, (scalar(thing.index), *thing.options))
        elif type(thing) is Optional:
            thing = Text(_chosen, (scalar(thing.present), thing.absent, thing.value))
        return super()._template(thing)

    def _unknown(self, *args: Any) -> NoReturn:
        raise unsupported("text that holds a run-time value, except to print or raise it")

    __bool__ = __eq__ = __hash__ = __str__ = __repr__ = __len__ = __iter__ = _unknown
    __float__ = __getitem__ = __getattr__ = _unknown


def _chosen(index: Any, *options: Any) -> Any:
    return options[int(index)]


class PendingError(Text):
    """An exception, which is made when it leaves compiled code."""

    @property
    def python_type(self) -> Any:
        return self.function
