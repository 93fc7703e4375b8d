"""The LightGBM peers. Their check is the accuracy on rows that they were not fitted to.

Like mimoscope, they hold out a tenth of the rows and stop at the minimum of its loss. Their
parameters are tuned for speed: with its defaults, LightGBM is slower and no more accurate.
"""

from functools import partial

import lightgbm
import numpy as np

from tables import read_table
from timing import Result, main, measure_min_time

MAX_ROUNDS, STOPPING_ROUNDS, MIN_LOSS_DECREASE = 400, 5, 1e-3


def measure_fit(**tuned: float) -> Result:
    rows, labels = read_table("train.csv")
    is_held_out = np.random.default_rng(1).random(len(rows)) < 0.1
    parameters = {
        "objective": "multiclass",
        "num_class": int(labels.max()) + 1,
        "num_threads": 1,
        "force_col_wise": True,
        "max_bin": 63,
        "lambda_l2": 5,
        "verbose": -1,
        **tuned,
    }

    def fit() -> lightgbm.Booster:
        training = lightgbm.Dataset(rows[~is_held_out], labels[~is_held_out])
        held_out = training.create_valid(rows[is_held_out], labels[is_held_out])
        stop = lightgbm.early_stopping(STOPPING_ROUNDS, verbose=False, min_delta=MIN_LOSS_DECREASE)
        return lightgbm.train(parameters, training, MAX_ROUNDS, [held_out], callbacks=[stop])

    seconds, model = measure_min_time(fit)
    test_rows, test_labels = read_table("test.csv")
    predicted = np.asarray(model.predict(test_rows, num_threads=1)).argmax(1)
    return seconds, float(np.mean(predicted == test_labels))


if __name__ == "__main__":
    main(
        {
            "boosted": partial(measure_fit, learning_rate=0.2, num_leaves=31),
            "boosted-100": partial(measure_fit, learning_rate=0.5, num_leaves=6),
        }
    )
