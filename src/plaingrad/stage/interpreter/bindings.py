"""The statements that bind and unbind names: assignments, `del`, definitions and imports."""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from plaingrad.interface import constant
from plaingrad.library.registry import unsupported
from plaingrad.library.tracers import Array
from plaingrad.stage.control import flow
from plaingrad.stage.interpreter.calls import call
from plaingrad.stage.interpreter.expressions import Expressions, operator_for
from plaingrad.stage.objects import attributes
from plaingrad.stage.objects.classes import define_class
from plaingrad.stage.objects.reshaping import reshaped_in_place
from plaingrad.stage.operations import operators, subscripts
from plaingrad.stage.operations.gathering import unpacked
from plaingrad.stage.operations.handing import for_the_library
from plaingrad.stage.state.context import staging
from plaingrad.stage.state.slots import UNBOUND


class Bindings(Expressions):
    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Attribute) and target.attr == "shape":
            self._set_shape(target, value)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self._at(target, lambda get, put: put(value))
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            flow.spread([value], partial(self._unpack, target.elts))

    def _set_shape(self, target: ast.Attribute, shape: Any) -> None:
        owner = self.evaluate(target.value)
        if not isinstance(owner, Array):
            attributes.set_attribute(owner, target.attr, shape)
        elif isinstance(target.value, ast.Name | ast.Attribute):
            self.assign(target.value, None)
            self.assign(target.value, reshaped_in_place(owner, for_the_library(shape)))
        else:
            raise unsupported("setting the shape of an array that has no name")

    def _at(self, target: ast.Attribute | ast.Subscript, act: Callable[..., None]) -> None:
        """`act(get, put)`, with the functions that read and write the target."""
        owner, is_item = self.evaluate_lazily(target.value), isinstance(target, ast.Subscript)
        key = (
            self.evaluate_lazily(target.slice) if isinstance(target, ast.Subscript) else target.attr
        )
        get = subscripts.get_item if is_item else attributes.get_attribute
        put = subscripts.set_item if is_item else attributes.set_attribute
        self.locate(target)
        flow.among(owner, lambda x: act(partial(get, x, key), partial(put, x, key)))

    def _unpack(self, targets: list[ast.expr], value: Any) -> None:
        star = next((k for k, x in enumerate(targets) if isinstance(x, ast.Starred)), None)
        items = unpacked(value, len(targets), star)
        for target, item in zip(targets, items, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate_lazily(node.value)
        for target in node.targets:
            self.assign(target, value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate_lazily(node.value))

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            operands = old, self.evaluate_lazily(node.value)
            return flow.spread(operands, partial(operators.operate, operator_for(node.op, "i")))

        target = node.target
        if isinstance(target, ast.Name):
            self.assign(target, updated(self.on_Name(target)))
        else:
            self._at(target, lambda get, put: put(updated(get())))

    def on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.on_Name(target)
                self.assign(target, UNBOUND)
            elif isinstance(target, ast.Subscript):
                container, key = self.each([target.value, target.slice])
                flow.among(container, partial(subscripts.delete_item, key=key))
            elif isinstance(target, ast.Attribute):
                attributes.delete_attribute(self.evaluate(target.value), target.attr)
            else:
                raise unsupported("this kind of `del`")

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = self.each(node.decorator_list)
        function = self.on_Lambda(node)
        for decorator in reversed(decorators):
            function = call(decorator, [function], {})
        self.bind(node.name, function)

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        decorators = self.each(node.decorator_list)
        kind = define_class(node, self.frame, self.each(node.bases))
        for decorator in reversed(decorators):
            kind = call(decorator, [kind], {})
        self.bind(node.name, kind)

    def on_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, package = importlib.import_module(alias.name), alias.name.partition(".")[0]
            bound = module if alias.asname else importlib.import_module(package)
            _guard_import(alias.name)
            self.bind(alias.asname or package, bound)

    def on_ImportFrom(self, node: ast.ImportFrom) -> None:
        if node.level or node.module is None:
            raise unsupported("a relative import inside a function")
        module = __import__(node.module, fromlist=[alias.name for alias in node.names])
        _guard_import(node.module)
        for alias in node.names:
            found = attributes.get_attribute(module, alias.name)
            self.bind(alias.asname or alias.name, found)


def _guard_import(name: str) -> None:
    staging().outside.guard("is", constant(sys.modules).then("key", name), sys.modules[name])
