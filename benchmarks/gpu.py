"""Value and gradient on a GPU, beside `jax.jit` and PyTorch, as ratios of times from one run.

    python gpu.py [NAME ...] [--scale 100] [--on-cpu]

`--scale` multiplies the elements of the race's workloads, so the side of `wave` grows by its root.
`--on-cpu` runs the same code without a GPU, to check that all three agree.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

ON_CPU = "--on-cpu" in sys.argv
os.environ["JAX_PLATFORMS"] = "cpu" if ON_CPU else "cuda"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
sys.path.append(str(Path(__file__).parents[1] / "examples"))

import jax_ports  # noqa: E402
import particles  # noqa: E402
import torch  # noqa: E402
import torch.utils.checkpoint  # noqa: E402
import workloads  # noqa: E402
from jax_setup import jax, jnp, lax, recomputed  # noqa: E402

import plaingrad as pg  # noqa: E402

STEPS = 20  # of the particles


def push_on_all(xp, position, velocity):
    """The forces of `particles.simulate`, on whole arrays of JAX or PyTorch."""
    gap = position[:, None] - position
    near = xp.clip(1 - (gap * gap).sum(-1) / particles.REACH**2, 0, None)
    beyond = position - xp.clip(position, -particles.WALL, particles.WALL)
    pushes = (particles.STIFFNESS * near[..., None] ** 2 * gap).sum(1)
    velocity = velocity + particles.DT * (pushes - particles.DRAG * velocity - 50 * beyond)
    return position + particles.DT * velocity, velocity


def particles_in_jax(velocity, start):
    step = recomputed(lambda state, _: (push_on_all(jnp, *state), None))
    (end, _), _ = lax.scan(step, (start, velocity), length=STEPS)
    return jnp.mean((jnp.linalg.norm(end, axis=1) - 1) ** 2)


def particles_in_torch(velocity, position):
    for _ in range(STEPS):
        position, velocity = torch.utils.checkpoint.checkpoint(
            push_on_all, torch, position, velocity, use_reentrant=False
        )
    return ((position.norm(dim=1) - 1) ** 2).mean()


def wave_in_torch(speed, wavelet, recorded):
    courant, misfit = (0.5 * speed[1:-1, 1:-1]) ** 2, 0
    past = now = torch.zeros_like(courant)
    for kick, trace in zip(wavelet, recorded, strict=True):
        grid = torch.nn.functional.pad(now, (1, 1, 1, 1))
        around = grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2]
        past, now = now, 2 * now - past + courant * (around - 4 * now)
        now[3, len(speed) // 2 - 1] += kick
        misfit = misfit + 0.5 * ((torch.nn.functional.pad(now[1], (1, 1)) - trace) ** 2).sum()
    return misfit


def rosenbrock_in_torch(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).mean() + x.logsumexp(0)


def mixture_in_torch(logits, means, factors, points):
    whitened = (points - means[:, None, :]) @ factors.tril()
    log_det = factors.diagonal(dim1=1, dim2=2).log().sum(1)
    return (logits.log_softmax(0) + log_det - 0.5 * (whitened**2).sum(2).T).logsumexp(1).sum()


def contests(scale):
    """By name: what draws the arguments, how many are differentiated, and the three functions."""
    rng, count = np.random.default_rng(0), round(1000 * scale**0.5)
    return {
        "wave": (
            lambda: workloads.draw_shot(rng, round(128 * scale**0.5)),
            *(1, workloads.wave, jax_ports.wave.function, wave_in_torch),
        ),
        "rosenbrock": (
            lambda: workloads.draw_vector(rng, round(10**6 * scale)),
            *(1, workloads.rosenbrock, jax_ports.rosenbrock.function, rosenbrock_in_torch),
        ),
        "gaussian_mixture": (
            lambda: workloads.draw_mixture(rng, round(2000 * scale)),
            *(3, workloads.gaussian_mixture, jax_ports.gaussian_mixture.function, mixture_in_torch),
        ),
        "particles": (
            lambda: rng.uniform(-1, 1, (2, count, 2)),
            *(1, lambda v, x: particles.distance_from_ring(v, x, STEPS)),
            *(particles_in_jax, particles_in_torch),
        ),
    }


def calls(arrays, count, ours, in_jax, in_torch):
    """Each waits for its gradients, and gives the first."""
    xp = np if ON_CPU else __import__("cupy")
    wrt, device = tuple(range(count)), "cpu" if ON_CPU else "cuda"
    own, both = list(map(xp.asarray, arrays)), pg.value_and_grad(ours, wrt, mode="native")
    theirs, jitted = list(map(jnp.asarray, arrays)), jax.jit(jax.value_and_grad(in_jax, wrt))
    tensors = [
        torch.tensor(x, device=device, requires_grad=k < count) for k, x in enumerate(arrays)
    ]

    def finished(gradients):
        if not ON_CPU:
            xp.cuda.Device().synchronize()
        return gradients[0]

    return {
        "plaingrad": lambda: finished(both(*own)[1]),
        "JAX": lambda: jax.block_until_ready(jitted(*theirs))[1][0],
        "PyTorch": lambda: finished(torch.autograd.grad(in_torch(*tensors), tensors[:count])),
    }


def on_host(array):
    array = array.cpu() if isinstance(array, torch.Tensor) else array
    return array.get() if hasattr(array, "get") else np.asarray(array)


def seconds(call):
    times = []
    while len(times) < 3 or (sum(times) < 0.5 and len(times) < 200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--scale", type=float, default=100)
    parser.add_argument("--on-cpu", action="store_true")
    options = parser.parse_args()
    print(f"{'':18}{'ours, ms':>10}{'JAX / ours':>12}{'PyTorch / ours':>16}")
    for name, (draw, *contest) in contests(options.scale).items():
        if name in options.names or not options.names:
            each = calls(draw(), *contest).values()
            first, *others = (on_host(call()) for call in each)
            for other in others:
                np.testing.assert_allclose(first, other, atol=1e-6 * abs(other).max())
            ours, in_jax, in_torch = map(seconds, each)
            print(f"{name:18}{ours * 1e3:10.2f}{in_jax / ours:12.2f}{in_torch / ours:16.2f}")


if __name__ == "__main__":
    main()
