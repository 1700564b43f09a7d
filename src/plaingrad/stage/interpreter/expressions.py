"""Evaluates expressions. Each gives a Python object that is known now, or a tracer."""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from plaingrad import ir
from plaingrad.ir import Position
from plaingrad.library.registry import unsupported
from plaingrad.stage.control import flow
from plaingrad.stage.forms.pools import new_list
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.models import lists as list_models
from plaingrad.stage.objects import attributes
from plaingrad.stage.objects.messages import formatted, text
from plaingrad.stage.objects.truth import Flag, as_bool, identical, negated, truth
from plaingrad.stage.operations import operators, subscripts
from plaingrad.stage.operations.containers import known_mapping, make_dict, make_set, taken_in
from plaingrad.stage.operations.for_loops import MOST_UNROLLED
from plaingrad.stage.operations.gathering import append, extend, to_list
from plaingrad.stage.outside.functions import builtin
from plaingrad.stage.state.context import heap, staging
from plaingrad.stage.state.frames import Frame, Nested, birth_site
from plaingrad.stage.state.slots import UNBOUND
from plaingrad.stage.syntax.bodies import SOURCE, body_of
from plaingrad.stage.values.choices import Choice, force, present
from plaingrad.stage.values.keys import is_known_key
from plaingrad.stage.values.modelling import MODELS
from plaingrad.stage.values.natives import prepare_keys
from plaingrad.stage.values.references import growing

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Mod: "mod",
    ast.FloorDiv: "floordiv",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.BitXor: "xor",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
}


STARRED: dict[Any, Any] = {
    zip: list_models.transposed,
    max: list_models.greatest,
    min: list_models.least,
    itertools.chain: itertools.chain.from_iterable,
}


def operator_for(op: ast.AST, prefix: str = "") -> Any:
    return getattr(operator, f"__{prefix}{OPERATORS[type(op)]}__")


def _joined(*parts: str) -> str:
    return "".join(parts)


