import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from training.data import cache
from training.data.cache import ExampleCache, compute_data_digest
from training.data.examples import ExampleSet


@pytest.fixture
def image(photos, tmp_path):
    return replace(photos.images[0], path=tmp_path / shutil.copy(photos.images[0].path, tmp_path))


@pytest.fixture
def example_cache(recipe, tmp_path):
    return ExampleCache(tmp_path / "examples", recipe.network)


def test_photo_shard_with_unchanged_inputs_is_reused(example_cache, image, monkeypatch):
    paths = example_cache.ensure_photo_shards([image])
    monkeypatch.setattr(cache, "build_photo_examples", lambda *_: pytest.fail("the shard was rebuilt"))
    assert example_cache.ensure_photo_shards([image]) == paths


def test_photo_shard_after_the_image_is_replaced_has_the_new_crops(example_cache, image, photos):
    (old_example,) = ExampleSet(example_cache.ensure_photo_shards([image]))
    shutil.copy(photos.images[1].path, image.path)
    (new_example,) = ExampleSet(example_cache.ensure_photo_shards([image]))
    assert not np.array_equal(old_example["band"], new_example["band"])


@pytest.mark.parametrize("change", ["size", "modification_time", "version"])
def test_cache_key_depends_on(change, recipe, image, tmp_path, monkeypatch):
    old_path = ExampleCache(tmp_path, recipe.network, [image]).get_render_shard_path(0)
    time_ns = image.path.stat().st_mtime_ns
    if change == "size":
        image.path.write_bytes(b"0")
    elif change == "modification_time":
        time_ns += 10**10
    else:
        monkeypatch.setattr(cache, "CACHE_VERSION", cache.CACHE_VERSION + 1)
    os.utime(image.path, ns=(time_ns, time_ns))
    assert ExampleCache(tmp_path, recipe.network, [image]).get_render_shard_path(0) != old_path


@pytest.mark.parametrize("labels", [{"fov_deg": 60.0}, {"gaze_deg": np.ones(2)}])
def test_new_labels_invalidate_photographs_but_not_renders(labels, recipe, image, tmp_path):
    relabelled = replace(image, **labels)
    old_cache, new_cache = (ExampleCache(tmp_path, recipe.network, [each]) for each in (image, relabelled))
    assert new_cache.ensure_photo_shards([relabelled]) != old_cache.ensure_photo_shards([image])
    assert new_cache.get_render_shard_path(0) == old_cache.get_render_shard_path(0)


def test_data_digest_of_a_copy_is_equal_so_a_run_can_resume(image, photos):
    assert compute_data_digest([image]) == compute_data_digest(photos.images[:1])


def test_source_ids_across_shards_are_dataset_indices(example_cache, photos, monkeypatch):
    monkeypatch.setattr(cache, "_IMAGES_PER_SHARD", 2)
    paths = example_cache.ensure_photo_shards(photos.images[:3])
    assert len(paths) == 2
    examples = ExampleSet(paths, source_ids=[1, 2])
    assert examples.get_column("source_id").tolist() == [1, 2]
    expected_deg = np.array([image.gaze_deg for image in photos.images[1:3]])
    assert examples.get_column("gaze_deg") == pytest.approx(expected_deg, abs=2)  # the normalised view is rolled
