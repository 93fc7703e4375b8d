import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

import mimoscope


@pytest.fixture(scope="session")
def sample():
    return Path(__file__).parents[3] / "data" / "sample.sigmf-meta"


@pytest.fixture(scope="session")
def program():
    """The command that the package installed."""
    return Path(sysconfig.get_path("scripts"), "mimoscope")


@pytest.fixture(scope="session")
def run_command(program):
    """Runs the command, and parses each line of its output that is JSON."""

    def run(*arguments):
        result = subprocess.run(
            [program, *map(str, arguments)], capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]

    return run


@pytest.fixture(scope="session")
def dataset():
    scenario = {"frames": 20, "snr_db": [10, 20], "modulations": ["BPSK", "QPSK", "16QAM"]}
    return mimoscope.simulate(scenario | {"symbols": 256})
