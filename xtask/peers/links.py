"""The relay link as its equivalent channel and a Kronecker link, batched in single precision."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]

ANTENNAS, RELAYS, SYMBOLS = 4, 3, 512
CORRELATION, CSI_ERROR_VAR, RELAY_NOISE_VAR = 0.5, 0.1, 0.01
MODULATIONS = ("BPSK", "QPSK", "8PSK", "16QAM", "64QAM")
EYE = np.eye(ANTENNAS, dtype=np.complex64)


def build_constellation(name: str) -> Samples:
    if name in ("BPSK", "8PSK"):
        order = 2 if name == "BPSK" else 8
        points = np.exp(2j * np.pi * np.arange(order) / order)
    else:
        side = {"QPSK": 2, "16QAM": 4, "64QAM": 8}[name]
        levels = np.arange(1 - side, side, 2)
        points = np.add.outer(levels, 1j * levels).ravel()
    return np.asarray(points / np.sqrt(np.mean(abs(points) ** 2)), np.complex64)


def compute_correlation_root() -> Samples:
    index = np.arange(ANTENNAS)
    values, vectors = np.linalg.eigh(CORRELATION ** abs(index[:, None] - index))
    return np.asarray(vectors * np.sqrt(values) @ vectors.T, np.complex64)


ROOT = compute_correlation_root()


def adjoint(matrices: Samples) -> Samples:
    return matrices.conj().swapaxes(-1, -2)


def compute_energy(matrices: Samples) -> NDArray[np.float32]:
    return np.asarray((matrices.real**2 + matrices.imag**2).sum((-1, -2), keepdims=True))


class Simulator:
    def __init__(self, snr_db: float) -> None:
        self.random = np.random.Generator(np.random.SFC64(1))
        self.noise_var = float(10 ** (-snr_db / 10))

    def draw_normal(self, *shape: int) -> Samples:
        """Complex Gaussians of variance 2: callers fold the scale into a small matrix."""
        return self.random.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    def draw_fading(self, *batch: int) -> Samples:
        return np.asarray(0.5**0.5 * ROOT @ self.draw_normal(*batch, ANTENNAS, ANTENNAS) @ ROOT)

    def draw_symbols(self, points: Samples, frames: int) -> Samples:
        shape = (frames, ANTENNAS, SYMBOLS)
        return points.take(self.random.integers(len(points), size=shape, dtype=np.uint8))

    def build_precoder(self, channel: Samples) -> Samples:
        """Regularised zero forcing on an imperfect estimate."""
        estimate = channel + (CSI_ERROR_VAR / 2) ** 0.5 * self.draw_normal(*channel.shape)
        gram = estimate @ adjoint(estimate) + ANTENNAS * self.noise_var * EYE
        return adjoint(np.asarray(np.linalg.solve(gram, estimate), np.complex64))

    def simulate_relay(self, points: Samples, frames: int) -> Samples:
        direct, up, down = (self.draw_fading(frames, count) for count in (1, RELAYS, RELAYS))
        source = self.build_precoder(direct)
        source /= np.sqrt(compute_energy(source))
        relay_channel = up @ source
        beamformer = self.build_precoder(down) @ np.asarray(
            np.linalg.inv(relay_channel), np.complex64
        )
        power = compute_energy(beamformer @ relay_channel) + RELAY_NOISE_VAR * compute_energy(
            beamformer
        )
        forward = down @ beamformer / np.sqrt(power)
        channel = (direct @ source)[:, 0] + (forward @ relay_channel).sum(1)
        covariance = RELAY_NOISE_VAR * (forward @ adjoint(forward)).sum(1)
        covariance += 2 * self.noise_var * EYE
        received = channel @ self.draw_symbols(points, frames)
        received += np.linalg.cholesky(covariance / 2) @ self.draw_normal(frames, ANTENNAS, SYMBOLS)
        return np.asarray(received)

    def simulate_kronecker(self, points: Samples, frames: int) -> Samples:
        received = self.draw_normal(frames, ANTENNAS, SYMBOLS)
        received *= (self.noise_var / 2) ** 0.5
        received += self.draw_fading(frames) / ANTENNAS**0.5 @ self.draw_symbols(points, frames)
        return received
