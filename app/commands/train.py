"""`harl-gaze train` and `harl-gaze reproduce`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from harl_core.errors import HarlError

from .parameters import DeviceOption, ForceOption

RunOption = Annotated[Path, Option("--output", "-o", help="The run directory. An unfinished run in it is resumed.")]
PoseEncoderOption = Annotated[
    str | None, Option(metavar="FILE", help="For paper: PIPNet's checkpoint, or `renders` to pretrain a substitute.")
]
SharpEyesOption = Annotated[Path | None, Option(help="For paper: OpenEDS2020's directory, to use instead of renders.")]
StepsOption = Annotated[int | None, Option(min=1, help="The number of training steps, instead of the recipe's.")]
ShardsOption = Annotated[int | None, Option(min=1, help="Thousands of faces to render, instead of the recipe's.")]
SeedOption = Annotated[int, Option(min=0, help="The seed of the initial weights and the batches.")]


def run_train(
    recipe: Annotated[str, Argument(help="compact or paper, or a variant such as paper-baseline.")],
    data: Annotated[Path, Option(help="Photographs with a labels.csv, or one of the paper's datasets.")],
    output: RunOption,
    initial_model: Annotated[Path | None, Option(help="A model to fine-tune, in place of random weights.")] = None,
    average_with: Annotated[
        Path | None, Option(help="--initial-model or another fine-tuning of it; the mean of both weights is exported.")
    ] = None,
    batch_multiplier: Annotated[int, Option(min=1, help="Enlarge each batch by this factor, to fill a GPU.")] = 1,
    pose_encoder: PoseEncoderOption = None,
    sharp_eyes: SharpEyesOption = None,
    steps: StepsOption = None,
    shards: ShardsOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = None,
    force: ForceOption = False,
) -> None:
    """Train a network, and export it for --model."""
    with _wrap_import_errors():
        if TYPE_CHECKING:  # the source directory is installed as harl_training
            from training.datasets.factory import open_dataset
            from training.recipes import get_recipe, override_recipe
            from training.train import train_model
            from training.trainer import TrainingConfig
        else:
            from harl_training.datasets.factory import open_dataset
            from harl_training.recipes import get_recipe, override_recipe
            from harl_training.train import train_model
            from harl_training.trainer import TrainingConfig

    resolved_recipe = override_recipe(
        get_recipe(recipe), step_count=steps, render_shard_count=shards, seed=seed, batch_multiplier=batch_multiplier
    )
    config = TrainingConfig(output, device or "auto", pose_encoder, sharp_eyes, force, initial_model, average_with)
    model_path = output / f"{recipe}.onnx"
    if train_model(resolved_recipe, open_dataset(data), config, model_path):
        print(f"Wrote {model_path}")


def run_reproduce(
    table: Annotated[Literal["table1", "table2", "table3", "table4"], Argument(help="A table of the paper.")],
    data: Annotated[list[Path], Option(help="MPIIFaceGaze's, EYEDIAP's or Gaze360's directory; once for each.")],
    output: RunOption,
    recipe: Annotated[str, Option(help="paper or compact.")] = "paper",
    pose_encoder: PoseEncoderOption = None,
    sharp_eyes: SharpEyesOption = None,
    steps: StepsOption = None,
    shards: ShardsOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = None,
    force: ForceOption = False,
) -> None:
    """Train and test every fold of one of the paper's tables."""
    with _wrap_import_errors():
        if TYPE_CHECKING:  # the source directory is installed as harl_training
            from training.datasets.factory import open_dataset
            from training.recipes import RECIPES, override_recipe
            from training.reproduce import reproduce_table
            from training.trainer import TrainingConfig
        else:
            from harl_training.datasets.factory import open_dataset
            from harl_training.recipes import RECIPES, override_recipe
            from harl_training.reproduce import reproduce_table
            from harl_training.trainer import TrainingConfig

    if recipe not in RECIPES:
        message = f"recipe must be {' or '.join(RECIPES)}, got {recipe!r}; the table determines the variants."
        raise HarlError(message, parameter="recipe")
    resolved_recipe = override_recipe(RECIPES[recipe], step_count=steps, render_shard_count=shards, seed=seed)
    config = TrainingConfig(output, device or "auto", pose_encoder, sharp_eyes, force)
    if report_path := reproduce_table(table, resolved_recipe, list(map(open_dataset, data)), config):
        print(report_path.read_text("utf-8"), f"Wrote {report_path}", sep="\n")


@contextmanager
def _wrap_import_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise HarlError(f'Training requires {error.name}; install it with `pip install ".[train]"`.') from error
