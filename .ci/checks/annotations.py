#!/usr/bin/env python3
"""Checks that the program named by the argument and sigmf-python read each other's files."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
import wave
from pathlib import Path
from typing import Any

import numpy as np
import sigmf
from numpy.typing import NDArray

PROGRAM = Path(sys.argv[1]).resolve()
SAMPLE = Path(__file__).resolve().parents[2] / "data/sample.sigmf-meta"
RATE = 1e6


def run_identify(*args: str) -> list[tuple[Any, ...]]:
    """What each answer says, apart from its estimates."""
    output = subprocess.check_output([PROGRAM, "identify", "--json", *args], text=True)
    answers = map(json.loads, output.splitlines())
    return [(a["verdict"], a["modulation"], a["tx_antennas"], a["sample_rate"]) for a in answers]


def write_recording(name: str, samples: NDArray[np.complex64], datatype: str) -> sigmf.SigMFFile:
    """Saves time x channels with sigmf-python, with an annotation of its own."""
    dtype = np.dtype(f"{'>' if 'be' in datatype else '<'}{datatype[1]}{count_bits(datatype) // 8}")
    values = np.ascontiguousarray(samples).view(np.float32).astype(np.float64)
    if dtype.kind != "f":
        values = (values + (dtype.kind == "u")) * 2.0 ** (count_bits(datatype) - 1)
    values.astype(dtype).tofile(f"{name}.sigmf-data")
    global_info = {
        "core:datatype": datatype,
        "core:num_channels": samples.shape[1],
        "core:sample_rate": RATE,
    }
    recording = sigmf.SigMFFile(data_file=f"{name}.sigmf-data", global_info=global_info)
    recording.add_capture(0, {"core:frequency": 1e9})
    recording.add_annotation(100, 50, {"core:label": "existing"})
    recording.tofile(name)
    return recording


def write_legacy_recording(name: str, samples: NDArray[np.complex64]) -> None:
    """Saves SigMF 0.0.2 metadata for a data file that has a header."""
    header = b"header"
    Path(f"{name}.dat").write_bytes(header + samples.tobytes())
    global_info = {
        "core:datatype": "cf32_le",
        "core:version": "0.0.2",
        "core:dataset": f"{name}.dat",
        "core:extensions": {"antenna": "optional"},
    }
    captures = [{"core:sample_start": 0, "core:header_bytes": len(header)}]
    Path(f"{name}.sigmf-meta").write_text(json.dumps({"global": global_info, "captures": captures}))


def count_bits(datatype: str) -> int:
    return int(datatype[2:].split("_")[0])


def check_reading_sigmf_python_files(samples: NDArray[np.complex64]) -> None:
    names = ["ci8", "cu8", "ci16_le", "cu16_be", "ci32_be", "cu32_le", "cf64_be", "cf32_le"]
    for datatype in names:
        recording = write_recording(datatype, samples, datatype)
    for extension in ["sigmf", "sigmf.gz", "sigmf.xz", "sigmf.zip"]:
        recording.tofile(f"packed.{extension}")
        names.append(f"packed.{extension}")
    metas = [f"rx{antenna}.sigmf-meta" for antenna in range(samples.shape[1])]
    for antenna in range(samples.shape[1]):
        write_recording(f"rx{antenna}", samples[:, [antenna]], "ci8")
    sigmf.SigMFCollection(metas).tofile("all")
    expected = run_identify(str(SAMPLE))
    assert ("identified", "16QAM", 2, RATE) in expected, expected
    for name in [*names, "all.sigmf-collection"]:
        assert run_identify(name) == expected, name


def check_sigmf_python_reads_annotations(samples: NDArray[np.complex64]) -> None:
    first_antenna = np.ascontiguousarray(samples[:, 0])
    write_recording("own", samples, "ci16_le")
    np.save("planar.npy", samples.T.copy())
    first_antenna.tofile("raw.cf32")
    with wave.open("stereo.wav", "wb") as file:
        file.setparams((2, 2, int(RATE), 0, "NONE", ""))
        file.writeframes((first_antenna.view(np.float32) * 2**15).astype("<i2").tobytes())
    np.save("doubles.npy", first_antenna.astype(np.complex128))
    write_legacy_recording("legacy", first_antenna)
    cases: list[tuple[str, str, NDArray[np.complex64]]] = [
        ("own.sigmf-meta", "own", samples),
        ("all.sigmf-collection", "joined", samples),
        ("packed.sigmf.gz", "unpacked", samples),
        ("rx0.sigmf-meta", "rx0", first_antenna),
        ("doubles.npy", "doubles", first_antenna),
        ("legacy.sigmf-meta", "upgraded", first_antenna),
        ("planar.npy", "planar", samples),
        ("raw.cf32", "raw", first_antenna),
        ("stereo.wav", "stereo", first_antenna),
    ]
    for source, name, expected in cases:
        answers = run_identify(source, "--annotate", f"{name}.sigmf-meta")
        recording = sigmf.fromfile(f"{name}.sigmf-meta")
        recording.validate()
        np.testing.assert_array_equal(recording.read_samples(), expected, source)
        labels = {annotation["core:label"] for annotation in recording.get_annotations()}
        # An OFDM signal's label starts with its standard.
        names = {label.split()[-1] for label in labels}
        assert names >= {modulation or verdict for verdict, modulation, *_ in answers}, source
        assert ("existing" in labels) == (name in ("own", "unpacked", "rx0")), source
    # Opening a collection verifies its hashes, that of the annotated member included.
    sigmf.fromfile("all.sigmf-collection").verify_stream_hashes()


def main() -> None:
    # An undeclared extension is only a warning to sigmf-python.
    warnings.simplefilter("error")
    samples = sigmf.fromfile(SAMPLE).read_samples()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        check_reading_sigmf_python_files(samples)
        check_sigmf_python_reads_annotations(samples)
    print(f"mimoscope and sigmf-python {sigmf.__version__} read each other's files")


if __name__ == "__main__":
    main()
