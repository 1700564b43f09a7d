"""Fluids and stencils, in the untidy style of research code."""

import math
import time

import numpy as np
from scipy.linalg import solve_banded

from acceptance.cases import case

VERBOSE = False
GAMMA = 1.4

# A lid-driven cavity, by stream function and vorticity.

CAVITY = {"dt": 0.004, "nsteps": 4, "sor": 1.4, "tol": 1e-13, "maxit": 400}


def poisson_sor(psi, w, h, omega=1.5, tol=1e-8, maxit=100):
    ny, nx = psi.shape
    it = 0
    err = np.inf
    while err > tol and it < maxit:
        old = psi.copy()
        for j in range(1, ny - 1):
            for i in range(1, nx - 1):
                gs = 0.25 * (
                    psi[j, i + 1] + psi[j, i - 1] + psi[j + 1, i] + psi[j - 1, i] + h * h * w[j, i]
                )
                psi[j, i] += omega * (gs - psi[j, i])
        err = np.abs(psi - old).max()
        it += 1
    if it == maxit:
        print("warning: SOR did not converge, err =", err)
    return it


@case(lambda r: (r.uniform(0.05, 0.1), r.uniform(0.8, 1.2, r.integers(6, 9))), wrt=(0, 1))
def lid_driven_cavity(nu, lid, cfg=CAVITY):
    n = len(lid)
    h = 1.0 / (n - 1)
    dt = cfg["dt"]
    assert dt < 0.25 * h**2 / nu, "unstable time step"
    psi, w = np.zeros((n, n)), np.zeros((n, n))
    iterations = []
    c = slice(1, -1)
    for step in range(cfg["nsteps"]):
        w[0, :] = -2 * psi[1, :] / h**2
        w[-1, :] = -2 * psi[-2, :] / h**2 - 2 * lid / h
        w[:, 0], w[:, -1] = -2 * psi[:, 1] / h**2, -2 * psi[:, -2] / h**2
        u = (psi[2:, c] - psi[:-2, c]) / (2 * h)
        v = -(psi[c, 2:] - psi[c, :-2]) / (2 * h)
        lap = (w[2:, c] + w[:-2, c] + w[c, 2:] + w[c, :-2] - 4 * w[c, c]) / h**2
        w[c, c] += dt * (
            nu * lap - u * (w[c, 2:] - w[c, :-2]) / (2 * h) - v * (w[2:, c] - w[:-2, c]) / (2 * h)
        )
        iterations.append(poisson_sor(psi, w, h, cfg["sor"], tol=cfg["tol"], maxit=cfg["maxit"]))
        if VERBOSE and step % 2 == 0:
            print(f"step {step:4d}  SOR its {iterations[-1]}")
    return 1e3 * np.sum(u**2 + v**2) * h * h


# A shock tube, by finite volumes with the HLL flux.


def primitives(U):
    rho = U[0]
    u = U[1] / rho
    p = (GAMMA - 1) * (U[2] - 0.5 * rho * u**2)
    if np.any(p < 0):
        raise ValueError("negative pressure")
    return rho, u, p


def hll(UL, UR):
    rl, ul, pl = primitives(UL)
    rr, ur, pr = primitives(UR)
    al, ar = math.sqrt(GAMMA * pl / rl), math.sqrt(GAMMA * pr / rr)
    sl, sr = min(ul - al, ur - ar), max(ul + al, ur + ar)
    FL = np.array([rl * ul, rl * ul**2 + pl, ul * (UL[2] + pl)])
    FR = np.array([rr * ur, rr * ur**2 + pr, ur * (UR[2] + pr)])
    if sl >= 0:
        return FL
    if sr <= 0:
        return FR
    return (sr * FL - sl * FR + sl * sr * (UR - UL)) / (sr - sl)


