"""A folder is read without a flag only if its shape is plain, and --files states any other."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import by_name, class_folders, fails, kinds, manifest, noise, ok, paste, rejects, rows, save, write
from PIL import Image
from science import bands, dicom, geotiff


def photo(path, seed=None, size=32):
    pixels = noise(list(path.encode()) if seed is None else seed, 6, 6)
    save(f"in/{path}", Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC))


def mask(path, number=0):
    pixels = np.zeros((32, 32), np.uint8)
    pixels[: 4 + number] = 1
    save(f"in/{path}", pixels)


def depth(path):
    save(f"in/{path}", noise(list(path.encode()), 32, 32, 1).astype(np.uint16) * 200)


def records(folder="out"):
    return {name: split["records"] for name, split in manifest(folder)["splits"].items()}


def change_detection():
    for split in ("train", "val"):
        for n in range(3):
            photo(f"{split}/A/{n}.png"), photo(f"{split}/B/{n}.png"), mask(f"{split}/label/{n}.png", n)


def masks_in_classes():
    for name in ("crack", "free"):
        for n in range(3):
            photo(f"{name}/Imgs/exp_{name}{n}.jpg"), mask(f"{name}/Imgs/exp_{name}{n}.png", n)


def masks_with_a_suffix():
    for patient in range(8):
        for n in range(2):
            photo(f"TCGA_{patient}/s{patient}_{n}.tif"), mask(f"TCGA_{patient}/s{patient}_{n}_mask.tif", n)


def masks_with_a_prefix():
    for n in range(6):
        photo(f"img_{n}.png"), mask(f"gt_{n}.png", n)


def two_resolutions():
    for n in range(1, 5):
        photo(f"DIV2K_train_HR/{n:04}.png", n), photo(f"DIV2K_train_LR/X4/{n:04}x4.png", n, size=16)


def one_scene_twice():
    for n in range(4):
        photo(f"summer/{n}.jpg", n), photo(f"winter/{n}.jpg", n, size=40)


def masks_as_tiffs():
    for n in range(4):
        photo(f"scans/{n}.tif"), mask(f"outlines/{n}.tif", n)


def with_depth():
    for n in range(4):
        photo(f"{n}_colors.png"), depth(f"{n}_depth.png")


def before_and_after():
    for n in range(4):
        photo(f"before/{n}.png"), photo(f"after/{n}.png"), mask(f"mask/{n}.png", n)


def two_years():
    for n in range(4):
        photo(f"2019/{n}.png"), photo(f"2021/{n}.png"), mask(f"mask/{n}.png", n)


def names_that_go_on():
    for n in range(4):
        photo(f"r_{n}.png"), photo(f"r_{n}_normal_0001.png")


@pytest.mark.parametrize(
    ("make", "columns", "count"),
    [
        (change_detection, "image b mask", 6),
        (masks_in_classes, "image label mask", 6),
        (masks_with_a_suffix, "image mask", 16),
        (masks_with_a_prefix, "image mask", 6),
        (two_resolutions, "image x4", 4),
        (one_scene_twice, "image winter", 4),
        (masks_as_tiffs, "image mask", 4),
        (with_depth, "image depth", 4),
        (before_and_after, "image after mask", 4),
        (two_years, "image 2021 mask", 4),
        (names_that_go_on, "image r_normal_0001", 4),
    ],
)
def test_several_kinds_stop_the_build_and_the_first_command_takes_every_file(make, columns, count):
    make()
    error = fails("build in -o out")
    assert "several kinds" in error and "{_n}" in error
    paste(error)
    assert sorted(kinds()) == sorted(columns.split()) and sum(records().values()) == count
    assert not Path("out/passed_over.csv").exists()


def test_the_stop_shows_the_shape_and_offers_the_classes():
    masks_in_classes()
    error = fails("build in -o out")
    assert "{_folder1}/Imgs/exp_{_n}.png   6 images with few values, like masks" in error
    paste(error)
    assert manifest()["splits"]["train"]["class_counts"] == {"label": [3, 3]}


@pytest.mark.parametrize(
    "folders",
    [
        "color/scab color/rust grey/scab grey/rust",
        "a/abbey a/attic b/bakery",
        "art/cat real/dog",
        "sick well cells/sick cells/well",
        "patient_1 patient_2 patient_3",
        "images_part1 images_part2",
        "v_Archery_g01_c01 v_Archery_g01_c02 v_Bowling_g02_c01",
        "photos sketches",
    ],
)
def test_folders_that_may_not_be_classes_stop_the_build(folders):
    for folder in folders.split():
        for n in range(3):
            photo(f"{folder}/{n}.jpg")
    assert "--layout classes" in fails("build in -o out")
    ok("build in -o out --layout classes")


@pytest.mark.parametrize(
    "others",
    [
        {},
        {"LICENSE.txt": "cat/0.jpg by someone\ncat/1.jpg by another\ndog/0.jpg by a third\n"},
        {
            "noisy.csv": "path,label,noisy\n"
            + "".join(f"{c}/{n}.jpg,{c},cat\n" for c in ("cat", "dog") for n in range(3))
        },
        {"all.txt": "".join(f"{c}/{n}.jpg {number}\n" for number, c in enumerate(("cat", "dog")) for n in range(3))},
    ],
)
def test_ordinary_class_folders_need_no_flag(others):
    for name in ("cat", "dog"):
        for n in range(20):
            photo(f"wrapper/{name}/{n}.jpg")
    mask("wrapper/logo.png"), photo("wrapper/cat/old/1.jpg")
    for name, text in others.items():
        write(f"in/wrapper/{name}", text)
    ok("build in -o out")
    assert manifest()["splits"]["train"]["class_counts"] == {"label": [21, 20]}


@pytest.mark.parametrize(
    "others",
    [
        {"ages.csv": "path,age\n" + "".join(f"{c}/{n}.png,{n}\n" for c in ("cat", "dog") for n in range(6))},
        {"train_test_split.txt": "1 0\n2 1\n3 1\n"},
        {f"{c}/{n}.txt": "A pet on a sofa" for c in ("cat", "dog") for n in range(6)},
    ],
)
def test_other_labels_or_splits_beside_class_folders_stop_the_build(others):
    class_folders()
    for name, text in others.items():
        write(f"in/{name}", text)
    assert Path(next(iter(others))).name in fails("build in -o out")


def test_a_folder_without_labels_is_no_class():
    class_folders(classes=("cat", "dog", "no_label"), each=2)
    assert "--allow-unlabelled" in fails("build in -o out")
    ok("build in -o out --allow-unlabelled")
    assert sorted(row["label"] for row in rows()) == [-1, -1, 0, 0, 1, 1]


def test_a_pattern_for_the_name_leaves_the_classes_and_a_preview_hides_no_dicom():
    class_folders(each=2)
    ok("build in -o out --from-path {number}.png")
    assert set(kinds()) == {"image", "label", "number"}
    for n in range(8):
        dicom(f"scans/{n}.dcm", noise(n, channels=1).astype(np.uint16) * 16)
    save("scans/preview.png", noise(0))
    ok("build scans -o scans-out")
    assert records("scans-out") == {"train": 8}


LEVIR = "--files image={split}/A/{_n}.png --files after={split}/B/{_n}.png --files mask={split}/label/{_n}.png"


@pytest.mark.parametrize("source", ["in", "in.zip", "in --workers 2"])
def test_files_pairs_each_row_with_its_own_files(source):
    change_detection()
    write("in/notes.csv", "image,remark\n0.png,cloudy\n")
    shutil.make_archive("in", "zip", "in")
    ok(f"build {source} -o out {LEVIR}")
    assert records() == {"train": 3, "val": 3} and "notes.csv" in Path("out/passed_over.csv").read_text()
    for name, example in by_name("out", "val").items():
        assert example["after/filename"] == example["image/segmentation/class/filename"] == [Path(name).name.encode()]
    assert sorted(row["mask"].sum() for row in rows("out", "val")) == [128, 160, 192]
    after = {np.array(Image.open(path)).tobytes() for path in Path("in/val/B").iterdir()}
    assert {row["after"].tobytes() for row in rows("out", "val")} == after


def test_files_matches_numbers_reads_text_and_names_the_bad_rows():
    for n in range(4):
        photo(f"img/{n}.jpg"), write(f"in/text/{n:05}_en.txt", f"caption {n}")
    Path("in/text/00002_en.txt").unlink(), write("in/text/00003_de.txt", "Text")
    line = "build in -o out --files image=img/{_n}.jpg --files caption={_n}_{language}.txt"
    assert "2 of 4 rows are bad" in fails(line)
    ok(line, "--max-bad", 2)
    assert sorted((row["caption"], row["language"]) for row in rows())[1][0] == "caption 1"
    assert ["both" in row["reason"] for row in rejects()] == [False, True]


def test_files_works_with_tiles_bands_updates_and_a_table():
    for n in range(3):
        geotiff(f"in/s2/{n}.tif", bands(n, 32, 32)), mask(f"water/{n}.png", n)
    write("t.csv", "image,site\n" + "".join(f"{n}.tif,s{n % 2}\n" for n in range(4)))
    line = "build in -o out --files image=s2/{_n}.tif --files mask=water/{_n}.png --bands all --tile 16 --join t.csv"
    ok(line, "--skip-missing")
    geotiff("in/s2/3.tif", bands(3, 32, 32)), mask("water/3.png")
    assert "4 added, 0 removed, 0 relabelled, 0 renamed, 12 reused" in ok(line, "--update")
    assert "--files" in fails("build in -o out --bands all --tile 16 --join t.csv --update --layout images")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--files image=nothing/{_n}.png", "no file in in matches"),
        ("--files image=A/{_n}.png --files mask=label/{_m}.png", "shares no name"),
        ("--files image=A/{_n}.png --files label={label}/{_n}.png", "both as a column"),
        ("--files image=A/{_n}.png --layout images", "states the whole layout"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(flags, words):
    change_detection()
    assert words in fails(f"build in -o out {flags}", status=2)


def test_arrays_named_like_the_images_stop_the_build_and_are_offered_as_a_column():
    for n in range(4):
        photo(f"images/{n}.jpg")
        Path("in/density").mkdir(exist_ok=True)
        np.save(f"in/density/{n}.npy", np.full((2, 2), n, np.float32))
    paste(fails("build in -o out"))
    assert sorted(row["density"].sum() for row in rows()) == [0, 4, 8, 12]


def test_a_dry_run_shows_the_shape_of_a_plain_folder_too():
    class_folders(each=3)
    assert "{_folder1}/{_n}.png   6 photos" in ok("build in -o out --dry-run")


def test_two_equal_readings_are_both_offered():
    write(
        "in/t.csv",
        "image,rle\n" + "".join(f"pics/{n}.png,1 3{' 40 5' * (n > 0)}{' 80 7' * (n > 1)}\n" for n in range(3)),
    )
    for n in range(3):
        photo(f"pics/{n}.png")
    error = fails("build in -o out")
    assert "--run-lengths columns" in error and "--run-lengths rows" in error


def birds():
    """The images' names are numbers too, and other ones than their ids."""
    for number, name in enumerate(["3.jpg", "1.jpg", "2.jpg"], 1):
        photo(name, number)
    write("in/images.txt", "1 3.jpg\n2 1.jpg\n3 2.jpg\n")


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_a_table_joins_by_the_id_that_it_shares_with_the_input(workers):
    birds()
    write("t.csv", "id,weight\n1,10\n2,20\n3,30\n")
    ok("build in/images.txt --header id,image --join t.csv -o out --workers", workers)
    assert {name: each["weight"] for name, each in by_name().items()} == {"3.jpg": [10], "1.jpg": [20], "2.jpg": [30]}


