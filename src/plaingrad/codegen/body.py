"""Emits blocks of arithmetic, control flow, loads and stores, as scalars or across lanes.

Where buffers come from and what a failed check does is the target's business.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from plaingrad import ir, ops
from plaingrad.codegen.accesses import Access, records
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.lanes import Lanes
from plaingrad.codegen.text import Code, Module, literal, scalar_type, vector, wide
from plaingrad.ir import CALL, IF, LOOP, Block, Const, Function, Node, Value

SCALAR = Lanes(1)
SHORT_LOOP, SHORT_WIDE_LOOP = 8, 256
# Copies of routines, in loops and again outside. One more saves a tenth of its time to run, and
# costs as much to compile as fifty other nodes.
MOST_COPIES = 100
BUFFER_TYPE = "{ptr, ptr}"  # the data, and the block that counts references to it, if any


class Body:
    def __init__(self, module: Module) -> None:
        self.code = Code(module)
        self.names: dict[Value, str] = {}
        self.lanes = SCALAR
        self.inlines = True  # whether the code here is hot enough for a copy of each routine
        self.has_long_loop = False
        self._copies = {False: 0, True: 0}
        self.mask: str | None = None  # the lanes that are meant, if not all
        self.records: dict[Node, list[Node]] = {}
        # The carried values that wait for the trip's own: which that is, and its vector before.
        self.delays: dict[Value, tuple[Value, str]] = {}

    # What a target provides.

    def plan(self, loop: Node) -> Lanes | None:
        return None

    def data(self, buffer: Value) -> str:
        raise NotImplementedError

    def alias_tag(self, buffer: Value) -> str:
        return ""

    def family(self, buffer: Value) -> Value:
        raise NotImplementedError

    def hand_on(self, values: Sequence[Value]) -> None:
        """The values are about to get another name."""

    def after_trip(self, loop: Node) -> None:
        pass

    def after_trips(self, loop: Node, count: str) -> None:
        pass

    # Values.

    def width(self, value: Value) -> int:
        return self.lanes.count if value in self.lanes.varying else 1

    def type(self, value: Value) -> str:
        return BUFFER_TYPE if value.is_buffer else wide(scalar_type(value.dtype), self.width(value))

    def get(self, value: Value, lanes: int = 1) -> str:
        """With one lane, a value that steps gives its first."""
        if value.is_buffer or self.width(value) == lanes:
            return (
                literal(value.data, value.dtype) if isinstance(value, Const) else self.names[value]
            )
        assert lanes > 1, "a vector is used as a scalar"
        on = Instructions(self.code, value.dtype, lanes)
        if isinstance(value, Const):
            return on.constant(self.get(value))
        first = on.splat(self.names[value])
        step = self.lanes.steps.get(value)
        return (
            on.binary(ops.add, first, vector("i64", range(0, step * lanes, step)))
            if step
            else first
        )

    def get_as(self, sources: Sequence[Value], targets: Sequence[Value]) -> list[str]:
        self.hand_on(sources)
        return [self.get(s, self.width(t)) for s, t in zip(sources, targets, strict=True)]

    def phis(self, targets: Sequence[Value], *incoming: tuple[str, Sequence[str]]) -> list[str]:
        sources = [
            ", ".join(f"[{xs[k]}, %{label}]" for label, xs in incoming) for k in range(len(targets))
        ]
        return [
            self.code.let(f"phi {self.type(t)} {s}") for t, s in zip(targets, sources, strict=True)
        ]

    def name(self, values: Sequence[Value], names: Sequence[str]) -> None:
        self.names.update(zip(values, names, strict=True))

    # Nodes.

    def block(self, block: Block, targets: Sequence[Value]) -> list[str]:
        """Emit it, and give what it yields in the widths of `targets`."""
        for node in block.nodes:
            self.node(node)
        return self.get_as(block.yields, targets)

    def node(self, node: Node) -> None:
        op = node.op
        if isinstance(op, ops.Elementwise):
            lanes = self.width(node.result)
            on = Instructions(self.code, node.operands[-1].dtype, lanes)
            operands = [self.get(x, lanes) for x in node.operands]
            self.names[node.result] = on.apply(op, operands, node.result.dtype)
        elif isinstance(op, ops.Access):
            self.access(node, op)
        elif op is ops.APART:
            self.names[node.result] = self.get(node.operands[0], self.width(node.result))
        elif op is CALL:
            self.call(node)
        elif op is LOOP:
            self.loop(node)
        elif op is IF and self.lanes.differs(node.operands[0]):
            self.masked_branch(node)
        elif op is IF:
            self.branch(node)
        else:
            raise NotImplementedError(f"no code for {op}")
        self._end_delays(node.results)

    def _end_delays(self, made: Sequence[Value]) -> None:
        """Each lane gets what the one before it has made, and the first that of the last before."""
        for param in [x for x, (following, _) in self.delays.items() if following in made]:
            (following, before), count = self.delays.pop(param), self.lanes.count
            on, lanes = Instructions(self.code, param.dtype, count), range(count - 1, 2 * count - 1)
            self.names[param] = on.shuffle(before, lanes, self.get(following, count))
            self._end_delays([param])

    def call(self, node: Node) -> None:
        lanes = self.width(node.results[0])
        name, type = define_routine(self.code.module, node.attrs["function"], lanes)
        arguments = [
            f"{wide(scalar_type(x.dtype), lanes)} {self.get(x, lanes)}" for x in node.operands
        ]
        is_copied = self.inlines and self._copies[node.block.is_in_loop] < MOST_COPIES
        how = "cold noinline" if _is_rare(node.block) else "" if is_copied else "noinline"
        self._copies[node.block.is_in_loop] += not how
        found = self.code.let(f"call fastcc {type} @{name}({', '.join(arguments)}) {how}")
        self.name(
            node.results,
            [self.code.let(f"extractvalue {type} {found}, {k}") for k in range(len(node.results))],
        )

    def branch(self, node: Node) -> None:
        code, labels = self.code, [self.code.new_label() for _ in range(3)]
        likely = True if _is_rare(node.blocks[1]) else None
        code.branch(self.get(node.operands[0]), labels[0], labels[1], likely)
        incoming = []
        for arm, label in zip(node.blocks, labels, strict=False):
            code.begin(label)
            values = self.block(arm, node.results)
            incoming.append((code.label, values))
            code.jump(labels[2])
        code.begin(labels[2])
        self.name(node.results, self.phis(node.results, *incoming))

    def masked_branch(self, node: Node) -> None:
        """Each arm runs if any lane takes it, and then each lane takes its own arm's results."""
        code, count = self.code, self.lanes.count
        mask, outer = self.get(node.operands[0], count), self.mask
        flags, outcomes = Instructions(code, ir.BOOL, count), []
        for arm in node.blocks:
            if not arm.nodes:
                outcomes.append(self.block(arm, node.results))
                continue
            own = mask if arm is node.blocks[0] else flags.apply(ops.invert, [mask], ir.BOOL)
            self.mask = flags.logic("and", outer, own) if outer else own
            bits = code.let(f"bitcast {flags.type} {self.mask} to i{count}")
            skipped = code.label, ["zeroinitializer"] * len(node.results)
            with code.when(
                code.let(f"icmp ne i{count} {bits}, 0"), False if _is_rare(arm) else None
            ):
                values = self.block(arm, node.results)
                taken = code.label, values
            outcomes.append(self.phis(node.results, skipped, taken))
            self.mask = outer
        for result, x, y in zip(node.results, *outcomes, strict=True):
            self.names[result] = Instructions(code, result.dtype, count).select(mask, x, y)

    def loop(self, node: Node) -> None:
        (body,), code = node.blocks, self.code
        limit, carried = self.get(node.operands[0]), self.get_as(node.operands[2:], body.params[1:])
        lanes = self.plan(node) if self.lanes is SCALAR else None
        state, rest, inlines = ["0", *carried], True, self.inlines
        self.inlines = True
        short = SHORT_WIDE_LOOP if lanes else SHORT_LOOP
        self.has_long_loop |= ops.bounds(node.operands[0])[1] > short
        if lanes:
            known = node.operands[0]
            left = int(known.data) % lanes.count if isinstance(known, Const) else None
            whole = code.let(f"sub i64 {limit}, {code.let(f'srem i64 {limit}, {lanes.count}')}")
            state, rest = self.wide_trips(node, lanes, whole, state), left != 0
            if left and (count := lanes.fitting(left)) > 1:
                end = code.let(f"add i64 {whole}, {count}")
                state, rest = (
                    self.wide_trips(node, replace(lanes, count=count), end, state),
                    count < left,
                )
        if rest:
            state = self.trips(node, limit, self.get(node.operands[1]), state, 1)
        self.inlines = inlines
        self.name(node.results, state)
        self.after_trips(node, state[0])

    def wide_trips(self, node: Node, lanes: Lanes, limit: str, state: list[str]) -> list[str]:
        """Each lane has its own share of each carried total."""
        params = node.blocks[0].params[1:]
        ons = [Instructions(self.code, param.dtype, lanes.count) for param in params]
        starts = []
        for on, op, first in zip(ons, lanes.combiners, state[1:], strict=True):
            if op in (ops.add, ops.multiply):
                neutral = on.nothing() if op is ops.add else on.constant(1)
                starts.append(
                    self.code.let(f"insertelement {on.type} {neutral}, {on.element} {first}, i32 0")
                )
            else:
                starts.append(on.splat(first))
        self.lanes = lanes
        blocks = [node.blocks[0], *[block for x in node.blocks[0].walk() for block in x.blocks]]
        self.records = {
            x: y for block in blocks for y in records(block, lanes, self.family) for x in y
        }
        done, *shares = self.trips(node, limit, "true", [state[0], *starts], lanes.count)
        self.lanes, self.records = SCALAR, {}
        return [
            done,
            *[
                on.combine_lanes(op, share) if op else on.lane(share, lanes.count - 1)
                for on, op, share in zip(ons, lanes.combiners, shares, strict=True)
            ],
        ]

    def trips(self, node: Node, limit: str, go: str, state: list[str], stride: int) -> list[str]:
        (body,), code = node.blocks, self.code
        inside, after = code.new_label(), code.new_label()

        def goes_on(index: str, go: str) -> None:
            more = code.let(f"icmp slt i64 {index}, {limit}")
            code.branch(code.let(f"and i1 {more}, {go}"), inside, after)

        goes_on(state[0], go)
        entry = code.label, state
        code.begin(inside)
        top, names = len(code.lines), [code.fresh() for _ in state]
        self.name(body.params, names)
        if stride > 1:
            pairs = zip(ir.carries(node), self.lanes.combiners, strict=True)
            self.delays = {x.param: (x.next, self.names[x.param]) for x, op in pairs if op is None}
            self._end_delays(body.params[:1])
        go, *carried = self.block(body, [ir.TRUE, *body.params[1:]])
        self.after_trip(node)
        index = code.let(f"add nsw nuw i64 {names[0]}, {stride}")
        again = code.label, [index, *carried]
        goes_on(index, go)
        code.lines[top:top] = [
            f"  {name} = phi {self.type(param)} [{first}, %{entry[0]}], [{later}, %{again[0]}]"
            for name, param, first, later in zip(names, body.params, state, again[1], strict=True)
        ]
        code.begin(after)
        return self.phis(body.params, entry, again)

    # Memory.

    def access(self, node: Node, op: ops.Access) -> None:
        (buffer, offset), dtype = node.operands[:2], node.attrs["dtype"]
        code, lanes, step = self.code, self.lanes, self.lanes.steps.get(offset, 0)
        # Every lane would store the same in an array of the body's own that does not vary.
        count = (
            1
            if buffer in lanes.local and buffer not in lanes.varying and op.writes
            else lanes.count
        )
        access = Access(op, Instructions(code, dtype, count), self.alias_tag(buffer), self.mask)
        if node in self.records and self.mask is None:
            self._in_records(access, node)
            return
        base, value = self.data(buffer), None if op.gives else self.get(node.operands[-1], count)
        if buffer in lanes.varying:
            found = access.side_by_side(
                code.at(base, self.interleaved(buffer, self.get(offset))), value
            )
        elif offset in lanes.varying:
            offsets = Instructions(code, ir.INT64, count)
            found = access.lane_by_lane(
                lambda k: code.at(base, offsets.lane(self.names[offset], k)), value
            )
        else:
            first = code.at(base, self.get(offset))
            ways = {
                0: access.in_one_place,
                dtype.itemsize: access.side_by_side,
                -dtype.itemsize: access.backwards,
            }
            if step in ways:
                found = ways[step](first, value)
            else:
                found = access.lane_by_lane(lambda k: code.at(first, k * step), value)
        self.name(node.results, [found] * len(node.results))

    def _in_records(self, access: Access, node: Node) -> None:
        """All are loaded when the first is due, or stored when the last is."""
        fields, (buffer, offset) = self.records[node], node.operands[:2]
        places = [node.block.nodes.index(field) for field in fields]
        if node.block.nodes.index(node) != (min if access.op.gives else max)(places):
            return
        before = -fields.index(node) * access.on.dtype.itemsize
        address = self.code.at(self.code.at(self.data(buffer), self.get(offset)), before)
        values = [None if x.results else self.get(x.operands[-1], self.lanes.count) for x in fields]
        for field, found in zip(fields, access.in_records(address, values), strict=True):
            self.name(field.results, [found] * len(field.results))

    def interleaved(self, buffer: Value, size: str) -> str:
        """The bytes that all lanes take for `size` bytes of each."""
        width = self.width(buffer)
        return self.code.let(f"mul i64 {size}, {width}") if width > 1 else size


