"""Emits blocks of arithmetic and control flow, as scalars or across lanes.

Where buffers come from and what a failed check does is the target's business.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from plaingrad import ir, ops
from plaingrad.codegen.accesses import records
from plaingrad.codegen.addressing import WithAccesses
from plaingrad.codegen.instructions import Instructions
from plaingrad.codegen.lanes import Lanes
from plaingrad.codegen.names import SCALAR
from plaingrad.codegen.text import Module, scalar_type, wide
from plaingrad.ir import CALL, IF, LOOP, Block, Const, Function, Node, Value

SHORT_LOOP, SHORT_WIDE_LOOP = 8, 256
# Copies of routines, in loops and again outside. One more saves a tenth of its time to run, and
# costs as much to compile as fifty other nodes.
MOST_COPIES = 100


class Body(WithAccesses):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.inlines = True  # whether the code here is hot enough for a copy of each routine
        self.has_long_loop = False
        self._copies = {False: 0, True: 0}
        # The carried values that wait for the trip's own: which that is, and its vector before.
        self.delays: dict[Value, tuple[Value, str]] = {}

    # What a target provides.

    def plan(self, loop: Node) -> Lanes | None:
        return None

    def after_trip(self, loop: Node) -> None:
        pass

    def after_trips(self, loop: Node, count: str) -> None:
        pass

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
        how = "cold noinline" if ir.is_rare(node.block) else "" if is_copied else "noinline"
        self._copies[node.block.is_in_loop] += not how
        found = self.code.let(f"call fastcc {type} @{name}({', '.join(arguments)}) {how}")
        self.name(
            node.results,
            [self.code.let(f"extractvalue {type} {found}, {k}") for k in range(len(node.results))],
        )

    def branch(self, node: Node) -> None:
        code, labels = self.code, [self.code.new_label() for _ in range(3)]
        likely = True if ir.is_rare(node.blocks[1]) else None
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
                code.let(f"icmp ne i{count} {bits}, 0"), False if ir.is_rare(arm) else None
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