def test_a_list_without_a_header_joins_by_id_only_where_that_is_clear():
    birds()
    line = "build in/images.txt --header id,image -o out --join"
    assert "Add a header line" in fails(line, "weight=" + str(write("w.txt", "1 10\n2 20\n3 30\n")))
    for name in "abc":
        photo(f"{name}.jpg")
    write("in/images.txt", "1 c.jpg\n2 a.jpg\n3 b.jpg\n")
    write("split.txt", "3 0\n2 1\n1 1\n")
    assert "NAME=split.txt" in fails(line, "split.txt")
    ok(line, "is_train=split.txt", "--column", "is_train=split")
    assert sorted(by_name("out", "train")) == ["a.jpg", "c.jpg"] and sum(records().values()) == 3


def test_folders_are_classes_unless_each_holds_one_clip():
    for clip in range(4):
        for n in range(4):
            photo(f"{'abcd'[clip]}/{n}.jpg", clip, size=32 + n)
    assert "one scene or clip each" in fails("build in -o out")
    for clip in range(4):
        for n in range(4):
            photo(f"{'abcd'[clip]}/{n}.jpg")
    ok("build in -o out")


def test_counterparts_with_other_names_are_known_by_what_they_show():
    for n in range(4):
        photo(f"day/d-{n}.jpg", n), photo(f"dusk/N{n}-b.jpg", n, size=40)
    assert "several kinds" in fails("build in -o out")


