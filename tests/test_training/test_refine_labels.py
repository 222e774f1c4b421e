import cv2
import numpy as np
import pandas as pd
import pytest

from harl_core import HarlError, OutputExistsError
from training import refine_labels as refine_module
from training.datasets.factory import open_dataset
from training.eye_contact import detect_eye_contact, remove_head_bias
from training.refine_labels import refine_labels


def simulate_portraits(rng, count=4000):
    """Return the true gaze, the head pose and the eye contact mask; other gazes follow the head."""
    head_deg, has_eye_contact = rng.normal((4, 0), (8, 16), (count, 2)), rng.random(count) < 0.4
    return (head_deg + rng.normal((-8, 0), (9, 16), (count, 2))) * ~has_eye_contact[:, None], head_deg, has_eye_contact


@pytest.mark.parametrize("seed", range(3))
def test_remove_head_bias_recovers_the_true_gaze(seed):
    rng = np.random.default_rng(seed)
    true_deg, head_deg, _ = simulate_portraits(rng)
    noisy_deg = true_deg + rng.normal(0, 2, true_deg.shape)
    biased_deg = noisy_deg + rng.uniform(0.15, 0.3, 2) * head_deg + (-3, 0)
    assert np.abs(remove_head_bias(biased_deg, head_deg) - noisy_deg).mean() < 0.4


@pytest.mark.parametrize("seed", range(3))
def test_detect_eye_contact_classifies_most_portraits(seed):
    rng = np.random.default_rng(seed)
    true_deg, _, expected = simulate_portraits(rng)
    assert (detect_eye_contact(true_deg + rng.normal(0, (4, 3), true_deg.shape)) == expected).mean() > 0.88


def test_refine_labels_removes_an_offset_and_keeps_images_without_a_face(tmp_path, frames, monkeypatch):
    photos, output_directory = tmp_path / "photos", tmp_path / "refined"
    photos.mkdir()
    images = [frames[0]] * 10 + [frames[-1]] * 3 + [np.zeros_like(frames[0])]
    for index, image in enumerate(images):
        cv2.imwrite(str(photos / f"{index}.jpg"), image)
    labels = {"file": [f"{index}.jpg" for index in range(14)], "pitch_deg": -6, "yaw_deg": [0] * 10 + [25] * 4}
    pd.DataFrame(labels).to_csv(photos / "labels.csv", index=False)
    with pytest.raises(HarlError, match="13 images"):
        refine_labels(photos, output_directory)
    with pytest.raises(OutputExistsError):
        refine_labels(photos, photos, force=True)

    monkeypatch.setattr(refine_module, "_MIN_GAZE_COUNT", 10)
    refine_labels(photos, output_directory)
    refined = open_dataset(output_directory).images
    assert [image.path.resolve() for image in refined] == [(photos / name).resolve() for name in labels["file"]]
    assert refined[0].gaze_deg[0] == pytest.approx(0, abs=0.5)
    assert refined[10].gaze_deg[1] > 10
    assert refined[-1].gaze_deg.tolist() == [-6, 25]
