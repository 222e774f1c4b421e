"""The on-disk cache of example shards. Missing shards are built in parallel; existing ones are reused."""

import itertools
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np
from rich.progress import track
from threadpoolctl import threadpool_limits

from harl_core.network.spec import NetworkSpec

from ..datasets.dataset import LabelledImage
from ..renderer.makehuman import fetch_assets
from .examples import BAND_SHAPE, Example, save_examples
from .photos import build_photo_examples
from .source_domain import extract_openeds_eyes, extract_rendered_eyes
from .synthetic import ShardRenderer

type _ShardBuilder = Callable[[], list[Example]]

CACHE_VERSION = 4  # increment after any change to the renderer, the landmarks, the crops or the example fields

_IMAGES_PER_SHARD = 750


class ExampleCache:
    """Shards in `directory`, keyed by a digest of their inputs, so that runs share them and none is stale.

    Renders take their skin textures from the photographs `textures`. Each `ensure_` method builds the shards that
    are missing, and returns the paths of all.
    """

    def __init__(self, directory: Path, spec: NetworkSpec, textures: Sequence[LabelledImage] = ()) -> None:
        self._directory, self._spec, self._with_colour_face = directory, spec, spec.face.crop.in_colour
        self._texture_paths = tuple(texture.path for texture in textures)
        # Renders use only the pixels of textures, so new labels must not invalidate them.
        unlabelled = [LabelledImage(path, np.zeros(2)) for path in self._texture_paths]
        self._render_directory = self._get_shard_directory("renders", unlabelled, BAND_SHAPE, self._with_colour_face)

    def get_render_shard_path(self, shard_index: int) -> Path:
        """Return the path of a render shard, whether or not it exists."""
        return self._render_directory / f"{shard_index:04}.npy"

    def ensure_render_shards(self, shard_indices: Iterable[int]) -> list[Path]:
        """Return shards of rendered faces."""
        builders = {
            self.get_render_shard_path(index): partial(
                _render_shard, self._texture_paths, self._with_colour_face, index
            )
            for index in shard_indices
        }
        if not all(path.exists() for path in builders):
            fetch_assets()  # once, before the workers start
        return _build_missing_shards("Rendering faces", builders)

    def ensure_photo_shards(self, images: Sequence[LabelledImage]) -> list[Path]:
        """Return shards of the faces in `images`; an example's source ID is its index in `images`."""
        directory = self._get_shard_directory("photos", images, BAND_SHAPE, self._with_colour_face)
        builders = {
            directory / f"{first_index:07}.npy": partial(
                build_photo_examples, batch, first_index, self._with_colour_face
            )
            for first_index, batch in _split_into_shards(images)
        }
        return _build_missing_shards("Cropping photographs", builders)

    def ensure_rendered_eye_shards(self, shard_indices: Iterable[int]) -> list[Path]:
        """Return source-domain shards of the eyes in the render shards."""
        directory = self._get_shard_directory("eyes", (), self._spec.eye.crop, self._render_directory.name)
        builders = {
            directory / path.name: partial(extract_rendered_eyes, path, self._spec)
            for path in self.ensure_render_shards(shard_indices)
        }
        return _build_missing_shards("Cropping source-domain eyes", builders)

    def ensure_openeds_shards(self, eyes: Sequence[LabelledImage]) -> list[Path]:
        """Return source-domain shards of OpenEDS2020's `eyes`."""
        shape = self._spec.eye.crop
        directory = self._get_shard_directory("eyes", eyes, shape)
        builders = {
            directory / f"{first_index:07}.npy": partial(extract_openeds_eyes, batch, shape)
            for first_index, batch in _split_into_shards(eyes)
        }
        return _build_missing_shards("Cropping source-domain eyes", builders)

    def _get_shard_directory(self, prefix: str, images: Sequence[LabelledImage], *parameters: object) -> Path:
        modification_times_ns = [image.path.stat().st_mtime_ns for image in images]
        return self._directory / f"{prefix}-{compute_data_digest(images, modification_times_ns, *parameters)}"


def compute_data_digest(images: Iterable[LabelledImage], *parameters: object) -> str:
    """Hash `CACHE_VERSION`, `parameters` and the labels and file sizes of `images`; a copy has the same digest."""
    descriptions = [
        (
            image.person,
            image.path.name,
            image.path.stat().st_size,
            image.frame_index,
            round(float(image.fov_deg or 0), 4),
            image.gaze_deg.round(4).tolist(),
        )
        for image in images
    ]
    return sha256(repr((CACHE_VERSION, descriptions, parameters)).encode()).hexdigest()[:12]


def _split_into_shards(images: Sequence[LabelledImage]) -> Iterator[tuple[int, Sequence[LabelledImage]]]:
    """Yield each shard's first index and images."""
    first_indices = range(0, len(images), _IMAGES_PER_SHARD)
    return zip(first_indices, itertools.batched(images, _IMAGES_PER_SHARD, strict=False), strict=True)


def _build_missing_shards(description: str, builders: Mapping[Path, _ShardBuilder]) -> list[Path]:
    jobs = [(builder, path) for path, builder in builders.items() if not path.exists()]
    if len(jobs) == 1:
        _build_shard(*jobs[0])
    elif jobs:
        # A forked process would inherit an OpenGL context that it cannot use.
        pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"), initializer=_limit_threads)
        try:
            futures = [pool.submit(_build_shard, *job) for job in jobs]
            for future in track(as_completed(futures), description, len(futures)):
                future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    return list(builders)


def _limit_threads() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)


def _build_shard(builder: _ShardBuilder, path: Path) -> None:
    save_examples(builder(), path)


def _render_shard(texture_paths: tuple[Path, ...], with_colour_face: bool, shard_index: int) -> list[Example]:
    return _get_shard_renderer(texture_paths, with_colour_face).render_shard(shard_index)


@cache
def _get_shard_renderer(texture_paths: tuple[Path, ...], with_colour_face: bool) -> ShardRenderer:
    return ShardRenderer(texture_paths, with_colour_face)
