"""A dataset is safe to hand to someone else."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from helpers import all_bytes, by_name, class_folders, fails, manifest, noise, ok, pictures, rows, save, write
from PIL import Image, ImageCms, PngImagePlugin
from shardwright.pipeline import build
from shardwright.reader import open_dataset

SECRET = b"jane.private"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2, "big") + content


def encoded(file_format, **settings):
    exif = Image.Exif()
    exif[0x013B] = SECRET.decode()
    Image.fromarray(noise(0, 48, 40)).save(
        file := io.BytesIO(), file_format, exif=exif, icc_profile=PROFILE, **settings
    )
    return file.getvalue()


def private_files():
    plain, progressive = encoded("JPEG", comment=SECRET, xmp=SECRET), encoded("JPEG", progressive=True)
    last_scan = progressive.rfind(b"\xff\xda")
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", SECRET.decode())
    text.add(b"prVt", SECRET, after_idat=True)
    return {
        "trailer.jpg": plain + SECRET,
        "second picture.jpg": plain + plain,
        "between scans.jpg": progressive[:last_scan] + segment(0xFE, SECRET) + progressive[last_scan:],
        "before the end.jpg": plain[:-2] + b"\xff" + segment(0xED, SECRET) + plain[-2:],
        "thumbnail.jpg": plain[:2] + segment(0xE0, b"JFIF\0\1\1\0\0\1\0\1\2\2" + SECRET) + plain[20:],
        "restarts.jpg": encoded("JPEG", restart_marker_blocks=1),
        "rgb.jpg": encoded("JPEG", keep_rgb=True),
        "chunks.png": encoded("PNG", pnginfo=text) + SECRET,
    }


def holding_the_secret(*folders):
    return [name for folder in folders for name, content in all_bytes(folder).items() if SECRET in content]


def test_metadata_goes_and_no_pixel_changes():
    files = private_files()
    for name, content in files.items():
        write(f"in/{name}", content)
    ok("build in -o out")
    ok("build in -o kept --keep-metadata")
    ok("export out -o copy --to folders")
    assert not holding_the_secret("out", "copy")
    assert {name: example["image/encoded"][0] for name, example in by_name("kept").items()} == files
    for (name, example), row, kept_row in zip(by_name().items(), rows(), rows("kept"), strict=True):
        (stored,) = example["image/encoded"]
        assert (tf.io.decode_image(stored) == tf.io.decode_image(files[name])).numpy().all()
        assert (row["image"] == kept_row["image"]).all()
        if name.endswith("jpg"):
            assert stored[-200:-2] in files[name] and Image.open(io.BytesIO(stored)).info["icc_profile"] == PROFILE
    assert "--keep-metadata" in fails("build in -o kept --update")


def as_an_earlier_release_wrote_it():
    write("in/a.jpg", private_files()["trailer.jpg"])
    ok("build in -o out --keep-metadata")
    write("out/manifest.json", json.dumps(manifest() | {"recipe": {}}))
    for path in Path("out/catalogue").iterdir():
        pq.write_table(pq.read_table(path).drop_columns(["row_hash", "source_id", "tally"]), path)


def test_old_metadata_leaves_in_an_export_or_an_update_and_stops_an_append():
    as_an_earlier_release_wrote_it()
    ok("export out -o copy --to folders")
    save("batch/b.png", noise(1))
    assert "--keep-metadata" in fails("build batch -o out --update --append")
    assert holding_the_secret("out")
    ok("build in -o out --update --keep-versions 1")
    assert not holding_the_secret("out", "copy")


@pytest.fixture
def home():
    folder = Path("home/jane.private").resolve()
    class_folders(folder / "pets", each=2)
    class_folders(folder / "masks", each=2, channels=1)
    write(folder / "pets/notes.doc", "x")
    write(folder / "pets/cat/bad.png", "x")
    write(folder / "classes.txt", "dog\ncat\n")
    write(folder / "names.csv", "cat,kitten\n")
    write(folder / "steps.py", "def same(row):\n    return row\n")
    paths = [f"{folder}/pets/{name}.png" for name in ("cat/0", "cat/bad", "cat/absent", "dog/0")]
    pd.DataFrame({"image": paths, "label": "cat"}).to_csv("t.csv", index=False)
    pd.DataFrame({"image": paths[0], "label": ["cat", ""]}).to_csv(folder / "inside.csv", index=False)
    embedded = [{"bytes": Path(paths[0]).read_bytes(), "path": paths[0]}]
    pd.DataFrame({"image": embedded, "origin": paths[0]}).to_parquet(folder / "part.parquet")
    images = [{"id": number, "file_name": path} for number, path in enumerate(paths)]
    boxes = [{"image_id": number, "category_id": 1, "bbox": [1, 1, number, 4]} for number in range(4)]
    write("coco.json", json.dumps({"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "a"}]}))
    for name in ("0", "absent"):
        corners = "<xmin>1</xmin><ymin>1</ymin><xmax>4</xmax><ymax>4</ymax>"
        text = f"<annotation><object><name>a</name><bndbox>{corners}</bndbox></object></annotation>"
        write(folder / f"voc/Annotations/{name}.xml", text)
    save(folder / "voc/JPEGImages/0.jpg", noise(0))
    shutil.make_archive(folder / "pets", "zip", folder / "pets")
    return folder


@pytest.mark.parametrize("from_elsewhere", [False, True])
@pytest.mark.parametrize(
    "arguments",
    [
        "TOP/t.csv",
        "TOP/coco.json",
        "HOME/inside.csv",
        "HOME/pets --labels HOME/classes.txt --class-map HOME/names.csv --map HOME/steps.py:same",
        "HOME/pets --join mask=HOME/masks",
        "HOME/pets/*/*.png",
        "HOME/pets.zip",
        "HOME/*.parquet",
        "HOME/voc",
    ],
)
def test_no_absolute_path_is_written(home, arguments, from_elsewhere, monkeypatch):
    arguments = arguments.replace("HOME", str(home)).replace("TOP", str(Path.cwd()))
    if from_elsewhere:
        Path("elsewhere").mkdir()
        monkeypatch.chdir("elsewhere")
    ok(f"build {arguments} -o out --max-bad 3")
    ok("report out -o out/report.html")
    ok("export out -o copy --to webdataset")
    assert not holding_the_secret("out", "copy")
    assert not [name for name, content in all_bytes().items() if b"pytest-" in content]


def test_names_start_at_the_folder_that_holds_every_row(home):
    paths = [f"{home}/pets/cat/0.png"] * 1001 + [f"{home}/pets/dog/0.png"]
    build(pd.DataFrame({"image": paths}), "out")
    assert set(by_name()) == {"cat/0.png", "dog/0.png"}


def test_an_append_relabels_a_file_whose_name_has_another_start(home):
    build(pd.DataFrame({"image": [f"{home}/pets/cat/0.png", f"{home}/pets/dog/0.png"], "label": ["a", "b"]}), "out")
    result = build(pd.DataFrame({"image": [f"{home}/pets/cat/0.png"], "label": ["b"]}), "out", update=True, append=True)
    assert (result.records, result.changes["relabelled"]) == (2, 1)


@pytest.mark.parametrize(
    ("cell", "stored"),
    [
        ("/home/SECRET/shoots/day0", "shoots/day0"),
        ("/home/SECRET/clip.mp4", "clip.mp4"),
        ("C:\\Users\\SECRET\\1.raw", "1.raw"),
        ("file:///home/SECRET/1.raw", "1.raw"),
        ("/mnt/SECRET/raw/day0/1.raw", "day0/1.raw"),
        ('{"source": "/Users/SECRET/a/1.raw"}', '{"source": "a/1.raw"}'),
        ("/r/cats is a forum", "/r/cats is a forum"),
        ("see https://example.org/home/cats/1", "see https://example.org/home/cats/1"),
    ],
)
def test_a_path_in_text_is_shortened_even_if_the_first_rows_have_none(cell, stored):
    pictures("a.png")
    cells = [*["some words about this picture"] * 1001, cell]
    write("t.jsonl", "\n".join(json.dumps({"image": "a.png", "caption": each}) for each in cells))
    ok("build t.jsonl -o out --no-shuffle")
    assert open_dataset("out")[-1]["caption"] == stored


def test_an_early_datasets_paths_reach_no_export_or_report():
    pictures("a.png")
    write("t.csv", "image,label,source\na.png,cat,/mnt/SECRET/raw/day0/1.raw\n")
    ok("build t.csv -o out --column source=text")
    write("out/manifest.json", json.dumps(manifest() | {"format_version": 3}))
    ok("export out -o copy --to folders")
    ok("report out -o copy/page.html")
    with_path = [content for content in all_bytes("copy").values() if b"day0/1.raw" in content]
    assert len(with_path) == 2 and not any(b"SECRET" in content for content in with_path)