def _is_rare(arm: Block) -> bool:
    return bool(arm.owner and arm.owner.attrs.get("likely") and arm is arm.owner.blocks[1])


def define_routine(module: Module, function: Function, lanes: int) -> tuple[str, str]:
    """The name and result type of a pure function of scalars, widened to `lanes`."""
    name, block = f"{function.name}_x{lanes}", function.body
    type = "{" + ", ".join(wide(scalar_type(x.dtype), lanes) for x in block.yields) + "}"
    if name not in module.parts:
        body = Body(module)
        if lanes > 1:
            body.lanes = Lanes(
                lanes, varying={*block.params, *[x for n in block.walk() for x in n.results]}
            )
        body.name(block.params, [body.code.fresh() for _ in block.params])
        for node in block.nodes:
            body.node(node)
        result = "poison"
        for k, x in enumerate(block.yields):
            part = f"{wide(scalar_type(x.dtype), lanes)} {body.get(x, lanes)}"
            result = body.code.let(f"insertvalue {type} {result}, {part}, {k}")
        body.code.do(f"ret {type} {result}")
        params = ", ".join(f"{body.type(x)} {body.names[x]}" for x in block.params)
        body.code.define(name, f"internal fastcc {type} @{name}({params}) nounwind alwaysinline")
    return name, type
