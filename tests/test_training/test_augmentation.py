from dataclasses import replace

import numpy as np
import pytest
import torch

from harl_core import Tracker
from harl_core.face.crops import CropExtractor, extract_crops
from harl_core.network.runners import load_model
from tests.test_training.fakes import list_runner_inputs
from training.data.collate import collate_examples
from training.data.degradation import degrade_images
from training.data.examples import build_example
from training.data.occlusion import draw_occluders
from training.data.redirection import redirect_gaze
from training.data.sampling import get_band_coordinates_mm
from training.data.transforms import augment_batch, mirror_batch, preprocess_batch


@pytest.fixture(scope="module")
def model():
    return load_model(device="cpu")


@pytest.fixture
def batch(examples):
    torch.manual_seed(0)
    return collate_examples(examples)


def test_training_crops_match_tracking_crops(model, frames):
    face = Tracker().observe(frames[0], 0.0).face
    example = build_example(frames[0], face, 0, np.zeros(2), np.zeros((2, 2)))
    ((eyes, face_crop, _),) = list_runner_inputs(collate_examples([example]), model.spec)
    expected_eyes = extract_crops(CropExtractor.create_for_eyes(face, model.spec.eye.crop), frames[0])
    expected_face = CropExtractor.create_for_face(face, model.spec.face.crop).extract_crop(frames[0])
    for actual, expected in ((eyes, expected_eyes), (face_crop, expected_face)):
        differences = [
            np.abs(np.roll(actual, shift, axis).astype(int) - expected).mean()
            for shift, axis in ((0, -1), (1, -1), (-1, -1), (1, -2), (-1, -2))
        ]
        assert differences[0] < 0.6 * min(differences[1:])


def test_augmented_and_mirrored_inputs_match_their_labels_under_the_shipped_model(model, batch):
    batch = mirror_batch(batch, torch.arange(len(batch["band"])) % 2 == 0)
    gazes_deg = [model.runner(*inputs).gaze_deg for inputs in list_runner_inputs(batch, model.spec, augment_batch)]
    assert np.median(np.linalg.norm(gazes_deg - batch["gaze_deg"].numpy(), axis=1)) < 7


def test_mirror_batch_twice_restores_the_batch(batch):
    mask = torch.ones(len(batch["band"]), dtype=torch.bool)
    torch.testing.assert_close(mirror_batch(mirror_batch(batch, mask), mask), batch)


def test_degradation_keeps_a_spot_at_its_position(batch):
    """A shift would change the label: 0.2 mm of iris position is about 1°."""
    batch["band"][:] = 60
    batch["band"][:, 64:76, 172:184] = 160  # centred 30 mm right of, and 2.8 mm above, the midpoint of the eyes
    images, downscale = degrade_images(batch["band"].float(), torch.ones(len(batch["band"]), 1, 1))
    shape = replace(load_model().spec.eye.crop, width_px=41, height_px=41, mm_per_px=0.6)
    crops = replace(preprocess_batch(batch), images=images, downscale=downscale).extract_crops(shape, 30.0, -2.8)
    weights = (crops - (crops.amax((1, 2), keepdim=True) + crops.amin((1, 2), keepdim=True)) / 2).clamp(min=0)
    for axis in (1, 2):
        offsets_mm = 0.6 * (weights.sum(axis) @ (torch.arange(41.0) - 20)) / weights.sum((1, 2))
        assert offsets_mm.median().abs() < 0.08


def test_occluder_coverage_tells_which_irises_changed(batch):
    bands = batch["band"].float()
    occluded, coverage = draw_occluders(bands, batch["eye_placements"][..., :2])
    changes = torch.stack(
        [(occluded - bands)[:, 68:76, column - 8 : column + 8].abs().mean((1, 2)) for column in (76, 179)], 1
    )
    assert changes[coverage > 0.9].quantile(0.1) > 15
    assert changes[coverage < 0.01].max() < 2


@pytest.mark.parametrize("change_deg", [(8, 0), (-10, 0), (0, 6), (0, -6)])
def test_redirection_changes_the_gaze_under_the_shipped_model(model, batch, change_deg):
    changes_deg = torch.tensor(change_deg).expand_as(batch["gaze_deg"])
    bands = redirect_gaze(batch["band"].float(), batch["eye_placements"][..., :2], batch["gaze_deg"], changes_deg)
    before_deg, after_deg = (
        np.array([model.runner(*inputs).gaze_deg for inputs in list_runner_inputs(each, model.spec)])
        for each in (batch, batch | {"band": bands})
    )
    # A warp lacks some of a rotation's cues, so the response is smaller than the change.
    assert np.median(after_deg - before_deg, axis=0) == pytest.approx(0.75 * np.array(change_deg), abs=2)
    assert (bands - batch["band"])[:, 110:].abs().max() < 0.1  # the nose and the cheeks, which show the head's pose


@pytest.mark.parametrize("change_deg", [(8, 0), (-10, 0), (0, 6), (0, -6)])
def test_redirection_moves_a_pupil_as_a_rotation_does(change_deg):
    x_mm, y_mm = get_band_coordinates_mm(torch.device("cpu"))
    pupil = (-((x_mm - 31) ** 2) - (y_mm + 1.9) ** 2).exp()
    eyes_mm = torch.tensor([[[-31.0, 0], [31, 0]]])
    (moved,) = redirect_gaze(pupil[None], eyes_mm, torch.zeros(1, 2), torch.tensor([change_deg]).float())
    shift_mm = [float(((moved / moved.sum() - pupil / pupil.sum()) * each).sum()) for each in (y_mm, x_mm)]
    assert shift_mm == pytest.approx(-10.3 * np.sin(np.radians(change_deg)), abs=0.05)
