"""The fourteen moments in one fused, vectorised Numba loop."""

import numba
import numpy as np
from numpy.typing import NDArray

from timing import Result, main, measure_min_time


def sum_moments(rows: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    """Each row holds interleaved I and Q. Real arithmetic on scalars is what LLVM vectorises best."""
    for row in range(rows.shape[0]):
        y = rows[row]
        m21 = m42 = m63 = m84 = np.float32(0)
        r20 = r40 = r41 = r60 = r61 = r62 = r80 = r81 = r82 = r83 = np.float32(0)
        i20 = i40 = i41 = i60 = i61 = i62 = i80 = i81 = i82 = i83 = np.float32(0)
        for t in range(len(y) // 2):
            re, im = y[2 * t], y[2 * t + 1]
            p, r1, i1 = re * re + im * im, re * re - im * im, (re + re) * im
            p2, r2, i2 = p * p, r1 * r1 - i1 * i1, (r1 + r1) * i1
            p3, r3, i3 = p2 * p, r2 * r1 - i2 * i1, r2 * i1 + i2 * r1
            m21, m42, m63, m84 = m21 + p, m42 + p2, m63 + p3, m84 + p2 * p2
            r20, r41, r62, r83 = r20 + r1, r41 + r1 * p, r62 + r1 * p2, r83 + r1 * p3
            i20, i41, i62, i83 = i20 + i1, i41 + i1 * p, i62 + i1 * p2, i83 + i1 * p3
            r40, r61, r82 = r40 + r2, r61 + r2 * p, r82 + r2 * p2
            i40, i61, i82 = i40 + i2, i61 + i2 * p, i82 + i2 * p2
            r60, r81, r80 = r60 + r3, r81 + r3 * p, r80 + r2 * r2 - i2 * i2
            i60, i81, i80 = i60 + i3, i81 + i3 * p, i80 + (r2 + r2) * i2
        real = (r20, m21, r40, r41, m42, r60, r61, r62, m63, r80, r81, r82, r83, m84)
        for column, total in enumerate((*real, i20, i40, i41, i60, i61, i62, i80, i81, i82, i83)):
            out[row, column] = total


def measure_moments() -> Result:
    frames = np.load("frames.npy")
    rows = frames.reshape(-1, frames.shape[-1]).view(np.float32)
    out = np.empty((len(rows), 24), np.float32)
    compiled = numba.njit(sum_moments, fastmath=True)
    compiled(rows, out)
    seconds, _ = measure_min_time(lambda: compiled(rows, out), len(frames))
    return seconds, float(abs(out[:, :14]).mean(0).sum() / frames.shape[-1])


if __name__ == "__main__":
    main({"moments": measure_moments})
