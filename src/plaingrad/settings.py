"""The environment variables that plaingrad reads."""

from __future__ import annotations

import os
import re
import sys
from functools import lru_cache
from pathlib import Path

UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
UNITS |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
ASSUMED_MEMORY = 8 * 2**30  # where the system does not say
CACHE_SIZE = 256 * 10**6


def memory_budget() -> int:
    """The bytes that a derivative may keep for its way back."""
    return _budget(os.environ.get("PLAINGRAD_MEMORY", ""))


@lru_cache(maxsize=8)
def _budget(text: str) -> int:
    return _size("PLAINGRAD_MEMORY", text) if text.strip() else _machine_memory() // 4


def thread_count() -> int:
    text = os.environ.get("PLAINGRAD_NUM_THREADS", "").strip()
    if not text:
        has_affinity = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if not (text.isascii() and text.isdigit() and int(text)):
        raise ValueError(f"PLAINGRAD_NUM_THREADS is {text!r}, and must be a whole number from 1 up")
    return int(text)


def cache_size() -> int:
    text = os.environ.get("PLAINGRAD_CACHE_SIZE", "")
    return _size("PLAINGRAD_CACHE_SIZE", text) if text.strip() else CACHE_SIZE


def cache_folder() -> Path | None:
    """Where compiled code is kept, unless the disk cache is off."""
    text = os.environ.get("PLAINGRAD_CACHE_DIR")
    if text is not None:
        return Path(os.path.expanduser(text)) if text.strip() else None
    if sys.platform == "win32":
        asked, usual = os.environ.get("LOCALAPPDATA", ""), "~/AppData/Local"
    else:
        asked = os.environ.get("XDG_CACHE_HOME", "")
        usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    caches = asked if os.path.isabs(asked) else os.path.expanduser(usual)
    return Path(caches, "plaingrad") if os.path.isabs(caches) else None


def _size(variable: str, text: str) -> int:
    found = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d\d?)?)\s*([kmgt]i?)?b?\s*", text.lower())
    if not found:
        raise ValueError(f"{variable} is {text!r}, and must be a size such as 500MB or 2GiB")
    return min(int(float(found[1]) * UNITS[found[2] or ""]), 2**60)


def _machine_memory() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return ASSUMED_MEMORY