def test_a_class_of_plain_photos_is_no_folder_of_masks():
    for n in range(4):
        photo(f"forest/f{n}.png"), save(f"in/sea/s{n}.png", 90 + noise(n, 32, 32, 1) % 12)
    ok("build in -o out")


def test_the_flag_for_classes_is_not_named_where_it_would_merge_splits():
    for folder in ("Training/a", "Training/b", "Test/a", "Test/b", "test-mixed"):
        photo(f"{folder}/1.jpg")
    assert "--layout classes" not in fails("build in -o out")


def test_a_split_is_taken_whole_from_the_start_of_a_name():
    for folder in ("trainA", "trainB", "testA"):
        photo(f"{folder}/1.jpg")
    ok("build in -o out --files image={split}{label}/*")
    assert records() == {"train": 2, "test": 1} and manifest()["schema"][1]["classes"] == ["A", "B"]


def test_a_second_column_of_depth_is_not_scaled_down_unasked():
    with_depth()
    line = "build in -o out --files image={_n}_colors.png --files depth={_n}_depth.png"
    assert "--column depth=mask:uint16" in fails(line)
    ok(line, "--column", "depth=mask:uint16")
    assert {row["depth"].tobytes() for row in rows()} == {
        np.array(Image.open(path)).tobytes() for path in Path("in").glob("*_depth.png")
    }