@case(lambda r: (r.uniform(0.9, 1.1), r.uniform(0.1, 0.2), int(r.integers(10, 14))), wrt=(0, 1))
def sod_shock_tube(p_left, rho_right, ncells, t_end=0.1, cfl=0.5):
    x, dx = np.linspace(0, 1, ncells, retstep=True)
    U = np.zeros((3, ncells + 2))
    U[0, 1:-1] = np.where(x < 0.5, 1.0, rho_right) + 0.02 * x
    U[2, 1:-1] = np.where(x < 0.5, p_left, 0.1) / (GAMMA - 1)
    F = np.empty((3, ncells + 1))
    t, nstep = 0, 0
    while t < t_end - 1e-12:
        U[:, 0] = U[:, 1]
        U[:, -1] = U[:, -2]
        rho, u, p = primitives(U)
        dt = min(cfl * dx / np.max(abs(u) + np.sqrt(GAMMA * p / rho)), t_end - t)
        for i in range(ncells + 1):
            F[:, i] = hll(U[:, i], U[:, i + 1])
        U[:, 1:-1] -= dt / dx * np.diff(F, axis=1)
        t += dt
        nstep += 1
    rho, u, p = primitives(U[:, 1:-1])
    return np.trapezoid(rho * u**2, x)


# Flow past an obstacle, by lattice Boltzmann.

VELOCITIES = np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)])
WEIGHTS = np.array([[4 / 9, 1 / 9, 1 / 36][int(v @ v)] for v in VELOCITIES])
OPPOSITE = [VELOCITIES.tolist().index((-v).tolist()) for v in VELOCITIES]


def equilibrium(rho, u):
    cu = 3.0 * np.dot(VELOCITIES, u.transpose(1, 0, 2))
    usqr = 1.5 * (u[0] ** 2 + u[1] ** 2)
    feq = np.zeros((9, *rho.shape))
    for i in range(9):
        feq[i, :, :] = rho * WEIGHTS[i] * (1.0 + cu[i] + 0.5 * cu[i] ** 2 - usqr)
    return feq


@case(lambda r: (r.uniform(0.6, 1.0), r.uniform(0.03, 0.08)), wrt=(0, 1))
def lattice_boltzmann_drag(tau, u_in, nx=8, ny=6, steps=5):
    obstacle = np.fromfunction(lambda x, y: (x - nx / 2) ** 2 + (y - ny / 2) ** 2 < 2, (nx, ny))
    vel = np.zeros((2, nx, ny))
    vel[0] = u_in * (1 + 0.1 * np.sin(np.arange(ny) / (ny - 1) * 2 * np.pi))
    fin = equilibrium(np.ones((nx, ny)), vel)
    drag = []
    for _ in range(steps):
        rho = fin.sum(axis=0)
        u = np.dot(VELOCITIES.T, fin.transpose((1, 0, 2))) / rho
        fout = fin - (fin - equilibrium(rho, u)) / tau
        force = 0
        for i in range(9):
            fout[i, obstacle] = fin[OPPOSITE[i], obstacle]
            force += 2 * VELOCITIES[i, 0] * fin[i][obstacle].sum()
        for i, (cx, cy) in enumerate(VELOCITIES):
            fin[i] = np.roll(np.roll(fout[i], cx, axis=0), cy, axis=1)
        drag.append(force)
    return np.mean(drag[-3:])


# Two-dimensional turbulence, pseudospectrally.


