"""`custom_vjp` and `custom_jvp`: derivatives of the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any

from plaingrad import ir, ops
from plaingrad.errors import CannotCompileError, NotDifferentiableError
from plaingrad.library.derivatives import DIFFERENTIATOR, Rule, Values, differentiator
from plaingrad.library.registry import Proxy, unsupported
from plaingrad.library.values import python_type
from plaingrad.stage.calls import INTRINSICS
from plaingrad.stage.context import STAGING, staging
from plaingrad.stage.frames import Closure
from plaingrad.stage.packing import contents, ends_in_excluded, is_differentiable, pack, types_of
from plaingrad.stage.trees import Branch, laid_open
from plaingrad.transforms.programs import Callee, in_tier
from plaingrad.transforms.transformed import Decorated, runs_inside
from plaingrad.transforms.variables import Side, Variables


class _Custom(Decorated):
    """A function with a rule. The rule sees its arguments by position, with their defaults."""

    definer: str

    def __init__(
        self, function: Callee, nondiff_argnums: Sequence[int] = (), rules: Any = ()
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"expected a function to give a rule, not {python_type(function).__name__}"
            )
        super().__init__(function)
        self._function, self._constants = function, tuple(nondiff_argnums)
        self._name = getattr(function, "__name__", type(function).__name__)
        self._define(*rules)

    def _define(self, *rules: Callee) -> None:
        self._rules = rules
        self._recipe = (self._function, self._constants, rules)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if DIFFERENTIATOR.get() is None:
            return self._function(*args, **kwargs)
        return self._apply(self._by_position(args, kwargs))

    def _plaingrad_inside(self, part: Callable[[str], Any]) -> Any:
        if not STAGING.get(None):
            return lambda *args, **kwargs: self(*args, **kwargs)
        return _Staged(
            type(self)(part("_function"), self._constants, part("_rules")), part("_constants")
        )

    def _by_position(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        function = self._function
        try:
            signature = (
                function.signature if isinstance(function, Closure) else inspect.signature(function)
            )
        except (ValueError, TypeError):
            signature = inspect.signature(lambda *args: None)
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}() {error}") from None
        given = set(bound.kwargs)
        bound.apply_defaults()
        if given & set(bound.kwargs) - _positional(signature):
            raise TypeError(f"the rule of {self._name} cannot get a keyword-only argument")
        return list(bound.args)

    def _apply(self, args: list[Any]) -> Any:
        tier, constants = differentiator(), {k % len(args) for k in self._constants}

        def is_skipped(path: Any) -> bool:
            return ends_in_excluded(path) or (len(path) == 1 and path[0][1] in constants)

        packing, leaves = pack(tuple(args), _is_floating, is_skipped)
        inputs = contents(leaves)
        if not tier.is_differentiating(inputs):
            return tier.invoke_opaque(self._function, args, self._name)
        if not self._rules:
            raise NotDifferentiableError(
                f"{self._name} has no rule yet", f"Call {self._name}.{self.definer}."
            )
        call = _RuleCall(self, Side(packing, types_of(inputs)), constants)
        values = tier.apply_rule(self._rule(call), inputs)
        return call.results.packing.unpack(values)

    def _rule(self, call: _RuleCall) -> Rule:
        raise NotImplementedError


def _positional(signature: inspect.Signature) -> set[str]:
    return {name for name, x in signature.parameters.items() if x.kind is x.POSITIONAL_OR_KEYWORD}


def _is_floating(thing: Any) -> bool:
    """A sparse matrix or the like is passed on as it is, and must then be a constant."""
    try:
        return is_differentiable(thing)
    except CannotCompileError:
        return False


class _RuleCall:
    """What the parts of a rule share in one call."""

    def __init__(self, custom: _Custom, inputs: Side, constants: set[int]) -> None:
        self.custom, self.inputs, self.constants = custom, inputs, constants
        self.results: Side

    def arguments(self, values: Values) -> tuple[Any, ...]:
        """The rule gets copies, so they must not be written."""
        own = self.inputs.packing.leaves(values)
        return self.inputs.packing.outline.build(iter(own))  # type: ignore[no-any-return]

    def split(self, args: Sequence[Any]) -> tuple[list[Any], tuple[Any, ...]]:
        """The arguments in `nondiff_argnums`, and the others."""
        others = tuple(arg for k, arg in enumerate(args) if k not in self.constants)
        return [args[k] for k in sorted(self.constants)], others

    def note_results(self, returned: Any) -> Values:
        packing, leaves = pack(returned)
        values = contents(leaves)
        self.results = Side(packing, types_of(values))
        return values


def _pair(found: Any, name: str, parts: str) -> Any:
    found = laid_open(found)
    if not isinstance(found, tuple | list) or len(found) != 2:
        raise TypeError(f"{name} must return a pair ({parts})")
    return found


class custom_vjp(_Custom):
    """A function whose way back is the user's own. Its body may be a black box.

    The arguments at `nondiff_argnums` get no cotangent, and `bwd` gets them before its others.
    """

    definer = "defvjp(fwd, bwd)"

    def defvjp(self, fwd: Callee, bwd: Callee) -> None:
        """`fwd(*args)` gives `(out, residuals)`. `bwd(residuals, cotangent)` gives a tuple with a
        cotangent, or None, for each argument."""
        self._define(fwd, bwd)

    def _rule(self, call: _RuleCall) -> Rule:
        (fwd, bwd), kept = self._rules, list[Any]()
        fwd_name, bwd_name = (f"the {x} rule of {self._name}" for x in ("forward", "backward"))

        def forward(inputs: Values) -> tuple[Values, Values]:
            args = call.arguments(inputs)
            found = differentiator().invoke_opaque(fwd, args, fwd_name)
            out, residuals = _pair(found, fwd_name, "out, residuals")
            packing, leaves = pack(residuals)
            kept[:] = packing, call.split(args)[0]
            return call.note_results(out), contents(leaves)

        def pull(residuals: Values, seeds: Values) -> Values:
            packing, constants = kept
            given = [*constants, packing.unpack(residuals), call.results.packing.slopes(seeds)]
            found = laid_open(differentiator().invoke_opaque(bwd, given, bwd_name))
            assert isinstance(call.inputs.packing.outline, Branch)
            count = len(call.inputs.packing.outline.parts)
            if not isinstance(found, tuple | list) or len(found) != count - len(constants):
                raise TypeError(
                    f"{bwd_name} must return a tuple with one cotangent for each of its "
                    f"{count - len(constants)} arguments, and returned {_described(found)}"
                )
            rest = iter(found)
            full = tuple(None if k in call.constants else next(rest) for k in range(count))
            return call.inputs.match(full, f"in what {bwd_name} returned, the cotangent of args")

        return Rule(self._name, forward, None, pull)


def _described(found: Any) -> str:
    kind = python_type(found).__name__
    return f"a {kind} of {len(found)}" if isinstance(found, tuple | list) else f"a {kind}"


class custom_jvp(_Custom):
    """A function whose tangent is the user's own, for both modes. Its body may be a black box.

    The arguments at `nondiff_argnums` get no tangent, and the rule gets them before its others.
    """

    definer = "defjvp(rule)"

    def defjvp(self, rule: Callee) -> Callee:
        """`rule(primals, tangents)` gives `(out, tangent_out)`, linear in the tangents."""
        self._define(rule)
        return rule

    def _rule(self, call: _RuleCall) -> Rule:
        (rule,), name = self._rules, f"the jvp rule of {self._name}"
        count = len(call.inputs.types)

        def forward(inputs: Values) -> tuple[Values, Values]:
            results = call.note_results(self._apply(list(call.arguments(inputs))))
            return results, inputs

        def push(inputs: Values, tangents: Values) -> Values:
            constants, primals = call.split(call.arguments(inputs[:count]))
            given = call.split(call.inputs.packing.slopes(tangents))[1]
            found = differentiator().invoke_opaque(rule, [*constants, primals, given], name)
            tangent = _pair(found, name, "out, tangent_out")[1]
            return call.results.match(tangent, f"the tangent that {name} returned")

        def pull(inputs: Values, seeds: Values) -> Values:
            constants, primals = call.split(call.arguments(inputs[:count]))
            zeros = call.split(call.inputs.packing.slopes(list(map(ops.zeros, call.inputs.types))))[
                1
            ]
            given = [
                name,
                rule,
                tuple(constants),
                primals,
                zeros,
                call.results.packing.slopes(seeds),
            ]
            rest = iter(
                differentiator().invoke_opaque(_transposed, given, f"the transpose of {name}")
            )
            full = tuple(
                None if k in call.constants else next(rest)
                for k in range(len(constants) + len(primals))
            )
            return call.inputs.match(full, name)

        return Rule(self._name, forward, push, pull)


@runs_inside
def _transposed(name: str, rule: Any, constants: Any, primals: Any, zeros: Any, seeds: Any) -> Any:
    """The rule is linear in its tangents, so its transpose is its pullback at any of them."""
    if DIFFERENTIATOR.get() is None:
        return in_tier(_transposed, name, rule, constants, primals, zeros, seeds)

    def run(tangents: Any) -> Any:
        found = differentiator().invoke(rule, [*constants, primals, tangents], {})
        return _pair(found, name, "out, tangent_out")[1]

    found = Variables(zeros).linearise(run)
    given, leaves = pack(seeds)
    wanted = Side(given, types_of(contents(leaves)))
    wanted.match(found.result, f"the tangent that {name} returned")
    return found.inputs.packing.slopes(found.linear.pull(found.results.match(seeds, name)))


class _Staged(Proxy):
    """A custom function as staged code holds it. `guarded` only had to be read."""

    python_type = _Custom

    def __init__(self, custom: _Custom, guarded: Any = None) -> None:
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
        if staging().heap.birth(self) is None or self.block is not ir.current().block:
            raise unsupported("a change to the rule of a function that was made elsewhere")
        return self.custom


for _kind in custom_vjp, custom_jvp:
    INTRINSICS[_kind] = partial(
        lambda kind, *args, **kwargs: staging().heap.adopt(_Staged(kind(*args, **kwargs))), _kind
    )
