"""Antenna counts from 16 Hadamard pilots, batched in NumPy."""

from functools import reduce
from math import comb

import numpy as np
from numpy.typing import NDArray

from links import Samples

LENGTH, MAX_TX = 16, 4
CODEBOOK = reduce(np.kron, [np.array([[1.0, 1.0], [1.0, -1.0]])] * 4) / LENGTH**0.5
SPS, ROLLOFF, SPAN = 4, 0.3, 6
DELAYS = np.linspace(3, 4, 15)

SEQUENCES = CODEBOOK.T.astype(np.complex64)
SEQUENCE_TO_COUNT = np.eye(MAX_TX, dtype=np.float32).repeat(range(1, MAX_TX + 1), axis=0)
GAINS = np.logspace(0, 4, 9, dtype=np.float32)[:, None, None]
NOISE_SCALES = np.geomspace(0.6, 1.6, 7, dtype=np.float32)[:, None]


def compute_energies(frames: Samples, templates: Samples) -> NDArray[np.float32]:
    """Each frame's energy in each column of `templates`, summed over the antennas."""
    sums = frames.reshape(-1, frames.shape[-1]) @ templates
    parts = sums.view(np.float32).reshape(*frames.shape[:2], -1)
    squares = np.einsum("fak,fak->fk", parts, parts)
    return np.asarray(squares[:, 0::2] + squares[:, 1::2])


def estimate_ml_count(frames: Samples) -> NDArray[np.intp]:
    """Eq. 12, where each count has sequences of its own."""
    return np.asarray(
        1
        + (
            compute_energies(frames, SEQUENCES[:, : len(SEQUENCE_TO_COUNT)]) @ SEQUENCE_TO_COUNT
        ).argmax(1)
    )


def estimate_bayes_count(frames: Samples) -> NDArray[np.intp]:
    """The most probable count, over a grid of gains and noise levels and over all assignments."""
    antennas = frames.shape[1]
    ranked = np.sort(compute_energies(frames, SEQUENCES), 1).T[::-1].copy()
    noise = ranked[MAX_TX:].mean(0) / antennas * NOISE_SCALES
    slope = GAINS / (1 + GAINS) / noise
    # Elementary symmetric polynomials, each over its largest term so that nothing overflows.
    sums = [np.ones_like(slope)] + [np.zeros_like(slope)] * MAX_TX
    for k, energy in enumerate(ranked):
        for n in range(min(k + 1, MAX_TX), 0, -1):
            sums[n] = sums[n] + sums[n - 1] * np.exp(slope * (energy - ranked[n - 1]))
    log_likelihood = -antennas * LENGTH * np.log(noise) - ranked.sum(0) / noise
    evidence = []
    for n in range(1, MAX_TX + 1):
        log_likelihood = log_likelihood + slope * ranked[n - 1] - antennas * np.log1p(GAINS)
        peak = log_likelihood.max((0, 1))
        total = (sums[n] * np.exp(log_likelihood - peak)).sum((0, 1))
        evidence.append(peak + np.log(total / comb(LENGTH, n)))
    return np.asarray(1 + np.argmax(evidence, 0))


def build_delay_templates(samples: int) -> Samples:
    """The waveforms of the first two sequences at each delay, one per column."""
    t = np.arange(samples)[:, None, None] / SPS - DELAYS[:, None] - np.arange(LENGTH)
    pulse = (1 - ROLLOFF) * np.sinc((1 - ROLLOFF) * t)
    for quarter in (0.25, -0.25):
        pulse += ROLLOFF * np.sinc(ROLLOFF * t + quarter) * np.cos(np.pi * (t + quarter))
    waveforms = pulse * (abs(t) < SPAN / 2) / SPS**0.5 @ CODEBOOK[:2].T
    return np.asarray(waveforms.reshape(samples, -1), np.complex64)


def compute_glrt(frames: Samples, templates: Samples) -> NDArray[np.float32]:
    """Eq. 14 for two antennas against one, each at its own best delay."""
    energy = compute_energies(frames, templates)
    return np.asarray((energy[:, 0::2] + energy[:, 1::2]).max(1) - energy[:, 0::2].max(1))
