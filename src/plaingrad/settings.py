"""The environment variables that plaingrad reads."""

from __future__ import annotations

import os
import re
from functools import lru_cache

UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
ASSUMED_MEMORY = 8 * 2**30  # where the system does not say


def memory_budget() -> int:
    """The bytes that a derivative may keep for its way back."""
    return _budget(os.environ.get("PLAINGRAD_MEMORY", ""))


@lru_cache(maxsize=8)
def _budget(text: str) -> int:
    if not text.strip():
        return _machine_memory() // 4
    found = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d\d?)?)\s*([kmgt]i?)?b?\s*", text.lower())
    if not found:
        raise ValueError(f"PLAINGRAD_MEMORY is {text!r}, and must be a size such as 500MB or 2GiB")
    return min(int(float(found[1]) * UNITS[found[2] or ""]), 2**60)


def _machine_memory() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return ASSUMED_MEMORY
