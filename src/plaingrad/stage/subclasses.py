"""Arrays with rules of their own cannot be what is differentiated."""

from __future__ import annotations

from typing import Any

import numpy as np

from plaingrad.errors import NotDifferentiableError
from plaingrad.library.classes.labelled import is_pandas


def require_no_floats(thing: Any, name: str = "") -> None:
    """Its gradient would otherwise be None, as if it held nothing to differentiate."""
    is_table = is_pandas(thing) and getattr(thing, "ndim", 0) == 2
    dtypes = getattr(thing, "dtypes", ()) if is_table else [getattr(thing, "dtype", None)]
    if not any(getattr(dtype, "kind", "O") in "fcV" for dtype in dtypes):
        return
    plain = ".to_numpy()" if is_pandas(thing) else "np.asarray"
    if isinstance(thing, np.ma.MaskedArray):
        plain = ".filled(0)"
    raise NotDifferentiableError(
        f"cannot differentiate with respect to a {type(thing).__name__}"
        + f" ({name})" * bool(name),
        f"Pass its plain numbers, with {plain}. If it is data, pass it as an argument of its own.",
    )
