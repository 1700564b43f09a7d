"""The graph that sums a value and its gradient over the blocks of Dask arrays."""

from __future__ import annotations

import math
import uuid
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import plaingrad as pg
from plaingrad.bridges.blocks import Job, added, term_of
from plaingrad.bridges.operations import Function, Mode
from plaingrad.bridges.parcels import Parcel
from plaingrad.extras import require
from plaingrad.library.derivatives import DIFFERENTIATOR
from plaingrad.nests import Nest

dask, da, spec = (require(x, "dask") for x in ("dask", "dask.array", "dask.task_spec"))

FAN_IN = 8  # of the tree of sums


class PartitionedLoss:
    gives_gradient = True

    def __init__(self, loss: Function, data: Sequence[Any], persists: bool, mode: Mode) -> None:
        pg.jit(loss, mode=mode)  # for its checks of the two
        self._loss, self._data, self._mode = loss, _by_rows(data), mode
        self._persists, self._obstacle = persists, ""
        self._parts: list[Any] = []
        self._client = None  # for which those were made
        self._total = _with_rule(self._compute)

    def __call__(self, parameters: Any) -> Any:
        return self._total(parameters)

    def _compute(self, parameters: Any) -> tuple[Any, Any]:
        nest = Nest(parameters)  # at which the compiler gives up, and makes this a black box
        if DIFFERENTIATOR.get():
            raise pg.NotDifferentiableError(
                "over_partitions cannot follow a differentiated value that is not a parameter",
                "Make the total outside the function that is transformed, and pass all that is "
                "differentiated among its parameters.",
            )
        parts = self._current_parts()
        parcel = Parcel(Job(self._loss, nest, self._mode, self._obstacle))
        term = _summed(parcel, nest.leaves, parts).compute(optimize_graph=False)
        if term.obstacle and not self._obstacle:
            self._obstacle = term.obstacle
            message = f"the workers are running in Python, which is far slower: {term.obstacle}"
            warnings.warn(message, pg.FallbackWarning, stacklevel=5)
        value, *slopes = term.numbers
        pairs = zip(slopes, nest.leaves, strict=True)
        slopes = [np.array(x) if isinstance(leaf, np.ndarray) else x for x, leaf in pairs]
        return value, nest.as_gradient(slopes)

    def _current_parts(self) -> list[Any]:
        """The client may have come, gone or been restarted since the last call."""
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        futures = [x for part in self._parts for x in _futures(part)]
        is_spoilt = any(x.status in ("cancelled", "error") for x in futures)
        if not self._parts or client is not self._client or is_spoilt:
            self._parts = []  # which lets go of what failed
            self._parts = _in_parts(self._data, self._persists and client is not None)
            self._client = client
        return self._parts


def _with_rule(compute: Function) -> Function:
    """To a transform around it, this is a black box that knows its own gradient."""

    @pg.custom_vjp
    def over_partitions(parameters: Any) -> Any:
        return compute(parameters)

    def forward(parameters: Any) -> Any:
        value, gradient = over_partitions(parameters)
        return (value, gradient), gradient

    over_partitions.defvjp(forward, _backward)
    return over_partitions


def _backward(gradient: Any, cotangents: Any) -> tuple[Any]:
    nest, (scale, of_gradient) = Nest(gradient), cotangents
    if any(np.any(x) for x in Nest(of_gradient).leaves):
        raise pg.NotDifferentiableError(
            "over_partitions has no second derivative",
            "Differentiate only its value, and only once.",
        )
    return (nest.with_leaves([scale * x for x in nest.leaves]),)


def _by_rows(data: Sequence[Any]) -> list[Any]:
    """The arrays, each cut along its first axis alone."""
    if not data:
        raise TypeError("over_partitions needs a Dask array: over_partitions(loss, x, y)")
    for k, array in enumerate(data):
        if not isinstance(array, da.Array):
            advice = (
                "Convert it with .to_dask_array()."
                if hasattr(array, "to_dask_array")
                else "Use dask.array.from_array, or let the loss close over what all blocks share."
            )
            raise TypeError(f"data[{k}] must be a Dask array, not {type(array).__name__}. {advice}")
        if not array.ndim:
            raise ValueError(f"data[{k}] has no axis to cut into blocks of rows")
        _require_in_line(data[0], array, k)
    whole = [{k: -1 for k, count in enumerate(x.numblocks) if k and count > 1} for x in data]
    return [x.rechunk(axes) if axes else x for x, axes in zip(data, whole, strict=True)]


