"""The built-in functions that reach the variables of their caller."""

from __future__ import annotations

import ast
from functools import lru_cache, partial
from typing import Any

from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Tracer
from plaingrad.stage.control import flow
from plaingrad.stage.models import namespaces
from plaingrad.stage.operations.containers import known_mapping
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.frames import Nested, Scope, Variable
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.syntax.bodies import body_of
from plaingrad.stage.values.choices import Unusable, force
from plaingrad.stage.values.modelling import invoke, natively
from plaingrad.stage.values.natives import adopt
from plaingrad.stage.values.texts import Text


def _super(*args: Any) -> Any:
    if not args:
        frame = staging().frames[-1]
        args = tuple(frame.variable(x).get() for x in ("__class__", frame.body.parameters[0]))
    return super(*map(force, args))


def _variables(is_global: bool) -> Any:
    frame = staging().frames[-1]
    if is_global:
        return invoke(namespaces.Globals, frame.function.global_variable("").owner)
    found = {x: frame.values[x] for x in [*frame.body.parameters, *frame.values] if x[0] != "."}
    if any(
        type(x) is Unusable or getattr(x, "absent", None) is UNBOUND
        for x in found.values()
        if not isinstance(x, Tracer | Text)
    ):
        raise unsupported("locals(), where a variable is set only on some paths")
    return adopt({name: value for name, value in found.items() if value is not UNBOUND})


@lru_cache(maxsize=1024)
def _as_lambda(source: str, names: tuple[str, ...]) -> ast.Lambda:
    parameters = ast.arguments([], list(map(ast.arg, names)), None, [], [], None, [])
    return ast.Lambda(parameters, ast.parse(source.strip(), mode="eval").body)


class _Evaluated(Nested):
    """The text given to `eval`. With a dict for its globals, it sees none of its caller's."""

    is_alone = False

    def free_variable(self, name: str) -> Variable | None:
        return Variable(Scope(), name) if self.is_alone else super().free_variable(name)


def _evaluate(source: Any, *tables: Any) -> Any:
    is_alone = (
        bool(tables) and tables[0] is not None and not isinstance(tables[0], namespaces.Globals)
    )
    given = [x for x in tables if x is not None and not isinstance(x, namespaces.Globals)]
    variables = {k: x for table in given for k, x in known_mapping(table).items()}
    names = tuple(x for x in variables if x.isidentifier() and x != "__builtins__")
    if not isinstance(source, str):
        raise unsupported("eval of anything but a string that is known")
    function = _Evaluated(body_of(_as_lambda(source, names)), staging().frames[-1])
    function.is_alone, function.is_library = is_alone, True
    if tables and not is_alone:
        function.free_variable = lambda name: None  # type: ignore[method-assign]
    return function(*[variables[name] for name in names])


natively(
    {
        super: _super,
        locals: partial(_variables, False),
        globals: partial(_variables, True),
        eval: lambda *args: flow.spread(args, _evaluate),
    }
)
