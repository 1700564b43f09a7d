"""Where programs send their messages: the standard streams, loggers and warnings."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from plaingrad import ir
from plaingrad.interface import constant
from plaingrad.library.registry import unsupported
from plaingrad.stage.models.contexts import Managed
from plaingrad.stage.objects.attributes import MEMBERS, get_attribute, special
from plaingrad.stage.objects.messages import say, shown, text
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.slots import Attribute
from plaingrad.stage.values.constants import Stream
from plaingrad.stage.values.modelling import Native, invoke, natively, single
from plaingrad.stage.values.texts import Text

LEVELS = {"debug": 10, "info": 20, "warning": 30, "warn": 30, "error": 40, "critical": 50}


def _print(*things: Any, file: Any = None, **options: Any) -> None:
    if file is None or (isinstance(file, Stream) and file.name == "stdout"):
        file = _settings("stdout").get()
    if special(file, "write"):
        line = text(_line, *things, **options)
        invoke(special(file, "write"), line)
    else:
        say(print, *things, file=file, **options)


def _line(*things: Any, sep: Any = None, end: Any = None, flush: bool = False) -> str:
    return (" " if sep is None else sep).join(map(str, things)) + ("\n" if end is None else end)


def _stream_member(stream: Stream, name: str) -> Any:
    def write(message: Any) -> Any:
        say(lambda stream, message: stream.write(message), stream, message)
        return text(len, message)

    if name not in ("write", "flush"):
        raise unsupported(f"the attribute `{name}` of a stream")
    if stream.name == "stdout" and (other := _settings("stdout").get()) is not None:
        return get_attribute(other, name)
    return Native(write if name == "write" else partial(say, lambda it: it.flush(), stream))


def _is_enabled(logger: logging.Logger, level: int) -> bool:
    """A message that nobody would see costs nothing, under guards on the levels."""

    def read(owner: Any, name: str) -> Any:
        found = getattr(owner, name)
        test = "equal" if isinstance(found, int) else "is"
        staging().outside.guard(test, constant(owner).then("attribute", name), found)
        return found

    if read(logger, "disabled") or read(logger.manager, "disable") >= level:
        return False
    while not read(logger, "level") and read(logger, "parent"):
        logger = read(logger, "parent")
    return level >= logger.level


def _log(logger: logging.Logger | None, level: Any, msg: Any, *args: Any) -> None:
    """With no logger, as the functions of the module do it."""
    position, target = ir.current().position or ir.Position("", "", 0), logger or logging.root

    def issue(msg: Any, *args: Any) -> None:
        if logger is None:
            logging.basicConfig()
        place = position.file, position.line
        target.handle(
            target.makeRecord(target.name, level, *place, msg, args, None, position.function)
        )

    if _is_enabled(target, level):
        say(issue, msg, *args)


def _strictly(function: Callable[..., Any], name: str) -> Native:
    def called(*args: Any, **options: Any) -> Any:
        if options:
            raise unsupported(f"{name} with the argument `{next(iter(options))}`")
        return function(*args)

    return Native(called)


def _logger_member(logger: logging.Logger, name: str) -> Any:
    if name in LEVELS:
        return _strictly(partial(_log, logger, LEVELS[name]), f"Logger.{name}")
    if name in ("log", "isEnabledFor"):
        return _strictly(partial(_log if name == "log" else _is_enabled, logger), f"Logger.{name}")
    if name != "name":
        raise unsupported(f"Logger.{name}")
    return logger.name


class _Settings:
    """What the `with` statements under way have changed."""

    def __init__(self) -> None:
        self.ignored: tuple[Any, ...] | None = None  # categories, inside `catch_warnings`
        self.stdout: Any = None


def _settings(name: str) -> Attribute:
    return Attribute(single(_Settings, lambda: heap().adopt(_Settings())), name)


@Native
def _exchange(name: str, value: Any) -> Any:
    before = _settings(name).get()
    heap().set(_settings(name), value)
    return before


def _while_set(name: str, value: Any, given: Any) -> Iterator[Any]:
    before = _exchange(name, value)
    try:
        yield given
    finally:
        _exchange(name, before)


def _setting(name: str, value: Any, given: Any = None) -> Any:
    return invoke(Managed, staging().outside.library_function(_while_set)(name, value, given))


def _catch_warnings() -> Any:
    return _setting("ignored", _settings("ignored").get() or ())


def _redirect(target: Any) -> Any:
    if not special(target, "write"):
        raise unsupported("sending the standard output to anything but a StringIO")
    return _setting("stdout", target, target)


def _filter(
    function: Callable[..., None], action: str, message: str = "", category: Any = Warning
) -> None:
    ignored = _settings("ignored").get()
    if action == "error" or (ignored is not None and (action != "ignore" or message)):
        raise unsupported(f"a filter of warnings that does more than ignore ({action})")
    if ignored is None:
        say(function, action, category=category, **({"message": message} if message else {}))
    else:
        heap().set(_settings("ignored"), (*ignored, category))


def _warn(message: Any, category: Any = None, stacklevel: int = 1) -> None:
    position = ir.current().position
    for _ in range(stacklevel - 1):
        position = position and (position.caller or position)
    place = (position.file, position.line) if position else ("", 0)
    registry: dict[Any, Any] = {}  # so that "once for each place" holds

    def issue(message: Any) -> None:
        warnings.warn_explicit(message, category or UserWarning, *place, registry=registry)

    is_instance = isinstance(message, Text) and message.python_type is not str
    kind = message.python_type if is_instance else category or UserWarning
    if not issubclass(kind, _settings("ignored").get() or ()):
        say(issue, message)


def _clock_text(function: Callable[..., str], *args: Any) -> Text:
    """It reads the clock when it is shown."""
    return Text(lambda _, *args: function(*args), shown((invoke(time.time), *args)))


def _set_errors(*args: Any, **actions: Any) -> Any:
    if any(
        action in ("raise", "call", "log") for action in actions.values() if type(action) is str
    ):
        raise unsupported("np.seterr that does more than ignore or warn")
    if args:
        raise unsupported("np.seterr without the names of its arguments")
    before = np.geterr()
    say(lambda **actions: before.update(np.seterr(**actions)), **actions)
    return heap().adopt({name: Text(partial(before.get, name), ()) for name in before})


MEMBERS |= {Stream: _stream_member, logging.Logger: _logger_member}
natively(
    {
        print: _print,
        warnings.warn: _warn,
        warnings.catch_warnings: _strictly(_catch_warnings, "warnings.catch_warnings"),
        warnings.filterwarnings: partial(_filter, warnings.filterwarnings),
        warnings.simplefilter: lambda action, category=Warning: _filter(
            warnings.simplefilter, action, "", category
        ),
        np.seterr: _set_errors,
        contextlib.redirect_stdout: _redirect,
        **{x: partial(_clock_text, x) for x in (time.strftime, time.ctime, time.asctime)},
        logging.getLogger: logging.getLogger,
        logging.log: _strictly(partial(_log, None), "logging.log"),
        **{
            getattr(logging, name): _strictly(partial(_log, None, level), f"logging.{name}")
            for name, level in LEVELS.items()
            if hasattr(logging, name)
        },
        **{
            function: partial(say, function)
            for function in (time.sleep, sys.setrecursionlimit, np.set_printoptions)
        },
    }
)
