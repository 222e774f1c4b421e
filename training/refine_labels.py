"""Refines the model-made labels of portraits with a second model and with the prevalence of eye contact.

Run `python -m training.refine_labels PHOTOS OUTPUT_DIRECTORY`. It does not suit measured labels.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from rich.progress import track

from harl_core.errors import HarlError
from harl_core.files.filesystem import check_outputs_are_not_inputs, check_overwrite, write_atomically
from harl_core.sample import Sample
from harl_core.tracker import Tracker

from .datasets.dataset import decode_images
from .datasets.labels_csv import load_dataset
from .eye_contact import detect_eye_contact, remove_head_bias

# The fraction of a label that remains where eye contact is probable. With 0, small gazes are learnt as eye contact.
_EYE_CONTACT_GAIN = 0.4
_MIN_GAZE_COUNT = 100


def refine_labels(photos: Path, output_directory: Path, model: Path | None = None, force: bool = False) -> None:
    """Write OUTPUT_DIRECTORY/labels.csv, which refers to the images in PHOTOS. --model defaults to the shipped one."""
    labels_path = output_directory / "labels.csv"
    check_outputs_are_not_inputs([labels_path], [photos / "labels.csv"])
    check_overwrite(labels_path, force=force)
    images, tracker = load_dataset(photos).images, Tracker(model=model)
    samples = [
        Sample("unreadable") if pixels is None else tracker.process(pixels)
        for pixels in track(decode_images(images), "Estimating gaze", len(images))
    ]
    head_deg = np.array([(sample.head_pitch_deg, sample.head_yaw_deg) for sample in samples], float)
    model_deg = np.array([(sample.pitch_deg, sample.yaw_deg) for sample in samples], float)
    gaze_deg = np.array([image.gaze_deg for image in images])
    # Images without an estimate keep their labels: they show the network real sunglasses and blur.
    mask = np.isfinite(model_deg + gaze_deg).all(axis=1)
    if mask.sum() < _MIN_GAZE_COUNT:
        raise HarlError(f"{mask.sum()} images in {photos} have a gaze, but {_MIN_GAZE_COUNT} are required; add images.")
    mean_deg = np.mean([remove_head_bias(each[mask], head_deg[mask]) for each in (gaze_deg, model_deg)], axis=0)
    has_eye_contact = detect_eye_contact(mean_deg)
    mean_deg[has_eye_contact] *= _EYE_CONTACT_GAIN
    gaze_deg[mask] = mean_deg

    files = [Path(os.path.relpath(image.path.resolve(), output_directory.resolve())).as_posix() for image in images]
    labels = pd.DataFrame({"file": files, "pitch_deg": gaze_deg[:, 0], "yaw_deg": gaze_deg[:, 1]})
    with write_atomically(labels_path) as temporary_path:
        labels.round(1).to_csv(temporary_path, index=False)
    print(f"Wrote {labels_path}: {mask.sum()} labels are refined, and {has_eye_contact.sum()} show eye contact.")


if __name__ == "__main__":
    typer.run(refine_labels)
