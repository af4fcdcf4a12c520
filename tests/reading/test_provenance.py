"""A record knows its source, its file and the way back to its original pixels, through any chain of datasets."""

import shutil

import numpy as np
import pandas as pd
import pytest
from detection import coco
from helpers import class_folders, fails, noise, ok, save, write
from shardwright.pipeline import build
from shardwright.reader import UsageError, open_dataset

BOX = [50, 20, 20, 16]


@pytest.mark.parametrize(
    "steps",
    [
        ["--resize 100", "--resize 40x30 --fit stretch"],
        ["--resize 80", "", "reshard", "--resize 64x48"],
        ["--tile 96x60", "--resize 48"],
        ["--resize 100 --fit short-side", "--tile 160x100", ""],
    ],
)
def test_boxes_lead_back_to_the_original_through_a_chain(steps):
    save("0/a.jpg", noise(0, 120, 60))
    coco("0/c.json", [("a.jpg", 120, 60)], [(1, 1, BOX)])
    for number, flags in enumerate(steps):
        ok(f"{'reshard' if flags == 'reshard' else 'build'} {number} -o {number + 1} {flags.removeprefix('reshard')}")
    dataset = open_dataset(str(len(steps)), image_info=True)
    for row in dataset:
        start, end = (row["boxes"].reshape(2, 2) - row["offset"]) / row["scale"]
        assert [*start, *(end - start)] == pytest.approx(BOX, abs=0.01) and row["original_size"].tolist() == [60, 120]
    assert {(each["source"], each["width"]) for each in dataset.catalogue().to_pylist()} == {("0", 120)}


@pytest.mark.parametrize("how", ["no catalogue", "map", "map_image"])
def test_where_the_way_back_is_lost_image_info_refuses(how):
    class_folders(each=2)
    ok("build in -o small --resize 8")
    options = {
        "map": lambda row: {**row, "image": np.zeros((4, 4, 3), np.uint8)},
        "map_image": lambda pixels, row: pixels[:4],
    }
    if how == "no catalogue":
        shutil.rmtree("small/catalogue")
    build("small", "out", **({how: options[how]} if how in options else {}))
    with pytest.raises(UsageError, match="that is lost"):
        open_dataset("out", image_info=True)


def sources(folder):
    return sorted(set(open_dataset(folder).catalogue()["source"].to_pylist()))


def test_sources_stay_apart_through_merges_and_a_table_joins_by_them():
    for number, site in enumerate("ab"):
        save(f"{site}/photos/ok/0.png", noise(number)), save(f"{site}/photos/bad/0.png", noise(number + 5))
        ok(f"build {site}/photos -o set-{site}")
    ok("build set-a set-b -o merged")
    ok("build a/photos b/photos -o direct")
    assert sources("merged") == ["set-a/photos", "set-b/photos"] and sources("direct") == ["a/photos", "b/photos"]
    table = open_dataset("merged").catalogue().to_pandas()[["filename", "source"]]
    table["total"] = [int(row["image"].sum()) for row in open_dataset("merged")]
    (
        table[::-1].to_parquet("t.parquet"),
        table.drop(columns="source").drop_duplicates("filename").to_csv("t.csv", index=False),
    )
    assert "`source`" in fails("build merged -o out --join t.csv")
    ok("build merged -o out --join t.parquet")
    assert [row["total"] == row["image"].sum() for row in open_dataset("out")] == [True] * 4
    assert sources("out") == sources("merged")


@pytest.mark.parametrize("more", ["", "--tile 4"])
def test_embeddings_join_a_dataset_by_filename_and_not_by_position(more):
    for number in range(12):
        save(f"in/{50 + number}.png", noise(number, 8, 4))
    write("t.csv", "id\n" + "".join(f"{50 + number}\n" for number in range(12)))
    ok(f"build t.csv --image-root in -o first --split train=0.5,val=0.5 {more}")
    rows = list(open_dataset("first", ["val", "train"], filenames=True))
    embeddings = [row["image"].mean(axis=(0, 1), dtype=np.float32) for row in rows]
    pd.DataFrame({"filename": [row["filename"] for row in rows], "emb": embeddings}).to_parquet("emb.parquet")
    np.save("emb.npy", embeddings)
    assert "matches by position" in fails("build first -o out --join emb=emb.npy", status=2)
    ok("build first -o out --join emb.parquet")
    joined = list(open_dataset("out", ["val", "train"]))
    assert len(joined) == len(rows) and all(np.allclose(row["emb"], row["image"].mean(axis=(0, 1))) for row in joined)
