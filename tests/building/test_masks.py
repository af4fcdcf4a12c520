import numpy as np
import pytest
from helpers import examples, fails, flat, noise, ok, pixels_of, rejects, rows, save, write
from PIL import Image

BUILD = "build img --join mask=masks -o out"


def mask(**settings):
    return pixels_of(examples()[0], "image/segmentation/class", **settings)[:, :, 0]


def test_a_label_for_each_pixel_takes_kilobytes():
    ids = (np.mgrid[:1024, :1024].sum(0) // 300).astype(np.uint8)
    save("img/a.jpg", flat(9, 1024, 1024))
    save("masks/a.png", ids)
    ok(BUILD)
    assert (
        (mask() == ids).all()
        and rows()[0]["image"].shape == (1024, 1024, 3)
        and rows()[0]["mask"].shape == (1024, 1024, 1)
    )
    assert len(examples()[0]["image/segmentation/class/encoded"][0]) < 20_000


def test_palette_ids_are_kept_and_padding_is_255():
    palette = Image.fromarray(np.array([[0, 1, 2, 255]] * 2, np.uint8))
    palette.putpalette(noise(0, 256, 1).tobytes())
    save("img/a.png", flat(9, 4, 2))
    save("masks/a.png", palette)
    ok(BUILD, "--resize", 4, "--fit", "pad")
    assert mask().tolist() == [[255] * 4, [0, 1, 2, 255], [0, 1, 2, 255], [255] * 4]


def test_scaling_makes_no_new_ids():
    save("img/a.png", flat(9, 2, 2))
    save("masks/a.png", np.array([[0, 10], [10, 0]], np.uint8))
    ok(BUILD, "--resize", 5)
    assert set(mask().ravel()) == {0, 10} and mask()[0, 0] == 0 and mask()[0, 4] == 10


@pytest.mark.parametrize("mask_is_upright", [True, False])
def test_a_mask_turns_and_is_cropped_with_its_image(mask_is_upright):
    ids = np.kron(np.arange(8, dtype=np.uint8).reshape(2, 4), np.ones((16, 16), np.uint8))
    exif = Image.Exif()
    exif[0x112] = 6
    save("img/a.jpg", ids * 30, exif=exif, quality=100)
    save("masks/a.png", np.rot90(ids, -1) if mask_is_upright else ids)
    ok(BUILD, "--resize", 32, "--fit", "crop")
    assert (mask() == np.rot90(ids, -1)[16:48]).all()
    assert np.abs(pixels_of(examples()[0])[:, :, 0].astype(int) - 30 * mask()).max() < 6


def test_16_bit_ids():
    save("img/a.png", flat(9, 2, 1))
    save("masks/a.png", np.array([[3, 40000]], np.uint16))
    ok(BUILD)
    assert mask(dtype="uint16").tolist() == [[3, 40000]] and rows()[0]["mask"].dtype == np.uint16


@pytest.mark.parametrize(
    "colours",
    [
        "0 0 0\n255 0 0\n",
        "name,r,g,b\nvoid,0,0,0\ncar,255,0,0\n",
        "1 #ff0000 car\n0 #000000\n",
        "# by id\n255,0,0,1\n0,0,0,0\n",
    ],
)
def test_colour_masks(colours):
    save("img/a.png", flat(9, 2, 1))
    save("masks/a.png", np.array([[[255, 0, 0], [0, 0, 0]]], np.uint8))
    assert "--mask-colors" in fails(BUILD)
    assert "colour 255,0,0" in fails(BUILD, "--mask-colors", write("few.txt", "0 0 0\n"))
    ok(BUILD, "--mask-colors", write("colours.txt", colours))
    assert mask().tolist() == [[1, 0]]


def test_unfit_and_unmatched_files_are_named():
    for name in ("good", "small", "lossy", "alone"):
        save(f"img/{name}.png", flat(9))
    for name, side in (("good.png", 8), ("small.png", 4), ("lossy.jpg", 8), ("orphan.png", 8)):
        save(f"masks/{name}", np.zeros((8, side), np.uint8))
    assert "4 of 5 rows are bad" in fails(BUILD)
    ok(BUILD, "--max-bad", 2, "--skip-missing")
    reasons = {reject["file"]: reject["reason"] for reject in rejects()}
    assert "4x8, and its image is 8x8" in reasons["small.png"] and "JPEG" in reasons["lossy.jpg"]
    assert "no file" in reasons["alone.png"] and "no image" in reasons["orphan.png"]


def test_a_mask_in_another_folder_is_not_taken():
    for folder in ("a", "b"):
        save(f"img/{folder}/1.png", flat(9))
    save("masks/b/1.png", np.zeros((8, 8), np.uint8))
    assert "a/1.png" in fails(BUILD)


def test_one_mask_never_serves_two_images():
    for name in ("a/0.png", "a/1.png", "b/1.png"):
        save(f"img/{name}", flat(9))
    for name in ("0.png", "1.png"):
        save(f"masks/{name}", np.zeros((8, 8), np.uint8))
    assert "1.png could be its mask, or that of a/1.png" in fails(BUILD)


def test_a_one_channel_image_under_another_name_must_be_declared():
    save("img/a.png", flat(9))
    save("other/a.png", np.zeros((8, 8), np.uint8))
    assert "--column truth=mask or --column truth=image" in fails("build img --join truth=other -o out --resize 4")
    ok("build img --join truth=other -o out --resize 4 --column truth=mask")
    assert rows()[0]["truth"].shape == (4, 4, 1)
