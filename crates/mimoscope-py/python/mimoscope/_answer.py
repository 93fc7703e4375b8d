"""The result of an identification."""

import copy
import json
from typing import Any

import numpy as np

from ._convert import Samples


class Answer:
    """What was found in one frame, or about one signal of a capture.

    Each field of `mimoscope identify --json` is an attribute, and is `None` where it does not
    apply. Rates and frequencies are in Hz, or per sample when `sample_rate` is `None`.
    """

    file: str | None
    frame: int | None
    frames: list[int] | None
    start: int
    length: int
    verdict: str
    reason: str | None
    reason_code: str | None
    warnings: list[str]
    waveform: str | None
    standard: str | None
    cell_id: int | None
    modulation: str | None
    confidence: float | None
    probabilities: dict[str, float] | None
    modulation_fractions: dict[str, float] | None
    tx_antennas: int | None
    tx_probabilities: list[float] | None
    tx_at_least: bool | None
    space_time_code: str | None
    impairments: dict[str, Any] | None
    streams: list[dict[str, Any]] | None
    snr_db: float | None
    power_db: float | None
    sample_rate: float | None
    symbol_rate: float | None
    carrier_offset: float | None
    bandwidth: float | None
    frequency_deviation: float | None
    ofdm: dict[str, float] | None
    frequency: float | None
    delay_symbols: float | None
    bursts: list[dict[str, int]] | None

    def __init__(self, fields: str, streams: list[Samples]) -> None:
        vars(self).update(json.loads(fields), _streams=streams)

    @property
    def symbols(self) -> Samples:
        """The recovered symbols, `[streams, symbols]`; a shorter stream is padded with zeros."""
        streams: list[Samples] = vars(self)["_streams"]
        symbols = np.zeros((len(streams), max(map(len, streams), default=0)), np.complex64)
        for row, stream in zip(symbols, streams, strict=True):
            row[: len(stream)] = stream
        return symbols

    def to_dict(self) -> dict[str, Any]:
        """Returns the object that `mimoscope identify --json` prints."""
        return {key: copy.deepcopy(value) for key, value in vars(self).items() if key != "_streams"}

    def __repr__(self) -> str:
        keys = ("verdict", "standard", "modulation", "confidence", "tx_antennas", "reason_code")
        fields = ((key, getattr(self, key)) for key in keys)
        return f"Answer({', '.join(f'{k}={v!r}' for k, v in fields if v is not None)})"
