"""Batches of rendered people, each with several images, followed by photographs."""

import numpy as np
import torch
from torch import Tensor

from ..data.collate import Batch, collate_examples
from ..data.examples import ExampleSet
from ..data.synthetic import IMAGES_PER_PERSON


class PersonBatches(torch.utils.data.Dataset[Batch]):
    """Each batch has `IMAGES_PER_PERSON` consecutive renders of `person_count` people, then `photo_count` photos."""

    def __init__(self, seed: int, renders: ExampleSet, person_count: int, photos: ExampleSet, photo_count: int) -> None:
        self._seed, self._renders, self._person_count = seed, renders, person_count
        self._photos, self._photo_count = photos, photo_count
        _, self._first_indices, self._image_counts = np.unique(
            renders.get_column("source_id"), return_index=True, return_counts=True
        )

    def __getitem__(self, batch_index: int) -> Batch:
        rng = np.random.default_rng([self._seed, batch_index])
        examples = [
            self._renders[self._first_indices[person_index] + offset]
            for person_index in rng.integers(len(self._first_indices), size=self._person_count)
            for offset in np.resize(rng.permutation(self._image_counts[person_index]), IMAGES_PER_PERSON)
        ]
        indices = rng.integers(len(self._photos), size=self._photo_count)
        return collate_examples(examples + [self._photos[index] for index in indices])


def sample_mirror_mask(person_count: int, photo_count: int, device: torch.device) -> Tensor:
    """Select half of a batch for mirroring. A person's images are mirrored together, so they remain one person."""
    people = torch.rand(person_count, 1, device=device).expand(-1, IMAGES_PER_PERSON)
    return torch.cat([people.flatten(), torch.rand(photo_count, device=device)]) < 0.5


def group_by_person(values: Tensor, person_count: int) -> Tensor:
    """Return the rendered part of a batch's `values` as (person, image, ...)."""
    return values[: person_count * IMAGES_PER_PERSON].unflatten(0, (person_count, IMAGES_PER_PERSON))
