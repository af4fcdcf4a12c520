"""--similar, and the warning about augmented copies."""

import csv
import io
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from helpers import all_bytes, fails, flat, labels_by_split, manifest, noise, ok, rejects, save, shard_bytes
from PIL import Image, ImageEnhance, ImageOps
from shardwright.pipeline import build
from shardwright.transforms.images import kernel, looks
from shardwright.transforms.steps.matching import look_search

SPLIT = "--split train=0.7,val=0.3"
CHANGES = {
    "half": lambda image: image.resize((image.width // 2, image.height // 2)),
    "stretched": lambda image: image.resize((150, 200)),
    "grey": ImageOps.grayscale,
    "bright": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "mirrored": ImageOps.mirror,
}


def scene(seed):
    return Image.fromarray(noise(seed, 24, 24)).resize((200, 160), Image.Resampling.BICUBIC)


def groups(folder="out"):
    found = {}
    with open(f"{folder}/duplicates.csv", newline="") as file:
        for line in csv.DictReader(file):
            found.setdefault(line["content"], set()).add(line["file"])
    return sorted(map(sorted, found.values()))


def split_of(folder="out"):
    return {name: split for split, names in labels_by_split(folder).items() for name in names}


def scenes_with_copies(count, copied):
    for n in range(count):
        save(f"in/{n}.jpg", scene(n), quality=95)
    for n in range(copied):
        save(f"in/{n}-copy.jpg", list(CHANGES.values())[n % len(CHANGES)](scene(n)), quality=60)
    return sorted(sorted([f"{n}-copy.jpg", f"{n}.jpg"]) for n in range(copied))


@pytest.mark.parametrize("flags", ["", "--resize 32 --fit pad", f"--resize 32 {SPLIT}", "--duplicates drop"])
def test_copies_are_listed_whenever_their_looks_are_taken(flags):
    expected = scenes_with_copies(12, 5)
    ok(f"build in -o out --similar {flags}")
    assert groups() == expected


def test_the_flag_changes_no_record_and_a_second_run_nothing():
    scenes_with_copies(4, 2)
    ok("build in -o plain")
    assert "2 extra copies" in ok("build in -o out --similar") and shard_bytes() == shard_bytes("plain")
    assert "up to date" in ok("build in -o out --similar")
    assert "2 extra copies" in ok("build in -o plain --similar --overwrite")
    assert "--duplicates is fail" in fails("build in -o strict --similar --duplicates fail")


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_look_is_that_of_the_upright_image(orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    scene(0).save(file, "JPEG", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    pair = look_search.as_array([kernel.look_of_source(file.getvalue()), kernel.look_of_source(upright)])
    assert np.unpackbits(pair[0] ^ pair[1]).sum() < 16


def test_a_look_is_part_of_the_format():
    assert kernel.look_of_source(noise(0, 40, 30)) == "6beff4317a86211615065f43980a7372ed706879db73d96d2207aa75fcddc949"


@pytest.mark.parametrize("stratify", ["", "--stratify --from-path *.{label}"])
def test_groups_stay_whole_and_the_shares_hold_beside_a_video(stratify):
    pairs = scenes_with_copies(50, 20)
    for n in range(30):
        save(f"in/frame{n}.png", np.asarray(scene(999)) // 2 + noise(n, 200, 160) // 32)
    shown = ok(f"build in -o out --similar {SPLIT} {stratify}")
    found = split_of()
    assert all(found[one] == found[other] for one, other in pairs)
    assert len({found[f"frame{n}.png"] for n in range(30)}) == 1 and "30 different images" in shown
    in_val = [name for name, split in found.items() if split == "val"]
    if stratify:
        # Each class gets its share, except the video's, which cannot be divided.
        photos = [name for name in found if not name.endswith(".png")]
        assert len(set(photos) & set(in_val)) == pytest.approx(0.3 * len(photos), abs=2)
    else:
        assert len(in_val) == pytest.approx(30, abs=2)
    assert "different splits" not in shown


def test_a_group_across_named_splits_is_a_warning_and_drop_keeps_the_evaluation_copy():
    for n in range(3):
        save(f"in/train/cat/{n}.png", scene(n))
    save("in/test/cat/small.jpg", CHANGES["half"](scene(0)))
    assert "warning: 1 group of lookalikes spans several splits" in ok("build in -o out --similar")
    assert "different splits" not in ok("build in -o out --similar --duplicates drop --overwrite")
    ((file, reason),) = [(line["file"], line["reason"]) for line in rejects()]
    assert file.endswith("cat/0.png") and "looks like" in reason and "small.jpg in test" in reason


def test_drop_keeps_the_largest_copy_unless_it_is_damaged():
    scenes_with_copies(3, 1)
    Path("in/bad.jpg").write_bytes(Path("in/1.jpg").read_bytes()[:-900])
    ok("build in -o out --similar --duplicates drop --max-bad 1")
    assert sorted(split_of()) == ["0.jpg", "1.jpg", "2.jpg"]


@pytest.mark.parametrize("stratify", ["", "--stratify --from-path *.{label}"])
def test_dropped_copies_are_in_no_split_of_their_own(stratify):
    scenes_with_copies(20, 20)
    line = f"build in -o out --similar --duplicates drop --split train=0.5,val=0.5 {stratify}"
    assert "40 rows: no split 20, train " in ok(f"{line} --dry-run")
    assert "20 extra copies in 20 groups; 0 across splits" in ok(line)


def test_blank_images_are_set_aside_and_counted():
    for value in (0, 128, 255):
        save(f"in/{value}.png", flat(value))
    save("in/ramp.png", np.tile(np.arange(200, dtype=np.uint8), (90, 1)))
    shown = ok("build in -o out --similar")
    assert "4 images are blank or very plain" in shown and "Duplicates" not in shown


@pytest.mark.parametrize("append", [False, True])
def test_a_new_image_joins_the_old_one_that_it_resembles_which_is_not_decoded(append):
    scenes_with_copies(20, 0)
    options = {"split": "train=0.5,val=0.5", "similar": True, "resize": 32}
    build("in", "out", **options)
    before = split_of()
    folder = "batch" if append else "in"
    for n in range(10):
        save(f"{folder}/new{n}.png", CHANGES["mirrored"](scene(n)))
    with patch.object(kernel, "look_of", wraps=kernel.look_of) as looked:
        result = build(folder, "out", update=True, append=append, **options)
    assert split_of() == before | {f"new{n}.png": before[f"{n}.jpg"] for n in range(10)}
    assert looked.call_count == 10 and result.changes["reused"] == 20 and len(groups()) == 10


def test_a_dataset_that_gains_the_flag_keeps_its_splits_and_hears_of_its_leaks():
    scenes_with_copies(20, 15)
    line = f"build in -o out {SPLIT} --keep-together none"
    ok(line)
    before = split_of()
    assert "First give --update all the images" in fails(f"{line} --similar --update --append")
    assert "several splits, so scores" in ok(f"{line} --similar --update") and split_of() == before
    assert "built with --similar, which this command lacks" in fails(f"{line} --update")


def test_an_append_drops_what_looks_like_an_old_image():
    scenes_with_copies(3, 0)
    ok("build in -o out --similar --duplicates drop")
    save("batch/again.png", scene(1))
    save("batch/new.png", scene(7))
    ok("build batch -o out --similar --duplicates drop --update --append")
    assert sorted(split_of()) == ["0.jpg", "1.jpg", "2.jpg", "new.png"]


@pytest.mark.slow
def test_beam_gives_the_same_groups_over_several_buckets():
    for n in range(210):
        save(f"in/{n}.png", noise(n % 150, 24, 24) // (1 + n // 150))
    ok(f"build in -o out --similar {SPLIT} --workers 2")
    ok(f"build in -o direct --similar {SPLIT}")
    assert all_bytes() == all_bytes("direct") and len(groups()) == 60
    assert manifest()["duplicates"]["across_splits"] == 0


def test_the_flag_needs_images():
    np.save("a.npy", np.zeros((4, 5)))
    assert "no image column" in fails("build a.npy -o out --similar", status=2)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_what_comparing_every_pair_finds(seed):
    chance = np.random.default_rng(seed)
    bits = chance.integers(0, 2, (60, 256), np.uint8)[chance.integers(0, 60, 150)]
    bits ^= chance.random(bits.shape) < 0.03
    bits[::3] ^= np.unpackbits(looks.MIRROR)
    differing = bits[:, None] ^ bits[None]
    linked = np.minimum(differing.sum(2), (differing ^ np.unpackbits(looks.MIRROR)).sum(2)) <= 31
    for _ in range(8):
        linked = linked @ linked
    assert look_search.group_leaders(np.packbits(bits, axis=1)).tolist() == linked.argmax(axis=1).tolist()
