"""Conversions of arguments and results that several functions share."""

import csv
import io
import json
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Path = str | os.PathLike[str]
Samples = NDArray[np.complex64]
Columns = dict[str, NDArray[Any]]

MAX_THREADS = 1024


def check_samples(samples: ArrayLike, name: str) -> NDArray[Any]:
    """Returns `samples` as a non-empty numeric array of one to three axes."""
    array = np.asarray(samples)
    if array.dtype.kind not in "cfiu":
        raise TypeError(f"`{name}` must be complex or real numbers, got dtype {array.dtype}")
    if not 1 <= array.ndim <= 3 or array.size == 0:
        raise ValueError(
            f"`{name}` must have one to three axes, none empty, got shape {array.shape}"
        )
    return array


def require_complex64(array: NDArray[Any]) -> Samples:
    """Copies `array` only if it is not already aligned complex64 in C order."""
    with np.errstate(over="ignore"):
        return np.require(array, np.complex64, ["C", "A", "E"])


def convert_frames(frames: ArrayLike, name: str) -> Samples:
    """Returns a dataset as `[frames, antennas, samples]`; its first axis is always the frames."""
    array = check_samples(frames, name)
    if array.dtype.kind != "c" and array.ndim == 3 and 2 in array.shape[1:]:
        in_phase, quadrature = np.moveaxis(array, 2 if array.shape[2] == 2 else 1, 0)
        array = in_phase + np.complex64(1j) * quadrature
    frame_count = len(array) if array.ndim > 1 else 1
    return require_complex64(array).reshape(frame_count, -1, array.shape[-1])


def check_count(value: int | None, name: str, maximum: int) -> int | None:
    """Returns `value` if it is `None` or an integer from 1 to `maximum`."""
    if value is None:
        return None
    if not isinstance(value, int | np.integer) or not 1 <= value <= maximum:
        raise ValueError(f"`{name}` must be an integer from 1 to {maximum}, got {value!r}")
    return operator.index(value)


def check_threads(threads: int | None) -> int | None:
    """Returns a valid number of worker threads."""
    return check_count(threads, "threads", MAX_THREADS)


def list_names(names: str | Iterable[str] | None) -> list[str] | None:
    """Accepts names as the command does, between commas, or as a collection."""
    if names is None:
        return None
    return names.split(",") if isinstance(names, str) else [str(name) for name in names]


def format_json(table: Mapping[str, Any]) -> str:
    """Serialises options, which may hold NumPy values and ranges."""

    def convert_value(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, range):
            return list(value)
        raise TypeError(f"{type(value).__name__} is not a number, a name, a list or a dict")

    entries = []
    for key, value in table.items():
        try:
            entries.append(json.dumps({key: value}, default=convert_value, allow_nan=False)[1:-1])
        except (TypeError, ValueError) as error:
            raise type(error)(f"`{key}`: {error}") from None
    return "{" + ",".join(entries) + "}"


def parse_columns(text: str) -> Columns:
    """Parses a CSV table into columns of integers, floats or strings."""

    def parse_column(name: str, cells: list[str]) -> NDArray[Any]:
        for dtype in (np.float64,) if name.endswith("_db") else (np.int64, np.float64):
            try:
                return np.array(cells, dtype)
            except (ValueError, OverflowError):
                continue
        return np.array(cells)

    columns = zip(*csv.reader(io.StringIO(text)), strict=True)
    return {name: parse_column(name, cells) for name, *cells in columns}
