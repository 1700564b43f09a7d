"""The instructions for each elementwise primitive, on scalars or on vectors."""

from __future__ import annotations

from collections.abc import Sequence

from plaingrad import ops
from plaingrad.codegen.text import Code, literal, scalar_type, suffix, wide
from plaingrad.ir import FLOAT64, DType

# For floats, signed integers, and unsigned integers or booleans.
BINARY: dict[ops.Elementwise, tuple[str, str, str]] = {
    ops.add: ("fadd", "add", "add"),
    ops.subtract: ("fsub", "sub", "sub"),
    ops.multiply: ("fmul", "mul", "mul"),
    ops.divide: ("fdiv", "", ""),
    ops.bitwise_and: ("", "and", "and"),
    ops.bitwise_or: ("", "or", "or"),
    ops.bitwise_xor: ("", "xor", "xor"),
    ops.left_shift: ("", "shl", "shl"),
    ops.right_shift: ("", "ashr", "lshr"),
    ops.equal: ("fcmp oeq", "icmp eq", "icmp eq"),
    ops.less: ("fcmp olt", "icmp slt", "icmp ult"),
    ops.less_equal: ("fcmp ole", "icmp sle", "icmp ule"),
}
INTRINSICS = {op: op.name for op in (ops.sqrt, ops.floor, ops.ceil, ops.trunc, ops.rint, ops.fma)}
INTRINSICS |= {ops.copysign: "copysign", ops.absolute: "fabs"}
PURE = "nounwind willreturn memory(none)"


