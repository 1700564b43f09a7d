"""The patterns of a `match` statement."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from plaingrad.library.registry import unsupported
from plaingrad.stage.control import flow
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.objects import attributes
from plaingrad.stage.objects.truth import Flag, all_hold, identical, negated, truth
from plaingrad.stage.operations import operators
from plaingrad.stage.operations.gathering import to_list
from plaingrad.stage.state.context import heap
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
        case ast.MatchSequence(parts) if isinstance(subject, tuple | list | range):
            items = to_list(subject)
            for star in [k for k, part in enumerate(parts) if isinstance(part, ast.MatchStar)]:
                end = star + len(items) - len(parts) + 1
                items[star:end] = [heap().adopt(items[star:end])] if end >= star else []
            return len(items) == len(parts) and each(parts, items)
        case ast.MatchMapping(names, parts, rest) if isinstance(subject, dict):
            keys = [evaluate(name) for name in names]
            if not all(key in subject for key in keys):
                return False
            if rest:
                bind(rest, heap().adopt({k: x for k, x in subject.items() if k not in keys}))
            return each(parts, [subject[key] for key in keys])
        case ast.MatchClass(name, positional, keywords, by_name):
            kind = evaluate(name)
            if not call(isinstance, [subject, kind], {}):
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
