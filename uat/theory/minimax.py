"""The linear fit of least maximum error, by Lawson's reweighted least squares (1961)."""

import numpy as np
from jaxtyping import Float

_STEPS = 200
_CLOSE = 1.005  # of the least possible error
_NEGLIGIBLE = 1e-9  # of the heaviest row's weight


def minimax(
    design: Float[np.ndarray, "rows terms"], y: Float[np.ndarray, "rows outputs"]
) -> Float[np.ndarray, "terms outputs"]:
    # On orthonormal columns, and from the least-squares residual, normal equations lose nothing.
    u, s, vt = np.linalg.svd(design, full_matrices=False)
    rank = int((s > s[0] * len(s) * np.finfo(float).eps).sum())
    u, inside = u[:, :rank], u[:, :rank].T @ y
    corrections = np.column_stack([_lawson(u, rest) for rest in (y - u @ inside).T])
    return vt[:rank].T @ ((inside + corrections) / s[:rank, None])


def _lawson(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    unit = np.abs(y).max() or 1.0
    y, best, least = y / unit, np.zeros(basis.shape[1]), 1.0
    weights, errors = np.ones(len(y)), np.abs(y)
    for _ in range(_STEPS):
        # The error of any weighted least-squares fit is a lower bound on the minimax error.
        if least <= _CLOSE * np.sqrt(np.average(errors**2, weights=weights)) or not errors.any():
            break
        weights = np.maximum(weights * errors / (weights * errors).max(), _NEGLIGIBLE)
        weighted = basis.T * weights
        fit = np.linalg.solve(weighted @ basis, weighted @ y)
        errors = np.abs(y - basis @ fit)
        if errors.max() < least:
            best, least = fit, errors.max()
    return best * unit
