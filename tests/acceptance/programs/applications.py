"""Small whole programs from different fields, written with no thought of differentiation."""

import math
from dataclasses import dataclass

import numpy as np

from acceptance.cases import case

# Optics: an antireflection coating, by transfer matrices.


def reflectance(indices, thicknesses, wavelength, angle, polarisation):
    n = np.concatenate(([1.0], indices, [1.52]))
    cosines = np.sqrt(1 - (math.sin(angle) / n) ** 2 + 0j)
    admittance = n * cosines if polarisation == "s" else n / cosines
    total = np.eye(2, dtype=complex)
    for j, d in enumerate(thicknesses, start=1):
        phase = 2 * np.pi * n[j] * d * cosines[j] / wavelength
        layer = np.array(
            [
                [np.cos(phase), -1j * np.sin(phase) / admittance[j]],
                [-1j * admittance[j] * np.sin(phase), np.cos(phase)],
            ]
        )
        total = total @ layer
    b, c = total @ np.array([1, admittance[-1]])
    return abs((admittance[0] * b - c) / (admittance[0] * b + c)) ** 2


@case(
    lambda r: (r.uniform(1.3, 2.3, 3) + 0.02j, r.uniform(0.05, 0.15, 3), r.uniform(0.1, 0.6)),
    wrt=(0, 1, 2),
)
def thin_film_coating(indices, thicknesses, angle):
    spectrum = [
        reflectance(indices, thicknesses, wavelength, angle, polarisation)
        for wavelength in np.linspace(0.45, 0.65, 3)
        for polarisation in "sp"
    ]
    return np.mean(spectrum)


# Finance: an Asian call under stochastic volatility, by Monte Carlo. The gradient is its Greeks.


@dataclass(frozen=True)
class Market:
    spot: float
    rate: float
    variance: float
    reversion: float
    vol_of_vol: float
    correlation: float


def market(r):
    return (
        Market(r.uniform(0.95, 1.1), 0.03, r.uniform(0.03, 0.06), 1.5, r.uniform(0.3, 0.6), -0.6),
        1.0,
        0.5,
    )


@case(market, wrt=(0, 1, 2))
def asian_option_by_monte_carlo(m, strike, maturity, paths=16, steps=6):
    rng = np.random.default_rng(7)
    dt = maturity / steps
    prices = np.empty((steps + 1, paths))
    prices[0] = m.spot
    variance = np.full(paths, m.variance)
    for t in range(steps):
        z1, z2 = rng.standard_normal((2, paths))
        z2 = m.correlation * z1 + math.sqrt(1 - m.correlation**2) * z2
        shock = np.sqrt(variance * dt)
        prices[t + 1] = prices[t] * np.exp((m.rate - variance / 2) * dt + shock * z1)
        variance += m.reversion * (0.04 - variance) * dt + m.vol_of_vol * shock * z2
        variance[variance < 1e-4] = 1e-4
    payoff = np.maximum(prices[1:].mean(axis=0) - strike, 0.0)
    return math.exp(-m.rate * maturity) * payoff.mean()


# Structures: the compliance of a plane truss, by finite elements.

BARS = [(0, 1), (1, 2), (0, 3), (1, 3), (1, 4), (2, 4), (3, 4)]
JOINTS = np.array([[0.0, 0], [2, 0], [4, 0], [1, 1.5], [3, 1.5]])


@case(lambda r: (r.uniform(1, 2, 7), JOINTS + 0.1 * r.normal(size=(5, 2))), wrt=(0, 1))
def truss_compliance(areas, joints):
    size = 2 * len(joints)
    stiffness, mass = np.zeros((size, size)), 0.0
    for area, (a, b) in zip(areas, BARS):
        dx, dy = joints[b] - joints[a]
        length = math.hypot(dx, dy)
        direction = np.array([-dx, -dy, dx, dy]) / length
        dofs = [2 * a, 2 * a + 1, 2 * b, 2 * b + 1]
        stiffness[np.ix_(dofs, dofs)] += 200 * area / length * np.outer(direction, direction)
        mass += area * length
    load = np.zeros(size)
    load[3] = -10
    free = np.setdiff1d(np.arange(size), [0, 1, 5])
    displacement = np.zeros(size)
    displacement[free] = np.linalg.solve(stiffness[free][:, free], load[free])
    return load @ displacement + 0.01 * mass


# Robotics: the reach and dexterity of an arm, from its Denavit-Hartenberg table.


class Link:
    def __init__(self, length, twist, offset, sliding=False):
        self.length, self.twist, self.offset, self.sliding = length, twist, offset, sliding

    def transform(self, q):
        angle, offset = (0.0, self.offset + q) if self.sliding else (q, self.offset)
        c, s, ct, st = math.cos(angle), math.sin(angle), math.cos(self.twist), math.sin(self.twist)
        t = np.identity(4)
        t[:3, :3] = [[c, -s * ct, s * st], [s, c * ct, -c * st], [0, st, ct]]
        t[:3, 3] = self.length * c, self.length * s, offset
        return t


