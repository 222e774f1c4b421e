"""Accuracy of the shipped weights on real people. docs/model-card.md describes the sets, which are not distributed.

Each bound is the model card's figure plus a margin of about 3% for other CPUs and decoder versions.
"""

import json

import numpy as np
import pandas as pd
import pytest

from tests.helpers import MAIN, ROOT, run_command

DATA_DIRECTORY = ROOT.parent / "shared" / "data"
SCREEN_OPTIONS = ("--screen-px", "2560x1440", "--screen-mm", "597x336")
CM_PER_PX = 59.7 / 2560

pytestmark = pytest.mark.skipif(not DATA_DIRECTORY.is_dir(), reason="the evaluation sets are not in ../shared/data")


@pytest.mark.parametrize(("name", "min_coverage", "max_error_deg"), [("columbia", 0.92, 5.19), ("london", 0.98, 2.92)])
def test_evaluate_on_portraits_matches_model_card(name, min_coverage, max_error_deg):
    metrics = json.loads(run_command(*MAIN, "evaluate", DATA_DIRECTORY / name, "--json").stdout)
    assert metrics["coverage"] >= min_coverage
    assert metrics["error_deg"] <= max_error_deg
    if name == "columbia":  # the only set whose labels vary
        assert [metrics["pitch_slope"], metrics["yaw_slope"]] == pytest.approx([0.68, 0.92], abs=0.03)
        assert metrics["nine_point_deg"] <= 1.82


@pytest.mark.parametrize(("person", "min_coverage", "max_error_cm"), [("person1", 0.85, 4.0), ("person2", 0.94, 5.3)])
def test_calibrated_tracking_on_webcam_video_matches_model_card(tmp_path, person, min_coverage, max_error_cm):
    directory = DATA_DIRECTORY / "pursuit" / person
    profile_path, output_path = tmp_path / "profile.json", tmp_path / "out.csv"
    inputs = (directory / "calibration.mp4", "--targets", directory / "calibration.csv")
    run_command(*MAIN, "calibrate", *inputs, *SCREEN_OPTIONS, "-o", profile_path)
    run_command(*MAIN, "track", directory / "test.mp4", "--calibration", profile_path, "-o", output_path)
    rows = pd.read_csv(output_path).merge(pd.read_csv(directory / "test.csv"))
    assert (rows.status == "ok").mean() >= min_coverage
    errors_px = np.hypot(rows.screen_x_px - rows.target_x_px, rows.screen_y_px - rows.target_y_px)
    assert errors_px.mean() * CM_PER_PX <= max_error_cm
