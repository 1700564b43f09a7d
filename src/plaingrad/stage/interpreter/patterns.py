"""The patterns of a `match` statement."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from plaingrad.library.installed import MATCHES_MAPPINGS, MATCHES_SEQUENCES
from plaingrad.library.registry import unsupported
from plaingrad.stage.control import flow
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.objects import attributes
from plaingrad.stage.objects.truth import Flag, all_hold, both, identical, negated, truth
from plaingrad.stage.operations import operators
from plaingrad.stage.operations.gathering import unpacked
from plaingrad.stage.operations.subscripts import delete_item, get_item
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.ranges import Range

MATCH_THEMSELVES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


def matches(
    pattern: ast.pattern,
    subject: Any,
    evaluate: Callable[[ast.expr], Any],
    bind: Callable[[str, Any], None],
) -> Flag:
    def test(pattern: ast.pattern, subject: Any) -> Flag:
        return matches(pattern, subject, evaluate, bind)

    def each(patterns: Iterable[ast.pattern], subjects: Iterable[Any]) -> Flag:
        return all_hold(partial(test, *pair) for pair in zip(patterns, subjects, strict=True))

    subject = force(subject)
    if isinstance(subject, Opaque | Range):
        raise unsupported("matching this kind of object against a pattern")
    match pattern:
        case ast.MatchValue(value):
            return truth(operators.operate(operator.eq, subject, evaluate(value)))
        case ast.MatchSingleton(constant):
            return identical(subject, constant)
        case ast.MatchAs() | ast.MatchStar():
            inner = getattr(pattern, "pattern", None)
            holds = True if inner is None else test(inner, subject)
            if pattern.name:
                flow.choose(holds, partial(bind, pattern.name, subject))
            return holds
        case ast.MatchOr(options):
            return negated(
                all_hold(partial(lambda x: negated(test(x, subject)), x) for x in options)
            )
        case ast.MatchSequence(parts) if _has_flag(subject, MATCHES_SEQUENCES):
            star = next((k for k, x in enumerate(parts) if isinstance(x, ast.MatchStar)), None)
            length = call(len, [subject], {})
            fits = length == len(parts) if star is None else length >= len(parts) - 1
            return both(truth(fits), lambda: each(parts, unpacked(subject, len(parts), star)))
        case ast.MatchMapping(names, parts, rest) if _has_flag(subject, MATCHES_MAPPINGS):
            keys = [evaluate(name) for name in names]
            has_keys = all_hold(partial(operators.contains, subject, key) for key in keys)
            holds = both(has_keys, lambda: each(parts, [get_item(subject, key) for key in keys]))
            if rest:
                flow.choose(holds, lambda: bind(rest, _without(subject, keys)))
            return holds
        case ast.MatchClass(name, positional, keywords, by_name):
            kind = evaluate(name)
            if not _is(subject, kind):
                return False
            if positional and kind in MATCH_THEMSELVES:
                return each(positional, [subject])
            wanted = [*getattr(kind, "__match_args__", ())[: len(positional)], *keywords]
            if not all(call(hasattr, [subject, x], {}) for x in wanted):
                return False
            return each(
                [*positional, *by_name], [attributes.get_attribute(subject, x) for x in wanted]
            )
    return False


def _is(subject: Any, kind: Any) -> bool:
    """As the program's own `isinstance` sees it, for which a model is what it stands for."""
    return bool(call(isinstance, [subject, kind], {}))


def _has_flag(subject: Any, flag: int) -> bool:
    return not _is(subject, Iterator) and bool(call(type, [subject], {}).__flags__ & flag)


def _without(mapping: Any, keys: list[Any]) -> Any:
    others = call(dict, [mapping], {})
    for key in keys:
        delete_item(others, key)
    return others
