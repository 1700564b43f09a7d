"""The exact remainder of floats, by long division with digits of nearly a whole significand."""

from __future__ import annotations

from plaingrad import ir
from plaingrad.codegen.routines.floats import layout
from plaingrad.codegen.routines.routine import routine, usually
from plaingrad.ir import Value
from plaingrad.ops import absolute, copysign, fma, trunc, where


def _base(x: Value) -> float:
    return 2.0 ** layout(x).fraction_bits


def _step(x: Value, y: Value) -> Value:
    """For a quotient below the base, which rounding makes too large by one at most."""
    rest = fma(-trunc(x / y), y, x)
    return where(x < y, x, where(rest < 0, rest + y, rest))


@routine
def fmod(x: Value, y: Value) -> Value:
    size, divisor = absolute(x), absolute(y)
    is_one_digit = size / divisor < _base(x)
    rest = usually(is_one_digit, _step(size, divisor), lambda: _long_fmod(size, divisor))
    return copysign(rest, x)


@routine
def _long_fmod(x: Value, y: Value) -> Value:
    form, base = layout(x), _base(x)
    most_digits = 2 * form.bias // form.fraction_bits + 2

    def raised(_: Value, divisor: Value) -> list[Value]:
        return [x / (divisor * base) >= base, divisor * base]

    def lowered(_: Value, rest: Value, divisor: Value) -> list[Value]:
        return [_step(rest, divisor), divisor / base]

    # The limit ends the search where y is zero.
    trips, divisor = ir.loop(most_digits, x / y >= base, [y], raised)
    return ir.repeat(trips + 1, [x, divisor], lowered)[0]
