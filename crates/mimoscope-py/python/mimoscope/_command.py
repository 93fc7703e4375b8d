"""The entry point of the `mimoscope` command."""

import os
import signal
import sys

from . import _core


def main() -> int:
    """Runs the command line, and returns its exit code."""
    # The program handles Ctrl-C itself.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_command(os.path.abspath(sys.argv[0]), sys.argv[1:])
