"""The tables that the learners' peers read."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def read_table(path: str) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
    """The rows, and each one's index among the sorted classes."""
    table = pd.read_csv(path, dtype={"class": "category"})
    return table.iloc[:, :-1].to_numpy(np.float32), table["class"].cat.codes.to_numpy()