def test_folders_that_each_have_a_file_of_one_name_are_no_classes():
    for clip in ("Basketball", "Bolt"):
        photo(f"{clip}/img/{clip}.jpg"), write(f"in/{clip}/rectangles.txt", "1,2,3,4\n")
    assert "one scene or clip each" in fails("build in -o out")


def test_no_command_passes_over_lists_of_the_folders_in_each_split():
    for folder in ("1/a", "1/b", "2/c"):
        photo(f"clips/{folder}/1.png")
    write("in/tri_testlist.txt", "2/c\n")
    error = fails("build in -o out")
    assert "tri_testlist.txt" in error and "shardwright build" not in error


def test_files_keeps_the_names_that_it_was_given():
    before_and_after()
    ok("build in -o out --files photo=before/{_n}.png --files mask=mask/{_n}.png --resize photo=16")
    assert kinds() == {"photo": "image", "mask": "mask"} and rows()[0]["photo"].shape == (16, 16, 3)


def test_the_stop_names_the_list_of_each_split_and_not_that_of_all():
    class_folders()
    for name, numbers in {"all": range(6), "test": range(2), "train": range(2, 6)}.items():
        write(f"in/list_{name}.txt", "".join(f"{label}/{n}.png {label}\n" for label in ("cat", "dog") for n in numbers))
    assert "as in train=in/list_train.txt test=in/list_test.txt." in fails("build in -o out")


def test_bare_numbers_are_not_looked_for_in_another_dataset():
    class_folders("other")
    write("in/rows.csv", "id,label\n1,a\n2,b\n")
    assert "other" not in fails("build in/rows.csv -o out")


def test_a_photo_that_is_called_ground_truth_is_offered_as_a_photo():
    for n in range(4):
        photo(f"noisy/{n}.png", n), photo(f"gt/{n}.png", n, size=40)
    paste(fails("build in -o out"))
    assert kinds() == {"image": "image", "reference": "image"}


@pytest.mark.parametrize("sites", [6, 13])
def test_the_counts_are_exact_and_a_missing_file_does_not_swap_a_pair(sites):
    for n in range(sites):
        photo(f"site{n:02}_pre.png"), photo(f"site{n:02}_post.png"), mask(f"site{n:02}_change.png", n)
    assert fails("build in -o out").count(f"   {sites} ") == 3
    Path("in/site03_pre.png").unlink()
    assert "--files 'image={_n}_pre.png'" in fails("build in -o out")
    assert "patterns of --files" in fails("build in -o out --files image={_n}_pre.png --files mask={_n}_typo.png")


def test_many_lists_of_one_split_do_not_hide_those_of_another():
    class_folders()
    for fold in range(12):
        write(f"in/test{fold}.txt", "cat/0.png cat\ndog/0.png dog\n")
        write(f"in/train{fold}.txt", "cat/1.png cat\ndog/1.png dog\n")
    assert "as in train=in/train0.txt test=in/test0.txt." in fails("build in -o out")
