"""`custom_vjp` and `custom_jvp`: derivatives of the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any

from plaingrad import ir
from plaingrad.errors import CannotCompileError, NotDifferentiableError
from plaingrad.library.derivatives import DIFFERENTIATOR, differentiator
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.values import known_index, python_type
from plaingrad.stage.interpreter.calls import INTRINSICS
from plaingrad.stage.state.context import STAGING, heap
from plaingrad.stage.state.frames import Closure
from plaingrad.transforms.dispatch.programs import Callee
from plaingrad.transforms.rules import RuleCall, is_on_own_tangents, with_copies
from plaingrad.transforms.transformed import Decorated


class _Custom(Decorated):
    """A function with a rule. The rule sees its arguments by position, with their defaults.

    The arrays that it returns are always copies, since those from a rule have to be.
    """

    _definer: str

    def __init__(self, f: Callee, nondiff_argnums: Sequence[int] = (), _rules: Any = ()) -> None:
        if not callable(f):
            raise TypeError(f"expected a function to give a rule, not {python_type(f).__name__}")
        super().__init__(f)
        self._function, self._name = f, getattr(f, "__name__", type(f).__name__)
        self._constants = tuple(known_index(k, "nondiff_argnums") for k in nondiff_argnums)
        self._key = repr(self._constants)
        self._define(*_rules)

    def _define(self, *rules: Callee) -> None:
        self._rules = rules
        self._recipe = (self._function, self._constants, rules)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if DIFFERENTIATOR.get() is None:
            return with_copies(self._function(*args, **kwargs))
        return self._apply(
            self._by_position(args, kwargs) if kwargs or self._has_defaults else args
        )

    def _plaingrad_inside(self, part: Callable[[str], Any]) -> Any:
        if not STAGING.get(None):
            return lambda *args, **kwargs: self(*args, **kwargs)
        part("_key")
        return _Staged(type(self)(part("_function"), self._constants, part("_rules")))

    @property
    def _has_defaults(self) -> bool:
        function = self._function
        is_staged = isinstance(function, Closure) and not function.is_library
        return is_staged or bool(getattr(function, "__defaults__", None))

    def _by_position(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        function = self._function
        try:
            found = (
                function.signature if isinstance(function, Closure) else inspect.signature(function)
            )
            bound = found.bind(*args, **kwargs)
        except CannotCompileError:
            if kwargs:
                raise
            return args
        except TypeError as error:
            raise TypeError(f"{self._name}() {error}") from None
        bound.apply_defaults()
        if bound.kwargs.keys() & kwargs:
            raise TypeError(f"the rule of {self._name} cannot get a keyword-only argument")
        return bound.args

    def _apply(self, args: Sequence[Any]) -> Any:
        tier, call = differentiator(), RuleCall(self._name, args, self._constants)
        level = tier.level_of(call.values)
        if not level or is_on_own_tangents(self._rules, level):
            return with_copies(tier.invoke_opaque(self._function, args, self._name))
        if not self._rules:
            advice = f"Call {self._name}.{self._definer}."
            raise NotDifferentiableError(f"{self._name} has no rule yet", advice)
        return self._by_rule(call)

    def _by_rule(self, call: RuleCall) -> Any:
        raise NotImplementedError


class custom_vjp(_Custom):
    """A function whose way back is the user's own. Its body may be a black box.

    The arguments at `nondiff_argnums` get no cotangent, and `bwd` gets them before its others.
    """

    _definer = "defvjp(fwd, bwd)"

    def defvjp(self, fwd: Callee, bwd: Callee) -> None:
        """`fwd(*args)` gives `(out, residuals)`. `bwd(residuals, cotangent)` gives a tuple with a
        cotangent, or None, for each argument."""
        self._define(fwd, bwd)

    def _by_rule(self, call: RuleCall) -> Any:
        return call.by_vjp(*self._rules)


class custom_jvp(_Custom):
    """A function whose tangent is the user's own, for both modes. Its body may be a black box.

    The arguments at `nondiff_argnums` get no tangent, and the rule gets them before its others.
    """

    _definer = "defjvp(rule)"

    def defjvp(self, rule: Callee) -> Callee:
        """`rule(primals, tangents)` gives `(out, tangent_out)`, linear in the tangents."""
        self._define(rule)
        return rule

    def _by_rule(self, call: RuleCall) -> Any:
        return call.by_jvp(self._apply, *self._rules)


class _Staged(Proxy):
    """A custom function as staged code holds it."""

    python_type = _Custom
    __signature__ = inspect.signature(lambda *args, **kwargs: None)

    def __init__(self, custom: _Custom) -> None:
        self.custom, self.block = custom, ir.current().block
        self.__name__ = custom._name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.custom(*args, **kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def defvjp(self, fwd: Any, bwd: Any) -> None:
        self._require_new().defvjp(fwd, bwd)

    def defjvp(self, rule: Any) -> Any:
        return self._require_new().defjvp(rule)

    def _require_new(self) -> Any:
        if heap().birth(self) is None or self.block is not ir.current().block:
            raise unsupported("a change to the rule of a function that was made elsewhere")
        return self.custom


def _made_inside(kind: type[_Custom], *args: Any, **kwargs: Any) -> Any:
    return heap().adopt(_Staged(kind(*args, **kwargs)))


INTRINSICS.update({kind: partial(_made_inside, kind) for kind in (custom_vjp, custom_jvp)})
