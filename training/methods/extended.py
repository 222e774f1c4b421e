"""The extended method: the joint loss (Eq 14) with terms for calibration, consistency and uncertainty."""

import torch
from torch import Tensor, nn

from harl_core.network.model import DEGREES_PER_UNIT, Harl

from ..data.collate import Batch, slice_batch
from ..data.examples import ExampleSet
from ..data.occlusion import draw_glasses, shade_eye_sockets
from ..data.redirection import redirect_gaze
from ..data.sampling import get_constant
from ..data.synthetic import IMAGES_PER_PERSON
from ..data.transforms import (
    augment_batch,
    extract_eyes,
    extract_inputs,
    get_readable_eye_mask,
    mirror_angles,
    mirror_batch,
    preprocess_batch,
)
from ..recipes import Recipe
from .losses import (
    AuxiliaryPredictions,
    compute_auxiliary_losses,
    compute_calibrated_loss,
    compute_huber_loss,
)
from .optimiser import build_optimiser
from .person_batches import PersonBatches, group_by_person, sample_mirror_mask
from .training_task import TrainingTask, autocast_bfloat16
from .uda import compute_uda_loss

# A higher weight passes on more of the labeller's errors; a lower one loses robustness to real glasses and dim light.
_PHOTO_WEIGHT, _PHOTO_EYE_WEIGHT = 0.7, 0.175
_RENDER_EYE_WEIGHT = 0.33
_CALIBRATED_WEIGHT = 2.0
_CONSISTENCY_WEIGHT = 1.5
_UNCERTAINTY_WEIGHT = 0.02
_MIN_ACCEPTED_OCCLUSION = 0.3
_SEVERITY, _WEAK_SEVERITY = 0.85, 0.35  # the weak view is the consistency loss's target, so it is degraded less
# Pitch and yaw. Portraits rarely look down, as a laptop's user does.
_REDIRECTION_MEAN_DEG, _REDIRECTION_STD_DEG = (-2.0, 0.0), (7.0, 5.0)
_REDIRECTION_LIMITS_DEG = (-14.0, 10.0)
_REDIRECTION_PROBABILITY = 0.85


def build_extended_task(
    network: Harl, recipe: Recipe, step_count: int, photos: ExampleSet, renders: ExampleSet
) -> TrainingTask:
    """Return the task that trains `network` for `step_count` steps on `photos` and `renders`."""
    objective = _Objective(network, recipe)
    return TrainingTask(
        objective,
        PersonBatches(recipe.seed, renders, recipe.person_count, photos, recipe.photo_count),
        build_optimiser(objective, recipe, step_count),
        step_count,
        recipe.seed,
    )