def _require_in_line(first: Any, array: Any, position: int) -> None:
    """A size that is not known yet is checked on the worker."""
    if abs(first.shape[0] - array.shape[0]) > 0:  # which is false for NaN
        raise ValueError(
            f"the blocks of the arrays do not line up: data[0] has {first.shape[0]} rows, and "
            f"data[{position}] has {array.shape[0]}"
        )
    wanted, found = first.chunks[0], array.chunks[0]
    if len(wanted) != len(found) or (np.abs(np.subtract(wanted, found)) > 0).any():
        first_step = "compute_chunk_sizes() and then " * math.isnan(sum(wanted + found))
        sizes = [np.array2string(np.array(x), threshold=8, separator=", ") for x in (wanted, found)]
        raise ValueError(
            f"the blocks of the arrays do not line up: data[0] has chunks of {sizes[0]} rows, and "
            f"data[{position}] of {sizes[1]}. Cut them alike, with {first_step}"
            "y = y.rechunk({0: x.chunks[0]})."
        )


def _futures(array: Any) -> list[Any]:
    """Those of its blocks, if it has been persisted on a cluster."""
    nodes = array.dask.layers[array.name].values() if len(array.dask.layers) == 1 else ()
    return [x for x in nodes if hasattr(x, "status")]


def _in_parts(data: Sequence[Any], persists: bool) -> list[Any]:
    """Collections whose k-th chunk is a dict of arrays of the k-th block, by their positions.

    The arrays that are yet to be computed share a chunk, so each block is kept on one worker.
    """
    held = {k: x for k, x in enumerate(data) if _futures(x)}
    lazy = {k: x for k, x in enumerate(data) if k not in held}
    parts = [_bundled(held)] if held else []
    if lazy:
        parts += dask.persist(_bundled(lazy)) if persists else dask.optimize(_bundled(lazy))
    return parts


def _bundled(arrays: dict[int, Any]) -> Any:
    name = "rows-" + dask.base.tokenize({k: x.name for k, x in arrays.items()})
    tasks = {}
    for row in range(next(iter(arrays.values())).numblocks[0]):
        keys = [(x.name, row, *[0] * (x.ndim - 1)) for x in arrays.values()]
        tasks[name, row] = spec.Task((name, row), _bundle, tuple(arrays), *map(spec.TaskRef, keys))
    graph = _graph(name, tasks, list(arrays.values()))
    return da.Array(graph, name, ((1,) * len(tasks),), meta=np.empty(0, object))


def _bundle(positions: Sequence[int], *arrays: Any) -> dict[int, Any]:
    return dict(zip(positions, arrays, strict=True))


def _summed(parcel: Parcel, leaves: Sequence[Any], parts: Sequence[Any]) -> Any:
    token, tasks = uuid.uuid4().hex, dict[Any, Any]()

    def add(name: str, function: Function, *args: Any) -> Any:
        key = f"{name}-{token}", len(tasks)
        tasks[key] = spec.Task(key, function, *args)
        return spec.TaskRef(key)

    job, numbers = add("loss", _itself, parcel), add("parameters", _itself, leaves)
    level = [
        add("gradient", term_of, job, numbers, *[spec.TaskRef((x.name, row)) for x in parts])
        for row in range(parts[0].numblocks[0])
    ]
    while len(level) > 1:
        level = [add("sum", added, *level[k : k + FAN_IN]) for k in range(0, len(level), FAN_IN)]
    name = f"total-{token}"
    tasks[name] = spec.Task(name, _itself, *level)
    return require("dask.delayed", "dask").Delayed(name, _graph(name, tasks, parts))


def _itself(thing: Any) -> Any:
    return thing


def _graph(name: str, tasks: dict[Any, Any], needs: Sequence[Any]) -> Any:
    return dask.highlevelgraph.HighLevelGraph.from_collections(name, tasks, needs)
