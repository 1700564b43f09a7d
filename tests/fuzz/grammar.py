"""What fuzzed programs are made of.

Every variable exists from the start and keeps its kind, so any statement may stand anywhere, and
shrinking can drop any. Vectors have `n` elements, rows have `p`, and matrices are `n` by `p`.
Rebinding them to each other and to views of the larger arrays is what makes chains of aliases.
"""

HEADING = """\
import math
import numpy as np
import plaingrad as pg
from fuzz.helpers import *

def f(x, m, s, given, also_given, count):
    n, p = m.shape
    i, j = 0, 1
"""

# How each variable starts, and what it adds to the result. Only those that are used are made.
VARIABLES = {
    "a": ("s", "a"),
    "u": ("x", "u @ np.arange(1.0, n + 1)"),
    "b": ("0.25", "b * 0.7"),
    "c": ("x[0]", "c * c"),
    "v": ("x * s", "(v * v).sum()"),
    "w": ("np.zeros(n)", "w @ x"),
    "given": ("", "given @ x"),
    "also_given": ("", "also_given[0]"),
    "long": ("np.arange(2 * n) * 0.3 * s", "long @ np.arange(2.0 * n)"),
    "m": ("", "(m * m).sum()"),
    "grid": ("x[:, None] * np.arange(1, p + 1)", "(grid * grid).sum()"),
    "turned": ("np.ones((p, n)).T", "(turned * m).sum()"),
    "cube": ("np.ones((count % 3, n, p))", "(cube * m).sum()"),
    "square": ("np.eye(p) * s", "(square * square).sum() + square[:1].sum()"),
    "row": ("m[0] + 0.5", "row @ row"),
    "z": ("(x + 0.5j).astype(np.{complex})", "(z * z).sum().imag + z[0].real"),
    "single": ("x.astype(np.float32)", "single @ x"),
    "k": ("(np.arange(n) * 5 % 7).astype(np.{integer})", "k @ x"),
    "order": ("np.arange(n)[::-1] * 2 % n", "0"),
    "records": ("np.zeros(n, [('tag', 'i2'), ('mass', 'f8')])", "records['mass'] @ x"),
    "kept": ("[0.5]", "sum(kept)"),
    "history": ("[x * 1.0]", "history[-1] @ history[0]"),
    "table": ("{{'gain': s, 'state': np.ones(n)}}", "table['gain'] + table['state'] @ x"),
    "box": ("Box(0.0, np.ones(n))", "box.total + box.state @ x"),
}
# A program uses `a`, `u` and a few of these groups, so that its statements meet each other.
CASTS = [
    *("b c", "v", "v w", "given also_given", "long", "m", "m grid", "grid turned", "m cube"),
    *("m row", "square row", "grid square", "z", "single", "k", "order", "records", "kept"),
    *("history", "table", "box"),
]
INTEGERS = ["int64", "int8", "uint8", "int16", "uint16", "int32", "uint32", "uint64", "bool_"]

