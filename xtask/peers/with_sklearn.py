"""The scikit-learn peers. Their check is the accuracy on rows that they were not fitted to."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from features import extract_features
from links import ANTENNAS
from tables import read_table
from timing import Result, main, measure_min_time
from with_numpy import remove_dataset, write_dataset

Learner = Callable[[], BaseEstimator]


def build_committee() -> BaseEstimator:
    return RandomForestClassifier(
        10, criterion="entropy", max_features=4, bootstrap=False, random_state=1
    )


def build_adaboost() -> BaseEstimator:
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)
    return AdaBoostClassifier(tree, n_estimators=10, random_state=1)


def measure_fit(learner: Learner) -> Result:
    rows, labels = read_table("train.csv")
    seconds, model = measure_min_time(lambda: learner().fit(rows, labels))
    return seconds, float(model.score(*read_table("test.csv")))


def measure_train(learner: Learner) -> Result:
    def train() -> BaseEstimator:
        model = learner().fit(*read_table("train.csv"))
        Path("peer.pickle").write_bytes(pickle.dumps(model))
        return model

    seconds, model = measure_min_time(train)
    return seconds, float(model.score(*read_table("test.csv")))


def run_pipeline() -> float:
    write_dataset(1000)
    table = extract_features(np.load("peer-iq.npy", mmap_mode="r")).astype(np.float32)
    labels = pd.read_csv("peer-labels.csv")["modulation"].factorize()[0].repeat(ANTENNAS)
    frames = np.arange(len(table)) // ANTENNAS
    model = make_pipeline(StandardScaler(), PCA(10), build_committee())
    return float(cross_val_score(model, table, labels, groups=frames, cv=GroupKFold(10)).mean())


if __name__ == "__main__":
    main(
        {
            "committee": partial(measure_fit, build_committee),
            "adaboost": partial(measure_fit, build_adaboost),
            "train-committee": partial(measure_train, build_committee),
            "train-adaboost": partial(measure_train, build_adaboost),
            "pipeline": lambda: measure_min_time(run_pipeline, prepare=remove_dataset),
        }
    )
