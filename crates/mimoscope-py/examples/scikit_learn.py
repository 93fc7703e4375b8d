"""Compares a scikit-learn model on cumulants with mimoscope's receiver: scikit_learn.py OUT.png"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

import mimoscope

SCENARIO = {"snr_db": [-5, 0, 5, 10, 15], "symbols": 256}


def extract_rows(frames: NDArray[np.complex64]) -> NDArray[np.float32]:
    """The relay paper's 28 features, averaged over the antennas."""
    rows = mimoscope.extract_features(frames, "paper", sps=1)
    means: NDArray[np.float32] = rows.reshape(*frames.shape[:2], -1).mean(axis=1)
    return means


iq, labels = mimoscope.simulate(SCENARIO | {"seed": 1, "frames": 200})
model = ExtraTreesClassifier(random_state=0).fit(extract_rows(iq), labels["modulation"])

test = SCENARIO | {"seed": 2, "frames": 40}
results = {
    "extra trees": mimoscope.sweep(test, lambda frames: model.predict(extract_rows(frames))),
    "mimoscope": mimoscope.sweep(test),
}
for name, result in results.items():
    snr_db, accuracy = result.accuracy["snr_db"], result.accuracy["accuracy"]
    print(name, accuracy)
    plt.plot(snr_db, accuracy, "o-", label=name)
    plt.fill_between(snr_db, result.accuracy["ci_low"], result.accuracy["ci_high"], alpha=0.2)
plt.gca().set(xlabel="SNR (dB)", ylabel="Accuracy")
plt.legend()
plt.savefig(sys.argv[1] if len(sys.argv) > 1 else "scikit_learn.png")
