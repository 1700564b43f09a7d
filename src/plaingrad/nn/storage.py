"""The format of a file, which docs/neural.md describes. Every release must read every version."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import json
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from plaingrad.extras import require

VERSION = 1
VERSION_KEY, SETTINGS, DTYPES, CHECKSUM = KEYS = tuple(
    f"plaingrad.{name}" for name in ("version", "settings", "dtypes", "sha256")
)
# The dtypes that are written as they are. Any other is written as bytes.
CODES = {np.dtype(bool): "BOOL"} | {
    np.dtype(f"<{kind}{size}"): f"{kind.upper()}{8 * size}"
    for kind, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
    for size in sizes
}
READABLE = {code: dtype for dtype, code in CODES.items()} | {"C64": np.dtype("<c8")}

Tensors = dict[str, np.ndarray[Any, Any]]


def write(path: Path, arrays: Tensors, settings: dict[str, Any]) -> None:
    tensors, dtypes = {}, {}
    for name, array in arrays.items():
        tensor = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        if tensor.dtype not in CODES:
            dtypes[name] = repr(np.lib.format.dtype_to_descr(tensor.dtype))
            tensor = tensor[..., None].view(np.uint8)
        tensors[name] = tensor
    metadata = {
        VERSION_KEY: str(VERSION),
        SETTINGS: json.dumps(settings),
        DTYPES: json.dumps(dtypes),
    }
    metadata[CHECKSUM] = _checksum(tensors, metadata)
    _replace(path, require("safetensors.numpy", "nn").save(tensors, metadata))


def read(path: Path) -> tuple[Tensors, dict[str, Any]]:
    safetensors, data = require("safetensors", "nn"), path.read_bytes()
    try:
        entries = safetensors.deserialize(data)
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is damaged, truncated or not a safetensors file ({error})"
        ) from None
    # The library tells the metadata only of a path, which may by now be another file.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    metadata = header.get("__metadata__") or {}
    version = metadata.get(VERSION_KEY, "")
    if version.isdecimal() and int(version) > VERSION:
        raise ValueError(
            f"{path} has version {version} of the format, and this release reads up to version "
            f"{VERSION}. Open it with a newer plaingrad."
        )
    tensors = {name: _tensor(path, name, entry) for name, entry in sorted(entries)}
    if not any(key in metadata for key in KEYS):
        return tensors, {}
    if not all(key in metadata for key in KEYS) or metadata[CHECKSUM] != _checksum(
        tensors, metadata
    ):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    for name, description in json.loads(metadata[DTYPES]).items():
        dtype = np.lib.format.descr_to_dtype(ast.literal_eval(description))
        tensors[name] = tensors[name].view(dtype)[..., 0]
    return tensors, json.loads(metadata[SETTINGS])


def _tensor(path: Path, name: str, entry: dict[str, Any]) -> np.ndarray[Any, Any]:
    if entry["dtype"] not in READABLE:
        raise ValueError(
            f"{name} in {path} has the dtype {entry['dtype']}, which NumPy lacks. Convert it to "
            "float32 before saving it."
        )
    return np.frombuffer(entry["data"], READABLE[entry["dtype"]]).reshape(entry["shape"])


def _checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    names = sorted(tensors)
    layout = [[name, CODES.get(tensors[name].dtype), tensors[name].shape] for name in names]
    texts = [metadata[key] for key in (VERSION_KEY, SETTINGS, DTYPES)]
    digest = hashlib.sha256(json.dumps([*texts, layout]).encode())
    for name in names:
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _replace(path: Path, data: bytes) -> None:
    """As a plain write would, it follows a link, and keeps the permissions of the old file."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        kind = IsADirectoryError if target.is_dir() else OSError
        raise kind(f"cannot save to {path}, which is not a plain file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot save to {path}, which is read-only")
    temporary = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(OSError):  # no old file, or a disk with no permissions
                shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    # This makes the new name outlast a power cut, on the systems that offer it.
    with contextlib.suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
