"""What the library is given in place of the things that only the stager knows."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad import ir, ops
from plaingrad.library.nesting import leaves
from plaingrad.library.registry import Replacement, unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.models import stacking
from plaingrad.stage.models.lists import LongTuple
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import LongList, growing

# A list of at most so many items stays one, since the library may take them for axes or operands.
MOST_LISTED = 32


def hand_over(function: Replacement, args: Any, kwargs: dict[str, Any]) -> Any:
    """A sequence of run-time length goes as an array, unless NumPy would tell the two apart."""
    if function.original is np.block and any(
        isinstance(x, LongList) and _goes_as_array(x) for x in leaves(args)
    ):
        raise unsupported("np.block of a list of run-time length", "Use np.hstack or np.vstack.")
    args, kwargs = list(map(force, args)), {name: force(x) for name, x in kwargs.items()}
    given = [*map(for_the_library, args[:1]), *map(_after_the_data, args[1:])]
    named = {name: _after_the_data(x) for name, x in kwargs.items()}
    pairs = zip([*args, *kwargs.values()], [*given, *named.values()], strict=True)
    copies = {new.region.buffer for old, new in pairs if _is_copy(new, old)}
    nodes = ir.current().block.nodes
    start = len(nodes)
    found = function(*given, **named)
    if copies and any(_writes_to(copies, node) for node in ir.walk(nodes[start:])):
        raise unsupported("this call, which writes to a sequence that is not an array")
    return found


def _is_copy(new: Any, old: Any) -> bool:
    return isinstance(new, Array) and new is not old and not special(old, "__array__")


def _writes_to(buffers: set[ir.Value], node: ir.Node) -> bool:
    return isinstance(node.op, ops.Access) and node.op.writes and node.operands[0] in buffers


def _goes_as_array(long: Any) -> bool:
    count = long.span()[1]
    return not isinstance(count, int) or count > MOST_LISTED


def _after_the_data(thing: Any) -> Any:
    found = for_the_library(thing)
    if isinstance(thing, LongTuple) and isinstance(found, Array) and found.dtype.kind in "biu":
        raise unsupported("a tuple of run-time length that may hold indices or axes")
    return found


def for_the_library(thing: Any) -> Any:
    thing = force(thing)
    if isinstance(thing, Opaque) and hasattr(thing.thing, "__array__"):
        thing.refuse()
    if long := growing(thing):
        if not _goes_as_array(long):
            return [for_the_library(long.get(k)) for k in range(long.span()[1])]
        found = long.as_array()
        return invoke(stacking.stacked, thing) if found is None else found
    if type(thing) in (list, tuple):
        items = list(map(for_the_library, thing))
        is_changed = any(new is not old for new, old in zip(items, thing, strict=True))
        return type(thing)(items) if is_changed else thing
    if convert := special(thing, "__array__"):
        return convert()
    is_sequence = special(thing, "__getitem__") and special(thing, "__len__")
    if isinstance(thing, Range) or (is_sequence and not special(thing, "keys")):
        found = for_the_library(invoke(list, thing))
        return tuple(found) if isinstance(thing, LongTuple) and type(found) is list else found
    return thing
