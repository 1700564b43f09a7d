"""Expected values come from the same function in PyTorch's own operations, or from gradcheck."""

import copy
import gc
import math
import pickle
import runpy
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
from torch import func
from torch.autograd import forward_ad, functional, gradcheck, gradgradcheck
from torch.testing import assert_close

import plaingrad as pg
from plaingrad.bridges import to_torch

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")


def tensor(*values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def wave(x, y):
    x *= y
    for k in range(1, len(x)):
        x[k] += x[k - 1]
    return np.sin(x)


def own_wave(x, y):
    return torch.sin(torch.cumsum(x * y, 0))


def point():
    return tensor(0.3, -0.5, 0.9), tensor(1.5, 0.2, -0.7)


@pytest.mark.parametrize("mode", ["native", "eager"])
def test_first_and_second_derivatives_pass_gradcheck(mode):
    bridged, (x, y) = to_torch(wave, mode=mode), point()
    assert_close(bridged(x, y), own_wave(x, y))
    assert gradcheck(bridged, (x, y), check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(bridged, (x, y), check_fwd_over_rev=True)
    assert_close((x, y), point())


def test_complex_numbers_follow_pytorchs_convention():
    bridged = to_torch(lambda z, x: (z * z.conj() * z * x, np.abs(z).sum()))
    z = tensor(1 + 2j, -0.5 + 1j, dtype=torch.complex128)
    assert gradcheck(lambda z, x: bridged(z.conj(), x), (z, tensor(2, 3)), check_forward_ad=True)


def summed(f):
    return lambda x, y: f(x, y).sum()


TRANSFORMS = {
    "grad": lambda f: func.grad(summed(f), (0, 1)),
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": lambda f: func.hessian(summed(f)),
    "forward twice": lambda f: func.jacfwd(func.jacfwd(f)),
    "vectorized": lambda f: lambda *xs: functional.jacobian(f, xs, vectorize=True),
    "vmap of grad": lambda f: (
        lambda x, y: func.vmap(func.grad(summed(f)), (1, None))(torch.outer(x, y[:2]), y)
    ),
    "grad of vmap": lambda f: func.grad(
        lambda x, y: func.vmap(f, (0, None))(torch.outer(y[:2], x), y).sum(), (0, 1)
    ),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_pytorchs_own(name):
    transform, xs = TRANSFORMS[name], [x.detach() for x in point()]
    assert_close(transform(to_torch(wave))(*xs), transform(own_wave)(*xs))


@pytest.mark.slow
def test_torch_compile_leaves_the_call_to_python():
    bridged, xs = to_torch(wave), point()
    found = torch.compile(lambda x, y: bridged(2 * x, y).sum(), backend="aot_eager")(*xs)
    wanted = own_wave(2 * xs[0], xs[1]).sum()
    assert_close(torch.autograd.grad(found, xs), torch.autograd.grad(wanted, xs))


class Summary(NamedTuple):
    total: Any
    where: Any
    label: str


@dataclass(frozen=True)
class Springs:
    stiffness: Any
    rest: Any = pg.no_derivative()


def test_nests_of_tensors_stand_beside_constants():
    def f(model, picks, power, table, *, label):
        energy = model["springs"].stiffness[picks] ** power * table + model["springs"].rest
        return {"energy": energy, "summary": Summary(float(energy.sum()), energy.argmax(), label)}

    k, rest = tensor(1, 2, 3, dtype=torch.float32), tensor(1, 1, dtype=torch.float32)
    model, table = {"springs": Springs(k, rest)}, np.float32([1, 10])
    found = to_torch(f)(model, torch.tensor([2, 1]), 2, table, label="a")
    assert_close(found["energy"], torch.tensor([10.0, 41.0]))
    assert found["summary"] == Summary(51.0, 1, "a")
    assert found["summary"].where.dtype == torch.int64
    found["summary"].total.backward()
    assert_close((k.grad, rest.grad), (torch.tensor([0.0, 40.0, 6.0]), torch.zeros(2)))
    assert model["springs"].stiffness is k


@pytest.mark.parametrize("grad", [False, True])
def test_nothing_of_the_callers_changes_or_is_shared(grad):
    def f(a, b, same, scratch):
        a += 1
        scratch += b[0]
        return a * b, same, same[::-1], scratch

    x, scratch = tensor(1, 2), np.zeros(2)
    with torch.set_grad_enabled(grad):
        found = to_torch(f)(x[:1].expand(2), x, x, scratch)
    assert [y.tolist() for y in found] == [[2, 4], [1, 2], [2, 1], [1, 1]]
    assert found[0].requires_grad == grad
    for y in found:
        y.detach().add_(100)
    assert [y[0] for y in found] == [102, 101, 102, 101]
    assert (x.tolist(), scratch.tolist()) == ([1, 2], [0, 0])


def test_members_of_a_batch_do_not_see_each_others_writes():
    def f(x, scratch):
        scratch += x
        return scratch

    found = func.vmap(lambda x: to_torch(f)(x, np.zeros(2)))(torch.ones(3, 2))
    assert found.tolist() == [[1, 1]] * 3


def test_the_way_back_is_right_twice_whatever_has_changed_since():
    scale, x = np.array([2.0, 3.0]), tensor(0, 1)
    y = to_torch(lambda x: np.exp(x * scale))(x)
    scale[:] = 0
    y *= 2
    for keeps in True, False:
        (slope,) = torch.autograd.grad(y, x, torch.ones_like(y), retain_graph=keeps)
        assert_close(slope.tolist(), [4, 6 * math.exp(3)], check_dtype=False)
    with pytest.raises(RuntimeError, match="second time"):
        y.sum().backward()


def test_backward_frees_the_tape():
    x = tensor(0.3, -0.5, 0.9)
    y = to_torch(wave)(x, x)
    pullback = y.grad_fn.pullback
    gc.collect()
    assert pullback()
    y.sum().backward()
    assert not pullback()


def test_checkpointing_runs_the_function_again():
    xs = point()
    found = torch.utils.checkpoint.checkpoint(to_torch(wave), *xs, use_reentrant=False)
    assert_close(*[torch.autograd.grad(y.sum(), xs) for y in (found, own_wave(*xs))])


def test_backward_sees_the_same_draws_and_a_second_run_is_refused():
    rng, x = np.random.default_rng(0), tensor(1, 2)
    y = to_torch(lambda x: x * rng.normal(size=2))(x)
    (slope,) = torch.autograd.grad(y.sum(), x, retain_graph=True)
    assert slope.tolist() == np.random.default_rng(0).normal(size=2).tolist()
    with pytest.raises(pg.NotDifferentiableError, match="draws random numbers"):
        torch.autograd.grad(y.sum(), x, create_graph=True)


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize("read", [np.asarray, float, lambda w: w.item(), lambda w: w.numpy()])
def test_a_tensor_that_the_function_closes_over_is_refused(read):
    w = torch.tensor(2.0, requires_grad=True)
    for x in torch.ones(2), tensor(1, 2):
        with pytest.raises(pg.NotDifferentiableError, match="not among its arguments") as caught:
            to_torch(lambda x: x * read(w))(x)
        assert caught.value.position.file == __file__
    assert to_torch(lambda x: x * read(w.detach()))(x).tolist() == [2, 4]


@pytest.mark.usefixtures("may_fall_back")
def test_so_is_one_that_carries_a_tangent():
    def outer(w):
        return to_torch(lambda x: x * w.item())(torch.ones(2)).sum()

    one = torch.tensor(1.0)
    with pytest.raises(pg.NotDifferentiableError, match="not among its arguments"):
        func.grad(outer)(one)
    with forward_ad.dual_level(), pytest.raises(pg.Error, match="not among its arguments"):
        outer(forward_ad.make_dual(one, one))


class Damper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = torch.nn.Parameter(torch.tensor(0.5))
        self.wave = to_torch(wave)

    @to_torch
    def forward(self, x):
        return np.exp(-self.rate * x)


def test_a_method_gets_the_parameters_of_its_module_which_can_be_copied():
    for module in Damper(), copy.deepcopy(Damper()), pickle.loads(pickle.dumps(Damper())):
        module(torch.tensor(2.0)).backward()
        assert_close(module.rate.grad.item(), -2 * math.exp(-1), rtol=1e-6, atol=0)
        assert_close(module.wave(*point()), own_wave(*point()))
    assert pickle.loads(pickle.dumps(Damper.forward)) is Damper.forward


def test_one_function_that_falls_back_leaves_the_others_compiled():
    def slow(x):
        exec("")
        return x * x

    x = torch.ones(2)
    with pytest.warns(pg.FallbackWarning, match="exec"):
        to_torch(slow)(x)
    assert to_torch(lambda x: x + x)(x).tolist() == [2, 2]


def test_the_users_error_keeps_its_type_and_line():
    def f(x):
        if x[0] < 0:
            raise ArithmeticError("negative mass")
        return x

    with pytest.raises(ArithmeticError, match="negative mass") as caught:
        to_torch(f)(tensor(-1))
    assert "negative mass" in traceback.extract_tb(caught.tb)[-1].line


@pytest.mark.usefixtures("may_fall_back")
@pytest.mark.parametrize(
    ("f", "dtype", "message"),
    [
        (lambda x: None, torch.float32, "return"),
        (lambda x: torch.ones(2), torch.float32, "type Tensor"),
        (lambda x: x, torch.bfloat16, "bfloat16"),
    ],
)
def test_what_cannot_cross_is_named(f, dtype, message):
    with pytest.raises(TypeError, match=message):
        to_torch(f)(torch.ones(2, dtype=dtype))


def test_a_network_learns_to_throw_through_the_simulator(monkeypatch, tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    monkeypatch.syspath_prepend(examples)
    monkeypatch.setenv("PLOTS", str(tmp_path))
    main = runpy.run_path(str(examples / "learned_throw.py"))["main"]
    assert main(steps=200, batch=8, trials=6) < 0.05  # metres
    assert (tmp_path / "learned_throw.png").exists()
