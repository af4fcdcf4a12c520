"""`columns=`, `decode=False`, `image_info=True`, `collate`, checkpoints, and quick random access."""

import shutil
from pathlib import Path
from unittest.mock import patch

import grain
import numpy as np
import pytest
from detection import coco, with_masks
from helpers import class_folders, every_kind, noise, ok, rows, save, write
from PIL import Image
from shardwright.common import storage
from shardwright.reader import ShardwrightError, UsageError, collate, open_dataset
from shardwright.records.columns.pictures import PictureColumn


def test_columns_decodes_no_others_and_bytes_are_those_stored():
    ok(f"build {every_kind()} -o out")
    whole = rows()
    with patch.object(PictureColumn, "decode", side_effect=AssertionError):
        some = open_dataset("out", columns=["label", "caption"], filenames=True)
        assert some[3].keys() == {"label", "caption", "filename"} and some[3]["caption"] == whole[3]["caption"]
        undecoded = open_dataset("out", columns=["image", "label"], decode=False, filenames=True)
        assert all(row["image"] == Path(row["filename"]).read_bytes() for row in undecoded)
    batch = next(undecoded.to_tf(4).as_numpy_iterator())
    assert batch.keys() == {"image", "label", "filename"} and list(batch["image"]) == [
        row["image"] for row in undecoded[:4]
    ]
    with pytest.raises(UsageError, match="names 'lable', and the columns are image"):
        open_dataset("out", columns=["lable"])


@pytest.mark.parametrize("fit", ["crop", "pad", "stretch", "short-side", "long-side"])
def test_image_info_leads_back_to_the_upright_original(fit):
    exif = Image.Exif()
    exif[274] = 6
    save("in/wide.jpg", noise(0, 91, 50))
    save("in/turned.jpg", noise(1, 91, 50), exif=exif)
    coco("in/coco.json", [("wide.jpg", 91, 50), ("turned.jpg", 50, 91)], [(n, 1, [25, 27, 10, 12]) for n in (1, 2)])
    ok(f"build in -o out --resize 40 --fit {fit} --shards 2")
    dataset = open_dataset("out", image_info=True)
    assert {int(row["image_id"]): row["original_size"].tolist() for row in dataset} == {1: [50, 91], 2: [91, 50]}
    for row in (dataset[0], dataset[1]):
        original = (row["boxes"].reshape(2, 2) - row["offset"]) / row["scale"]
        assert np.allclose(original, [[25, 27], [35, 39]], atol=1e-3)
    ok("reshard out -o bare")
    assert sorted(row["original_size"].tolist() for row in open_dataset("bare", image_info=True)) == [
        [50, 91],
        [91, 50],
    ]
    shutil.rmtree("bare/catalogue")
    with pytest.raises(UsageError, match="no catalogue"):
        open_dataset("bare", image_info=True)


@pytest.mark.parametrize("make_input", [every_kind, with_masks])
def test_collate_pads_as_to_tf_does(make_input):
    ok(f"build {make_input()} -o out")
    dataset = open_dataset("out")
    ours, theirs = collate(dataset[:3]), next(dataset.to_tf(3, pad=True).as_numpy_iterator())
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        values = np.array([text.encode() for text in values], object) if values.dtype == object else values
        assert values.dtype == theirs[name].dtype and np.array_equal(values, theirs[name]), name


def test_collate_does_not_guess_whether_grey_is_a_mask():
    batch = [{"image": noise(n, n, 3), "depth": noise(n, n, 3)[:, :, :1]} for n in (2, 3)]
    with pytest.raises(UsageError, match=r"padding=\{'depth': 255\}"):
        collate(batch)
    assert collate(batch, padding={"depth": 7})["depth"][0, 0, 2, 0] == 7


def test_a_grain_checkpoint_survives_a_move_and_is_refused_after_a_rebuild():
    def iterator(folder):
        source = open_dataset(folder, columns=[], filenames=True)
        sampler = grain.samplers.IndexSampler(len(source), shuffle=True, seed=0, num_epochs=1)
        return iter(grain.DataLoader(data_source=source, sampler=sampler))

    class_folders()
    ok("build in -o out")
    first = iterator("out")
    next(first)
    state, rest = first.get_state(), list(first)
    shutil.move("out", "moved")
    restored = iterator("moved")
    restored.set_state(state)
    assert list(restored) == rest and len(rest) == 11
    ok("build in -o moved --overwrite --seed 1")
    with pytest.raises(ValueError, match="DataSource in checkpoint"):
        iterator("moved").set_state(state)


def warmed_up():
    class_folders()
    ok("build in -o out --encoding raw")
    dataset = open_dataset("out", filenames=True)
    return dataset, [dataset[n % 12]["filename"] for n in range(60)][:12]


def test_after_the_first_reads_a_record_takes_one():
    dataset, names = warmed_up()
    with patch.object(storage, "read", wraps=storage.read) as read:
        assert [dataset[n]["filename"] for n in range(12)] == names and read.call_count == 12


@pytest.mark.parametrize("harm", ["rebuilt", "replaced", "flipped", "removed"])
def test_a_quick_read_never_gives_a_wrong_row(harm):
    dataset, names = warmed_up()
    (shard,) = Path("out").glob("*.tfrecord")
    ok(f"build in -o {'out' if harm == 'rebuilt' else 'other'} --encoding raw --seed 1 --overwrite")
    if harm == "replaced":
        shutil.copy(f"other/{shard.name}", shard)
    elif harm == "flipped":
        write(shard, shard.read_bytes()[:300] + bytes([shard.read_bytes()[300] ^ 1]) + shard.read_bytes()[301:])
    elif harm == "removed":
        shard.unlink()
    errors = 0
    for n in range(12):
        try:
            assert dataset[n]["filename"] == names[n]
        except ShardwrightError:
            errors += 1
    assert errors >= (1 if harm == "flipped" else 9)


def test_reads_do_without_a_damaged_catalogue():
    _, names = warmed_up()
    write(next(Path("out/catalogue").iterdir()), "damaged")
    dataset = open_dataset("out", filenames=True)
    assert [dataset[n % 12]["filename"] for n in range(120)] == names * 10
