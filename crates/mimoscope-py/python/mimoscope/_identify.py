"""`identify`: the command's options as keywords."""

import functools
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path as FilePath
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._answer import Answer
from ._convert import Path, check_samples, check_threads, list_names, require_complex64


class IdentifyOptions(TypedDict, total=False):
    """The options of `mimoscope identify`, with `_` for `-`. `None` is the default.

    `constellation` is a file, a list of files, or a dict from names to points. `pilots` is
    `"hadamard:L"`, `"dft:L"`, a file or an array `[sequences, L]`. `band` is `(low, high)`.
    """

    sps: float | None
    rolloff: float | None
    modulations: str | Iterable[str] | None
    constellation: Path | Sequence[Path] | Mapping[str, ArrayLike] | None
    model: Path | None
    pilots: Path | ArrayLike | None
    assignment: str | None
    max_tx: int | None
    noise_var: float | None
    method: str | None
    pfa: float | None
    format: str | None
    sample_rate: float | None
    frequency: float | None
    channels: int | None
    variable: str | None
    antennas: bool
    pool: bool
    start: int | None
    length: int | None
    band: tuple[float, float] | str | None
    report: Path | None
    annotate: Path | None
    symbols_out: Path | None
    force: bool


FLAGS = {"antennas", "pool", "force"}
# With only these options, the samples of a complex array are used where they lie.
IN_MEMORY_OPTIONS = {
    *("sps", "rolloff", "modulations", "constellation", "model", "sample_rate", "frequency"),
    *("pilots", "assignment", "max_tx", "noise_var", "method", "pfa"),
}
ARRAY_NAME = "samples.npy"


def identify(
    samples: ArrayLike | Path | Sequence[Path],
    *,
    threads: int | None = None,
    **options: Unpack[IdentifyOptions],
) -> list[Answer]:
    """Tells what is transmitting in an array, a recording or a list of recordings.

    An array is read as its `.npy` file would be: `[samples]`, `[antennas, samples]` or
    `[frames, antennas, samples]`. One of complex64 in C order is not copied.

    Args:
        samples: The array, or the paths.
        threads: The number of worker threads; by default one per core.
        options: See `IdentifyOptions`. `sps=1` says that the samples are symbols.

    Returns:
        The answers that `mimoscope identify --json` prints.

    Raises:
        TypeError: An option is unknown, or the array's dtype is not numeric.
        ValueError: An option, the array or a file's content is invalid.
        OSError: A file cannot be read or written.
    """
    for name in options.keys() - IdentifyOptions.__annotations__.keys():
        known = ", ".join(IdentifyOptions.__annotations__)
        raise TypeError(f"identify() has no option {name!r}; it has threads, {known}")
    given = {k: v for k, v in options.items() if (bool(v) if k in FLAGS else v is not None)}
    threads, paths = check_threads(threads), list_paths(samples)
    array = None if paths else check_samples(samples, "samples")  # type: ignore[arg-type]
    try:
        if array is not None and is_usable_in_memory(array, given) and not reads_files(given):
            command = prepare_command(*format_options(given), ARRAY_NAME)
            return identify_in_memory(command, array, threads)
        with tempfile.TemporaryDirectory() as directory:
            return identify_with_files(paths, array, given, FilePath(directory), threads)
    except ValueError as error:
        raise ValueError(rename_flags(str(error))) from None


def identify_with_files(
    paths: list[str],
    array: NDArray[Any] | None,
    options: dict[str, Any],
    directory: FilePath,
    threads: int | None,
) -> list[Answer]:
    """Runs the command, with `directory` for the arrays that it reads as files."""

    def save_array(name: str, values: ArrayLike) -> str:
        path = directory / name
        if path.parent != directory:
            raise ValueError(f"`constellation` has a name with a path separator: {path.stem!r}")
        np.save(path, check_samples(values, path.stem))
        return str(path)

    if isinstance(constellations := options.get("constellation"), Mapping):
        options["constellation"] = [save_array(f"{k}.npy", v) for k, v in constellations.items()]
    if "pilots" in options and not list_paths(options["pilots"]):
        options["pilots"] = save_array("pilots.npy", options["pilots"])
    arguments = format_options(options)
    if array is None:
        command = _core.IdentifyCommand([*arguments, "--", *paths])
        return [Answer(*answer) for answer in command.identify_files(threads)]
    if is_usable_in_memory(array, options):
        command = _core.IdentifyCommand([*arguments, ARRAY_NAME])
        return identify_in_memory(command, array, threads)
    path = save_array(ARRAY_NAME, array.astype(np.float32) if array.dtype == np.float16 else array)
    try:
        results = _core.IdentifyCommand([*arguments, path]).identify_files(threads)
    except ValueError as error:
        raise ValueError(str(error).replace(path, "`samples`")) from None
    answers = [Answer(*answer) for answer in results]
    for answer in answers:
        answer.file = None
    return answers


@functools.lru_cache(maxsize=16)
def prepare_command(*arguments: str) -> _core.IdentifyCommand:
    """Keeps the receiver prepared for a caller that loops over frames."""
    return _core.IdentifyCommand(arguments)


def list_paths(value: object) -> list[str]:
    """Returns the paths that `value` is; none if it is anything else."""
    items: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return []


def is_usable_in_memory(array: NDArray[Any], options: Mapping[str, Any]) -> bool:
    return array.dtype.kind == "c" and options.keys() <= IN_MEMORY_OPTIONS


def reads_files(options: Mapping[str, Any]) -> bool:
    pilots = options.get("pilots", "")
    is_built_in = isinstance(pilots, str) and not pilots.lower().endswith(".npy")
    return not is_built_in or "model" in options or "constellation" in options


def identify_in_memory(
    command: _core.IdentifyCommand, array: NDArray[Any], threads: int | None
) -> list[Answer]:
    """Adds the missing axes, as for a file: of two, the shorter is the antennas."""
    if array.ndim == 2 and array.shape[0] > array.shape[1]:
        array = array.T
    frames = require_complex64(array).reshape((1,) * (3 - array.ndim) + array.shape)
    is_matrix = array.ndim == 2 and len(array) > 1
    return [Answer(*answer) for answer in command.identify_frames(frames, is_matrix, threads)]


def format_options(options: Mapping[str, Any]) -> list[str]:
    """Returns the command's arguments."""
    arguments = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name in FLAGS:
            arguments.append(flag)
        elif name == "modulations":
            arguments.append(f"{flag}={','.join(list_names(value) or [])}")
        elif name == "band" and isinstance(value, list | tuple | np.ndarray):
            arguments.append(f"{flag}={':'.join(map(str, value))}")
        else:
            arguments += [f"{flag}={item}" for item in list_paths(value) or [value]]
    return arguments


def rename_flags(message: str) -> str:
    """Restates the command's error with the keywords' names."""
    message = message.removeprefix("error: ").split("\nUsage:")[0].split("\nFor more")[0].strip()
    flag = r"(?<![\w/-])'?--([a-z][a-z-]*)(?: <[^>]*>)?'?"
    return re.sub(flag, lambda match: f"`{match[1].replace('-', '_')}`", message)
