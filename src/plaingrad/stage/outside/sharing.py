"""Finds where staging took two things for separate, and a write shows that they are not."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable

import numpy as np
from numpy.lib.array_utils import byte_bounds

from plaingrad.analysis import Buffers, is_handle
from plaingrad.errors import NotDifferentiableError
from plaingrad.ir import Function, Node, Position, Value
from plaingrad.library.stand_ins import STAND_IN, UndecidedView, undecided_view_error
from plaingrad.stage.outside.arrays import Imported, Sharing, overlap
from plaingrad.stage.outside.mirrors import Outside


def betrayed_stand_ins(function: Function, buffers: Buffers) -> set[Hashable]:
    """The sites whose copies a later write could tell from their sources."""
    sites: dict[Hashable, list[Node]] = defaultdict(list)
    for node in function.body.walk():
        if node.op is STAND_IN:
            sites[node.attrs["site"]].append(node)
    moved: set[Value] = set()  # in effect written, through the copy that took their place
    betrayed: set[Hashable] = set()
    while True:
        before = len(moved)
        for site, notes in sites.items():
            sources = [note for note in notes if not note.attrs["is_copy"]]
            if not any(_is_changed(note, buffers, moved) for note in notes):
                continue
            moved.update(alias for note in sources for alias in buffers.aliases(note.operands[0]))
            if not all(_is_given_up(note, buffers) for note in sources):
                betrayed.add(site)
        if len(moved) == before:
            break
    undecided = [site for site in betrayed if isinstance(site, UndecidedView)]
    if undecided and len(undecided) == len(betrayed):
        raise undecided_view_error(sites[undecided[0]][0].position)
    return betrayed.difference(undecided)


def _is_changed(note: Node, buffers: Buffers, moved: set[Value]) -> bool:
    (buffer,) = note.operands
    return buffer in moved or buffers.is_written_after(note, buffer)


def _is_given_up(note: Node, buffers: Buffers) -> bool:
    (buffer,) = note.operands
    is_private = buffer.node and not is_handle(buffer) and not buffers.is_handed_on(buffer)
    if not is_private or not note.attrs["movable"] or buffers.family(buffer) in buffers.returned:
        return False
    return not buffers.is_read_after(note, buffer) and not buffers.is_written_after(note, buffer)


def first_write(buffers: Buffers, array: Imported) -> Position | None:
    nodes = [
        n for alias in buffers.aliases(array.seen.region.buffer) for n in buffers.accesses[alias]
    ]
    return next((node.position for node in nodes if not node.results), None)


def settle_overlaps(outside: Outside, buffers: Buffers) -> Sharing:
    """Guard how each written input lies to the others. Those that overlap must share a buffer."""
    arrays = outside.arrays.imported
    written = [array for array in arrays if buffers.is_written(array.seen.region.buffer)]
    clusters = {array: [array] for array in arrays}
    for a, b in itertools.product(written, arrays):
        if overlap(a.input.example, b.input.example) and clusters[a] is not clusters[b]:
            joined = clusters[a] + clusters[b]
            clusters.update(dict.fromkeys(joined, joined))
    sharing = Sharing()
    for a in written:
        a.input.writeable = a.input.example.flags.writeable
        for b in arrays:
            if clusters[a] is not clusters[b]:
                outside.guard("apart", a.input.source, b.input.source)
            elif a is not b and (a.is_variable or b.is_variable):
                _require_unshared(a, b, buffers)
    for cluster in {id(each): each for each in clusters.values() if len(each) > 1}.values():
        first, *others = (array.input for array in cluster)
        for other in others:
            distance = other.example.ctypes.data - first.example.ctypes.data
            outside.guard("distance", other.source, (first.source, distance))
        starts = {
            a.input.source: byte_bounds(a.input.example)[0] for a in cluster if not a.is_variable
        }
        for array in cluster:
            source = array.input.source
            leader = source if array.is_variable else min(starts, key=starts.__getitem__)
            sharing.places[source] = leader, starts.get(source, 0) - starts.get(leader, 0)
    return sharing


def _require_unshared(written: Imported, other: Imported, buffers: Buffers) -> None:
    if np.shares_memory(written.input.example, other.input.example):
        raise NotDifferentiableError(
            f"the function writes to {written.input.source}, which shares memory with "
            f"{other.input.source}, so the gradient has no one meaning",
            "Pass a copy of one of them.",
            first_write(buffers, written),
        )


def keep_changed_objects_apart(outside: Outside) -> None:
    """A change to one mirror would not show in another of the same object."""
    changed = {id(slot.owner) for slot in outside.heap.outside_changes}
    for origin in [outside.origins[owner] for owner in changed if owner in outside.origins]:
        for other in list(outside.origins.values()):
            if other is origin or type(other.mirror) is not type(origin.mirror):
                continue
            if other.original is origin.original:
                raise NotDifferentiableError(
                    f"the function changes {origin.source}, which is also {other.source}, so the "
                    "gradient has no one meaning",
                    "Pass a copy of one of them.",
                )
            outside.guard("other", origin.source, other.source)
