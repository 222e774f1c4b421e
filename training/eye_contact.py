"""Corrects model-made labels of portraits, in which the most frequent gaze is eye contact: (0, 0) at any head pose."""

import numpy as np
from scipy.special import softmax
from scipy.stats import norm

from harl_core.arrays import BoolArray, FloatArray

_BANDWIDTH_DEG = 3.0
_SLOPE_PENALTY = np.diag([10.0, 10.0, 0.0])  # keeps the fit solvable when all head poses are equal
_MEAN_SHIFT_ITERATION_COUNT = 150
_INITIAL_STDS_DEG = ((4.0, 3.0), (9.0, 20.0))  # pitch and yaw of eye contact, and of any other gaze
_MIN_STD_DEG = 0.5
_EM_ITERATION_COUNT = 30


def remove_head_bias(gaze_deg: FloatArray, head_deg: FloatArray) -> FloatArray:
    """Subtract from the (n, 2) `gaze_deg` its mode, which is fitted as an affine function of the (n, 2) `head_deg`."""
    # With the mirror images, yaw has no offset and no crosstalk with pitch.
    targets_deg, heads_deg = (np.concatenate([angles, angles * (1, -1)]) for angles in (gaze_deg, head_deg))
    design = np.pad(heads_deg, ((0, 0), (0, 1)), constant_values=1)
    bias = np.vstack([np.zeros((2, 2)), np.median(targets_deg, axis=0)])
    for _ in range(_MEAN_SHIFT_ITERATION_COUNT):
        squared_distances = (((targets_deg - design @ bias) / _BANDWIDTH_DEG) ** 2).sum(axis=1)
        weighted = design.T * np.exp((squared_distances.min() - squared_distances) / 2)
        bias = np.linalg.solve(weighted @ design + _SLOPE_PENALTY, weighted @ targets_deg)
    return gaze_deg - design[: len(gaze_deg)] @ bias


def detect_eye_contact(gaze_deg: FloatArray) -> BoolArray:
    """Return which of the unbiased (n, 2) `gaze_deg` belong to the narrow component of a Gaussian mixture.

    That component's mean is fixed at (0, 0), which scikit-learn's mixtures do not allow.
    """
    means_deg, stds_deg, priors = np.zeros((2, 2)), np.array(_INITIAL_STDS_DEG), np.full(2, 0.5)
    for _ in range(_EM_ITERATION_COUNT):
        posteriors = softmax(norm.logpdf(gaze_deg[:, None], means_deg, stds_deg).sum(axis=2) + np.log(priors), axis=1)
        priors, weights = posteriors.mean(axis=0), posteriors / posteriors.sum(axis=0)
        means_deg[1] = weights[:, 1] @ gaze_deg
        variances = np.einsum("nk,nkd->kd", weights, (gaze_deg[:, None] - means_deg) ** 2)
        stds_deg = np.sqrt(variances).clip(_MIN_STD_DEG)
    return posteriors[:, 0] > 0.5
