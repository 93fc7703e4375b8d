"""The 28 moment and cumulant features, in NumPy."""

from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from links import Samples

ORDERS = [(m, k) for m in (2, 4, 6, 8) for k in range(m // 2 + 1)]


def compute_moments(rows: Samples) -> dict[tuple[int, int], NDArray[np.complex128]]:
    """E[y^(m-k) conj(y)^k] of each row, as products of powers of y^2 and of |y|^2."""
    u = rows * rows
    p = rows.real * rows.real + rows.imag * rows.imag
    u2, p2 = u * u, p * p
    weights = np.stack([np.ones_like(p), p, p2, p2 * p], 1)
    sums = {(2 * k + 2, k + 1): total for k, total in enumerate((weights @ p[..., None])[..., 0].T)}
    for j, power in enumerate((u, u2, u2 * u, u2 * u2), 1):
        parts = power.view(np.float32).reshape(*power.shape, 2)
        weighted = (weights[:, : 5 - j] @ parts).view(np.complex64)[..., 0]
        sums |= {(2 * (j + k), k): total for k, total in enumerate(weighted.T)}
    return {order: total.astype(np.complex128) / rows.shape[-1] for order, total in sums.items()}


def extract_features(frames: Samples, batch: int = 32) -> NDArray[np.float64]:
    """One row for each antenna of each frame. Small batches keep the products in the cache."""
    rows = frames.reshape(-1, frames.shape[-1])
    batches = [compute_moments(rows[start : start + batch]) for start in range(0, len(rows), batch)]
    table = {
        order: np.concatenate([batch_moments[order] for batch_moments in batches])
        for order in ORDERS
    }

    def get_moment(unconjugated: int, conjugated: int) -> NDArray[np.complex128]:
        value = table[unconjugated + conjugated, min(unconjugated, conjugated)]
        return value if conjugated <= unconjugated else value.conj()

    @cache
    def compute_cumulant(unconjugated: int, conjugated: int) -> NDArray[np.complex128]:
        total = get_moment(unconjugated, conjugated).copy()
        for a in range(1, unconjugated + 1):
            for b in range(a % 2, conjugated + 1, 2):
                if (a, b) != (unconjugated, conjugated):
                    multiplicity = comb(unconjugated - 1, a - 1) * comb(conjugated, b)
                    total -= (
                        multiplicity
                        * compute_cumulant(a, b)
                        * get_moment(unconjugated - a, conjugated - b)
                    )
        return total

    def compute_root(m: int, k: int) -> NDArray[np.float64]:
        value = compute_cumulant(m - k, k).real
        return np.asarray(np.sign(value) * abs(value) ** (2 / m))

    columns = [table[order].real for order in ORDERS] + [compute_root(m, k) for m, k in ORDERS]
    return np.stack(columns, 1)
