"""Features of frames, for learners."""

import functools
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._convert import check_threads, convert_frames, list_names


def extract_features(
    iq: ArrayLike,
    features: str = "joint",
    *,
    modulations: str | Iterable[str] | None = None,
    sps: float | None = None,
    scale_dependent: bool = False,
    phase_dependent: bool = False,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """Computes a table of features, whose columns `list_feature_names` names.

    Args:
        iq: Complex `[frames, antennas, samples]` or `[frames, samples]`, or real
            `[frames, 2, samples]` as in RadioML.
        features: `"joint"` gives a row for each frame; `"paper"` and `"power"` give one for each
            antenna of each frame.
        modulations: The candidates whose likelihoods are among the `joint` features; by default
            the relay paper's five.
        sps: Samples per symbol. By default the samples are symbols, and clearly oversampled ones
            are an error.
        scale_dependent: Whether the features change with the amplitude.
        phase_dependent: Whether they change with a phase that is common to all antennas.
        threads: The number of worker threads; by default one per core.
    """
    if sps is not None and not (isinstance(sps, int | float | np.number) and 1 <= sps < np.inf):
        raise ValueError(f"`sps` must be a finite number of at least 1, got {sps!r}")
    extractor = select_extractor(features, modulations, scale_dependent, phase_dependent)
    values = extractor.extract(convert_frames(iq, "iq"), sps, check_threads(threads))
    return values.reshape(-1, len(extractor.names))


def list_feature_names(
    features: str = "joint",
    *,
    modulations: str | Iterable[str] | None = None,
    scale_dependent: bool = False,
    phase_dependent: bool = False,
) -> list[str]:
    """Returns the names of the columns that `extract_features` gives for the same options."""
    return select_extractor(features, modulations, scale_dependent, phase_dependent).names


def select_extractor(
    features: str, modulations: str | Iterable[str] | None, scale: bool, phase: bool
) -> _core.Extractor:
    names = list_names(modulations)
    return prepare_extractor(str(features), None if names is None else tuple(names), scale, phase)


@functools.lru_cache(maxsize=16)
def prepare_extractor(
    features: str, modulations: tuple[str, ...] | None, scale: bool, phase: bool
) -> _core.Extractor:
    return _core.Extractor(features, modulations, bool(scale), bool(phase))
