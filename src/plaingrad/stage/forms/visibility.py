"""What a merge needs to know of a value: whether it can stay as it is, and what must be kept."""

from __future__ import annotations

import enum
from typing import Any

from plaingrad import ir
from plaingrad.ir import Value
from plaingrad.library.tracers import Array, Scalar
from plaingrad.library.values import NUMBERS
from plaingrad.stage.forms.arrays import layout_of
from plaingrad.stage.forms.basic import Fixed, Form, Merge, is_same
from plaingrad.stage.forms.composites import is_immutable, taken_apart
from plaingrad.stage.state.slots import DEAD, END, UNBOUND, Key, Marker
from plaingrad.stage.values.choices import Choice, Optional
from plaingrad.stage.values.references import row_of

ABSENT = (None, UNBOUND, Ellipsis, END)


def without(value: Any, absent: Any) -> tuple[Value, Any]:
    """Whether the value is other than `absent`, and what it is then."""
    if is_same(value, absent):
        return ir.FALSE, DEAD
    if type(value) is not Optional:
        return ir.TRUE, value
    if is_same(value.absent, absent):
        present, rest = without(value.value, absent)
        return value.present & present, rest
    present, rest = without(value.value, absent)
    return ~value.present | present, Optional(value.present, value.absent, rest)


def keeps_identity(value: Any) -> bool:
    if isinstance(value, enum.Enum):
        return True
    is_merged_by_value = isinstance(value, (*NUMBERS, Array, tuple, slice, Optional, Key, Marker))
    return not is_merged_by_value and not row_of(value) and not any(value is x for x in ABSENT)


def is_visible(value: Any, merge: Merge) -> bool:
    """Whether the value can be used as it is outside the branch or loop."""
    if isinstance(value, Scalar):
        return merge.outer.sees(value.value)
    if isinstance(value, Array):
        return all(map(merge.outer.sees, layout_of(value)))
    if type(value) is Optional:
        return merge.outer.sees(value.present) and is_visible(value.value, merge)
    if type(value) is Choice:
        return merge.outer.sees(value.index) and is_visible(value.options, merge)
    if type(value) is Key:
        return is_visible(value.value, merge)
    if is_immutable(value):
        return all(is_visible(item, merge) for item in taken_apart(value)[1])
    return not merge.is_new(value)


def is_absent(form: Form) -> bool:
    return isinstance(form, Fixed) and any(form.value is absent for absent in ABSENT)


def is_kept_whole(form: Form) -> bool:
    return isinstance(form, Fixed) and keeps_identity(form.value)


def has_open_keys(form: Form) -> bool:
    """Whether it is a dict or set that is likely to have many more keys."""
    if isinstance(form, Fixed):
        keys = list(form.value) if isinstance(form.value, dict | set) else []
    else:
        keys = [x.value for x in getattr(form, "names", ()) if type(x) is Key]
    return not all(isinstance(key, str) for key in keys)


def is_undecided(form: Form) -> bool:
    return isinstance(form, Fixed) and type(form.value) in (Optional, Choice)


def kind_of(form: Form) -> Any:
    return type(form.value) if isinstance(form, Fixed) else getattr(form, "kind", None)
