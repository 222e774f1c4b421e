"""Changes the gaze in photographs by a known angle, with a warp that moves the iris and the lids as a rotation does."""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from .examples import BAND_SHAPE
from .sampling import get_band_coordinates_mm

_IRIS_RADIUS_MM = 10.3  # from the eye's centre of rotation
_IRIS_ABOVE_CORNERS_MM = 1.9
_IRIS_OFFSET_FRACTION = 0.6  # of the iris's travel that is relative to the corners, which move with the head


def redirect_gaze(bands: Tensor, eyes_mm: Tensor, gaze_deg: Tensor, change_deg: Tensor) -> Tensor:
    """Return (n, height, width) `bands` whose (n, 2) `gaze_deg` has changed by `change_deg`, of at most about 14°.

    `eyes_mm` is (n, 2, 2): the midpoint of each eye's corners. `gaze_deg` only locates the irises, so it may be rough.
    """
    x_mm, y_mm = get_band_coordinates_mm(bands.device)
    (iris_y_mm, iris_x_mm), (end_y_mm, end_x_mm) = (
        (-_IRIS_RADIUS_MM * angles_deg.deg2rad().sin())[..., None, None].unbind(1)
        for angles_deg in (gaze_deg, gaze_deg + change_deg)
    )
    shift_x_mm, shift_y_mm = end_x_mm - iris_x_mm, end_y_mm - iris_y_mm
    left_mm, right_mm = eyes_mm[..., None, None].unbind(1)
    eye_x_mm, eye_y_mm = torch.where(x_mm < 0, left_mm, right_mm).unbind(1)
    # Each pixel's position relative to its eye's corners, and to the iris after the change.
    corner_x_mm = x_mm - eye_x_mm
    across_mm = corner_x_mm - _IRIS_OFFSET_FRACTION * iris_x_mm - shift_x_mm
    below_mm = y_mm - eye_y_mm + _IRIS_ABOVE_CORNERS_MM - _IRIS_OFFSET_FRACTION * iris_y_mm - shift_y_mm

    # The upper lid follows the iris fully, the lower lid by about half, and the corners hardly.
    vertical = _fall_off(corner_x_mm.abs(), 6, 16) * _fall_off(-below_mm, 4.5, 15) * _fall_off(below_mm, 0.5, 10.5)
    horizontal = _fall_off(across_mm.abs(), 6, 13) * _fall_off(below_mm.abs(), 4, 9)
    source_mm = x_mm - horizontal * shift_x_mm, y_mm - y_mm.mean() - vertical * shift_y_mm
    sizes_px = BAND_SHAPE.width_px, BAND_SHAPE.height_px
    grid = [values * (2 / BAND_SHAPE.mm_per_px / size_px) for values, size_px in zip(source_mm, sizes_px, strict=True)]
    return grid_sample(bands[:, None], torch.stack(grid, -1), padding_mode="border", align_corners=False)[:, 0]


def _fall_off(distance_mm: Tensor, start_mm: float, end_mm: float) -> Tensor:
    """Return a smooth step from 1 at `start_mm` to 0 at `end_mm`."""
    fraction = ((end_mm - distance_mm) / (end_mm - start_mm)).clamp(0, 1)
    return fraction * fraction * (3 - 2 * fraction)