def arm(r):
    return (
        r.normal(size=4),
        [Link(*r.uniform(0.3, 1.2, 3), sliding=k == 2) for k in range(4)],
        r.normal(size=3),
    )


@case(arm, wrt=(0, 1))
def robot_arm_reach_and_dexterity(q, links, target):
    frames = [np.eye(4)]
    for link, joint in zip(links, q):
        frames.append(frames[-1].dot(link.transform(joint)))
    tip = frames[-1][:3, 3]
    jacobian = np.zeros((3, len(links)))
    for k, link in enumerate(links):
        axis, origin = frames[k][:3, 2], frames[k][:3, 3]
        jacobian[:, k] = axis if link.sliding else np.cross(axis, tip - origin)
    return np.linalg.norm(tip - target) - 0.1 * np.sqrt(np.linalg.det(jacobian @ jacobian.T))


# Ecology: predators and prey fitted to counts, through an integrator that chooses its own steps.


def integrate(f, y, t, end, args, tolerance=1e-2):
    h = 0.1
    while t < end:
        last = t + h >= end
        if last:
            h = end - t
        k1 = f(y, *args)
        k2 = f(y + h / 2 * k1, *args)
        k3 = f(y + 3 * h / 4 * k2, *args)
        proposal = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
        error = h * np.max(np.abs(-5 * k1 / 72 + k2 / 12 + k3 / 9 - f(proposal, *args) / 8))
        if error <= tolerance:
            t, y = end if last else t + h, proposal
        h *= min(3.0, max(0.2, 0.9 * (tolerance / error) ** (1 / 3)))
    return y


def predation(y, birth, eaten, fed, death):
    prey, predators = y
    return np.array(
        [birth * prey - eaten * prey * predators, fed * prey * predators - death * predators]
    )


@case(
    lambda r: (r.uniform(0.7, 1.5, 4), r.uniform(1.5, 2.5, 2), r.uniform(0.5, 2, (3, 2))),
    wrt=(0, 1),
)
def adaptive_step_ode_fit(rates, start, counts):
    y, misfit = start, 0.0
    for day, seen in enumerate(counts):
        y = integrate(predation, y, day, day + 1, args=tuple(rates))
        misfit += np.sum(np.log(y / seen) ** 2)
    return misfit


# Electronics: the operating point of a diode network, by damped Newton steps inside the loss.


def operating_point(conductance, saturation, supply):
    g1, g2, g3 = conductance
    linear = np.array([[g1 + g2, -g2], [-g2, g2 + g3]])
    v = np.zeros(2)
    for _ in range(60):
        diode = saturation * np.exp(v / 0.1)
        residual = linear @ v + diode - saturation
        residual[0] -= g1 * supply
        step = np.linalg.solve(linear + np.diag(diode / 0.1), -residual)
        largest = np.abs(step).max()
        if largest > 0.2:
            step *= 0.2 / largest
        v += step
        if largest < 1e-12:
            return v
    raise RuntimeError(f"no convergence at {supply} V")


@case(lambda r: (r.uniform(0.5, 2, 3), r.uniform(-7, -5, 2)), wrt=(0, 1))
def newton_solve_inside_the_loss(conductance, log_saturation):
    wanted = {1.0: 0.2, 3.0: 0.4}
    loss = 0.0
    for supply, output in wanted.items():
        loss += (operating_point(conductance, np.exp(log_saturation), supply)[1] - output) ** 2
    return loss


# Quantum control: how near a sequence of pulses on two coupled qubits comes to a CNOT gate.

IDENTITY = np.eye(2)
PAULI = {"x": np.array([[0, 1], [1, 0]]), "y": np.array([[0, -1j], [1j, 0]]), "z": np.diag([1, -1])}
CNOT = np.eye(4)[[0, 1, 3, 2]]


def propagator(hamiltonian, dt):
    energies, states = np.linalg.eigh(hamiltonian)
    return states @ np.diag(np.exp(-1j * dt * energies)) @ states.conj().T


@case(lambda r: (r.normal(size=(3, 2)) + 1j * r.normal(size=(3, 2)), r.uniform(0.5, 1)), wrt=(0, 1))
def quantum_gate_infidelity(pulses, coupling):
    gate = np.eye(4, dtype=np.complex128)
    for amplitudes in pulses:
        hamiltonian = coupling * np.kron(PAULI["z"], PAULI["z"]).astype(complex)
        for qubit, amplitude in enumerate(amplitudes):
            drive = amplitude.real * PAULI["x"] + amplitude.imag * PAULI["y"]
            hamiltonian += np.kron(drive, IDENTITY) if qubit == 0 else np.kron(IDENTITY, drive)
        gate = propagator(hamiltonian, 0.4) @ gate
    return (
        1 - abs(np.vdot(CNOT, gate)) ** 2 / 16 + 1e-3 * np.sum(np.abs(np.diff(pulses, axis=0)) ** 2)
    )


