"""Selects the samples in which the gaze was on the target, and rejects data that cannot constrain a fit."""

import logging

import numpy as np

from harl_core.arrays import BoolArray, FloatArray, IndexArray
from harl_core.calibration.data import CalibrationData
from harl_core.calibration.model import CalibrationModel
from harl_core.errors import CalibrationError
from harl_core.geometry.screen import Screen

_MIN_SAMPLE_COUNT = 20
_MIN_MINOR_AXIS_STD = 0.06  # of the target positions, as a fraction of the screen size
# The correlation shows whether the gaze followed. The slope can be low: small, dim eyes show a fifth of their pitch.
_MIN_SLOPE = 0.1
_MIN_CORRELATION = 0.35
_MAX_FLIPPED_SLOPE = -0.25
_OUTLIER_SIGMAS = 3.3
_MIN_SIGMA_DEG = 1.5  # the network's own error deviates this much from the regression
_MAD_TO_SIGMA = 1.4826
_ITERATION_COUNT = 20

_logger = logging.getLogger(__name__)


def select_inliers(data: CalibrationData, screen: Screen) -> IndexArray:
    """Return the indices of the samples in `data` to fit, without reaction times, blinks and outliers.

    Raises:
        CalibrationError: There are too few samples, the targets are collinear, or the gaze did not follow them.
    """
    target_mask = data.compute_target_mask(screen)
    if target_mask.sum() < _MIN_SAMPLE_COUNT:
        raise CalibrationError("The targets were shown too briefly; show each for at least 1 s.")
    if not has_coverage(data.target_px[target_mask], screen):
        raise CalibrationError("The targets are at one point or on one line; distribute them over both screen axes.")
    indices = data.find_usable_indices(screen)
    if len(indices) < _MIN_SAMPLE_COUNT or not has_coverage(data.target_px[indices], screen):
        raise CalibrationError("No face with open eyes was detected at most targets; face the camera, in good light.")

    # Gaze is regressed on the target, because outliers in the regressor would have high leverage.
    prior, features = CalibrationModel(screen), data.features[indices]
    targets_px = data.interpolate_targets_px(data.time_s[indices] - prior.lag_s)
    expected_deg, gaze_deg = prior.compute_target_gaze_deg(features, targets_px), prior.correct_gaze_deg(features)
    slopes, inlier_mask = _fit_robust_regression(expected_deg, gaze_deg)
    _logger.info(
        "Of %d samples with a target, rejected %d as blinks or missing gaze and %d as outliers; %d are inliers.",
        target_mask.sum(),
        target_mask.sum() - len(indices),
        (~inlier_mask).sum(),
        inlier_mask.sum(),
    )
    if slopes[1] < _MAX_FLIPPED_SLOPE and slopes[0] > 0:
        raise CalibrationError(
            "The gaze moved opposite to the target, as in a flipped image; invert the mirrored setting.",
            parameter="mirrored",
        )
    for axis, direction in ((1, "horizontally"), (0, "vertically")):
        if (
            slopes[axis] < _MIN_SLOPE
            or np.corrcoef(expected_deg[inlier_mask, axis], gaze_deg[inlier_mask, axis])[0, 1] < _MIN_CORRELATION
        ):
            raise CalibrationError(
                f"The gaze did not follow the target {direction}; look at it throughout, from 50 to 70 cm away."
            )
    if not has_coverage(data.target_px[indices[inlier_mask]], screen):
        raise CalibrationError("The gaze followed too few targets; look at each until the next appears.")
    return indices[inlier_mask]


def _fit_robust_regression(expected_deg: FloatArray, gaze_deg: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return the pitch and yaw slopes and the inlier mask, by iteratively reweighted least squares."""
    design = np.pad(expected_deg, ((0, 0), (0, 1)), constant_values=1)
    residuals_deg = gaze_deg - expected_deg - np.median(gaze_deg - expected_deg, axis=0)
    inlier_mask = np.ones(len(design), bool)
    for _ in range(_ITERATION_COUNT):
        sigma_deg = np.maximum(_MAD_TO_SIGMA * np.median(np.abs(residuals_deg[inlier_mask]), axis=0), _MIN_SIGMA_DEG)
        z_scores = np.linalg.norm(residuals_deg / sigma_deg, axis=1)
        inlier_mask = z_scores < _OUTLIER_SIGMAS
        sqrt_weights = 1 / (1 + (z_scores[:, None] / _OUTLIER_SIGMAS) ** 2)
        coefficients = np.linalg.lstsq(design * sqrt_weights, gaze_deg * sqrt_weights, rcond=None)[0]
        residuals_deg = gaze_deg - design @ coefficients
    return coefficients.diagonal(), inlier_mask


def has_coverage(targets_px: FloatArray, screen: Screen) -> bool:
    """Return whether `targets_px` vary enough along their minor principal axis."""
    if len(targets_px) < 3:
        return False
    minor_variance = np.linalg.eigvalsh(np.cov((targets_px / screen.size_px).T))[0]
    return bool(minor_variance >= _MIN_MINOR_AXIS_STD**2)
