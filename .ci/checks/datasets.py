#!/usr/bin/env python3
"""NumPy, pandas, sigmf-python and Weka read what `simulate`, `sweep` and `features` write.

Usage: datasets.py PATH/TO/mimoscope
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sigmf
from blake3 import blake3

PROGRAM = Path(sys.argv[1]).resolve()
WEKA = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
SCENARIO = "frames = 10\nsymbols = 128\nsnr_db = [0, 10]\nlink.relays = [1, 3]"
FRAMES = 200


def run_mimoscope(line: str) -> None:
    subprocess.run([PROGRAM, *line.split()], check=True)


def check_npy() -> None:
    run_mimoscope("simulate s.toml --out npy")
    iq, labels = np.load("npy/iq.npy", mmap_mode="r"), pd.read_csv("npy/labels.csv")
    assert (iq.shape, iq.dtype) == ((FRAMES, 4, 128), np.complex64)
    assert labels.groupby(["modulation", "snr_db", "relays"]).size().tolist() == [10] * 20
    for name, recorded in json.loads(Path("npy/manifest.json").read_text())["files"].items():
        assert blake3(Path("npy", name).read_bytes()).hexdigest() == recorded["blake3"]


def check_sigmf() -> None:
    run_mimoscope("simulate s.toml --format sigmf --out sigmf")
    recording = sigmf.fromfile("sigmf/iq.sigmf-meta")
    recording.validate()
    frames = recording.read_samples().reshape(FRAMES, 128, 4).transpose(0, 2, 1)
    assert np.array_equal(frames, np.load("npy/iq.npy"))
    names = [annotation["core:label"] for annotation in recording.get_annotations()]
    assert names == pd.read_csv("npy/labels.csv")["modulation"].tolist()


def check_sweep() -> None:
    run_mimoscope("sweep s.toml --out sweep")
    accuracy, confusion = pd.read_csv("sweep/accuracy.csv"), pd.read_csv("sweep/confusion.csv")
    assert accuracy["frames"].sum() == confusion["count"].sum() == FRAMES
    assert accuracy["correct"].sum() == confusion.query("actual == predicted")["count"].sum()


def check_overwrite() -> None:
    """A table that NumPy or pandas has saved is the user's, even with the same numbers."""
    np.save("mine.npy", np.load("paper.npy"))
    pd.read_csv("paper.csv").to_csv("mine.csv")
    for name in ("mine.npy", "mine.csv"):
        before = Path(name).read_bytes()
        result = subprocess.run([PROGRAM, "features", "npy", "--out", name], check=False)
        assert result.returncode == 1 and Path(name).read_bytes() == before


def check_features(features: str, rows: int) -> None:
    for extension in ("csv", "arff", "npy"):
        run_mimoscope(f"features npy --features {features} --out {features}.{extension}")
    table = pd.read_csv(f"{features}.csv")
    assert len(table) == rows and table["modulation"].nunique() == 5
    numbers = table.iloc[:, :-1].to_numpy(np.float32)
    assert np.array_equal(numbers, np.load(f"{features}.npy")[:, :-1])
    for reader, extension in (("Instances", "arff"), ("converters.CSVLoader", "csv")):
        command = ["java", "-cp", WEKA, f"weka.core.{reader}", f"{features}.{extension}"]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        if extension == "arff":
            assert f"Num Instances:  {rows}\nNum Attributes: {table.shape[1]}\n" in lines, lines
        else:
            assert len(lines.split("@data")[1].split()) == rows


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    Path("s.toml").write_text(SCENARIO)
    check_npy()
    check_sigmf()
    check_sweep()
    check_features("paper", 4 * FRAMES)
    check_features("joint", FRAMES)
    check_overwrite()
