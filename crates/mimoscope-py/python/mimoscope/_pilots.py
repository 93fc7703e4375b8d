"""Counting transmit antennas from pilots."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._convert import Samples, check_count, check_samples, check_threads, require_complex64

MAX_ANTENNAS = 1024


class PilotDetector:
    """Counts transmit antennas in frames that start with pilots.

    Its methods take complex `[frames, antennas, samples]`, or `[antennas, samples]` for one frame.
    To search a capture for pilots, use `identify(samples, pilots=...)`.

    Args:
        pilots: `"hadamard:L"`, `"dft:L"`, or an array `[sequences, L]`.
        method: `"bayes"`, `"glrt"`, `"glrt-gaussian"`, `"ml"`, `"mdl"`, `"correlation"`,
            `"correlation-no-delay"` or `"hml"`.
        assignment: Which sequences the antennas use: `"any"`, `"first"` or `"separate"`.
        max_tx: The maximum count; by default the number of sequences, at most 8.
        noise_var: The noise variance per complex sample, if known.
        pfa: For the GLRTs, the probability of counting too many.
        sps: Samples per symbol.
        rolloff: The roll-off of the pulse, where `sps` is above 1.
        delays: The range, in symbols, in which the centre of the first pulse then lies.
        threads: The number of worker threads; by default one per core.
    """

    def __init__(
        self,
        pilots: str | ArrayLike,
        *,
        method: str = "bayes",
        assignment: str = "any",
        max_tx: int | None = None,
        noise_var: float | None = None,
        pfa: float = 0.01,
        sps: float = 1,
        rolloff: float = 0.35,
        delays: tuple[float, float] = (0, 1),
        threads: int | None = None,
    ) -> None:
        book = pilots if isinstance(pilots, str) else view_frames(pilots, "pilots")
        if not isinstance(book, str) and len(book) > 1:
            raise ValueError(f"`pilots` must be [sequences, L], got shape {book.shape}")
        waveform = None if sps == 1 else (sps, rolloff, *delays)
        max_tx = check_count(max_tx, "max_tx", MAX_ANTENNAS)
        settings = (method, noise_var, pfa)
        self._detector = _core.Detector(book, assignment, max_tx, settings, waveform)
        self._threads = check_threads(threads)

    def count(self, frames: ArrayLike) -> NDArray[np.int64]:
        """Returns each frame's count, or -1 where it cannot be told without `noise_var`."""
        return self._detector.count(view_frames(frames, "frames"), self._threads)

    def compute_probabilities(self, frames: ArrayLike) -> NDArray[np.float64]:
        """Returns the posterior `[frames, counts from 0]`; only `"bayes"` has columns."""
        samples = view_frames(frames, "frames")
        values = self._detector.compute_probabilities(samples, self._threads)
        return values.reshape(len(samples), len(values) // len(samples))

    def compute_mimo_statistic(self, frames: ArrayLike) -> NDArray[np.float64]:
        """Returns each frame's statistic for several antennas against one, as for an ROC curve."""
        return self._detector.compute_mimo_statistic(view_frames(frames, "frames"), self._threads)


def view_frames(frames: ArrayLike, name: str) -> Samples:
    array = check_samples(frames, name)
    return require_complex64(array).reshape((1,) * (3 - array.ndim) + array.shape)
