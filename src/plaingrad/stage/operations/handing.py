"""What the library is given in place of the things that only the stager knows."""

from __future__ import annotations

from typing import Any

from plaingrad.stage.models import stacking
from plaingrad.stage.objects.attributes import special
from plaingrad.stage.values.choices import force
from plaingrad.stage.values.constants import Opaque
from plaingrad.stage.values.modelling import invoke
from plaingrad.stage.values.ranges import Range
from plaingrad.stage.values.references import growing

# A list of at most so many items stays one, since the library may take them for axes or operands.
MOST_LISTED = 32


def for_the_library(thing: Any) -> Any:
    thing = force(thing)
    if isinstance(thing, Opaque) and hasattr(thing.thing, "__array__"):
        thing.refuse()
    if long := growing(thing):
        if isinstance(count := long.span()[1], int) and count <= MOST_LISTED:
            return [for_the_library(long.get(k)) for k in range(count)]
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
        return for_the_library(invoke(list, thing))
    return thing