class Spectral:
    def __init__(self, n, nu, length=2 * np.pi):
        self.n, self.nu = n, nu
        k = np.fft.fftfreq(n, d=length / n) * 2 * np.pi
        self.kx, self.ky = np.meshgrid(k[: n // 2 + 1], k)
        self.k2 = self.kx**2 + self.ky**2
        self.inv_k2 = np.zeros_like(self.k2)
        self.inv_k2[self.k2 != 0] = 1 / self.k2[self.k2 != 0]
        self.dealias = (abs(self.kx) < n / 3) & (abs(self.ky) < n / 3)
        self.calls = 0

    def rhs(self, wh):
        self.calls += 1
        ph = wh * self.inv_k2
        u, v, wx, wy = (
            np.fft.irfft2(a)
            for a in (1j * self.ky * ph, -1j * self.kx * ph, 1j * self.kx * wh, 1j * self.ky * wh)
        )
        return -np.fft.rfft2(u * wx + v * wy) * self.dealias - self.nu * self.k2 * wh


@case(lambda r: (r.normal(size=(8, 8)), r.uniform(0.01, 0.05)), wrt=(0, 1))
def spectral_vorticity_decay(w0, nu, dt=0.05):
    started = time.time()
    solver = Spectral(w0.shape[0], nu)
    wh = np.fft.rfft2(w0 - w0.mean())
    previous = None
    for _ in range(4):
        now = solver.rhs(wh)
        wh = wh + dt * (now if previous is None else 1.5 * now - 0.5 * previous)
        previous = now
    if VERBOSE:
        print(solver.calls, "evaluations in", time.time() - started, "s")
    return 0.5 * np.sum(np.abs(wh) ** 2 * solver.inv_k2) / solver.n**4


# Heat in a wall of varying conductivity, by Crank and Nicolson.


def surface_temperature(t, mean=10.0, swing=5.0, period=1.0):
    return mean + swing * math.sin(2 * math.pi * t / period)


def banded_operator(k, dx, dt, theta):
    faces = 2 * k[1:] * k[:-1] / (k[1:] + k[:-1])
    r = faces * dt / dx**2
    ab = np.zeros((3, k.size))
    ab[1] = 1
    ab[1, 1:-1] += theta * (r[1:] + r[:-1])
    ab[0, 2:] = -theta * r[1:]
    ab[2, :-2] = -theta * r[:-1]
    return ab, r


@case(lambda r: (r.normal(-2, 0.3, r.integers(6, 10)), r.normal(10, 1, 3)))
def heat_through_a_wall(log_k, measured, theta=0.5, dt=0.05, save_every=3):
    k = np.exp(log_k)
    (n,) = k.shape
    ab, r = banded_operator(k, 1 / (n - 1), dt, theta)
    T = 10 * np.ones(n)
    history = {"t": [], "T": []}
    for step in range(1, 10):
        rhs = T.copy()
        rhs[1:-1] += (1 - theta) * np.diff(r * np.diff(T))
        rhs[[0, -1]] = surface_temperature(step * dt), 10.0
        T = solve_banded((1, 1), ab, rhs)
        if not step % save_every:
            history["t"].append(step * dt)
            history["T"].append(T.copy())
    profiles = np.array(history["T"])
    sensor = [np.interp(0.27, np.linspace(0, 1, n), row) for row in profiles]
    return np.sum((sensor - measured) ** 2) + 0.1 * np.sum(np.diff(log_k, 2) ** 2)


# Groundwater head, by multigrid.


def smooth(u, f, h, sweeps=2):
    for _ in range(sweeps):
        for start in (1, 2):
            u[start:-1:2] = 0.5 * (
                u[start - 1 : -2 : 2] + u[start + 1 :: 2] + h * h * f[start:-1:2]
            )


def residual(u, f, h):
    r = np.zeros_like(u)
    r[1:-1] = f[1:-1] + (u[2:] - 2 * u[1:-1] + u[:-2]) / h**2
    return r


def v_cycle(u, f, h):
    if len(u) <= 3:
        u[1] = 0.5 * (u[0] + u[2] + h * h * f[1])
        return u
    smooth(u, f, h)
    coarse = np.convolve(residual(u, f, h), [0.25, 0.5, 0.25], mode="same")[::2]
    e = v_cycle(np.zeros(len(coarse)), coarse, 2 * h)
    u[::2] += e
    u[1::2] += 0.5 * (e[1:] + e[:-1])
    smooth(u, f, h, sweeps=1)
    return u


@case(lambda r: (r.uniform(0, 1, 17), r.uniform(1, 2)), wrt=(0, 1))
def groundwater_by_multigrid(recharge, river):
    head = np.zeros(recharge.shape)
    head[0] = river
    h = 1 / (head.size - 1)
    norms = [np.linalg.norm(residual(head, recharge, h))]
    while norms[-1] > 1e-9 * norms[0]:
        head = v_cycle(head, recharge, h)
        norms.append(np.linalg.norm(residual(head, recharge, h)))
        assert len(norms) < 50
    return float(np.sqrt(np.mean(head**2)))
