"""The outside packages that only some parts of plaingrad need."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Imports it. `extra` is the name under which pyproject.toml lists it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ModuleNotFoundError(
            f"this part of plaingrad needs {package}, which is not installed. Install it with: "
            f"pip install 'plaingrad[{extra}]'",
            name=package,
        ) from None
