"""Trains networks in subdirectories of one run directory, which share an example cache."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path

from rich.progress import Progress
from torch import Tensor

from harl_core.errors import HarlError, OutputExistsError
from harl_core.files.filesystem import check_outputs_are_not_inputs, write_atomically
from harl_core.network.devices import Device
from harl_core.network.model import Harl
from harl_core.network.runners import Model, load_model
from harl_core.network.torch_runner import load_network

from .data.cache import ExampleCache, compute_data_digest
from .data.examples import ExampleSet
from .datasets import openeds
from .datasets.dataset import Dataset, LabelledImage
from .loop import get_checkpoint_path, launch_fabric, run_training
from .methods.extended import build_extended_task
from .methods.pose_pretraining import build_pose_encoder, build_pose_pretraining_task, load_pipnet_weights
from .methods.published import build_published_task
from .methods.training_task import TrainingTask
from .recipes import Recipe

PRETRAIN_ON_RENDERS = "renders"

_POSE_PRETRAINING_STEP_COUNT = 3000
_VALIDATION_SHARD_INDEX = 0


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of a run that are not hyperparameters."""

    run_directory: Path
    device: Device = "auto"
    pose_encoder: str | None = None  # the path of PIPNet's checkpoint, or PRETRAIN_ON_RENDERS
    openeds_directory: Path | None = None  # None uses renders as the source domain
    force: bool = False  # discard existing checkpoints and replace existing outputs
    initial_model: Path | None = None  # a model file to fine-tune, in place of random weights
    average_with: Path | None = None  # `initial_model` or another fine-tuning of it, to average the result with

    @property
    def pipnet_path(self) -> Path | None:
        """The path of PIPNet's checkpoint, if `pose_encoder` is one."""
        return Path(self.pose_encoder) if self.pose_encoder and self.pose_encoder != PRETRAIN_ON_RENDERS else None

    def check_outputs(self, output_paths: Iterable[Path], datasets: Iterable[Dataset] = ()) -> None:
        """Raise `OutputExistsError` if an output is an input model or an image of `datasets`."""
        image_paths = {image.path for dataset in datasets for image in dataset.images}
        check_outputs_are_not_inputs(
            output_paths, [self.pipnet_path, self.initial_model, self.average_with, *image_paths]
        )