class Instructions:
    """For operands of one dtype and one number of lanes."""

    def __init__(self, code: Code, dtype: DType, lanes: int) -> None:
        self.code, self.dtype, self.lanes = code, dtype, lanes
        self.element = scalar_type(dtype)
        self.type = wide(self.element, lanes)

    def constant(self, number: object) -> str:
        return str(number) if self.lanes == 1 else f"splat ({self.element} {number})"

    def binary(self, op: ops.Elementwise, x: str, y: str) -> str:
        name = BINARY[op][{"f": 0, "i": 1}.get(self.dtype.kind, 2)]
        return self.code.let(f"{name} {self.type} {x}, {y}")

    def select(self, condition: str, x: str, y: str) -> str:
        flags = wide("i1", self.lanes)
        return self.code.let(f"select {flags} {condition}, {self.type} {x}, {self.type} {y}")

    def logic(self, name: str, x: str, y: str) -> str:
        return self.code.let(f"{name} {wide('i1', self.lanes)} {x}, {y}")

    def intrinsic(self, name: str, *operands: str) -> str:
        name = f"llvm.{name}.{suffix(self.element, self.lanes)}"
        return self.code.call(self.type, name, *[f"{self.type} {x}" for x in operands])

    def apply(self, op: ops.Elementwise, operands: list[str], result: DType) -> str:
        x, y, kind = operands[0], operands[-1], self.dtype.kind
        if op in BINARY:
            return self.binary(op, x, y)
        if op in INTRINSICS and kind == "f":
            return self.intrinsic(INTRINSICS[op], *operands)
        if op.libm:
            return self.library_call(op.libm, operands)
        match op:
            case ops.where:
                return self.select(*operands)
            case ops.negative if kind == "f":
                return self.code.let(f"fneg {self.type} {x}")
            case ops.negative:
                return self.binary(ops.subtract, self.constant(0), x)
            case ops.invert:
                return self.binary(ops.bitwise_xor, x, self.constant(-1))
            case ops.absolute:
                return self.apply(ops.maximum, [x, self.apply(ops.negative, [x], result)], result)
            case ops.maximum | ops.minimum:
                return self.extreme(op is ops.maximum, x, y)
            case ops.floor_divide | ops.remainder:
                return self.divide_down(x, y)[op is ops.remainder]
            case ops.product_overflows:
                return self.overflows(x, y)
            case ops.bitcast:
                return self.cast("bitcast", x, result)
            case ops.convert:
                return self.convert(x, result)
        raise NotImplementedError(f"no instructions for {op} of {self.dtype}")

    def cast(self, how: str, x: str, result: DType) -> str:
        return self.code.let(f"{how} {self.type} {x} to {wide(scalar_type(result), self.lanes)}")

    def convert(self, x: str, result: DType) -> str:
        source, target = self.dtype, scalar_type(result)
        if target == self.element:
            return x
        if source.kind == "f" and result.kind == "f":
            return self.cast("fpext" if result.itemsize == 8 else "fptrunc", x, result)
        if result.kind == "f":
            return self.cast("sitofp" if source.kind == "i" else "uitofp", x, result)
        if source.kind == "f":
            # Through 64 bits, so that narrow integers wrap as they do in NumPy. What is out of
            # range is some number, and not LLVM's poison.
            long = wide("i64", self.lanes)
            how = "fptoui" if result.kind == "u" and result.itemsize == 8 else "fptosi"
            x = self.code.let(f"freeze {long} {self.code.let(f'{how} {self.type} {x} to {long}')}")
            narrow = wide(target, self.lanes)
            return x if target == "i64" else self.code.let(f"trunc {long} {x} to {narrow}")
        if source.kind != "b" and source.itemsize > result.itemsize:
            return self.cast("trunc", x, result)
        return self.cast("sext" if source.kind == "i" else "zext", x, result)

    def extreme(self, is_maximum: bool, x: str, y: str) -> str:
        """A NaN on either side wins."""
        picked = self.select(self.binary(ops.less, *((y, x) if is_maximum else (x, y))), x, y)
        if self.dtype.kind != "f":
            return picked
        return self.select(self.code.let(f"fcmp uno {self.type} {x}, {x}"), x, picked)

    def divide_down(self, x: str, y: str) -> tuple[str, str]:
        """Rounds down as NumPy does, and never traps."""
        zero, one, is_signed = self.constant(0), self.constant(1), self.dtype.kind == "i"
        by_zero = self.binary(ops.equal, y, zero)
        negates = self.binary(ops.equal, y, self.constant(-1)) if is_signed else by_zero
        safe = self.select(self.logic("or", by_zero, negates), one, y)
        sign = "s" if is_signed else "u"
        quotient, rest = (
            self.code.let(f"{sign}{op} {self.type} {x}, {safe}") for op in ("div", "rem")
        )
        if is_signed:
            opposed = self.binary(ops.less, self.binary(ops.bitwise_xor, rest, y), zero)
            wraps = self.logic("and", opposed, self.code.let(f"icmp ne {self.type} {rest}, {zero}"))
            quotient = self.select(wraps, self.binary(ops.subtract, quotient, one), quotient)
            quotient = self.select(negates, self.binary(ops.subtract, zero, x), quotient)
            rest = self.select(wraps, self.binary(ops.add, rest, y), rest)
        return self.select(by_zero, zero, quotient), rest

    def overflows(self, x: str, y: str) -> str:
        pair = f"{{{self.type}, {wide('i1', self.lanes)}}}"
        name = f"llvm.smul.with.overflow.{suffix(self.element, self.lanes)}"
        found = self.code.call(pair, name, f"{self.type} {x}", f"{self.type} {y}")
        return self.code.let(f"extractvalue {pair} {found}, 1")

    def lane(self, x: str, lane: object) -> str:
        return self.code.let(f"extractelement {self.type} {x}, i32 {lane}")

    def from_lanes(self, scalars: list[str]) -> str:
        whole = "poison"
        for k, x in enumerate(scalars):
            whole = self.code.let(f"insertelement {self.type} {whole}, {self.element} {x}, i32 {k}")
        return whole

    def shuffle(self, x: str, lanes: Sequence[int], y: str = "poison") -> str:
        """The lanes of `y` are numbered after those of `x`."""
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        return self.code.let(
            f"shufflevector {self.type} {x}, {self.type} {y}, <{len(lanes)} x i32> <{mask}>"
        )

    def interleave(self, vectors: Sequence[str]) -> str:
        """One whole vector that takes a lane from each of the shorter ones in turn."""
        short, whole = Instructions(self.code, self.dtype, self.lanes // len(vectors)), "poison"
        for k, x in enumerate(vectors):
            spread = short.shuffle(x, [lane // len(vectors) for lane in range(self.lanes)])
            lanes = [n + self.lanes * (n % len(vectors) == k) for n in range(self.lanes)]
            whole = self.shuffle(whole, lanes, spread)
        return whole

    def nothing(self) -> str:
        return self.constant(literal(-0.0, self.dtype))

    def splat(self, x: str) -> str:
        return self.shuffle(self.from_lanes([x]), [0] * self.lanes)

    def combine_lanes(self, op: ops.Elementwise, x: str) -> str:
        scalar, count = Instructions(self.code, self.dtype, 1), self.lanes // 2
        if count == 1:
            total = scalar.apply(op, [self.lane(x, 0), self.lane(x, 1)], self.dtype)
        else:
            half = Instructions(self.code, self.dtype, count)
            halves = [self.shuffle(x, range(k, k + count)) for k in (0, count)]
            total = half.combine_lanes(op, half.apply(op, halves, self.dtype))
        last = [self.lane(x, self.lanes - 1)] if self.lanes % 2 else []
        return scalar.apply(op, [total, *last], self.dtype) if last else total

    def library_call(self, name: str, operands: list[str]) -> str:
        if "." in name and self.dtype != FLOAT64:
            double = Instructions(self.code, FLOAT64, self.lanes)
            widened = [self.convert(x, FLOAT64) for x in operands]
            return double.convert(double.library_call(name, widened), self.dtype)
        extra = ["i32 0"] if "." in name else []  # Cython's `skip_dispatch`

        def one(scalars: list[str]) -> str:
            symbol = f"{name}f" if self.element == "float" else name
            arguments = [*(f"{self.element} {x}" for x in scalars), *extra]
            return self.code.call(self.element, symbol, *arguments, attributes=PURE)

        if self.lanes == 1:
            return one(operands)
        return self.from_lanes(
            [one([self.lane(x, k) for x in operands]) for k in range(self.lanes)]
        )
