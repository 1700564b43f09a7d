"""The disk cache: bytes under a key. Whatever goes wrong, a read is a miss and a write is skipped.

An entry is a digest of its key and contents, and then the contents. It gets its name only when it
is whole, so processes need no lock. Its time of change is its last use.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from plaingrad import settings

DIGEST_BYTES, BLOCK_BYTES = 32, 4096
OUR_FILES = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")  # entries, and those being written
# Counting the files takes a while, so a process does it again only after it has added this share.
SLACK = 1 / 16
_FLAGS = sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))
_IMPORTED_AT = time.time_ns()
_room: dict[tuple[Path, int], float] = {}


def is_on() -> bool:
    return settings.cache_folder() is not None and _own_code() is not None


def key_of(*parts: str) -> str:
    """It also stands for the code of plaingrad and the version of Python."""
    text = repr((_own_code(), sys.version, *map(len, parts))) + "".join(parts)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def read(key: str) -> bytes | None:
    with suppress(OSError):
        path = _folder() / key
        with open(os.open(path, os.O_RDONLY | _FLAGS), "rb") as file:
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and _is_private(status)):
                return None
            digest, contents = file.read(DIGEST_BYTES), file.read()
        if digest == _digest(key, contents):
            with suppress(OSError):
                os.utime(path)
            return contents
    return None


def write(key: str, contents: bytes) -> None:
    with suppress(OSError):
        folder = _folder()
        if not _make_room(folder, _on_disk(DIGEST_BYTES + len(contents))):
            return
        draft = folder / f"{key}.{os.urandom(8).hex()}"
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _FLAGS
            with open(os.open(draft, flags, 0o600), "wb") as file:
                file.write(_digest(key, contents) + contents)
            draft.replace(folder / key)
        finally:
            draft.unlink(missing_ok=True)


def _digest(key: str, contents: bytes) -> bytes:
    return hashlib.sha256(key.encode() + contents).digest()


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # where the user's profile is what protects it
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _folder() -> Path:
    """Each user has a folder of their own inside the one that was asked for."""
    outer = settings.cache_folder()
    if outer is None or _own_code() is None:
        raise FileNotFoundError
    folder = outer / ("code" if sys.platform == "win32" else f"code-{os.geteuid()}")
    if not folder.exists():
        outer.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if not (stat.S_ISDIR(status.st_mode) and _is_private(status)):
        raise PermissionError
    return folder


def _on_disk(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def _make_room(folder: Path, size: int) -> bool:
    limit = settings.cache_size()
    slack, place = limit * SLACK, (folder, limit)
    if size > limit - slack:
        return False
    if _room.get(place, 0) < size:
        _trim(folder, limit - slack - size)
        _room[place] = slack + size
    _room[place] -= size
    return True


def _trim(folder: Path, most: float) -> None:
    files = []
    with os.scandir(folder) as listing:
        for file in listing:
            with suppress(OSError):
                if OUR_FILES.fullmatch(file.name):
                    status = file.stat(follow_symlinks=False)
                    files.append((status.st_mtime_ns, _on_disk(status.st_size), file.path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > most:
            with suppress(OSError):
                os.unlink(path)


@cache
def _own_code() -> str | None:
    """A digest of the package's files, unless they may not be what this process has imported."""
    package, digest = os.path.dirname(settings.__file__), hashlib.sha256()
    paths = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(package)
        for name in names
        if name.endswith((".py", ".ll"))
    ]
    try:
        for path in sorted(paths):
            with open(path, "rb", buffering=0) as file:
                text = file.read()
                if os.fstat(file.fileno()).st_ctime_ns > _IMPORTED_AT:
                    return None
            digest.update(repr((path[len(package) :], len(text))).encode() + text)
    except OSError:
        return None
    return digest.hexdigest() if settings.__file__ in paths else None
