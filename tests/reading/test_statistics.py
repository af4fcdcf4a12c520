"""`Dataset.statistics`, `info --stats`, and the report's plots and groups."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from detection import coco, photos
from helpers import ROOT, fails, noise, ok, rows, save, write
from PIL import Image
from shardwright.reader import ShardwrightError, open_dataset


def assert_statistics(statistics, images):
    pixels = np.concatenate([image.reshape(-1, image.shape[2]) for image in images]).astype(float)
    assert statistics.pixels == len(pixels)
    assert np.allclose(statistics.mean, pixels.mean(0), 1e-12) and np.allclose(statistics.std, pixels.std(0), 1e-12)


@pytest.mark.parametrize("flags", ["", "--channels 1", "--bit-depth 16", "--encoding jpeg --compression gzip"])
def test_every_pixel_counts_once_whatever_its_images_size(flags):
    for n in range(1, 7):
        save(f"in/{n}.png", noise(n, 5 * n, 9) // n)
    ok(f"build in -o out --shards 2 {flags}")
    assert_statistics(open_dataset("out").statistics(), [row["image"] for row in rows()])


def test_padding_is_left_out_even_where_the_image_is_black_too():
    images = [noise(0, 20, 7), noise(1, 5, 20), noise(2, 20, 20)]
    images[2][:4] = images[2][-4:] = 0
    for n, image in enumerate(images):
        save(f"in/{n}.png", image)
    ok("build in -o out --resize 20 --fit pad")
    assert_statistics(open_dataset("out").statistics(), images)
    assert open_dataset("out").statistics().is_exact

    ok("reshard out -o bare")
    assert_statistics(open_dataset("bare").statistics(), images)
    shutil.rmtree("bare/catalogue")
    assert_statistics(open_dataset("bare").statistics(), [*images[:2], images[2][4:-4]])
    assert not open_dataset("bare").statistics().is_exact and "these are estimates" in ok("info bare --stats")

    ok("export out -o copy --to parquet")
    for source in ("out", "copy"):
        ok(f"build {source} -o again --overwrite")
        assert_statistics(open_dataset("again").statistics(), [*images[:2], images[2][4:-4]])
        assert not open_dataset("again").statistics().is_exact

    ok("build in -o other --resize 20 --fit pad")
    write(next(Path("other/catalogue").iterdir()), "damaged")
    with pytest.raises(ShardwrightError, match="catalogue"):
        open_dataset("other").statistics()


@pytest.mark.parametrize("release", ["format-1", "format-2", "format-3"])
def test_datasets_of_earlier_releases_have_statistics(release):
    for path in (ROOT / "tests" / release).rglob("manifest.json"):
        found = json.loads(ok("info --stats --json", path.parent))["statistics"]
        assert found and all(each["pixels"] and len(each["mean"]) == len(each["std"]) for each in found.values())


def test_the_command_adds_the_spread_of_sizes():
    photos("in/a.jpg", "in/b.jpg", "in/c.jpg")
    boxes = [(1, 1, [0, 0, 8, 4]), (1, 2, [0, 0, 16, 8]), (2, 1, [0, 0, 40, 20])]
    coco("in/coco.json", [(f"{name}.jpg", 64, 32) for name in "abc"], boxes)
    ok("build in -o out --resize 32")
    train = json.loads(ok("info out --stats --json"))["statistics"]["train"]
    spreads = {what: [each["least"], each["median"], each["most"]] for what, each in train["sizes"].items()}
    assert spreads == {
        "original width": [64, 64, 64],
        "original height": [32, 32, 32],
        "box width": [4, 8, 20],
        "box height": [2, 4, 10],
        "objects in an image": [0, 1, 2],
    }
    assert np.allclose(train["mean"], 90, atol=2) and re.search(r"box width +4 +4 +8", ok("info out --stats"))
    ok("report out -o page.html")
    assert "Objects in an image" in Path("page.html").read_text()
    assert "needs a dataset" in fails(
        "info --stats", next(Path("out").glob("*.tfrecord")).rename("a.tfrecord"), status=2
    )


def pictures_in(html):
    found = re.findall(r'base64,([^"]+)', html)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def test_the_report_shows_groups_side_by_side_with_leaks_first():
    for n in range(30):
        for name in ("a", "b"):
            save(f"in/train/cat/{n}{name}.png", noise(n))
    save("in/train/cat/=<b>.png", noise(99))
    save("in/test/dog/leak.png", noise(99))
    ok("build in -o out --similar --layout classes --duplicates keep")
    ok("report out -o page.html")
    page = Path("page.html").read_text()
    first = page[page.index("<h3>Group 1 ") : page.index("<h3>Group 2<")]
    assert "several splits" in first and "conflicting" in first and "=&lt;b&gt;.png" in first and "dog" in first
    assert [np.array_equal(picture, noise(99)) for picture in pictures_in(first)] == [True, True]
    assert '<p class="warning"><strong>Warning:' in page


def test_the_report_shows_a_dim_16_bit_image():
    save("in/a.png", noise(0, channels=1).astype(np.uint16) + 1000)
    ok("build in -o out --bit-depth 16 --channels 1")
    ok("report out -o page.html")
    (picture,) = pictures_in(Path("page.html").read_text())
    assert picture.min() == 0 and picture.max() >= 254
