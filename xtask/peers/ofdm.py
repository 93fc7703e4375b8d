"""What the Wi-Fi, LTE and NR peers share: decoding, classification and the benchmark's check."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timing import Result, measure_min_time

Array = NDArray[Any]
Answer = tuple[str, int | None, int, str]
"""The standard, the cell identity, the antenna count and the modulation."""

AXIS_LEVELS = {"QPSK": 2, "16QAM": 4, "64QAM": 8, "256QAM": 16}
MAX_ELEMENT_COST = 12.0
"""In nats, so that an outlier cannot decide a likelihood."""


def measure_receiver(receive: Callable[[Array], list[Answer]]) -> Result:
    """Times `receive` on `capture.npy`. The check is the fraction of `expected.json` it matches."""
    seconds, answers = measure_min_time(lambda: receive(np.atleast_2d(np.load("capture.npy"))))
    expected = [tuple(answer) for answer in json.loads(Path("expected.json").read_text())]
    matches = sum(a == b for a, b in zip(answers, expected, strict=False))
    return seconds, matches / max(len(answers), len(expected))


class ViterbiDecoder:
    """For codes of constraint length 7, vectorised over the states and over a batch."""

    def __init__(self, generators: Sequence[int]) -> None:
        states = np.arange(64)
        self.predecessors = (2 * states % 64)[:, None] + np.arange(2)
        registers = (states // 32 * 64)[:, None] + self.predecessors
        parities = np.bitwise_count(registers[..., None] & np.array(generators)) % 2
        self.signs = (2.0 * parities - 1).reshape(128, -1).T.astype(np.float32)

    def decode(self, soft_bits: Array, *, starts_at_zero: bool) -> Array:
        """`soft_bits` is indexed by codeword, step and code bit, and is positive for a 1."""
        branches = (soft_bits @ self.signs).reshape(*soft_bits.shape[:2], 64, 2)
        metrics = np.zeros((len(soft_bits), 64))
        metrics[:, 1:] = -1e30 if starts_at_zero else 0
        decisions = []
        for branch in branches.swapaxes(0, 1):
            sums = metrics[:, self.predecessors] + branch
            decisions.append(sums[..., 1] > sums[..., 0])
            metrics = np.maximum(sums[..., 0], sums[..., 1])
        bits = np.empty(soft_bits.shape[:2], np.uint8)
        for row, state in enumerate(metrics.argmax(1).tolist()):
            for step in reversed(range(len(decisions))):
                bits[row, step] = state // 32
                state = 2 * state % 64 + int(decisions[step][row, state])
        return bits


def compute_crc(bits: Array, polynomial: int, width: int, register: int = 0) -> int:
    for bit in bits.tolist():
        feedback = (register >> (width - 1)) ^ bit
        register = ((register << 1) & ((1 << width) - 1)) ^ (polynomial * feedback)
    return register


def pack_bits(bits: Array) -> int:
    """The integer whose most significant bit is first."""
    return int(bits @ (1 << np.arange(len(bits))[::-1]))


def compute_log_likelihood(symbols: Array, variances: Array, modulation: str) -> Array:
    """The max-log likelihood of unit-power `symbols`, as a mean over the last axis."""
    if modulation == "BPSK":
        distances, point_count = (abs(symbols.real) - 1) ** 2 + symbols.imag**2, 2
    else:
        levels = AXIS_LEVELS[modulation]
        scale = (2 * (levels**2 - 1) / 3) ** 0.5
        axes = np.stack([symbols.real, symbols.imag]) * scale
        nearest = np.clip(2 * np.floor(axes / 2) + 1, 1 - levels, levels - 1)
        distances, point_count = ((axes - nearest) ** 2).sum(0) / scale**2, levels**2
    costs = np.minimum(distances / variances, MAX_ELEMENT_COST)
    return np.asarray(-costs.mean(-1) - np.log(point_count))


def classify_allocations(symbols: Array, variances: Array) -> str:
    """The most frequent modulation of the rows of `symbols`."""
    scores = [compute_log_likelihood(symbols, variances, name) for name in AXIS_LEVELS]
    return list(AXIS_LEVELS)[int(np.bincount(np.argmax(scores, 0).ravel()).argmax())]


def compute_zero_forcing(channel: Array) -> tuple[Array, Array]:
    """The weights and the noise gains for `channel[subcarrier, antenna, layer]`."""
    adjoint = channel.conj().swapaxes(1, 2)
    inverse = np.linalg.inv(adjoint @ channel)
    return inverse @ adjoint, np.einsum("kll->kl", inverse).real
