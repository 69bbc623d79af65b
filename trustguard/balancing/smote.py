"""SMOTE for a matrix with categories and blanks."""

import numpy as np
from numpy.typing import NDArray

from trustguard.features.feature_set import Matrix

_NEIGHBOURS = 5


def smote_frauds(
    matrix: Matrix, labels: NDArray[np.int8], discrete: NDArray[np.bool_], *, ratio: float, seed: int
) -> Matrix:
    """The new rows that bring frauds up to `ratio` of the legitimate rows.

    Each lies between two real frauds, and takes its categories and its blanks whole from the nearer one.
    """
    from imblearn.over_sampling import SMOTE

    frauds = matrix[labels == 1]
    wanted = int(ratio * (len(labels) - len(frauds)))
    if wanted <= len(frauds):
        return frauds[:0]
    blank = np.isnan(frauds)
    means = np.nansum(frauds, axis=0) / np.maximum((~blank).sum(axis=0), 1)
    points = np.hstack([np.where(blank, means, frauds), blank]).astype(np.float32)
    # SMOTE reads only the minority class, so one stand-in spares a copy of every legitimate row.
    points, classes = np.vstack([points, points[:1]]), np.append(np.ones(len(frauds), int), 0)
    sampler = SMOTE(
        sampling_strategy={1: wanted}, k_neighbors=min(_NEIGHBOURS, len(frauds) - 1), random_state=seed
    )
    made, made_blank = np.hsplit(sampler.fit_resample(points, classes)[0][len(points) :], 2)
    made[:, discrete] = made[:, discrete] > 0.5
    made[made_blank > 0.5] = np.nan
    return made
