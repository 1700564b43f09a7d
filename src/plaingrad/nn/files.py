"""Saving a nest, and filling another like it from the file."""

from __future__ import annotations

import copy
import os
import random
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from plaingrad.nests import Nest, is_nest
from plaingrad.nn import storage
from plaingrad.placement import place_of
from plaingrad.stage.moving import to_host

SETTINGS = (bool, int, float, str)
MOST_LISTED = 12


def save(path: str | os.PathLike[str], model: Any) -> None:
    """Writes a nest as a safetensors file: a model, or say `{"model": ..., "optimiser": ...}`.

    It saves the arrays, numbers, strings and random generators, and no functions or classes. The
    file appears whole or not at all, and after any failure an older one is as it was.
    """
    model = to_host(model)[0]
    path, nest = _path(path, "save(path, model)"), _nest(model)
    parameters, arrays, settings = set(Nest(model).paths), {}, {}
    for key, place, leaf in zip(nest.keys, nest.paths, nest.leaves, strict=True):
        if isinstance(leaf, np.random.Generator):
            settings[key] = _as_json(leaf.bit_generator.state)
        elif _is_setting(leaf, place in parameters):
            settings[key] = leaf
        elif isinstance(leaf, np.ma.MaskedArray) or np.asarray(leaf).dtype.hasobject:
            raise TypeError(f"cannot save {key or 'the array'}: it has a mask, or holds objects")
        else:
            arrays[key] = np.asarray(leaf)
    storage.write(path, arrays, settings)
    if (left_out := Nest(model, is_leaf=_holds_other_data)).leaves:
        pairs = zip(left_out.names, left_out.leaves, strict=True)
        listed = _listed([f"{key!r}, of type {type(leaf).__name__}" for key, leaf in pairs])
        warnings.warn(
            f"{path} lacks the contents of:{listed}\nKeep what must be saved in NumPy's arrays, "
            "lists, dicts and np.random.Generator.",
            stacklevel=2,
        )


def load(
    path: str | os.PathLike[str], like: Any, *, rename: Callable[[str], str] | None = None
) -> Any:
    """A new nest with the structure and functions of `like`, and the contents of the file.

    Any safetensors file will do whose names match, such as `layers.0.weight`. `rename` turns a name
    in `like` into the name in the file. A setting that the file lacks, such as a stride, keeps its
    value. A file that is damaged, of a newer format or that does not fit is a `ValueError`.
    """
    if (moved := to_host(like))[1]:
        return _placed_like(load(path, moved[0], rename=rename), like)
    path, nest = _path(path, "load(path, like)"), _nest(like)
    arrays, settings = storage.read(path)
    stored, parameters = arrays | settings, set(Nest(like).paths)
    keys = nest.keys if rename is None else [rename(key) for key in nest.keys]
    leaves, problems = [], []
    for key, place, leaf in zip(keys, nest.paths, nest.leaves, strict=True):
        is_setting = _is_setting(leaf, place in parameters)
        if key not in stored:
            problems += [] if is_setting else [f"{key!r} is missing from the file"]
            leaves.append(copy.deepcopy(leaf) if is_setting else None)
        elif is_setting and type(leaf) in SETTINGS and type(stored[key]) in SETTINGS:
            leaves.append(stored[key])
        elif (found := _described(stored[key])) != (wanted := _described(leaf)):
            problems.append(f"{key!r} is {found} in the file, and {wanted} in the model")
        else:
            leaves.append(_restored(leaf, stored[key]))
    extra = sorted(stored.keys() - set(keys))
    if problems or extra:
        listed = _listed(problems) + _listed([f"{key!r} is extra in the file" for key in extra])
        is_state = any("state" in key.split(".") and key.endswith(".step") for key in extra)
        hint = "\nAn optimiser has room for its state after optimiser.init(model)." * is_state
        raise ValueError(f"{path} does not fit the model:{listed}{hint}")
    return nest.with_leaves(leaves)


def _placed_like(model: Any, like: Any) -> Any:
    nest = Nest(model, is_leaf=lambda x: isinstance(x, np.ndarray))
    places = map(place_of, nest.leaves_of(like, "like"))
    pairs = zip(nest.leaves, places, strict=True)
    return nest.with_leaves([place.from_host(leaf) if place else leaf for leaf, place in pairs])


def _path(path: Any, usage: str) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"the path comes first, as in {usage}, and this is a {type(path).__name__}")
    return Path(os.fsdecode(path))


def _nest(model: Any) -> Nest:
    kinds = np.ndarray | np.generic | float | complex | np.random.Generator
    nest = Nest(model, is_leaf=lambda x: isinstance(x, kinds) or type(x) in SETTINGS)
    if all(isinstance(leaf, str) for leaf in nest.leaves):
        raise TypeError(f"the model is a {type(model).__name__} with no arrays or numbers in it")
    return nest


def _holds_other_data(thing: Any) -> bool:
    """As a set, a queue, a data frame or another library's array does."""
    if is_nest(thing) or callable(thing) or isinstance(thing, np.ndarray | np.generic | str):
        return False
    return isinstance(thing, Iterable | random.Random | np.random.RandomState)


def _is_setting(leaf: Any, is_parameter: bool) -> bool:
    return isinstance(leaf, np.random.Generator) or (type(leaf) in SETTINGS and not is_parameter)


def _as_json(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _as_json(part) for key, part in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _described(thing: Any) -> str:
    """Equal for a leaf and for what may take its place."""
    if isinstance(thing, np.random.Generator):
        thing = thing.bit_generator.state
    if isinstance(thing, dict):
        return f"a {thing.get('bit_generator')} generator"
    array = np.asarray(thing)
    dtype = "text" if array.dtype.kind == "U" else array.dtype.newbyteorder("=")
    return f"{dtype} of shape {array.shape}"


def _restored(leaf: Any, stored: Any) -> Any:
    if isinstance(leaf, np.random.Generator):
        generator = copy.deepcopy(leaf)
        generator.bit_generator.state = stored
        return generator
    array = np.array(stored)
    if isinstance(leaf, np.ndarray):
        return array
    return array[()] if isinstance(leaf, np.generic) else array.item()


def _listed(problems: list[str]) -> str:
    more = [f"and {len(problems) - MOST_LISTED} more"] * (len(problems) > MOST_LISTED)
    return "".join(f"\n  {line}" for line in problems[:MOST_LISTED] + more)