# `<name>` stands for any choice of that name. The choices before "|" end the descent.
RULES = {
    "a": "a; b; c",
    "v": "u; v; w",
    "number": "0.37; -0.61; 1.13",
    # Never a value that a program can compute, so that rounding decides no test.
    "limit": "0.2137; -0.4219; 0.7043",
    "i": "i % n; 0; -1; (i + j) % n; order[j % n]; np.int8(j % n); count % n; int(k[i % n]) % n",
    "view": """<v>; <v>; given; also_given; box.state; m[:, -1]; grid.T[0]; turned[:, 0]; z.imag;
        long[::2]; long[1 : n + 1]; long.reshape(n, 2)[:, 1]; z.real; records['mass']; history[-1];
        z.view(z.real.dtype)[1::2]; table['state']; history[0]; single |
        <view>[::-1]; <view>[None, :][0]; <view>.reshape(n, 1)[:, 0]; <sheet>[:, j % 1 - 1]""",
    "sheet": """m; grid; turned; m[::-1]; grid[:, ::-1] |
        <sheet>.T.T; <sheet>[::-1, ::-1]; <sheet>[None][0]""",
    "scalar": """<a>; <a>; <number>; <view>[<i>]; <view>[<i>]; m[<i>, -1]; box.total; kept[-1]; s;
        table['gain']; kept[j % len(kept)] |
        np.sin(<scalar> * <scalar>); (<scalar> - <scalar>); (<scalar> * <scalar>);
        np.tanh(<vector> @ <vector>); np.mean(<vector>); np.max(<vector>); <view>[1:1].sum();
        <view>[i % n :].sum(); (<scalar> if <test> else <scalar>); max(<scalar>, <number>);
        abs(z[<i>] + 3); first_above(<view>, <limit>); math.sqrt(1 + <scalar> ** 2);
        np.sum(<v>[<v> > <limit>]); (<scalar> / (2 + <scalar> ** 2)); np.exp(-(<scalar> ** 2));
        <matrix>.sum(); np.linalg.norm(<vector> + 3); halve(<a>, j % 4); pairs(<view>, <limit>);
        np.linalg.slogdet(<definite>)[1]; np.linalg.det(<square>); np.trace(<square>);
        (<scalar> * k[<i>]); np.prod(np.cos(<view>)); <view>[j + i]; np.var(<view>);
        bends(<view>, <view>, <limit>); np.log(np.exp(<view>).sum())""",
    "vector": """(<view> * 1.0); (<view> * <a>); <view>.copy(); <view>[order]; (<view> * k) |
        np.sin(<view>); np.full(n, <scalar> * 1.0); (<vector> + <vector>); (<view> - <view>);
        np.tanh(<vector> * <scalar>); (<vector> * <view>); np.maximum(<vector>, <number>);
        np.where(<vector> > <limit>, <vector>, <scalar>); np.cumsum(<view>); np.roll(<view>, j);
        (<view>[:, None] * <view>[None, :1]).sum(axis=1); np.tanh(z * z.conj()).real;
        np.cos(<view>[:, None] - <view>).mean(axis=0); stretch(<view>, <a>); (<view> * <view>[:1]);
        pg.checkpoint(stretch)(<view>, <a>); (<view> / np.sum(1 + <view> ** 2)); (<matrix> @ <row>);
        <matrix>.sum(axis=1); np.sort(<view>); np.concatenate([<view>[1:], <view>[:1]]);
        settle(<view>, <view>[:3]); np.array([y * <a> for y in <view>]); np.where(k, <view>, <a>);
        np.exp(<view> - np.max(<view>)); (cube * <matrix>).sum(axis=(0, 2));
        leap(<view>, count)""",
    "row": """row; m[<i>]; grid[<i>]; square.sum(axis=0) |
        <matrix>.sum(axis=0); (<vector> @ <matrix>); (<square> @ <row>); np.sin(<row>);
        np.linalg.solve(<definite>, <row>); <matrix>.max(axis=0); (<row> * <scalar>)""",
    "matrix": """(<sheet> * 1.0); (<sheet> * <a>) |
        np.sin(<matrix>); (<matrix> * <spread>); (<spread> - <sheet>); (<matrix> @ <square>);
        np.outer(<view>, <row>); np.where(<sheet> > <limit>, <sheet>, <spread>); cube.sum(axis=0);
        (<sheet> - <sheet>.mean(axis=0, keepdims=True)); <sheet>[order];
        np.einsum('ij,jk->ik', <sheet>, <square>); (cube @ <square>).sum(axis=0);
        leap(<sheet>, count); (<sheet> / np.exp(<sheet>).sum(axis=1, keepdims=True));
        (np.linalg.solve(<definite>[::-1], <sheet>[:5].T).T[:1] * <sheet>)""",
    "spread": """<scalar>; <view>[:, None]; <sheet>[:1]; <sheet>[:, :1]; <row> |
        <matrix>""",
    "square": """square; square.T; (m.T @ m / n) |
        np.sin(<square> @ <square>); (<square> + <row>); np.linalg.cholesky(<definite>);
        np.linalg.inv(<definite>); np.linalg.inv(np.stack([<definite>, <definite>[::-1]]))[1];
        (<matrix>.T @ <sheet>)""",
    "definite": "(np.cos(square + square.T) + (p + 1) * np.eye(p)); (m.T @ m + np.eye(p))",
    "test": """<scalar> > <limit>; <scalar> < <limit>; (i + j) % 2 == 0; count > 5; k[<i>] |
        (<test> and not <test>); (<test> or <test>); np.any(<view> > <limit>)""",
    "statement": """<a> = np.sin(<scalar>); <a> += <scalar>; <a> = 0.5 * <scalar>; <v> = <vector>;
        <v> = <view>; <view>[<i>] = <scalar>; <view>[<i>] += np.sin(<scalar>); <view>[:] = <vector>;
        <view>[i % n] = 0.5 * <view>[i % n - 1] + <scalar>; <view>[i % n] *= np.cos(<scalar>);
        <v> *= np.cos(<vector>); <v> += <scalar>; <v> -= <view>; u, v = v, u; u, v, w = v, w, u;
        <view>[1:] -= 0.5 * <view>[:-1]; u[1:] = u[:-1]; <view>[order] = <vector>; j += 1;
        <view>[1:-1] = 0.3 * (<v>[2:] + <v>[:-2]) * <view>[1:-1]; <view>[::2] = <number>;
        np.add.at(<view>, order, <vector>); <view>[<vector> > <limit>] = <scalar>;
        np.sin(<vector>, out=<view>); <view>[:0] += <scalar>; relax(<view>, <scalar>);
        <sheet>[...] = np.sin(<matrix>); <sheet>[...] += <spread>; <sheet>[<i>] = <row>;
        <sheet>[<i>, -1] = <scalar>; grid = <matrix>; grid, turned = turned, grid; grid = <sheet>;
        <sheet>[1:-1, 1:] += 0.2 * (<sheet>[2:, 1:] - <sheet>[:-2, :-1]); <sheet>[order] *= 0.5;
        cube[:] = np.cos(cube * <spread>); cube[:, <i>] += <row>; cube[1:] -= cube[:-1];
        square = 0.5 * <square>; square[...] = np.sin(<square>); square += square.T; row = <row>;
        row[:] = np.sin(<row>); z[:] = np.exp(1j * <vector>) + 0.5 * z; z *= np.exp(1j * <scalar>);
        z[<i>] = z[<i>] / (2 + 1j * <scalar>); z = np.sqrt(z * z.conj() + 1j); k[:] = k[::-1];
        single[:] = <vector>; <v> = np.sin(<vector> * single); k[<i>] = <test>; k *= k;
        records[<i>] = records[<i>]; records['tag'] += 1; kept.append(np.sin(<scalar>));
        kept[-1] = <scalar>; history.append(<vector>); history.append(<v>); box.absorb(<vector>);
        table['gain'] = <scalar>; table['state'] = <vector>; box.state = <view>;
        sweep(<sheet>, -1); sweep(<sheet>, 0); sweep(<sheet>, 1); push(<vector>, order, <view>)""",
    "header": """if <test>:; if <test>:; for i in range(count):; for i in range(5):;
        for i in range(n):; for i in range(j % 3, n):; for i in range(n - 1, -1, -2):;
        for c in <vector>:; for i, b in enumerate(<view>):; for row in <matrix>:""",
    "jump": "break; continue; return <scalar> + u.sum()",
}
