"""Simulating and sweeping scenarios."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path as FilePath
from typing import Any

import numpy as np

from . import _core
from ._answer import Answer
from ._convert import (
    Columns,
    Path,
    Samples,
    check_count,
    check_threads,
    format_json,
    list_names,
    parse_columns,
)
from ._pilots import MAX_ANTENNAS

Scenario = Mapping[str, Any] | Path
Receiver = Callable[[Samples], Iterable[str | int | Answer | None]]


@dataclass(frozen=True)
class SweepResult:
    """The tables of `mimoscope sweep` as dicts of columns, and its report.

    Attributes:
        accuracy: A row for each point of the grid: its coordinates, `accuracy`, and the 95%
            interval `ci_low` to `ci_high`.
        confusion: A row for each point and pair of `actual` and `predicted` classes.
        tx_accuracy: As `accuracy`, for the antenna count of the likelihood classifier.
        tx_confusion: As `confusion`, for that count.
        report: A self-contained HTML page.
    """

    accuracy: Columns
    confusion: Columns
    tx_accuracy: Columns | None
    tx_confusion: Columns | None
    report: str = field(repr=False)


def simulate(scenario: Scenario, *, threads: int | None = None) -> tuple[Samples, Columns]:
    """Simulates the dataset that `mimoscope simulate` writes.

    Args:
        scenario: The path of a scenario file, or a dict with its keys.
        threads: The number of worker threads; by default one per core.

    Returns:
        The samples, `[frames, antennas, samples]`, and the labels as a dict of columns.
    """
    grid = open_grid(scenario)
    iq = np.empty(grid.shape, np.complex64)
    return iq, parse_columns(grid.simulate(iq.reshape(-1), check_threads(threads)))


def sweep(
    scenario: Scenario,
    receiver: Receiver | None = None,
    *,
    target: str = "modulation",
    modulations: str | Iterable[str] | None = None,
    model: Path | None = None,
    method: str | None = None,
    pfa: float | None = None,
    max_tx: int | None = None,
    known_noise: bool = False,
    threads: int | None = None,
) -> SweepResult:
    """Measures a receiver's accuracy over a scenario's grid, storing no samples.

    A `receiver` gets the frames that `simulate` gives for the same scenario, so train it on
    another `seed`. The options after `target` are those of `mimoscope sweep`, and select a built-in
    receiver.

    Args:
        scenario: The path of a scenario file, or a dict with its keys.
        receiver: Takes a batch `[frames, antennas, samples]`, and returns for each frame a name, an
            `Answer`, or `None` for no answer. It is called on this thread, with the batches in any
            order. By default the likelihood classifier is scored.
        target: `"tx-antennas"` if `receiver` returns antenna counts.
    """
    options = {
        "candidates": list_names(modulations),
        "method": method,
        "pfa": pfa,
        "max_tx": check_count(max_tx, "max_tx", MAX_ANTENNAS),
        "known_noise": bool(known_noise),
    }
    target = str(target).replace("_", "-")
    if receiver is None and target != "modulation":
        raise ValueError("`target` describes a `receiver`; `tx_accuracy` has the built-in count's")
    custom = None if receiver is None else wrap_receiver(receiver, target)
    with tempfile.TemporaryDirectory() as directory:
        grid = open_grid(scenario)
        grid.sweep(directory, format_json(options), model, custom, check_threads(threads))
        tables = {
            path.stem: parse_columns(path.read_text("utf-8"))
            for path in FilePath(directory).glob("*.csv")
        }
        report = FilePath(directory, "report.html").read_text("utf-8")
    counts = tables.get("tx_accuracy"), tables.get("tx_confusion")
    return SweepResult(tables["accuracy"], tables["confusion"], *counts, report)


def open_grid(scenario: Scenario) -> _core.Grid:
    if isinstance(scenario, str | os.PathLike):
        return _core.Grid.read(scenario)
    if not isinstance(scenario, Mapping):
        raise TypeError(f"`scenario` must be a dict or a path, got {type(scenario).__name__}")
    return _core.Grid(format_json(scenario))


def wrap_receiver(
    receiver: Receiver, target: str
) -> tuple[str, str, Callable[[Samples], list[str | None]]]:
    """Returns the receiver's name, its target, and a function that checks its results."""
    if not callable(receiver):
        raise TypeError(f"`receiver` must be a function, got {type(receiver).__name__}")
    is_count = target != "modulation"

    def convert_answer(answer: object) -> str | None:
        if isinstance(answer, Answer):
            answer = answer.tx_antennas if is_count else answer.modulation
        if answer is None or isinstance(answer, int | np.integer if is_count else str):
            return None if answer is None else str(answer)
        expected = "antenna counts" if is_count else "names of modulations"
        raise TypeError(f"`receiver` must return {expected}, got {answer!r}")

    def classify(frames: Samples) -> list[str | None]:
        answers = receiver(frames)
        if isinstance(answers, str) or not isinstance(answers, Iterable):
            raise TypeError(f"`receiver` must return an answer for each frame, got {answers!r}")
        names = [convert_answer(answer) for answer in answers]
        if len(names) != len(frames):
            raise ValueError(f"`receiver` returned {len(names)} answers for {len(frames)} frames")
        return names

    return getattr(receiver, "__name__", type(receiver).__name__), target, classify
