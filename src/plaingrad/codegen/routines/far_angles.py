"""Sine, cosine and tangent of angles from 2**16 up, reduced as Payne and Hanek do.

An angle is a whole number times `2**e`. So the bits of `2**e / (2 pi)` before the point only add
whole turns, and the 192 after it give 128 bits of the rest. No float is within 2**-64 turns of an
axis, so at least 64 of those count.
"""

from __future__ import annotations

from plaingrad.codegen.routines.floats import (
    PI,
    exact_product,
    exact_sum,
    is_finite,
    layout,
    split,
    to_bits,
)
from plaingrad.codegen.routines.routine import Pair, in_double, routine
from plaingrad.codegen.routines.trigonometric import sin_cos_of_reduced, tan_of_reduced
from plaingrad.ir import FLOAT64, INT64, Value, const
from plaingrad.ops import absolute, bitcast, convert, equal, fma, where

LOWEST_EXPONENT = -40
# 2**LOWEST_EXPONENT / (2 pi), in words of 64 bits from the point on.
TURNS = (
    0x000000000028BE60,
    0xDB9391054A7F09D5,
    0xF47D4D377036D8A5,
    0x664F10E4107F9458,
    0xEAF7AEF1586DC91B,
    0x8E909374B801924B,
    0xBA827464873F877A,
    0xC72C4A69CFBA208D,
    0x7D4BAED1213A671C,
    0x09AD17DF904E6475,
    0x8E60D4CE7D272117,
    0xE2EF7E4A0EC7FE25,
    0xFFF7816603FBCBC4,
    0x62D6829B47DB4D9F,
    0xB3C9F2C26DD3D18F,
    0xD9A797FA8B5D49EE,
    0xB1FAF97C5ECF41CE,
    0x7DE294A4BA9AFED7,
    0xEC47E357421580CC,
)
HALF_WORD = 2**32 - 1


def _window(position: Value) -> list[Value]:
    """Three words from that bit on. Each choice halves what is left, so no table is in memory."""
    words: list[Value] = [const(word, position.dtype) for word in TURNS]
    for step in 8, 4, 2, 1:
        stays = equal(position & (64 * step), 0)
        words = [where(stays, words[k], words[k + step]) for k in range(3 + step)]
    shift = position & 63
    return [(words[k] << shift) | ((words[k + 1] >> 1) >> (63 - shift)) for k in range(3)]


def _high_product(x: Value, y: Value) -> Value:
    """The upper word of the product."""
    x_high, x_low, y_high, y_low = x >> 32, x & HALF_WORD, y >> 32, y & HALF_WORD
    first = x_high * y_low + ((x_low * y_low) >> 32)
    second = x_low * y_high + (first & HALF_WORD)
    return x_high * y_high + (first >> 32) + (second >> 32)


def _turns(x: Value) -> Pair:
    """The first two words after the point of `|x| / (2 pi)`."""
    form, bits = layout(x), to_bits(absolute(x))
    whole = (bits & (2**form.fraction_bits - 1)) | 2**form.fraction_bits
    exponent_at_start = form.bias + form.fraction_bits + LOWEST_EXPONENT
    first, second, third = _window((bits >> form.fraction_bits) - exponent_at_start)
    low = whole * second + _high_product(whole, third)
    carry = convert(low < whole * second, dtype=bits.dtype)
    return whole * first + _high_product(whole, second) + carry, low


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """k, and `|x| - k pi / 2` as a sum, which is NaN unless x is finite."""
    high, low = _turns(x)
    quadrant = (high + 2**61) >> 62
    rest = bitcast(high - (quadrant << 62), dtype=INT64)
    pieces = rest >> 20, ((high & (2**20 - 1)) << 32) | (low >> 32), low & HALF_WORD
    first, second, third = (
        convert(piece, dtype=FLOAT64) * 2.0**-place
        for piece, place in zip(pieces, (44, 96, 128), strict=True)
    )
    turns, turns_low = exact_sum(first, second)
    circle, circle_low = split(2 * PI, FLOAT64)
    r, r_low = exact_product(where(is_finite(x), turns, x - x), circle)
    return quadrant, *exact_sum(r, fma(turns_low + third, circle, fma(turns, circle_low, r_low)))


@in_double
@routine
def huge_sin_cos(x: Value) -> Pair:
    return sin_cos_of_reduced(x, *_reduce(x))


@in_double
@routine
def huge_tan(x: Value) -> Value:
    return tan_of_reduced(x, *_reduce(x))
