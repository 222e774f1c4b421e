"""Named sets of training hyperparameters."""

from dataclasses import dataclass, replace
from typing import Literal

from harl_core.errors import HarlError
from harl_core.face.crops import CropShape
from harl_core.network.spec import EncoderSpec, NetworkSpec


@dataclass(frozen=True)
class Recipe:
    """The architecture, method and hyperparameters of a training run."""

    network: NetworkSpec
    uses_published_method: bool  # False selects the extended method
    render_shard_count: int  # about 1,000 faces each; one more shard is rendered for validation
    step_count: int | None  # None uses the paper's epoch count
    person_count: int  # rendered people per batch, with 12 images each
    photo_count: int  # per batch
    source_face_count: int  # per batch; their eyes are the source domain
    optimiser: Literal["sgd", "muon"]
    learning_rate: float
    uda_weight: float  # the paper's lambda
    seed: int = 0


RECIPES = {
    "compact": Recipe(
        NetworkSpec(
            eye=EncoderSpec(CropShape(64, 40, 0.8), features=48, widths=(16, 32, 64, 96), depths=(1, 2, 2, 0)),
            face=EncoderSpec(CropShape(48, 32, 2.5), features=32, widths=(16, 32, 48), depths=(0, 0, 0)),
            pose_features=16,
            fusion_layers=4,
            neighbours=1,
            head_width=128,
            calibration_features=48,
        ),
        uses_published_method=False,
        render_shard_count=21,
        step_count=3000,
        person_count=4,
        photo_count=16,
        source_face_count=8,
        optimiser="muon",
        learning_rate=1e-3,
        uda_weight=0.5,
    ),
    "paper": Recipe(
        NetworkSpec(
            eye=EncoderSpec(CropShape(224, 224, 0.17), features=512),
            face=EncoderSpec(CropShape(224, 224, 0.9, in_colour=True), features=512),
            pose_features=512,
            fusion_layers=4,
            neighbours=1,
            head_width=256,
            backbone="resnet18",
        ),
        uses_published_method=True,
        render_shard_count=10,
        step_count=None,
        person_count=0,
        photo_count=32,
        source_face_count=32,
        optimiser="sgd",
        learning_rate=1e-4,
        uda_weight=0.5,
    ),
}

# Table 3's variants name their components. Table 4's set the neighbour count; top-1 is the full model.
COMPONENT_VARIANTS = ("baseline", "uda", "pose", "sgf", "uda+pose", "pose+sgf", "uda+sgf", "full")
GRAPH_VARIANTS = {"no-subgraph": None, "top-3": 3, "top-2": 2, "full": 1}
VARIANTS = tuple(dict.fromkeys([*COMPONENT_VARIANTS, *GRAPH_VARIANTS]))


def get_recipe(name: str) -> Recipe:
    """Return the recipe called `name`, which may end in a variant, as in `paper-uda+sgf`.

    Raises `HarlError` if the name is unknown.
    """
    base, _, variant = name.partition("-")
    if base not in RECIPES or variant not in ("", *VARIANTS):
        raise HarlError(
            f"Unknown recipe {name!r}; choose {' or '.join(RECIPES)}, "
            f"alone or followed by a hyphen and one of {', '.join(VARIANTS)}."
        )
    return apply_variant(RECIPES[base], variant) if variant else RECIPES[base]


def override_recipe(
    recipe: Recipe, *, step_count: int | None, render_shard_count: int | None, seed: int, batch_multiplier: int = 1
) -> Recipe:
    """Return `recipe` with the given values; None keeps the recipe's."""
    return replace(
        recipe,
        step_count=step_count or recipe.step_count,
        render_shard_count=render_shard_count or recipe.render_shard_count,
        person_count=recipe.person_count * batch_multiplier,
        photo_count=recipe.photo_count * batch_multiplier,
        seed=seed,
    )


def apply_variant(recipe: Recipe, variant: str) -> Recipe:
    """Return `recipe` with the ablation `variant`, one of `VARIANTS`, applied."""
    network = recipe.network
    if variant in GRAPH_VARIANTS:
        return replace(recipe, network=replace(network, neighbours=GRAPH_VARIANTS[variant]))
    components = variant.split("+")
    layer_count = network.fusion_layers if "sgf" in components else 0
    network = replace(network, uses_landmark_model="pose" in components, fusion_layers=layer_count)
    return replace(recipe, network=network, uda_weight=recipe.uda_weight if "uda" in components else 0.0)