# Statistics: the marginal likelihood of a Gaussian process. Distances on the diagonal are zero,
# where the square root has an infinite slope, and yet the likelihood is smooth.


def matern(x, lengths, amplitude):
    scaled = x / lengths
    r = np.sqrt(3 * ((scaled[:, None, :] - scaled[None, :, :]) ** 2).sum(-1))
    return amplitude**2 * (1 + r) * np.exp(-r)


@case(lambda r: (0.3 * r.normal(size=4), r.normal(size=(6, 2)), r.normal(size=6)))
def gaussian_process_marginal_likelihood(log_theta, x, y):
    theta = np.exp(log_theta)
    covariance = matern(x, theta[:2], theta[2])
    covariance[np.diag_indices_from(covariance)] += theta[3] ** 2
    root = np.linalg.cholesky(covariance)
    white = np.linalg.solve(root, y - y.mean())
    return 0.5 * white @ white + np.log(np.diag(root)).sum() + len(y) / 2 * np.log(2 * np.pi)


# Chemistry: Lennard-Jones atoms in a periodic box, by velocity Verlet.


def pair_forces(positions, box, epsilon, sigma):
    forces, energy = np.zeros_like(positions), 0.0
    for i in range(len(positions)):
        for j in range(i):
            d = positions[i] - positions[j]
            d -= box * np.round(d / box)
            r2 = d @ d
            if r2 > 1.5**2:
                continue
            s6 = (sigma**2 / r2) ** 3
            energy += 4 * epsilon * s6 * (s6 - 1)
            push = 24 * epsilon * s6 * (2 * s6 - 1) / r2 * d
            forces[i] += push
            forces[j] -= push
    return forces, energy


def atoms(r):
    return (
        np.array([[0, 0], [1.2, 0], [0, 1.2], [2.2, 1.2]]) + 0.04 * r.normal(size=(4, 2)),
        1.0,
        1.0,
        3.4,
    )


@case(atoms, wrt=(0, 1, 2, 3))
def molecular_dynamics_in_a_periodic_box(start, epsilon, sigma, box):
    positions, velocities, dt = start.copy(), np.zeros(start.shape), 0.02
    forces, _ = pair_forces(positions, box, epsilon, sigma)
    for _ in range(5):
        velocities += dt / 2 * forces
        positions += dt * velocities
        positions %= box
        forces, energy = pair_forces(positions, box, epsilon, sigma)
        velocities += dt / 2 * forces
    return energy + 2 * np.sum(velocities**2)


# Tracking: the likelihood of a Kalman filter, over readings with gaps.


class KalmanFilter:
    def __init__(self, drag, process, sensor):
        self.transition = np.array([[1, 0.5], [0, 1 - drag]])
        self.process = process * np.array([[0.04, 0.12], [0.12, 0.5]])
        self.sensor = sensor
        self.mean, self.covariance = np.zeros(2), np.eye(2)
        self.log_likelihood = 0

    def predict(self):
        self.mean = self.transition @ self.mean
        self.covariance = self.transition @ self.covariance @ self.transition.T + self.process

    def update(self, reading):
        surprise, spread = reading - self.mean[0], self.covariance[0, 0] + self.sensor
        gain = self.covariance[:, 0] / spread
        self.mean += gain * surprise
        self.covariance -= np.outer(gain, self.covariance[0])
        self.log_likelihood -= 0.5 * (math.log(2 * math.pi * spread) + surprise**2 / spread)


@case(
    lambda r: (
        r.uniform(0.1, 0.6, 3),
        np.where(r.random(8) < 0.25, np.nan, r.normal(size=8).cumsum()),
    )
)
def kalman_filter_likelihood_with_gaps(theta, readings):
    tracker = KalmanFilter(*theta)
    for reading in readings:
        tracker.predict()
        if not np.isnan(reading):
            tracker.update(reading)
    return -tracker.log_likelihood


# Seismology: the misfit of a simulated wave at the receivers, as in full-waveform inversion.


@case(lambda r: (r.uniform(1, 1.5, (6, 7)), 0.01 * r.normal(size=(10, 3))))
def acoustic_waveform_misfit(speed, recorded):
    dt = 0.4
    courant = (speed[1:-1, 1:-1] * dt) ** 2
    u = np.zeros((3, *speed.shape))
    traces = np.zeros_like(recorded)
    for step in range(len(recorded)):
        before, now, after = u[(step - 1) % 3], u[step % 3], u[(step + 1) % 3]
        laplacian = (
            now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * now[1:-1, 1:-1]
        )
        after[1:-1, 1:-1] = 2 * now[1:-1, 1:-1] - before[1:-1, 1:-1] + courant * laplacian
        arg = (step * dt - 1) ** 2
        after[3, 3] += (1 - 2 * arg) * math.exp(-arg)
        after[0] = after[1]
        traces[step] = after[1, 1::2]
    return 0.5 * np.sum((traces - recorded) ** 2)
