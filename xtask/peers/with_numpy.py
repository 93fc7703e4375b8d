"""The NumPy peers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pilots
from features import extract_features
from links import ANTENNAS, MODULATIONS, SYMBOLS, Samples, Simulator, build_constellation
from lte import receive_lte
from ofdm import measure_receiver
from timing import Result, main, measure_min_time
from wifi import receive_wifi

SNR_DB = 10
BATCH = 100


def compute_mean_power(frames: Samples) -> float:
    return float(np.mean(abs(frames) ** 2, dtype=np.float64))


def measure_link(simulate: Callable[[Simulator, Samples, int], Samples]) -> Result:
    simulator, points = Simulator(SNR_DB), build_constellation("16QAM")
    seconds, _ = measure_min_time(lambda: simulate(simulator, points, BATCH), BATCH)
    return seconds, compute_mean_power(simulate(simulator, points, 4000))


def measure_features() -> Result:
    frames = np.load("frames.npy")
    seconds, table = measure_min_time(lambda: extract_features(frames), len(frames))
    return seconds, float(abs(table).mean(0).sum())


def measure_per_frame(path: str, measure: Callable[[Samples], NDArray[Any]], batch: int) -> Result:
    frames = np.load(path)
    batches = np.split(frames, len(frames) // batch)
    seconds, results = measure_min_time(
        lambda: [measure(frame_batch) for frame_batch in batches], len(frames)
    )
    return seconds, float(np.mean(results))


def measure_asynchronous_glrt() -> Result:
    templates = pilots.build_delay_templates(np.load("delayed.npy").shape[-1])
    return measure_per_frame(
        "delayed.npy", lambda frames: pilots.compute_glrt(frames, templates), 250
    )


def write_dataset(frames_per_class: int) -> None:
    """Streams `peer-iq.npy` to the disk a batch at a time, with `peer-labels.csv`."""
    simulator = Simulator(SNR_DB)
    shape = (frames_per_class * len(MODULATIONS), ANTENNAS, SYMBOLS)
    with open("peer-iq.npy", "wb") as file:
        header = {"descr": "<c8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for points in map(build_constellation, MODULATIONS):
            file.writelines(
                simulator.simulate_relay(points, BATCH).data
                for _ in range(frames_per_class // BATCH)
            )
    rows = "".join(f"{name},{SNR_DB},{ANTENNAS}\n" * frames_per_class for name in MODULATIONS)
    Path("peer-labels.csv").write_text("modulation,snr_db,tx_antennas\n" + rows)


def remove_dataset() -> None:
    """Writing over a file is slower than writing a new one."""
    Path("peer-iq.npy").unlink(missing_ok=True)


def measure_simulate() -> Result:
    seconds, _ = measure_min_time(lambda: write_dataset(2000), prepare=remove_dataset)
    return seconds, compute_mean_power(np.load("peer-iq.npy"))


if __name__ == "__main__":
    main(
        {
            "relay": lambda: measure_link(Simulator.simulate_relay),
            "kronecker": lambda: measure_link(Simulator.simulate_kronecker),
            "features": measure_features,
            "count": lambda: measure_per_frame("separate.npy", pilots.estimate_ml_count, 1000),
            "bayes": lambda: measure_per_frame("any.npy", pilots.estimate_bayes_count, 250),
            "wifi": lambda: measure_receiver(receive_wifi),
            "lte": lambda: measure_receiver(receive_lte),
            "glrt": measure_asynchronous_glrt,
            "simulate": measure_simulate,
        }
    )
