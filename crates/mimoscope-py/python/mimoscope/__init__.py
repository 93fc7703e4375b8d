"""Tells how many antennas are transmitting, and with which modulation."""

from typing import TYPE_CHECKING

from . import _core
from ._answer import Answer
from ._features import extract_features, list_feature_names
from ._identify import IdentifyOptions, identify
from ._pilots import PilotDetector
from ._scenarios import SweepResult, simulate, sweep

if TYPE_CHECKING:
    from ._classifier import Classifier, list_backends
else:

    def __getattr__(name: str) -> object:
        # Importing scikit-learn takes a second, which the command and `identify` need not pay.
        if name not in ("Classifier", "list_backends"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _classifier

        return getattr(_classifier, name)


__version__: str = _core.VERSION
__all__ = [
    "Answer",
    "Classifier",
    "IdentifyOptions",
    "PilotDetector",
    "SweepResult",
    "extract_features",
    "identify",
    "list_backends",
    "list_feature_names",
    "simulate",
    "sweep",
]
