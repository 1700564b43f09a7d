"""Adjoints derived by hand and compiled by Numba: what a patient person gets on one core.

Each function has the name and the arguments of a workload, and returns (value, gradients).
Each keeps the workload's algorithm and sweeps back over every step. Sums may be reordered,
so that loops vectorise. Numba calls exp, log and cos one element at a time, so where those
dominate (magnetotelluric, soft_dtw) a compiler with vector maths can do better than this.
A complex adjoint here is the holomorphic one: dL = Re(bar * dz).
"""

import cmath
import math

import numba
import numpy as np
from workloads import CUTOFF, GAMMA, MU0, SHIFT

native = numba.njit(fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")


@native
def spring_chain(flat, rest):
    n = len(rest) - 1
    x, y, z, over = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        x[i], y[i] = flat[3 * i + 3] - flat[3 * i], flat[3 * i + 4] - flat[3 * i + 1]
        z[i] = flat[3 * i + 5] - flat[3 * i + 2]
    for i in range(n):
        over[i] = 1 / math.sqrt(x[i] ** 2 + y[i] ** 2 + z[i] ** 2)
    cosine, energy = np.zeros(n + 1), 0.0
    for i in range(n - 1):
        bend = (x[i] * x[i + 1] + y[i] * y[i + 1] + z[i] * z[i + 1]) * over[i] * over[i + 1]
        cosine[i + 1] = bend
        energy += 50 * (1 / over[i + 1] - rest[i + 1]) ** 2 + 2 * (1 - bend)
    grad = np.empty_like(flat)
    last_x = last_y = last_z = 0.0
    for i in range(n):
        back, front = max(i - 1, 0), min(i + 1, n - 1)
        own = 2 * (cosine[i] + cosine[i + 1]) * over[i] ** 2 + (i > 0) * 100 * (
            1 - rest[i] * over[i]
        )
        on_back = -2 * (i > 0) * over[i] * over[back]
        on_front = -2 * (i < n - 1) * over[i] * over[front]
        x_bar = own * x[i] + on_back * x[back] + on_front * x[front]
        y_bar = own * y[i] + on_back * y[back] + on_front * y[front]
        z_bar = own * z[i] + on_back * z[back] + on_front * z[front]
        grad[3 * i], grad[3 * i + 1] = last_x - x_bar, last_y - y_bar
        grad[3 * i + 2] = last_z - z_bar + 0.01 * (i > 0)
        energy += 0.01 * (i > 0) * flat[3 * i + 2]
        last_x, last_y, last_z = x_bar, y_bar, z_bar
    grad[-3], grad[-2], grad[-1] = last_x, last_y, last_z
    return energy, (grad,)


@native
def reciprocal(z):
    return z.conjugate() * (1 / (z.real * z.real + z.imag * z.imag))


@native
def magnetotelluric(log_rho, thickness, frequencies, observed):
    n = len(thickness)
    root = np.exp(0.5 * math.log(10) * log_rho)
    ln_root_bar, thickness_bar = np.zeros(n + 1), np.zeros(n)
    tape = np.empty((n, 3), np.complex128)
    value = 0.0
    for k in range(len(frequencies)):
        omega_mu = 2 * math.pi * frequencies[k] * MU0
        unit = cmath.sqrt(1j * omega_mu)
        z = unit * root[n]
        for layer in range(n - 1, -1, -1):
            own, wavenumber = unit * root[layer], unit * (1 / root[layer])
            decay = cmath.exp(-2 * thickness[layer] * wavenumber)
            t = (1 - decay) * reciprocal(1 + decay)
            over = reciprocal(own + z * t)
            ratio = (z + own * t) * over
            tape[layer, 0] = own * over * (1 - ratio * t)
            on_phase = own * over * (own - ratio * z) * (1 - t * t) * wavenumber
            on_own = ratio + own * over * (t - ratio)
            tape[layer, 1], tape[layer, 2] = on_phase, on_own * own - on_phase * thickness[layer]
            z = own * ratio
        size_miss = math.log10((z.real**2 + z.imag**2) / omega_mu) - observed[k, 0]
        angle_miss = math.atan2(z.imag, z.real) - observed[k, 1]
        value -= 0.5 * (size_miss**2 + angle_miss**2)
        bar = complex(-2 / math.log(10) * size_miss, angle_miss) * reciprocal(z)
        for layer in range(n):
            thickness_bar[layer] += (bar * tape[layer, 1]).real
            ln_root_bar[layer] += (bar * tape[layer, 2]).real
            bar *= tape[layer, 0]
        ln_root_bar[n] += (bar * unit).real * root[n]
    log_rho_bar = 0.5 * math.log(10) * ln_root_bar
    for layer in range(n):
        jump = log_rho[layer + 1] - log_rho[layer]
        value -= 0.5 * jump**2
        log_rho_bar[layer] += jump
        log_rho_bar[layer + 1] -= jump
    return value, (log_rho_bar, thickness_bar)


@native
def projectile(launch, target, steps):
    dt = 2.0 / steps
    tape, bounced = np.empty((steps, 3)), np.zeros(steps, np.bool_)
    x, y, u, v = 0.0, 0.0, launch[0], launch[1]
    best, best_step, best_x, best_y = math.inf, 0, 0.0, 0.0
    for step in range(steps):
        speed = math.sqrt(u * u + v * v)
        tape[step, 0], tape[step, 1], tape[step, 2] = u, v, speed
        drag = 1 - dt * 0.1 * speed
        u, v = drag * u, drag * v - dt * 9.81
        x, y = x + dt * u, y + dt * v
        if y < 0:
            y, v, bounced[step] = -y, -0.8 * v, True
        gap_x, gap_y = x - target[0], y - target[1]
        if gap_x**2 + gap_y**2 < best:
            best, best_step, best_x, best_y = gap_x**2 + gap_y**2, step, gap_x, gap_y
    nearest = math.sqrt(best)
    pull = 2 * (nearest - 0.01) / nearest
    x_bar = y_bar = u_bar = v_bar = 0.0
    for step in range(steps - 1, -1, -1):
        if step == best_step:
            x_bar, y_bar = pull * best_x, pull * best_y
        if bounced[step]:
            y_bar, v_bar = -y_bar, -0.8 * v_bar
        u_bar, v_bar = u_bar + dt * x_bar, v_bar + dt * y_bar
        u, v, speed = tape[step, 0], tape[step, 1], tape[step, 2]
        drag, along = 1 - dt * 0.1 * speed, -dt * 0.1 / speed * (u_bar * u + v_bar * v)
        u_bar, v_bar = drag * u_bar + along * u, drag * v_bar + along * v
    target_bar = np.array([-pull * best_x, -pull * best_y])
    return (nearest - 0.01) ** 2, (np.array([u_bar, v_bar]), target_bar)


@native
def lennard_jones(positions, box):
    n, over_box = len(positions), 1 / box
    x, y, z = positions[:, 0].copy(), positions[:, 1].copy(), positions[:, 2].copy()
    x_bar, y_bar, z_bar = np.zeros(n), np.zeros(n), np.zeros(n)
    energy = 0.0
    for i in range(n):
        xi, yi, zi = x[i], y[i], z[i]
        sum_x = sum_y = sum_z = 0.0
        for j in range(i):
            dx, dy, dz = xi - x[j], yi - y[j], zi - z[j]
            dx -= box * np.rint(dx * over_box)
            dy -= box * np.rint(dy * over_box)
            dz -= box * np.rint(dz * over_box)
            r2 = dx * dx + dy * dy + dz * dz
            near = 1.0 if r2 < CUTOFF**2 else 0.0
            inverse2 = near / r2
            inverse6 = inverse2 * inverse2 * inverse2
            energy += 4 * inverse6 * (inverse6 - 1) - near * SHIFT
            slope = inverse2 * inverse6 * (24 - 48 * inverse6)
            sum_x, sum_y, sum_z = sum_x + slope * dx, sum_y + slope * dy, sum_z + slope * dz
            x_bar[j] -= slope * dx
            y_bar[j] -= slope * dy
            z_bar[j] -= slope * dz
        x_bar[i], y_bar[i], z_bar[i] = sum_x, sum_y, sum_z
    return energy, (np.stack((x_bar, y_bar, z_bar), axis=1),)


@native
def growth(x, y, r):
    return x * (r[0] - r[1] * y), y * (r[3] * x - r[2])


@native
def growth_back(x, y, r, p, q, r_bar):
    r_bar = r_bar[0] + p * x, r_bar[1] - p * x * y, r_bar[2] - q * y, r_bar[3] + q * x * y
    return p * (r[0] - r[1] * y) + q * r[3] * y, q * (r[3] * x - r[2]) - p * r[1] * x, r_bar


@native
def lotka_volterra(rates, start, observed):
    n, r = len(observed), (rates[0], rates[1], rates[2], rates[3])
    dt, tape = 10.0 / n, np.empty((n, 10))
    x, y, total = start[0], start[1], 0.0
    for step in range(n):
        t = tape[step]
        t[0], t[1] = x, y
        p1, q1 = growth(x, y, r)
        t[2], t[3] = x + dt / 2 * p1, y + dt / 2 * q1
        p2, q2 = growth(t[2], t[3], r)
        t[4], t[5] = x + dt / 2 * p2, y + dt / 2 * q2
        p3, q3 = growth(t[4], t[5], r)
        t[6], t[7] = x + dt * p3, y + dt * q3
        p4, q4 = growth(t[6], t[7], r)
        x, y = x + dt / 6 * (p1 + 2 * p2 + 2 * p3 + p4), y + dt / 6 * (q1 + 2 * q2 + 2 * q3 + q4)
        t[8], t[9] = x - observed[step, 0], y - observed[step, 1]
        total += t[8] ** 2 + t[9] ** 2
    p, q, r_bar = 0.0, 0.0, (0.0, 0.0, 0.0, 0.0)
    for step in range(n - 1, -1, -1):
        t = tape[step]
        p, q = p + t[8] / n, q + t[9] / n
        u, v = dt / 6 * p, dt / 6 * q
        p4, q4, r_bar = growth_back(t[6], t[7], r, u, v, r_bar)
        p3, q3, r_bar = growth_back(t[4], t[5], r, 2 * u + dt * p4, 2 * v + dt * q4, r_bar)
        p2, q2, r_bar = growth_back(t[2], t[3], r, 2 * u + dt / 2 * p3, 2 * v + dt / 2 * q3, r_bar)
        p1, q1, r_bar = growth_back(t[0], t[1], r, u + dt / 2 * p2, v + dt / 2 * q2, r_bar)
        p, q = p + p1 + p2 + p3 + p4, q + q1 + q2 + q3 + q4
    return total / (2 * n), (np.array(r_bar), np.array([p, q]))


@native
def soft_dtw(x, y):
    n, m = len(x), len(y)
    shares = np.empty((n, m, 3))
    above, row = np.full(m + 1, np.inf), np.full(m + 1, np.inf)
    above[0] = 0.0
    for i in range(n):
        row[0] = np.inf
        for j in range(m):
            low = min(above[j + 1], row[j], above[j])
            a = math.exp((low - above[j + 1]) / GAMMA)
            b, c = math.exp((low - row[j]) / GAMMA), math.exp((low - above[j]) / GAMMA)
            total = a + b + c
            shares[i, j, 0], shares[i, j, 1], shares[i, j, 2] = a / total, b / total, c / total
            row[j + 1] = (x[i] - y[j]) ** 2 + low - GAMMA * math.log(total)
        above, row = row, above
    value, x_bar, y_bar = above[m], np.zeros(n), np.zeros(m)
    row[:] = 0.0
    row[m] = 1.0
    for i in range(n - 1, -1, -1):
        above[:] = 0.0
        for j in range(m - 1, -1, -1):
            bar = row[j + 1]
            above[j + 1] += bar * shares[i, j, 0]
            row[j] += bar * shares[i, j, 1]
            above[j] += bar * shares[i, j, 2]
            x_bar[i] += 2 * bar * (x[i] - y[j])
            y_bar[j] -= 2 * bar * (x[i] - y[j])
        above, row = row, above
    return value, (x_bar, y_bar)


@native
def leap(past, now, courant, laplacian, n):
    """Overwrite `past` with the next field. Grids are flat, and `courant` is 0 on the border."""
    up, left, here, right, down = now, now[n - 1 :], now[n:], now[n + 1 :], now[2 * n :]
    past, courant = past[n:], courant[n:]
    for k in range(len(laplacian)):
        curve = up[k] + down[k] + left[k] + right[k] - 4 * here[k]
        laplacian[k] = curve
        past[k] = 2 * here[k] - past[k] + courant[k] * curve


@native
def leap_back(later, now, courant, laplacian, total, n):
    """Step courant * adjoint, which obeys the same equation, and correlate it with the tape."""
    up, left, here, right, down = now, now[n - 1 :], now[n:], now[n + 1 :], now[2 * n :]
    later, courant, total = later[n:], courant[n:], total[n:]
    for k in range(len(laplacian)):
        total[k] += here[k] * laplacian[k]
        curve = up[k] + down[k] + left[k] + right[k] - 4 * here[k]
        later[k] = 2 * here[k] - later[k] + courant[k] * curve


@native
def shoot(speed, wavelet, recorded, tape):
    n, steps = len(speed), len(wavelet)
    grid = np.zeros((n, n))
    grid[1:-1, 1:-1] = (0.5 * speed[1:-1, 1:-1]) ** 2
    courant, line, miss = grid.ravel(), 2 * n, np.empty((steps, n))
    past, now = np.zeros(n * n), np.zeros(n * n)
    for step in range(steps):
        leap(past, now, courant, tape[step], n)
        past[4 * n + n // 2] += wavelet[step]
        past, now = now, past
        for j in range(n):
            miss[step, j] = now[line + j] - recorded[step, j]
    later, now, total = np.zeros(n * n), np.zeros(n * n), np.zeros(n * n)
    for step in range(steps - 1, -1, -1):
        for j in range(n):
            now[line + j] += courant[line + j] * miss[step, j]
        leap_back(later, now, courant, tape[step], total, n)
        later, now = now, later
    return 0.5 * np.sum(miss**2), (2 * total.reshape(n, n) / speed,)


TAPES = {}


def wave(speed, wavelet, recorded):
    """The tape is kept from call to call, since fresh pages would cost more than the arithmetic."""
    shape = len(wavelet), len(speed) * (len(speed) - 2)
    if shape not in TAPES:
        TAPES[shape] = np.empty(shape)
    return shoot(speed, wavelet, recorded, TAPES[shape])
