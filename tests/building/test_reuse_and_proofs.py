"""What is reused is what a fresh build would write, and the proofs that nothing was lost can fail."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from detection import with_masks
from direct import all_but_the_commit, outputs_of
from helpers import class_folders, fails, flat, manifest, noise, ok, pictures, rows, save, shard_bytes, write
from PIL import Image
from shardwright.common.tables import Table
from shardwright.pipeline import ShardwrightError, build, plan
from shardwright.records.catalogue import Entry
from shardwright.transforms.core.copies import Copy
from shardwright.transforms.core.keys import Key, rows_of
from shardwright.transforms.core.rows import OldRecord, RowContent
from shardwright.transforms.steps.elements import FoundDuplicates, MatchParcel
from shardwright.transforms.steps.matching import pairing
from shardwright.transforms.steps.publishing import cut
from shardwright.transforms.steps.recording.entries import Describer
from shardwright.transforms.steps.recording.tally import Totals


def test_a_resumed_build_uses_the_class_ids_of_today():
    class_folders(each=20)
    write("in/cat/bad.png", "")
    fails("build in -o out")
    save("in/ant/0.png", noise(0))
    ok("build in -o out --max-bad 1")
    ok("build in -o fresh --max-bad 1")
    assert shard_bytes() == shard_bytes("fresh")


def test_a_resumed_build_sees_a_change_in_a_column_that_only_the_function_reads():
    pictures(*(f"{n}.png" for n in range(8)))
    write("bad.png", "")
    write("f.py", "def f(pixels, row):\n    return pixels * 0 + int(row['grey'])\n")
    line = "build t.csv -o out --select image --map-image f.py:f"
    for grey in (10, 200):
        write("t.csv", "image,grey\n" + "".join(f"{name}.png,{grey}\n" for name in [*range(8), "bad"]))
        fails(line)
    ok(line, "--max-bad", 1)
    assert {row["image"].max() for row in rows()} == {200}


def test_a_mask_is_encoded_again_when_its_image_changes():
    mask = np.zeros((12, 16), np.uint8)
    mask[:3] = 1
    save("masks/a.png", mask)
    line = "build images --join mask=masks"
    for orientation in (1, 6):
        exif = Image.Exif()
        exif[0x0112] = orientation
        save("images/a.jpg", flat(9, 16, 12), exif=exif)
        ok(f"{line} -o out --update --max-removed 1")
    ok(f"{line} -o fresh")
    assert rows()[0]["mask"].shape == (16, 12, 1) and shard_bytes() == shard_bytes("fresh")
    write("f.py", "def crop(pixels, row):\n    return pixels[:4]\n")
    assert "would no longer fit" in fails(f"{line} -o out --update --overwrite --map-image f.py:crop")


@pytest.mark.parametrize(
    "old",
    [
        # Each has a name, whether its other values are the same, and a split. The first is to be paired with the row.
        [("d/a.png", True, "train"), ("d/a.png", True, "val")],
        [("d/a.png", True, "val"), ("d/a.png", False, "train")],
        [("d/a.png", False, "train"), ("d/a.png", False, "val")],
        [("d/a.png", False, "val"), ("e/a.png", True, "train")],
        [("e/a.png", False, "val"), ("e/b.png", True, "train")],
        [("e/b.png", True, "val"), ("e/c.png", False, "train")],
    ],
)
def test_of_several_copies_a_row_is_paired_with_the_one_that_agrees_best(old):
    pictures("d/a.png")
    job = plan(write("t.csv", "image,label\nd/a.png,x\n"), "out")
    (group,) = outputs_of(job, "Survey")
    (row,) = rows_of(job.work.load_keys(group.batches[0].name))
    row.match = RowContent(["00"], "00")
    cells = Describer(job).entry(row, ["00"]).cells
    records = [
        OldRecord(Copy("shard", 0, Entry(name, [], "00", cells if is_same else "other", [])), split, number)
        for number, (name, is_same, split) in enumerate(old)
    ]
    pairing.match_rows(job, [row], records, groups={})
    assert row.match.is_old and row.match.old is records[0]


def test_lost_boxes_and_lost_copies_are_noticed():
    job = plan(with_masks().split()[0], "out")
    encoded = all_but_the_commit(job).encoded
    without_boxes = [each if isinstance(each, FoundDuplicates) else replace(each, totals=Totals()) for each in encoded]
    with pytest.raises(ShardwrightError, match="3 boxes were read, but 0 were encoded"):
        list(cut.cut_shards(job, without_boxes))
    with pytest.raises(ShardwrightError, match="while finding duplicates"):
        list(cut.cut_shards(job, [each for each in encoded if not isinstance(each, FoundDuplicates)]))


def test_a_row_that_is_lost_while_comparing_is_noticed():
    class_folders(classes=["a"])
    job = plan("in/a", "out", update=True)
    *batches, parcel = sorted(outputs_of(job, "DealByName"), key=lambda each: isinstance(each, MatchParcel))
    fewer = replace(parcel, keys=Table.unpacked(Key, [parcel.keys]).slice(1, 99).packed())
    with pytest.raises(ShardwrightError, match="while comparing rows"):
        outputs_of(job, "Survey", [*batches, fewer], first="DealByContent")


def test_a_dataset_whose_index_is_cut_short_is_not_up_to_date():
    class_folders()
    build("in", "out")
    (index,) = Path("out/index").iterdir()
    write(index, index.read_bytes()[:-25])
    assert not build("in", "out").up_to_date and len(rows()) == manifest()["rows"]["written"] == 12
