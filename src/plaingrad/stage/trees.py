"""Nests of tuples, lists, dicts and objects: taking them apart, and making others like them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from plaingrad.library.registry import one, unsupported
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import python_type
from plaingrad.records import dataclass
from plaingrad.stage.state.context import STAGING
from plaingrad.stage.state.slots import DICTS, Attribute, attribute_names
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.constants import is_constant
from plaingrad.stage.values.instances import blank, is_plain_instance
from plaingrad.stage.values.natives import is_plain
from plaingrad.stage.values.references import growing

Make = Callable[..., Any]
Path = tuple[tuple[Any, Any], ...]  # each container on the way, with the key into it
LEAVES = frozenset([Array, Scalar, np.ndarray, np.float64, float, int, type(None)])


def rebuilder(thing: Any) -> tuple[list[Any], Make | None] | None:
    """The keys of a container or object, and what makes one like it from new items."""
    kind = type(thing)
    if kind in LEAVES:
        return None
    if isinstance(thing, tuple):
        return list(range(len(thing))), None if kind is tuple else partial(_make_tuple, kind)
    if kind is list:
        return list(range(len(thing))), _make_list
    if kind in DICTS:
        return list(thing), partial(_make_dict, kind, list(thing))
    if is_plain_instance(thing):
        names = attribute_names(thing)
        return names, partial(_make_instance, kind, names)
    return None


def item_of(thing: Any, key: Any) -> Any:
    return thing[key] if isinstance(thing, (tuple, list, dict)) else Attribute(thing, key).get()


def _make_tuple(kind: Any, *items: Any) -> Any:
    return tuple.__new__(kind, items)


def _make_list(*items: Any) -> list[Any]:
    return list(items)


def _make_dict(kind: Any, keys: list[Any], *items: Any) -> Any:
    return kind(zip(keys, items, strict=True))


def _make_instance(kind: type, names: list[str], *items: Any) -> Any:
    instance = blank(kind)
    for name, item in zip(names, items, strict=True):
        Attribute(instance, name).put(item)
    return instance


def laid_open(thing: Any) -> Any:
    """While staging, an object shows all that it holds only after this."""
    if state := STAGING.get(None):
        thing = force(thing)
        if growing(thing):
            raise unsupported("a list of run-time length here", "Make an array of it first.")
        state.outside.complete(thing)
    return thing


def made_anew(thing: Any) -> Any:
    state = STAGING.get(None)
    return state.heap.adopt(thing) if state and not isinstance(thing, tuple) else thing


@dataclass
class Outline:
    """A nest without its leaves. By itself, it is one leaf."""

    @property
    def skeleton(self) -> Any:
        """Equal for nests of the same structure, and with the same constants."""
        return None

    def build(self, leaves: Iterator[Any], other: Callable[[Any], Any] = lambda x: x) -> Any:
        return next(leaves)

    def align(self, thing: Any, name: str, is_prefix: bool = False) -> Iterator[tuple[str, Any]]:
        """What another nest has at each leaf, with its name. None stands for all below it, and
        in a prefix so does any other leaf."""
        yield name, thing


@dataclass
class Other(Outline):
    thing: Any

    @property
    def skeleton(self) -> Any:
        return [self.thing if is_plain(self.thing) or is_constant(self.thing) else type(self.thing)]

    def build(self, leaves: Iterator[Any], other: Callable[[Any], Any] = lambda x: x) -> Any:
        return other(self.thing)

    def align(self, thing: Any, name: str, is_prefix: bool = False) -> Iterator[tuple[str, Any]]:
        yield from ()


@dataclass
class Branch(Outline):
    kind: type
    make: Make | None
    parts: dict[Any, Outline]

    @property
    def skeleton(self) -> Any:
        return self.kind, {key: part.skeleton for key, part in self.parts.items()}

    def build(self, leaves: Iterator[Any], other: Callable[[Any], Any] = lambda x: x) -> Any:
        items = [part.build(leaves, other) for part in self.parts.values()]
        return made_anew(self.make(*items)) if self.make else tuple(items)

    def align(self, thing: Any, name: str, is_prefix: bool = False) -> Iterator[tuple[str, Any]]:
        thing = laid_open(thing)
        structure = rebuilder(thing)
        is_whole = thing is None or (is_prefix and structure is None)
        is_sequence = issubclass(self.kind, tuple | list)
        given = thing
        if is_sequence and getattr(thing, "ndim", 0) > 0:
            thing = list(thing)
            structure = rebuilder(thing)
        if not is_whole and (structure is None or set(structure[0]) != set(self.parts)):
            wanted = _described(self.kind, self.parts)
            raise TypeError(f"{name} is {described(given)}, and must be {wanted}")
        for key, part in self.parts.items():
            step = f"[{key!r}]" if is_sequence or self.kind in DICTS else f".{key}"
            yield from part.align(
                thing if is_whole else item_of(thing, key), name + step, is_prefix
            )


def described(thing: Any) -> str:
    structure = rebuilder(thing)
    return _described(python_type(thing), structure and structure[0])


def _described(kind: type, keys: Any) -> str:
    if keys is None:
        return one(kind)
    if issubclass(kind, tuple | list):
        return f"{one(kind)} of {len(keys)} item{'s' * (len(keys) != 1)}"
    return f"{one(kind)} with {', '.join(map(repr, keys)) or 'nothing'}"


def take_apart(
    thing: Any,
    is_leaf: Callable[[Any], bool],
    is_skipped: Callable[[Path], bool] = lambda path: False,
) -> tuple[Outline, list[Any]]:
    leaves = []

    def outline(thing: Any, path: Path) -> Outline:
        if is_skipped(path):
            return Other(thing)
        thing = laid_open(thing)
        if is_leaf(thing):
            leaves.append(thing)
            return Outline()
        if (structure := rebuilder(thing)) is None:
            return Other(thing)
        parts = {key: outline(item_of(thing, key), (*path, (thing, key))) for key in structure[0]}
        return Branch(type(thing), structure[1], parts)

    return outline(thing, ()), leaves


def watch(nest: Any, unwatched: Sequence[Any] = ()) -> Callable[[], bool]:
    """A test of whether the containers and objects in a nest still hold the very same items."""

    def items(thing: Any) -> list[Any]:
        structure = None if any(thing is x for x in unwatched) else rebuilder(thing)
        return [thing, *[x for key in (structure or [()])[0] for x in items(item_of(thing, key))]]

    before = items(nest)
    return lambda: len(now := items(nest)) == len(before) and all(map(operator.is_, now, before))


def rebuilt(thing: Any, change: Callable[[Any], Any]) -> Any:
    """A nest like this one, with `change` of each leaf."""
    structure = rebuilder(thing)
    if structure is None:
        return change(thing)
    keys, make = structure
    items = [rebuilt(item_of(thing, key), change) for key in keys]
    return make(*items) if make else tuple(items)
