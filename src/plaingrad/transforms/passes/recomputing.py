"""Gives a function a rule whose way back runs it again, instead of keeping its values.

The function takes a start and a count of trips, and then scalars and buffers. All its results are
in the buffers that it writes, so those are its state, and their shadows carry its cotangents.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from plaingrad import derive, ir, ops
from plaingrad.analysis import Buffers
from plaingrad.derive import replay, schedule
from plaingrad.ir import Function, Value
from plaingrad.ops import Region, nested
from plaingrad.records import dataclass
from plaingrad.transforms.passes import derivation
from plaingrad.transforms.passes.derivation import Question
from plaingrad.transforms.passes.wholes import BYTE, Whole, holding, new_buffer, size_of

# Of the budget. The rest is for the state itself, its shadows, and tapes that grow by doubling.
TAPE_SHARE, SNAPSHOT_SHARE = 1 / 4, 1 / 2
ZERO = ir.as_value(0)


@dataclass
class _Memory:
    """What one run works on. `contents` has each scalar, and what each buffer held at first."""

    contents: Sequence[Sequence[Value]]
    wholes: dict[int, Whole]

    @staticmethod
    def of(params: Sequence[Value], contents: Sequence[Sequence[Value]]) -> _Memory:
        buffers = {k: x.type for k, x in enumerate(params) if x.is_buffer}
        return _Memory(contents, {k: holding(contents[k], type) for k, type in buffers.items()})

    @property
    def arguments(self) -> list[Value]:
        found = enumerate(self.contents)
        return [self.wholes[k].buffer if k in self.wholes else parts[0] for k, parts in found]

    def shadow(self, place: int) -> Region:
        if place not in self.wholes:
            return ops.fresh_region(ir.ArrayType(self.contents[place][0].dtype), zeroed=True)
        whole = self.wholes[place]
        buffer = new_buffer(whole.size, whole.buffer.type, zeroed=True)
        return whole.regions[0]._replace(buffer=buffer)


@dataclass
class Recomputed:
    """Places count the parameters after the first two."""

    function: Function
    active: Sequence[int]
    level: int
    budget: int | None  # that the segments must suit; None to sweep all the trips in one piece
    most: int | None  # that the tape of one piece may take

    def __post_init__(self) -> None:
        self.params, buffers = self.function.body.params[2:], Buffers(self.function)
        self.written = [
            k for k, x in enumerate(self.params) if x.is_buffer and buffers.is_written(x)
        ]
        self.state = [k for k in self.written if buffers.is_read(self.params[k])]
        self.moving = [k for k in self.written if k in self.active]
        self.question = Question([2 + k for k in self.active], [], self.level)

    def run(self, limit: Value, given: Sequence[Value | Whole]) -> Value:
        """Emit the first run, which gives its number of trips."""
        contents = [x.read() if isinstance(x, Whole) else [x] for x in given]
        inputs = [contents[k][0] for k in self.active]
        for k in self.active:
            contents[k][0] = nested.DETACH(contents[k][0], level=self.level)
        memory, log = _Memory.of(self.params, contents), ops.alloc(0, grows=True)
        (trips,) = ir.inline(replay.recording(self.function), [ZERO, limit, *memory.arguments, log])
        ends = {k: memory.wholes[k].as_grown() for k in self.written}
        after = {k: whole.read() for k, whole in ends.items()}
        logged = Whole(log, 0, BYTE).as_grown().read()[0]
        sizes = [ir.as_value(whole.size) for whole in ends.values()]
        kept = [trips, logged, *sizes, *[part for parts in contents for part in parts]]
        results = [after[k][0] for k in self.moving]
        sweeps = self._push, self._pull
        attached = nested.attach("a checkpoint", self.level, results, inputs, kept, *sweeps)
        for k, result in zip(self.moving, attached, strict=True):
            after[k][0] = result
        for k, original in enumerate(given):
            if k in ends and isinstance(original, Whole):
                original.grow_to(ends[k].size).write(after[k])
        return trips

    def _restart(self, kept: Sequence[Value]) -> _Memory:
        """For `_again`, which has the parameters of the log too."""
        _, logged, *rest = kept
        sizes, parts = rest[: len(self.written)], iter(rest[len(self.written) :])
        contents = [[next(parts) for _ in range(1 + param.is_buffer)] for param in self.params]
        contents += [[logged], [ir.as_value(logged.shape[0])], [ops.full([1], 0, ir.INT64)]]
        memory = _Memory.of(self._again.body.params[2:], contents)
        for k, size in zip(self.written, sizes, strict=True):
            memory.wholes[k] = memory.wholes[k].grow_to(size)
        return memory

    @cached_property
    def _again(self) -> Function:
        outermost = [node for node in self.function.body.nodes if node.attrs.get("is_segment")]
        return derivation.pooled(replay.replaying(self.function, outermost), self.question)

    def _shadows(
        self, memory: _Memory, places: Sequence[int], seeds: Sequence[Value]
    ) -> dict[int, Region]:
        shadows = {k: memory.shadow(k) for k in self.active}
        for k, seed in zip(places, seeds, strict=True):
            ops.write(shadows[k]._replace(shape=seed.shape), seed)
        return shadows

    def _push(self, kept: Sequence[Value], tangents: Sequence[Value]) -> list[Value]:
        memory = self._restart(kept)
        shadows = self._shadows(memory, self.active, tangents)
        given = [shadow.buffer if shadow.shape else ops.read(shadow) for shadow in shadows.values()]
        function = derivation.with_tangents(self._again, self.question)
        derivation.run_forwards(function, [ZERO, kept[0], *memory.arguments, *given])
        return [ops.read(shadows[k]) for k in self.moving]

    def _pull(self, kept: Sequence[Value], seeds: Sequence[Value]) -> list[Value]:
        trips, memory = kept[0], self._restart(kept)
        shadows = self._shadows(memory, self.moving, seeds)
        # To start again, a call would have to hold a second copy of the log.
        has_log = any(map(replay.is_unrepeatable, self.function.body.walk()))
        parts = derivation.separated(self._again, self.question, None if has_log else self.most)
        backwards = derive.transpose(parts.linear, parts.residuals)
        buffers = [shadow.buffer for shadow in shadows.values() if shadow.shape]
        scalars = [shadow for shadow in shadows.values() if not shadow.shape]

        def sweep(start: Value, count: Value) -> None:
            residuals = ir.inline(parts.primal, [start, count, *memory.arguments])[1:]
            for shadow, value in zip(
                scalars, ir.inline(backwards, [*residuals, *buffers]), strict=True
            ):
                ops.accumulate(shadow, value)

        def advance(start: Value, count: Value) -> None:
            # A derivative with respect to nothing takes away the marks of inner rules.
            plain = derivation.with_tangents(self._again, Question([], [], self.level))
            ir.inline(plain, [start, count, *memory.arguments])

        if self.budget is None:
            sweep(ZERO, trips)
        else:
            state = [memory.wholes[k] for k in (*self.state, len(memory.contents) - 1)]
            per_trip = _first_tape(parts.primal, trips, self._restart(kept).arguments)
            snapshots = _Snapshots(state, trips, per_trip, self.budget)
            steps = schedule.Steps(snapshots.save, snapshots.restore, advance, sweep)
            schedule.reverse(trips, snapshots.segment, snapshots.slots, steps)
        return [
            ops.read(shadows[k]._replace(shape=memory.contents[k][0].shape)) for k in self.active
        ]


def _first_tape(primal: Function, trips: Value, arguments: Sequence[Value]) -> Value:
    """The bytes that the first trip keeps."""
    residuals = ir.inline(primal, [ZERO, ops.minimum(trips, 1), *arguments])
    sizes = [size_of(x) for x in residuals if x.is_buffer and x not in arguments]
    return sum((size for size in sizes if size is not None), ir.as_value(1))


class _Snapshots:
    def __init__(self, state: Sequence[Whole], trips: Value, per_trip: Value, budget: int) -> None:
        size = sum((whole.size for whole in state), ir.as_value(8))
        # A snapshot that is larger than the tape which it spares would be a loss.
        self.segment = ops.maximum(ops.maximum(int(budget * TAPE_SHARE), size) // per_trip, 1)
        count = ops.maximum(schedule.segments(trips, self.segment), 1)
        wanted = ops.maximum(int(budget * SNAPSHOT_SHARE) // size, schedule.fewest_slots(count))
        self.slots = ops.minimum(wanted, count)
        self._stores = []
        for whole in state:
            stride = (whole.size + 15) // 16 * 16
            with ir.placed(None, "tape"):
                self._stores.append((whole, ops.alloc(self.slots * stride), stride))

    def _pairs(self, slot: Value) -> list[tuple[Region, Region]]:
        return [
            (region, region._replace(buffer=store, offset=region.offset + slot * stride))
            for whole, store, stride in self._stores
            for region in whole.regions
            if region.shape != (0,)
        ]

    def save(self, slot: Value) -> None:
        for live, saved in self._pairs(slot):
            ops.write(saved, ops.read(live))

    def restore(self, slot: Value) -> None:
        for live, saved in self._pairs(slot):
            ops.write(live, ops.read(saved))
