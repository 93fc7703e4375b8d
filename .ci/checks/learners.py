#!/usr/bin/env python3
"""The paper's learners agree with Weka's, fitted and tested on the same rows.

Usage: learners.py PATH/TO/mimoscope
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = str(Path(sys.argv[1]).resolve())
WEKA = ["java", "-cp", os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")]
SCENARIO = 'frames = 1000\nsnr_db = -5\nlink.conventions = "paper"\n'

# Each backend, Weka's name for it, and the points by which their accuracies may differ.
LEARNERS = [
    ("committee", "meta.RandomCommittee", 1.5),
    ("c45", "trees.J48", 2.5),
    ("adaboost", "meta.AdaBoostM1 -W weka.classifiers.trees.J48", 2.5),
]


def run_command(command: list[str], line: str) -> str:
    return subprocess.run(command + line.split(), check=True, capture_output=True, text=True).stdout


def write_table(name: str, seed: int) -> None:
    Path("s.toml").write_text(f"seed = {seed}\n{SCENARIO}")
    run_command([PROGRAM], "features s.toml --features paper --out framed.arff")
    run_command(WEKA, f"weka.filters.unsupervised.attribute.Remove -R 1 -i framed.arff -o {name}")


def measure_own_accuracy(backend: str) -> float:
    run_command([PROGRAM], f"train train.arff --backend {backend} --out model.json")
    result = json.loads(run_command([PROGRAM], "evaluate test.arff --model model.json --json"))
    return 100 * float(result["accuracy"])


def measure_weka_accuracy(learner: str) -> float:
    report = run_command(WEKA, f"weka.classifiers.{learner} -t train.arff -T test.arff -o -v")
    return float(re.findall(r"Correctly Classified Instances +\d+ +([\d.]+)", report)[0])


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    write_table("train.arff", 101)
    write_table("test.arff", 102)
    for backend, learner, tolerance in LEARNERS:
        own, peer = measure_own_accuracy(backend), measure_weka_accuracy(learner)
        print(f"{backend}: {own:.2f}%, Weka {peer:.2f}%")
        assert abs(own - peer) <= tolerance
