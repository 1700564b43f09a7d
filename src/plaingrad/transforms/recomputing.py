"""Stands a rule for a function whose way back runs it again, instead of keeping its values.

The function takes a start and a count of trips, and then scalars and buffers. All its results are
in the buffers that it writes, so those are its state, and their shadows carry its cotangents.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from plaingrad import derive, ir, ops
from plaingrad.analysis import Buffers
from plaingrad.derive import replay, schedule
from plaingrad.ir import Function, Value
from plaingrad.ops import nested
from plaingrad.transforms import derivation
from plaingrad.transforms.closures import BYTE, Whole, holding, new_buffer, size_of
from plaingrad.transforms.derivation import Question

# Of the budget. The rest is for the state itself, its shadows, and tapes that grow by doubling.
TAPE_SHARE, SNAPSHOT_SHARE = 1 / 4, 1 / 2
GROWING = ir.BufferType(grows=True)


class Recomputed:
    """`active` is for each parameter after the first two. The trips are swept in segments that
    suit `budget`, or with None in one piece. The tape of one piece may take `most` bytes."""

    def __init__(
        self,
        function: Function,
        active: Sequence[bool],
        level: int,
        budget: int | None,
        most: int | None,
    ) -> None:
        self.function, self.level, self.budget, self.most = function, level, budget, most
        self.params, buffers = function.body.params[2:], Buffers(function)
        self.places = [k for k, param in enumerate(self.params) if param.is_buffer]
        self.active = [k for k, is_active in enumerate(active) if is_active]
        self.written = [k for k in self.places if buffers.is_written(self.params[k])]
        self.state = [
            k
            for k in self.written
            if any(x.op.reads for x in buffers.accesses[self.params[k]])  # type: ignore[attr-defined]
        ]
        self.moving = [k for k in self.written if k in self.active]

    def run(self, limit: Value, given: Sequence[Value | Whole]) -> Value:
        """Emit the first run, which gives its number of trips."""
        contents = [x.read() if isinstance(x, Whole) else [x] for x in given]
        inputs = [contents[k][0] for k in self.active]
        for k in self.active:
            contents[k][0] = nested.DETACH(contents[k][0], level=self.level)
        work, log = self._thawed(contents), ops.alloc(0, grows=True)
        arguments = [ir.as_value(0), limit, *_arguments(work), log]
        (trips,) = ir.inline(replay.recording(self.function), arguments)
        after = {k: self._grown(work[k]).read() for k in self.written}
        sizes = [ir.as_value(self._grown(work[k]).size) for k in self.written]
        logged = Whole(log, ops.extend(log, 0), BYTE).read()[0]
        results = [after[k][0] for k in self.moving]
        forms = [(x.dtype, 1) for x in results]
        rule = nested.OwnRule("a checkpoint", forms, len(inputs), self._push, self._pull)
        kept = [trips, logged, *sizes, *[x for each in contents for x in each]]
        attrs = {"level": self.level, "rule": rule}
        attached = ir.current().emit(nested.ATTACH, [*results, *inputs, *kept], attrs)
        for k, result in zip(self.moving, attached, strict=True):
            after[k][0] = result
        for k, size in zip(self.written, sizes, strict=True):
            original = given[k]
            assert isinstance(original, Whole)
            if original.buffer.type == GROWING:
                ops.extend(original.buffer, size - original.size)
            original._replace(size=ir.as_dim(size)).write(after[k])
        return trips

    def _grown(self, whole: Value | Whole) -> Whole:
        assert isinstance(whole, Whole)
        is_list = whole.buffer.type == GROWING
        return whole._replace(size=ops.extend(whole.buffer, 0)) if is_list else whole

    def _thawed(self, contents: Sequence[Sequence[Value]]) -> list[Value | Whole]:
        pairs = zip(self.params, contents, strict=True)
        return [holding(x, param.type) if param.is_buffer else x[0] for param, x in pairs]

    @cached_property
    def _again(self) -> Function:
        outermost = [node for node in self.function.body.nodes if node.attrs.get("is_segment")]
        return replay.replaying(self.function, outermost)

    @property
    def _question(self) -> Question:
        return Question([2 + k for k in self.active], [], self.level)

    def _restart(self, kept: Sequence[Value]) -> tuple[Value, list[Value | Whole]]:
        """The number of trips, and the arguments of another run after its start and count."""
        trips, logged, *rest = kept
        sizes, remaining = rest[: len(self.written)], iter(rest[len(self.written) :])
        work = self._thawed(
            [[next(remaining) for _ in range(1 + x.is_buffer)] for x in self.params]
        )
        for k, size in zip(self.written, sizes, strict=True):
            if isinstance(whole := work[k], Whole) and whole.buffer.type == GROWING:
                ops.extend(whole.buffer, size - whole.size, zeroed=True)
                work[k] = whole._replace(size=ir.as_dim(size))
        log = holding([logged, ops.zeros(ir.ArrayType(BYTE, (0,)))], GROWING)
        place = Whole(ops.store(ir.as_value(0)).buffer, 8, ir.INT64)
        return trips, [*work, log, ir.as_value(log.size), place]

    def _shadows(
        self, work: Sequence[Value | Whole], places: Sequence[int], seeds: Sequence[Value]
    ) -> dict[int, ops.Region]:
        shadows = {}
        for k in self.active:
            if isinstance(whole := work[k], Whole):
                buffer = new_buffer(whole.size, whole.buffer.type, zeroed=True)
                shadows[k] = whole._replace(buffer=buffer).regions[0]
            else:
                shadows[k] = ops.fresh_region(ir.ArrayType(whole.dtype), zeroed=True)
        for k, seed in zip(places, seeds, strict=True):
            ops.write(shadows[k]._replace(shape=seed.shape), seed)
        return shadows

    def _push(self, kept: Sequence[Value], tangents: Sequence[Value]) -> list[Value]:
        trips, work = self._restart(kept)
        shadows = self._shadows(work, self.active, tangents)
        given = [x.buffer if x.shape else ops.read(x) for x in shadows.values()]
        function = derivation.with_tangents(
            derivation.pooled(self._again, self._question), self._question
        )
        derivation.run_forwards(function, [ir.as_value(0), trips, *_arguments(work), *given])
        return [ops.read(shadows[k]) for k in self.moving]

    def _pull(self, kept: Sequence[Value], seeds: Sequence[Value]) -> list[Value]:
        trips, work = self._restart(kept)
        shadows = self._shadows(work, self.moving, seeds)
        has_effects = any(map(replay.is_unrepeatable, self.function.body.walk()))
        again = derivation.pooled(self._again, self._question)
        parts = derivation.separated(again, self._question, None if has_effects else self.most)
        backwards = derive.transpose(parts.linear, parts.residuals)

        def sweep(start: Value, count: Value) -> None:
            residuals = ir.inline(parts.primal, [start, count, *_arguments(work)])[1:]
            buffers = [x.buffer for x in shadows.values() if x.shape]
            found = ir.inline(backwards, [*residuals, *buffers])
            for shadow, value in zip(
                [x for x in shadows.values() if not x.shape], found, strict=True
            ):
                ops.accumulate(shadow, value)

        def advance(start: Value, count: Value) -> None:
            ir.inline(self._advancing, [start, count, *_arguments(work)])

        if self.budget is None:
            sweep(ir.as_value(0), trips)
        else:
            trial = _arguments(self._restart(kept)[1])
            first = ir.inline(parts.primal, [ir.as_value(0), ops.minimum(trips, 1), *trial])
            tapes = [size_of(x) for x in first if x.is_buffer and x not in trial]
            per_trip = sum((x for x in tapes if x is not None), ir.as_value(1))
            self._reverse(trips, per_trip, work, advance, sweep)
        lengths = self._input_shapes(kept)
        return [ops.read(shadows[k]._replace(shape=lengths[k])) for k in self.active]

    @cached_property
    def _advancing(self) -> Function:
        """With no derivative taken, but without the marks of inner rules."""
        nothing = Question([], [], self.level)
        return derivation.with_tangents(self._again, nothing)

    def _input_shapes(self, kept: Sequence[Value]) -> dict[int, ir.Shape]:
        remaining = iter(kept[2 + len(self.written) :])
        groups = [[next(remaining) for _ in range(1 + x.is_buffer)] for x in self.params]
        return {k: groups[k][0].shape for k in self.active}

    def _reverse(
        self,
        trips: Value,
        per_trip: Value,
        work: Sequence[Value | Whole],
        advance: Callable[[Value, Value], None],
        sweep: Callable[[Value, Value], None],
    ) -> None:
        assert self.budget is not None
        state = [x for x in (*[work[k] for k in self.state], work[-1]) if isinstance(x, Whole)]
        length = ops.maximum(int(self.budget * TAPE_SHARE) // per_trip, 1)
        count = ops.maximum(schedule.segments(trips, length), 1)
        fitting = int(self.budget * SNAPSHOT_SHARE) // sum((x.size for x in state), ir.as_value(8))
        slots = ops.minimum(ops.maximum(fitting, schedule.fewest_slots(count)), count)
        strides = [(x.size + 15) // 16 * 16 for x in state]
        stores = [ops.alloc(slots * stride) for stride in strides]

        def pairs(slot: Value) -> list[tuple[ops.Region, ops.Region]]:
            return [
                (region, region._replace(buffer=store, offset=region.offset + slot * stride))
                for whole, store, stride in zip(state, stores, strides, strict=True)
                for region in whole.regions
                if region.shape != (0,)
            ]

        def save(slot: Value) -> None:
            for live, saved in pairs(slot):
                ops.write(saved, ops.read(live))

        def restore(slot: Value) -> None:
            for live, saved in pairs(slot):
                ops.write(live, ops.read(saved))

        schedule.reverse(trips, length, slots, schedule.Steps(save, restore, advance, sweep))


def _arguments(work: Sequence[Value | Whole]) -> list[Value]:
    return [x.buffer if isinstance(x, Whole) else x for x in work]
