"""What a worker does: the value and gradient for one block of rows, and sums of those."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

import plaingrad as pg
from plaingrad.bridges.operations import Function, Mode, wrapping
from plaingrad.bridges.parcels import Parcel
from plaingrad.nests import Nest


class Term(NamedTuple):
    numbers: list[Any]  # the value, and then the leaves of the gradient
    obstacle: str = ""  # why the loss did not compile


def added(*terms: Term) -> Term:
    columns = zip(*[x.numbers for x in terms], strict=True)
    return Term([reduce(np.add, x) for x in columns], max(x.obstacle for x in terms))


class Job:
    """The loss as it is at one call, with the structure of the parameters."""

    def __init__(self, loss: Function, parameters: Nest, mode: Mode, obstacle: str) -> None:
        self.loss, self.outline, self.mode = loss, copy.copy(parameters), mode
        self.outline.leaves = []
        self.obstacle = obstacle
        self._functions: dict[Mode, Function] = {}

    def run(self, leaves: Sequence[Any], block: Sequence[Any], mode: Mode) -> list[Any]:
        parameters = self.outline.with_leaves(
            [np.array(x, order="C") if type(x) is np.ndarray else x for x in leaves]
        )
        if mode not in self._functions:
            function = pg.value_and_grad(_on_copies(self.loss), mode=mode)
            _leave_rows_open(function, parameters, block)
            self._functions[mode] = function
        value, gradient = self._functions[mode](parameters, True, *block)
        return [value, *self.outline.leaves_of(gradient, "the gradient")]


def term_of(parcel: Parcel, leaves: Sequence[Any], *parts: dict[int, Any]) -> Term:
    """Each part has some of the arrays of the block, by their positions."""
    arrays = {k: x for part in parts for k, x in part.items()}
    block = [_settled(arrays[k]) for k in range(len(arrays))]
    if len(set(lengths := [x.shape[0] for x in block])) > 1:
        raise ValueError(
            f"the blocks of the arrays do not line up: one of them has {lengths} rows. Call "
            "compute_chunk_sizes() on each array, and rechunk them alike."
        )
    job: Job = parcel.open()
    if parcel.has_travelled and job.mode == "auto" and not job.obstacle:
        # A warning would stay on the worker, and catching one is not safe among threads.
        try:
            return Term(job.run(leaves, block, "native"))
        except pg.NotDifferentiableError:
            raise
        except pg.Error as error:
            job.obstacle = str(error)
    return Term(job.run(leaves, block, job.mode), job.obstacle)


def _settled(array: Any) -> Any:
    """The same in layout and flags, whether it was made here, sent here or read back from disk."""
    if type(array) not in (np.ndarray, np.memmap):
        return array
    is_dense = array.flags.c_contiguous or array.flags.f_contiguous
    view = np.asarray(array if is_dense else array.copy()).view()
    view.flags.writeable = False
    return view


def _on_copies(loss: Function) -> Function:
    def on_copies(parameters: Any, is_meant: bool, *block: Any) -> Any:
        if not is_meant:
            return None
        # The compiler drops each copy that the loss does not write to.
        own = [x.copy(order="K") if isinstance(x, np.ndarray) else x for x in block]
        return loss(parameters, *own)

    return wrapping(loss, on_copies)


def _leave_rows_open(function: Function, parameters: Any, block: Sequence[Any]) -> None:
    """Shows the compiler a block of no rows, in a call that it refuses before it compiles. Having
    seen their number change, it makes one version for all blocks. A version for one size could add
    in another order, and the bits would then depend on which block a worker got first."""
    with contextlib.suppress(pg.Error):
        function(parameters, False, *[x[:0] if type(x) is np.ndarray else x for x in block])