class _Objective(nn.Module):
    """The network sees the renders, then each photograph twice, with two gazes: weakly augmented, and strongly."""

    def __init__(self, network: Harl, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        # The paper's pose encoder is pretrained. This one is supervised through a head that is not exported.
        self.head_pose = nn.Linear(recipe.network.pose_features, 2)
        render_count, photo_count = recipe.person_count * IMAGES_PER_PERSON, recipe.photo_count
        self._renders, self._photos = slice(render_count), slice(render_count, None)
        self._weak, self._strong = slice(render_count, -photo_count), slice(-photo_count, None)

    def forward(self, batch: Batch, use_bfloat16: bool = False) -> dict[str, Tensor]:
        recipe, network, renders, photos = self.recipe, self.network, self._renders, self._photos
        batch, is_mirrored, severity = self._add_strong_views(batch)
        images = augment_batch(batch, severity)
        eyes, face, landmarks_mm = extract_inputs(batch, images, recipe.network)
        source = slice_batch(batch, slice(0, renders.stop, max(renders.stop // recipe.source_face_count, 1)))
        source_eyes = extract_eyes(source, preprocess_batch(source), recipe.network.eye.crop)
        with autocast_bfloat16(eyes.device, use_bfloat16):
            # One pass, so that both domains share the batch normalisation statistics.
            features = network.encode_eyes(torch.cat([eyes, source_eyes]))
            pose = network.pose_encoder(face, landmarks_mm)
        eye_features, source_features = features[: len(eyes)], features[len(eyes) :]
        gaze_deg, eye_gazes_deg, lid_gaps_mm, _, expected_error_deg, occlusions = network.predict_outputs(
            eye_features, pose
        )
        head_deg = self.head_pose(pose) * DEGREES_PER_UNIT
        predictions = AuxiliaryPredictions(head_deg, lid_gaps_mm, occlusions)

        errors_deg, eye_errors_deg = gaze_deg - batch["gaze_deg"], eye_gazes_deg - batch["eye_gazes_deg"]
        target_occlusions = self._include_unlabelled_occlusions(images.occlusions, occlusions.detach())
        eye_mask = get_readable_eye_mask(batch, target_occlusions)
        is_readable = eye_mask.any(dim=1)
        person_errors_deg, person_mask = (
            group_by_person(each, recipe.person_count) for each in (errors_deg, is_readable)
        )
        # The negative log-likelihood of an exponential distribution, whose mean is the expected error.
        uncertainty = expected_error_deg.log() + errors_deg.detach().norm(dim=1) / expected_error_deg
        losses = compute_auxiliary_losses(predictions, batch, target_occlusions) | {
            "face": compute_huber_loss(errors_deg[renders], is_readable[renders]),
            "photo": _PHOTO_WEIGHT * compute_huber_loss(errors_deg[photos], is_readable[photos]),
            "eye": _RENDER_EYE_WEIGHT * compute_huber_loss(eye_errors_deg[renders], eye_mask[renders]),
            "photo_eye": _PHOTO_EYE_WEIGHT * compute_huber_loss(eye_errors_deg[photos], eye_mask[photos]),
            "calibrated": _CALIBRATED_WEIGHT * compute_calibrated_loss(person_errors_deg, person_mask),
            "consistency": _CONSISTENCY_WEIGHT * self._compute_consistency_loss(errors_deg, is_mirrored, is_readable),
            "uncertainty": _UNCERTAINTY_WEIGHT * uncertainty.mean(),
        }
        if recipe.uda_weight:
            domains = (
                part[: recipe.source_face_count].flatten(0, 1) for part in (source_features, eye_features[photos])
            )
            losses["uda"] = recipe.uda_weight * compute_uda_loss(*domains)
        return losses

    def _add_strong_views(self, batch: Batch) -> tuple[Batch, Tensor, Tensor]:
        """Repeat the photographs, half of them with glasses. Returns the batch, its mirror mask and its severities."""
        batch = {name: torch.cat([values, values[self._photos]]) for name, values in batch.items()}
        self._redirect_photos(batch)
        for bands in (batch["band"][self._renders], batch["band"][self._strong]):
            bands.copy_(shade_eye_sockets(bands.float()).round())
        with_glasses = batch["band"][self._strong][::2]
        with_glasses.copy_(draw_glasses(with_glasses.float()).clamp(0, 255))
        is_mirrored = sample_mirror_mask(self.recipe.person_count, 2 * self.recipe.photo_count, with_glasses.device)
        severity = torch.full_like(batch["occlusion"], _SEVERITY)
        severity[self._weak].fill_(_WEAK_SEVERITY)
        return mirror_batch(batch, is_mirrored), is_mirrored, severity

    def _redirect_photos(self, batch: Batch) -> None:
        """Change the gaze of most photographs, and their labels with it, in place."""
        photos = slice_batch(batch, self._photos)
        gaze_deg = photos["gaze_deg"]
        mean_deg, std_deg = (
            get_constant(each, gaze_deg.device) for each in (_REDIRECTION_MEAN_DEG, _REDIRECTION_STD_DEG)
        )
        change_deg = (mean_deg + std_deg * torch.randn_like(gaze_deg)).clamp(*_REDIRECTION_LIMITS_DEG)
        change_deg *= torch.rand_like(gaze_deg[:, :1]) < _REDIRECTION_PROBABILITY
        bands = redirect_gaze(photos["band"].float(), photos["eye_placements"][..., :2], gaze_deg, change_deg)
        photos["band"].copy_(bands.round())
        gaze_deg += change_deg
        photos["eye_gazes_deg"] += change_deg[:, None]

    def _include_unlabelled_occlusions(self, labels: Tensor, predictions: Tensor) -> Tensor:
        """Accept a confident prediction as a photograph's label, because some have sunglasses that no label marks."""
        accepted = predictions * (predictions > _MIN_ACCEPTED_OCCLUSION)
        accepted[self._renders].zero_()
        return torch.maximum(labels, accepted)

    def _compute_consistency_loss(self, errors_deg: Tensor, is_mirrored: Tensor, is_readable: Tensor) -> Tensor:
        """Make a photograph's two views differ by exactly their redirections. The dataset's label cancels out."""
        errors_deg = torch.where(is_mirrored[:, None], mirror_angles(errors_deg), errors_deg)
        differences_deg = errors_deg[self._strong] - errors_deg[self._weak].detach()
        return compute_huber_loss(differences_deg, is_readable[self._strong] & is_readable[self._weak])
