"""Universal Radio Hacker's automatic estimate of a capture's modulation and symbol length.

The check is the fraction of captures that get both. A file's name ends in its symbol length.
"""

from functools import partial
from pathlib import Path
from typing import Any

from urh.ainterpretation.AutoInterpretation import estimate
from urh.signalprocessing.IQArray import IQArray

from timing import Result, main, measure_min_time

SYMBOL_LENGTH_TOLERANCE = 0.2


def is_correct(path: Path, result: dict[str, Any] | None, modulation: str) -> bool:
    if result is None or result["modulation_type"] != modulation:
        return False
    samples_per_symbol = float(path.stem.split("-")[-1])
    return abs(float(result["bit_length"]) / samples_per_symbol - 1) < SYMBOL_LENGTH_TOLERANCE


def estimate_captures(modulation: str) -> Result:
    paths = sorted(Path().glob("*.cu8"))
    seconds, results = measure_min_time(
        lambda: [estimate(IQArray.from_file(str(path))) for path in paths], len(paths)
    )
    correct_count = sum(
        is_correct(path, result, modulation) for path, result in zip(paths, results, strict=True)
    )
    return seconds, correct_count / len(paths)


if __name__ == "__main__":
    main({"ook": partial(estimate_captures, "ASK"), "fsk": partial(estimate_captures, "FSK")})
