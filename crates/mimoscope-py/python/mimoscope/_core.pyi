from collections.abc import Callable, Sequence
from os import PathLike
from typing import Final, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "VERSION",
    "Detector",
    "Extractor",
    "Grid",
    "IdentifyCommand",
    "Model",
    "list_backends",
    "run_command",
]

_Path: TypeAlias = str | PathLike[str]
_Samples: TypeAlias = NDArray[np.complex64]
_Answers: TypeAlias = list[tuple[str, list[_Samples]]]

VERSION: Final[str]

def list_backends() -> str: ...
def run_command(program: _Path, arguments: Sequence[str]) -> int: ...

@final
class Detector:
    def __new__(
        cls,
        book: str | _Samples,
        assignment: str,
        max_tx: int | None,
        settings: tuple[str, float | None, float],
        waveform: tuple[float, float, float, float] | None,
    ) -> Self: ...
    def count(self, frames: _Samples, threads: int | None) -> NDArray[np.int64]: ...
    def compute_probabilities(
        self, frames: _Samples, threads: int | None
    ) -> NDArray[np.float64]: ...
    def compute_mimo_statistic(
        self, frames: _Samples, threads: int | None
    ) -> NDArray[np.float64]: ...

@final
class Extractor:
    def __new__(
        cls,
        features: str,
        modulations: Sequence[str] | None,
        scale_dependent: bool,
        phase_dependent: bool,
    ) -> Self: ...
    @property
    def names(self) -> list[str]: ...
    def extract(
        self, frames: _Samples, sps: float | None, threads: int | None
    ) -> NDArray[np.float32]: ...

@final
class Grid:
    def __new__(cls, json: str) -> Self: ...
    @staticmethod
    def read(path: _Path) -> Grid: ...
    @property
    def shape(self) -> list[int]: ...
    def simulate(self, samples: _Samples, threads: int | None) -> str: ...
    def sweep(
        self,
        directory: _Path,
        options: str,
        model: _Path | None,
        receiver: tuple[str, str, Callable[[_Samples], list[str | None]]] | None,
        threads: int | None,
    ) -> None: ...

@final
class IdentifyCommand:
    def __new__(cls, arguments: Sequence[str]) -> Self: ...
    def identify_files(self, threads: int | None) -> _Answers: ...
    def identify_frames(
        self, frames: _Samples, is_matrix: bool, threads: int | None
    ) -> _Answers: ...

@final
class Model:
    def __new__(cls, json: str) -> Self: ...
    @staticmethod
    def fit(
        values: NDArray[np.float32],
        labels: NDArray[np.uintp],
        features: Sequence[str],
        classes: Sequence[str],
        learner: tuple[str, str, int | None, int],
        threads: int | None,
    ) -> Model: ...
    @staticmethod
    def load(path: _Path) -> Model: ...
    def save(self, path: _Path, force: bool) -> None: ...
    @property
    def backend(self) -> str: ...
    @property
    def features(self) -> list[str]: ...
    @property
    def classes(self) -> list[str]: ...
    def predict(self, values: NDArray[np.float32], threads: int | None) -> NDArray[np.float32]: ...
