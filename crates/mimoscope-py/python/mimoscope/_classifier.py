"""The backends as a scikit-learn estimator."""

import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._convert import Path, check_count, check_threads, format_json

OWN_PARAMETERS = ("backend", "pca", "random_state", "threads")
MAX_SEED = 2**32


def list_backends() -> dict[str, dict[str, Any]]:
    """Returns each backend's name, with its hyperparameters and their defaults."""
    backends: dict[str, dict[str, Any]] = json.loads(_core.list_backends())
    return backends


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Any of mimoscope's backends as a scikit-learn classifier.

    Args:
        backend: A name from `list_backends`.
        pca: The number of principal components that the backend sees; by default, all features.
        random_state: The seed.
        threads: The number of worker threads; by default one per core.
        parameters: The backend's hyperparameters, such as `trees=50`. `set_params` and grid
            searches take them too.
    """

    def __init__(
        self,
        backend: str = "boosted",
        *,
        pca: int | None = None,
        random_state: int | np.random.RandomState | None = 1,
        threads: int | None = None,
        **parameters: object,
    ) -> None:
        self.backend = backend
        self.pca = pca
        self.random_state = random_state
        self.threads = threads
        self._parameters = parameters

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns the constructor's arguments."""
        return {name: getattr(self, name) for name in OWN_PARAMETERS} | self._parameters

    def set_params(self, **params: object) -> Self:
        """Changes the constructor's arguments. `fit` checks them."""
        for name, value in params.items():
            if name in OWN_PARAMETERS:
                setattr(self, name, value)
            else:
                self._parameters = self._parameters | {name: value}
        return self

    def fit(self, X: ArrayLike, y: ArrayLike, feature_names: Sequence[str] | None = None) -> Self:
        """Fits the rows of `X` to the classes `y`.

        With the `feature_names` of `list_feature_names`, or a DataFrame that has them, the saved
        model can read samples in `identify` and `sweep`.
        """
        rows, targets = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(targets)
        classes, labels = np.unique(targets, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("`y` has one class; learning needs at least two")
        if feature_names is None:
            default_names = [f"x{index}" for index in range(rows.shape[1])]
            feature_names = getattr(self, "feature_names_in_", default_names)
        if len(feature_names) != rows.shape[1]:
            raise ValueError(
                f"`feature_names` has {len(feature_names)} for {rows.shape[1]} columns"
            )
        seed = self.random_state
        if not isinstance(seed, int | np.integer) or seed < 0:
            seed = check_random_state(seed).randint(MAX_SEED, dtype=np.int64)
        pca = check_count(self.pca, "pca", rows.shape[1])
        self._model = _core.Model.fit(
            flatten_rows(rows),
            labels.astype(np.uintp),
            [str(name) for name in feature_names],
            [str(name) for name in classes],
            (str(self.backend), format_json(self._parameters), pca, int(seed)),
            check_threads(self.threads),
        )
        self.classes_: NDArray[Any] = classes
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Returns the probability of each of `classes_` for each row."""
        check_is_fitted(self, "classes_")
        rows = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        values = self._model.predict(flatten_rows(rows), check_threads(self.threads))
        probabilities = values.reshape(len(rows), -1).astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Returns each row's most probable class."""
        best: NDArray[np.intp] = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def save(self, path: Path, *, force: bool = False) -> None:
        """Writes the file that `mimoscope train` does. `force` replaces a file of another kind."""
        check_is_fitted(self, "classes_")
        self._model.save(path, force)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a model file. Its classes are strings, and its hyperparameters are not recorded."""
        model = _core.Model.load(path)
        classifier = cls(model.backend)
        classifier._model, classifier.classes_ = model, np.array(model.classes)
        classifier.n_features_in_ = len(model.features)
        return classifier


def flatten_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.require(rows, np.float32, ["C", "A"]).reshape(-1)
