"""Simulates a webcam on batches of greyscale images: exposure, optics, resolution, noise and compression."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad

from .sampling import Sampler

_MAX_DOWNSCALE = 3.6  # a band's eyes are then 29 px apart
_MOTION_BLUR_PROBABILITY = 0.04  # per axis
_MAX_MOTION_SIGMA_PX = 9.0
_BLOCK_SIZE_PX = 8


def degrade_images(images: Tensor, severity: Tensor) -> tuple[Tensor, Tensor]:
    """Degrade (n, height, width) `images` of 0 to 255. `severity` is (n, 1, 1), from 0 (mild) to 1.

    Returns the images and each one's downscale factor. A downscaled image occupies the top left of its array, so
    that one batch holds every resolution. Both sides of `images` must be multiples of 8.
    """
    sampler = Sampler(len(images), images.device)
    dimming = sampler.sample_uniform(0.25, 4.25).clamp(max=1) ** severity
    downscale = _MAX_DOWNSCALE ** (severity * sampler.sample_uniform() ** 1.2)
    images = _blur_and_downscale(_change_exposure(images, dimming, sampler), downscale, severity, sampler)
    images = images + torch.randn_like(images) * (7 * sampler.sample_uniform() ** 3 * dimming * severity)
    compression = severity * dimming * sampler.sample_uniform(-1).clamp(min=0) ** 1.5
    return _compress_images(_sharpen_or_denoise(images, sampler), compression + 0.01), downscale


def blur_images(images: Tensor) -> Tensor:
    """Return the 3×3 mean of (n, height, width) `images`. On a CPU, `avg_pool2d` takes several times as long."""
    padded = pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


def _change_exposure(images: Tensor, dimming: Tensor, sampler: Sampler) -> Tensor:
    height_px, width_px = images.shape[1:]
    centre = images[:, height_px // 4 : -height_px // 4 : 4, width_px // 4 : -width_px // 4 : 4]
    auto_exposure = (120 / (centre.mean((1, 2), keepdim=True) + 10)) ** 0.5
    gain = 255 * 2 ** sampler.sample_uniform(-0.95, 0.45) * auto_exposure * dimming
    shading = (0.14 * sampler.sample_smooth_field((4, 6), (height_px, width_px))).exp()
    flare = 0.15 * sampler.sample_uniform() ** 3
    # `pow` with a tensor exponent is slower on a CPU.
    return (
        ((images / 255 + 1e-3).log_().mul_(sampler.sample_uniform(0.65, 1.55)).exp_() + flare).mul_(gain).mul_(shading)
    )


def _blur_and_downscale(images: Tensor, downscale: Tensor, severity: Tensor, sampler: Sampler) -> Tensor:
    defocus_px = 0.3 + severity * sampler.sample_exponential(0.2)
    matrices = []
    for size_px in images.shape[1:]:
        has_motion = sampler.sample_uniform() < _MOTION_BLUR_PROBABILITY * severity
        sigma_px = downscale * (defocus_px + sampler.sample_exponential(0.06))
        sigma_px = sigma_px + has_motion * sampler.sample_uniform(0, _MAX_MOTION_SIGMA_PX)
        indices = torch.arange(size_px, device=images.device)
        centres_px = ((indices[:, None] + 0.5) * downscale - 0.5).clamp(0, size_px - 1)
        # The clamp avoids denormal weights, which slow a CPU's matrix products severalfold.
        matrices.append((-0.5 * ((indices - centres_px) / sigma_px) ** 2).clamp(min=-30).softmax(-1))
    return matrices[0] @ images @ matrices[1].mT


def _sharpen_or_denoise(images: Tensor, sampler: Sampler) -> Tensor:
    draw = sampler.sample_uniform()
    amount = torch.where(draw < 0.3, 4 * draw, -sampler.sample_uniform() * (draw > 0.85))
    return images.lerp(blur_images(images), -amount).clamp(0, 255)


def _compress_images(images: Tensor, strength: Tensor) -> Tensor:
    """Quantise each 8×8 block's DCT coefficients, as JPEG does."""
    dct, steps = _get_dct_tables(images.device)
    steps = steps * strength[..., None]
    blocks = images.unfold(1, _BLOCK_SIZE_PX, _BLOCK_SIZE_PX).unfold(2, _BLOCK_SIZE_PX, _BLOCK_SIZE_PX)
    coefficients = (blocks.flatten(3) @ dct.T).div_(steps).round_().mul_(steps)
    return (coefficients @ dct).view_as(blocks).transpose(2, 3).reshape_as(images).clamp_(0, 255).round_()


@cache
def _get_dct_tables(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the orthonormal DCT matrix of a flattened block, and each coefficient's quantisation step."""
    frequencies = torch.arange(_BLOCK_SIZE_PX)
    basis = torch.cos((frequencies + 0.5) * frequencies[:, None] * math.pi / _BLOCK_SIZE_PX)
    basis /= basis.norm(dim=1, keepdim=True)
    return torch.kron(basis, basis).to(device), (12 + 7 * (frequencies[:, None] + frequencies)).flatten().to(device)