class Trainer:
    """Trains `recipe` and its variants. Renders take their skin textures from the photographs `textures`.

    The constructor raises `HarlError` if `config` is invalid for `recipe`, before any expensive work.
    """

    def __init__(self, recipe: Recipe, config: TrainingConfig, textures: Sequence[LabelledImage] = ()) -> None:
        _validate_config(recipe, config)
        self.recipe, self.config = recipe, config
        self._cache = ExampleCache(config.run_directory / "examples", recipe.network, textures)
        self._training_shard_indices = range(1, recipe.render_shard_count + 1)
        self._openeds_eyes = openeds.load_eye_images(config.openeds_directory) if config.openeds_directory else []
        self._pose_weights: dict[str, Tensor] | None = None
        self._pose_encoder_id = config.pose_encoder
        if config.pipnet_path:
            self._pose_weights = load_pipnet_weights(config.pipnet_path)
            self._pose_encoder_id = sha256(config.pipnet_path.read_bytes()).hexdigest()
        self.initial_model = config.initial_model and _load_input_model(config.initial_model, recipe, "initial_model")
        if config.average_with:
            _load_input_model(config.average_with, recipe, "average_with")
        self._checked_directories: set[Path] = set()
        self.fabric = launch_fabric(config.device)

    def load_photos(self, dataset: Dataset, indices: Sequence[int]) -> ExampleSet:
        """Return the examples of the images at `indices`. Raises `HarlError` if none has a detected face."""
        if any(math.isnan(image.gaze_deg[0]) for image in dataset.images):
            raise HarlError(f"{dataset.name} has only screen targets; training requires pitch_deg and yaw_deg labels.")
        with self.fabric.rank_zero_first():
            photos = ExampleSet(self._cache.ensure_photo_shards(dataset.images), indices)
        if not len(photos):
            raise HarlError(f"No face was detected in {len(indices)} images of {dataset.name}; check the images.")
        return photos

    def load_training_renders(self) -> ExampleSet:
        """Return the recipe's training renders."""
        with self.fabric.rank_zero_first():
            return ExampleSet(self._cache.ensure_render_shards(self._training_shard_indices))

    def load_validation_renders(self) -> ExampleSet:
        """Return renders of people who are not in the training renders."""
        with self.fabric.rank_zero_first():
            return ExampleSet(self._cache.ensure_render_shards([_VALIDATION_SHARD_INDEX]))

    def load_source_eyes(self) -> ExampleSet:
        """Return the source domain: OpenEDS2020 if configured, otherwise the eyes of the training renders."""
        with self.fabric.rank_zero_first():
            if self._openeds_eyes:
                return ExampleSet(self._cache.ensure_openeds_shards(self._openeds_eyes))
            return ExampleSet(self._cache.ensure_rendered_eye_shards(self._training_shard_indices))

    def train_network(
        self, recipe: Recipe, dataset: Dataset, indices: Sequence[int], epoch_count: int, subdirectory: str = ""
    ) -> Harl:
        """Train on the images at `indices`, resuming from the checkpoint in `subdirectory` of the run directory.

        `epoch_count` applies if `recipe.step_count` is None. Raises `OutputExistsError` if the checkpoint is from
        another recipe or other data.
        """
        digest = compute_data_digest(
            [*dataset.select_images(indices), *self._openeds_eyes],
            self._pose_encoder_id,
            self.initial_model and self.initial_model.sha256,
        )
        length = recipe.step_count or f"{epoch_count} epochs"
        self._check_run_config(subdirectory, {"recipe": asdict(recipe), "data": digest, "length": length})
        photos = self.load_photos(dataset, indices)
        global_batch_size = recipe.photo_count * self.fabric.world_size
        step_count = recipe.step_count or math.ceil(epoch_count * len(photos) / global_batch_size)
        pose_weights = self._ensure_pose_weights() if _has_frozen_pose_encoder(recipe) else None
        self.fabric.seed_everything(recipe.seed, verbose=False)
        initial_path = self.config.initial_model
        network = load_network(initial_path.read_bytes(), recipe.network) if initial_path else Harl(recipe.network)
        if pose_weights:
            network.pose_encoder.load_state_dict(pose_weights)
        self._run_task(self.build_task(network, recipe, step_count, photos), subdirectory)
        return network.eval()

    def build_task(self, network: Harl, recipe: Recipe, step_count: int, photos: ExampleSet) -> TrainingTask:
        """Return the task that trains `network` on `photos` with the method of `recipe`."""
        if recipe.uses_published_method:
            return build_published_task(network, recipe, step_count, photos, self.load_source_eyes())
        return build_extended_task(network, recipe, step_count, photos, self.load_training_renders())

    def _ensure_pose_weights(self) -> dict[str, Tensor]:
        if self._pose_weights is None:
            recipe, subdirectory = self.recipe, "pose-encoder"
            step_count = min(recipe.step_count or _POSE_PRETRAINING_STEP_COUNT, _POSE_PRETRAINING_STEP_COUNT)
            settings = {"step_count": step_count, "render_shard_count": recipe.render_shard_count, "seed": recipe.seed}
            self._check_run_config(subdirectory, settings)
            self.fabric.seed_everything(recipe.seed, verbose=False)
            encoder = build_pose_encoder()
            task = build_pose_pretraining_task(encoder, recipe, step_count, self.load_training_renders())
            self._run_task(task, subdirectory)
            self._pose_weights = encoder.state_dict()
        return self._pose_weights

    def _run_task(self, task: TrainingTask, subdirectory: str) -> None:
        with Progress(disable=not self.fabric.is_global_zero) as progress:
            bar_id = progress.add_task(f"Training {subdirectory}", total=task.step_count)
            for completed_step_count in run_training(self.fabric, task, self.config.run_directory / subdirectory):
                progress.update(bar_id, completed=completed_step_count)
            progress.update(bar_id, completed=task.step_count)

    def _check_run_config(self, subdirectory: str, settings: Mapping[str, object]) -> None:
        """Record `settings` in run.json, and reject a checkpoint that was trained with other settings."""
        directory = self.config.run_directory / subdirectory
        settings_path, checkpoint_path = directory / "run.json", get_checkpoint_path(directory)
        self.config.check_outputs([settings_path, checkpoint_path])
        expected = json.dumps({**settings, "processes": self.fabric.world_size}, indent=2)
        if self.fabric.is_global_zero and directory not in self._checked_directories:
            if self.config.force:
                checkpoint_path.unlink(missing_ok=True)
            elif checkpoint_path.exists() and (not settings_path.exists() or settings_path.read_text() != expected):
                raise OutputExistsError(
                    f"{directory} has a checkpoint with other settings or data; "
                    "choose another directory, or set force to discard it.",
                    parameter="force",
                )
            with write_atomically(settings_path) as temporary_path:
                temporary_path.write_text(expected)
        self._checked_directories.add(directory)
        self.fabric.barrier()


def _has_frozen_pose_encoder(recipe: Recipe) -> bool:
    return recipe.network.backbone == "resnet18" and recipe.network.uses_landmark_model


def _load_input_model(path: Path, recipe: Recipe, parameter: str) -> Model:
    """Raise a `HarlError` that names `parameter` unless `path` is a model with the architecture of `recipe`."""
    model = load_model(path, "cpu", parameter=parameter)
    if (
        replace(model.spec, calibration_features=model.spec.calibration_features or recipe.network.calibration_features)
        != recipe.network
    ):
        message = f"{model.name} has another architecture than the recipe; use a model of the same recipe and variant."
        raise HarlError(message, parameter=parameter)
    return model


def _validate_config(recipe: Recipe, config: TrainingConfig) -> None:
    if _has_frozen_pose_encoder(recipe) and not config.pose_encoder:
        raise HarlError(
            "This recipe requires pose_encoder: the path of PIPNet's ResNet-18 for WFLW (epoch59.pth, linked from "
            f"github.com/jhb86253817/PIPNet), or {PRETRAIN_ON_RENDERS!r} to pretrain one on rendered landmarks.",
            parameter="pose_encoder",
        )
    if config.average_with and not config.initial_model:
        message = "average_with requires initial_model, because only fine-tunings of one model can be averaged."
        raise HarlError(message, parameter="average_with")
    if not recipe.uses_published_method and config.pose_encoder:
        raise HarlError("pose_encoder applies only to the paper recipe; omit it.", parameter="pose_encoder")
    if not recipe.uses_published_method and config.openeds_directory:
        raise HarlError("OpenEDS2020 applies only to the paper recipe; omit its directory.", parameter="sharp_eyes")
