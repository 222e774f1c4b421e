import itertools
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from harl_core import HarlError, Tracker
from harl_core.assets import get_asset_path
from harl_core.errors import OutputExistsError
from harl_core.network.model import Harl
from harl_core.network.torch_runner import load_network
from tests.helpers import ROOT, get_loopback_prefix, run_command
from tests.test_training.fakes import write_fake_renders
from training import loop
from training.datasets.dataset import Dataset
from training.evaluation.predictions import predict_photos
from training.methods.extended import build_extended_task
from training.methods.optimiser import build_muon_optimiser
from training.recipes import apply_variant
from training.train import train_model
from training.trainer import Trainer, TrainingConfig

pytestmark = pytest.mark.usefixtures("forbid_rendering")


def build_task(recipe, examples):
    torch.manual_seed(0)
    return build_extended_task(Harl(recipe.network), recipe, recipe.step_count, examples, examples)


def test_train_model_learns_and_exports_a_model_that_tracks(recipe, photos, tmp_path, frames):
    # The fake renders are found only if the textures exclude the first image, which is the validation split.
    config = TrainingConfig(write_fake_renders(tmp_path, recipe.network, textures=photos.images[1:]), "cpu")
    train_model(replace(recipe, step_count=80), photos, config, tmp_path / "model.onnx")
    assert json.loads((tmp_path / "validation.json").read_text())["renders_error_deg"] < 10
    tracker = Tracker(model=tmp_path / "model.onnx")
    assert tracker.process(frames[-1]).yaw_deg > tracker.process(frames[0]).yaw_deg + 8
    with pytest.raises(OutputExistsError, match=r"model\.onnx"):
        train_model(recipe, photos, config, tmp_path / "model.onnx")
    with pytest.raises(OutputExistsError, match="other settings"):
        train_model(recipe, photos, config, tmp_path / "other.onnx")


def test_fine_tuning_starts_from_the_initial_model(recipe, photos, examples, tmp_path):
    config = TrainingConfig(
        write_fake_renders(tmp_path, recipe.network), "cpu", initial_model=get_asset_path("compact.onnx")
    )
    network = Trainer(recipe, config).train_network(recipe, photos, range(7), epoch_count=1)
    assert predict_photos(network, recipe.network, examples).error_deg < 7
    with pytest.raises(HarlError, match="another architecture"):
        Trainer(apply_variant(recipe, "baseline"), config)


def test_average_with_exports_the_mean_of_both_models(recipe, photos, tmp_path):
    shipped_path = get_asset_path("compact.onnx")
    run_directory = write_fake_renders(tmp_path, recipe.network, textures=photos.images[1:])
    config = TrainingConfig(run_directory, "cpu", initial_model=shipped_path, average_with=shipped_path)
    train_model(replace(recipe, learning_rate=0.05), photos, config, tmp_path / "mean.onnx")
    trained = torch.load(loop.get_checkpoint_path(tmp_path))["objective"]
    shipped, mean = (
        load_network(path.read_bytes(), recipe.network).state_dict() for path in (shipped_path, tmp_path / "mean.onnx")
    )
    for name in ("head.0.weight", "auxiliary_heads.log_error.0.weight"):
        assert (trained[f"network.{name}"] - shipped[name]).abs().max() > 1e-3
        torch.testing.assert_close(mean[name], (trained[f"network.{name}"] + shipped[name]) / 2)
    with pytest.raises(HarlError, match="requires initial_model"):
        Trainer(recipe, replace(config, initial_model=None))


@pytest.mark.parametrize("parameter", ["initial_model", "average_with"])
@pytest.mark.parametrize("file_name", ["missing.onnx", "damaged.onnx"])
def test_unusable_input_model_names_its_parameter(recipe, tmp_path, parameter, file_name):
    (tmp_path / "damaged.onnx").write_bytes(b"text")
    config = TrainingConfig(tmp_path, "cpu", initial_model=get_asset_path("compact.onnx"))
    with pytest.raises(HarlError, match=file_name) as raised:
        Trainer(recipe, replace(config, **{parameter: tmp_path / file_name}))
    assert raised.value.parameter == parameter


def test_train_model_without_gaze_labels_raises(recipe, photos, tmp_path):
    images = [replace(image, gaze_deg=np.full(2, np.nan), target_mm=np.zeros(2)) for image in photos.images]
    with pytest.raises(HarlError, match="only screen targets"):
        train_model(recipe, Dataset("clicks/", images), TrainingConfig(tmp_path, "cpu"), tmp_path / "model.onnx")


def test_run_training_after_interruption_gives_the_same_weights(recipe, examples, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_INTERVAL_STEPS", 2)
    fabric = loop.launch_fabric("cpu")
    uninterrupted, interrupted, resumed = (build_task(recipe, examples) for _ in range(3))
    list(loop.run_training(fabric, uninterrupted, tmp_path / "uninterrupted"))
    list(itertools.islice(loop.run_training(fabric, interrupted, tmp_path / "interrupted"), 3))
    assert list(loop.run_training(fabric, resumed, tmp_path / "interrupted")) == [3, 4]
    torch.testing.assert_close(resumed.objective.state_dict(), uninterrupted.objective.state_dict())


def test_muon_optimiser_learning_rate_warms_up_then_decays():
    model = torch.nn.Linear(32, 32)
    optimiser, learning_rates = build_muon_optimiser(model, 0.01, 0, step_count=200), []
    for _ in range(200):
        learning_rates.append([state["param_groups"][0]["lr"] for state, _ in optimiser.state_dict()])
        model(torch.ones(32)).sum().backward()
        optimiser.step()
    for step, expected in {0: 0.01 / 50, 49: 0.01, 60: 0.01, 130: 0.005, 199: 0.01 / 140}.items():
        assert learning_rates[step] == pytest.approx([expected] * 2)


def test_two_processes_share_weights_but_not_batches(recipe, photos, get_layout, tmp_path):
    distributed, single = (write_fake_renders(tmp_path / name, recipe.network) for name in ("distributed", "single"))
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1")
    script = ("-m", "tests.test_training.distributed_worker", get_layout("labels_csv")[0], distributed)
    run_command(*get_loopback_prefix(), *torchrun, *script, env={"GLOO_SOCKET_IFNAME": "lo"}, cwd=ROOT)
    first_weights, second_weights = (torch.load(distributed / f"{rank}.pt") for rank in (0, 1))
    assert torch.equal(first_weights, second_weights)
    network = Trainer(recipe, TrainingConfig(single, "cpu")).train_network(recipe, photos, range(7), epoch_count=1)
    assert (first_weights - network.head[0].weight).abs().max() > 1e-5