class Expressions:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.builder, self.budget = ir.current(), staging().budget

    def locate(self, node: ast.stmt | ast.expr) -> None:
        """What is emitted next comes from `node`. The library's lines are not the user's."""
        frame = self.frame
        if frame.function.is_library:
            self.builder.position = frame.caller
        else:
            is_span = node.end_lineno == node.lineno and node.end_col_offset is not None
            columns = (node.col_offset, node.end_col_offset or 0) if is_span else None
            self.builder.position = Position(
                frame.function.file, frame.body.name, node.lineno, columns, frame.caller
            )
        self.budget.spend()

    def evaluate(self, node: ast.expr) -> Any:
        return force(self.evaluate_lazily(node))

    def evaluate_lazily(self, node: ast.expr) -> Any:
        """The result may be an `Optional`, for code that only hands it on or tests it."""
        visit = getattr(self, f"on_{type(node).__name__}", None)
        outer = self.builder.position
        self.locate(node)
        if visit is None:
            raise unsupported(f"this kind of expression ({type(node).__name__})")
        value = visit(node)
        self.builder.position = outer
        return value

    def test(self, node: ast.expr) -> Flag:
        """The truth of an expression, where `a and b` need not merge a with b."""
        if isinstance(node, ast.BoolOp):
            tests = [partial(lambda x: as_bool(self.test(x)), value) for value in node.values]
            return truth(self._short_circuit(node.op, tests))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return negated(self.test(node.operand))
        return truth(self.evaluate_lazily(node))

    def _short_circuit(self, op: ast.boolop, operands: Sequence[Callable[[], Any]]) -> Any:
        first = operands[0]()
        if len(operands) == 1:
            return first
        flag, rest = truth(first), partial(self._short_circuit, op, operands[1:])
        if isinstance(op, ast.And):
            return flow.choose(flag, rest, lambda: first)
        return flow.choose(flag, lambda: present(first), rest)

    def each(self, nodes: Sequence[ast.expr]) -> list[Any]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += to_list(self.evaluate(node.value))
            else:
                items.append(self.evaluate_lazily(node))
        return items

    def bind(self, name: str, value: Any) -> None:
        heap().set(self.frame.variable(name), value)

    def on_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def on_Name(self, node: ast.Name) -> Any:
        name, is_local = node.id, node.id in self.frame.body.locals
        value = self.frame.variable(name).get()
        if is_local:
            message = (
                f"cannot access local variable '{name}' where it is not associated with a value"
            )
            return attributes.usable(value, lambda: UnboundLocalError(message))
        if value is UNBOUND:
            value = builtin(name, staging().outside, self.frame.function.is_library)
        return attributes.usable(value, lambda: NameError(f"name '{name}' is not defined"))

    def on_NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.evaluate_lazily(node.value)
        self.bind(node.target.id, value)
        return value

    def on_Attribute(self, node: ast.Attribute) -> Any:
        return flow.among(
            self.evaluate_lazily(node.value), lambda x: attributes.get_attribute(x, node.attr)
        )

    def on_Subscript(self, node: ast.Subscript) -> Any:
        container, key = self.evaluate_lazily(node.value), self.evaluate_lazily(node.slice)
        return flow.among(container, lambda x: subscripts.get_item(x, key))

    def on_Slice(self, node: ast.Slice) -> slice:
        return slice(
            *[part and self.evaluate(part) for part in (node.lower, node.upper, node.step)]
        )

    def on_Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self.each(node.elts))

    def on_List(self, node: ast.List) -> Any:
        return self._listed(node.elts, node)

    def _listed(self, parts: list[ast.expr], node: ast.expr) -> Any:
        if not any(isinstance(x, ast.Starred) for x in parts):
            return new_list(self.each(parts), birth_site(node))
        items = new_list([], birth_site(node))
        for part in parts:
            if isinstance(part, ast.Starred):
                extend(items, self.evaluate_lazily(part.value), MOST_UNROLLED)
            else:
                append(items, self.evaluate_lazily(part))
        return items

    def on_Set(self, node: ast.Set) -> Any:
        return make_set(tuple(self.each(node.elts)))

    def on_Dict(self, node: ast.Dict) -> Any:
        pairs: list[tuple[Any, Any]] = []
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                pairs += self.mapping(value).items()
            else:
                pairs.append((self.evaluate_lazily(key), self.evaluate_lazily(value)))
        if all(is_known_key(key) for key, _ in pairs):
            prepare_keys([key for key, _ in pairs])
            return taken_in(dict(pairs), node)
        return make_dict(dict, tuple(pairs))

    def mapping(self, node: ast.expr) -> dict[Any, Any]:
        return known_mapping(self.evaluate(node))

    def on_BinOp(self, node: ast.BinOp) -> Any:
        """A sum of thousands of terms is as deep a tree, so its left side is a loop here."""
        chain = [node]
        while isinstance(left := chain[-1].left, ast.BinOp):
            chain.append(left)
        value = self.evaluate_lazily(left)
        for link in reversed(chain):
            self.locate(link)
            operands = value, self.evaluate_lazily(link.right)
            if isinstance(link.op, ast.Mod) and isinstance(value, str):
                value = text(operator.mod, *operands)
            else:
                value = flow.spread(operands, partial(operators.operate, operator_for(link.op)))
        return value

    def on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return as_bool(self.test(node))
        operand = self.evaluate_lazily(node.operand)
        return flow.among(operand, partial(operators.operate, operator_for(node.op)))

    def on_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(node.op, [partial(self.evaluate_lazily, x) for x in node.values])

    def on_IfExp(self, node: ast.IfExp) -> Any:
        then, otherwise = (partial(self.evaluate_lazily, arm) for arm in (node.body, node.orelse))
        return flow.choose(self.test(node.test), then, otherwise)

    def on_Compare(self, node: ast.Compare) -> Any:
        def chain(left: Any, link: int) -> Any:
            right = self.evaluate_lazily(node.comparators[link])
            found = self._compare(node.ops[link], left, right)
            if link + 1 == len(node.ops):
                return found
            return flow.choose(truth(found), lambda: chain(right, link + 1), lambda: found)

        return chain(self.evaluate_lazily(node.left), 0)

    def _compare(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            flag = identical(left, right)
        elif isinstance(op, ast.In | ast.NotIn):
            flag = truth(flow.spread([right], lambda x: as_bool(operators.contains(x, left))))
        else:
            compare = partial(operators.operate, operator_for(op))
            if isinstance(op, ast.Eq | ast.NotEq):
                return flow.cases(left, lambda x: flow.cases(right, partial(compare, x)))
            return flow.spread([left, right], compare)
        return as_bool(negated(flag) if isinstance(op, ast.IsNot | ast.NotIn) else flag)

    def on_Call(self, node: ast.Call) -> Any:
        if not isinstance(node.func, ast.Attribute):
            return self._call(present(self.evaluate_lazily(node.func)), node)
        owner, name = self.evaluate_lazily(node.func.value), node.func.attr
        if (
            type(owner) is Choice
            and all(type(x) is dict for x in owner.options)
            and (Choice, name) in MODELS
        ):
            return call(MODELS[Choice, name], [owner], {})
        return flow.among(
            owner, lambda x: self._call(present(attributes.get_attribute(x, name)), node)
        )

    def _call(self, function: Any, node: ast.Call) -> Any:
        if any(function is x for x in STARRED) and any(
            isinstance(x, ast.Starred) for x in node.args
        ):
            return self._call_on_many(function, node)
        return call(function, self.each(node.args), self._keywords(node))

    def _call_on_many(self, function: Any, node: ast.Call) -> Any:
        """These functions can take a run-time number of arguments."""
        args, kwargs = self._listed(node.args, node), self._keywords(node)
        if not growing(args) or isinstance(growing(args).span()[1], int):
            return call(function, to_list(args), kwargs)
        return call(STARRED[function], [args], kwargs)

    def _keywords(self, node: ast.Call) -> dict[str, Any]:
        kwargs: dict[str, Any] = {}
        for keyword in node.keywords:
            name, value = keyword.arg, keyword.value
            more = self.mapping(value) if name is None else {name: self.evaluate_lazily(value)}
            for repeated in kwargs.keys() & more.keys():
                raise TypeError(f"got multiple values for keyword argument '{repeated}'")
            kwargs |= more
        return kwargs

    def on_Lambda(self, node: ast.Lambda | ast.FunctionDef) -> Nested:
        arguments = node.args
        trailing = tuple(self.each(arguments.defaults))
        pairs = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        by_name = {arg.arg: self.evaluate_lazily(default) for arg, default in pairs if default}
        return Nested(body_of(node), self.frame, (trailing, by_name))

    def on_GeneratorExp(self, node: Any) -> Any:
        source = self.evaluate_lazily(node.generators[0].iter)
        return Nested(body_of(node), self.frame).start({SOURCE: source})

    def on_ListComp(self, node: ast.ListComp) -> Any:
        return call(list, [self.on_GeneratorExp(node)], {})

    def on_SetComp(self, node: ast.SetComp) -> Any:
        return call(set, [self.on_GeneratorExp(node)], {})

    def on_DictComp(self, node: ast.DictComp) -> Any:
        return call(dict, [self.on_GeneratorExp(node)], {})

    def on_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.evaluate_lazily(node.value)
        spec = self.evaluate(node.format_spec) if node.format_spec else ""
        return text(formatted, value, node.conversion, spec)

    def on_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return text(_joined, *self.each(node.values))
