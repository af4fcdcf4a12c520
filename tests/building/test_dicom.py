"""DICOM and --window. pydicom's own transforms are the oracle."""

import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from helpers import (
    by_name,
    cut_in_half,
    fails,
    flat,
    manifest,
    ok,
    paste,
    pixels_of,
    rejects,
    rows,
    save,
    shards,
    write,
)
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_voi_lut
from science import dicom

RAMP = np.arange(0, 4096, 16, np.uint16).reshape(16, 16)
CT = {"RescaleSlope": 1, "RescaleIntercept": -1024, "Modality": "CT"}


def grey(name, dtype="uint8"):
    return pixels_of(by_name()[name], dtype=dtype)[:, :, 0].astype(int)


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_file_is_shown_through_its_own_transforms_and_leaves_no_tag(function, photometric):
    dicom("in/a.dcm", RAMP, 12, photometric, WindowCenter=[40, 9], WindowWidth=[900, 9], VOILUTFunction=function, **CT)
    ok("build in -o out")
    file = pydicom.dcmread("in/a.dcm")
    shown = (apply_voi_lut(apply_modality_lut(file.pixel_array, file), file) + 1024) * 255 / 4095
    assert np.abs(grey("a.dcm") - (255 - shown if photometric == "MONOCHROME1" else shown)).max() <= 0.501
    assert not any(b"Secret" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())


def test_a_window_is_asked_for_with_the_range_and_means_the_same_in_every_image():
    dicom("in/a.dcm", RAMP, **CT)
    dicom("in/b.dcm", RAMP // 4, syntax=uid.RLELossless, **CT)
    error = fails("build in -o out")
    assert "from -1024 to 3056" in error and "--window LOW,HIGH" in error
    ok("build in -o out --window -160,240 --bit-depth 16 --channels 1")
    for name, values in (("a.dcm", RAMP), ("b.dcm", RAMP // 4)):
        assert (grey(name, "uint16") == np.rint(np.interp(values - 1024.0, (-160, 240), (0, 65535)))).all()
    assert "up to date" in ok("build in -o out --window=-160,240 --bit-depth 16 --channels 1")
    assert "--window=-160.0,240.0" in fails("build in -o out --update --bit-depth 16 --channels 1")


def test_a_window_maps_any_deep_image_and_leaves_photos():
    save("in/deep.png", RAMP)
    save("in/float.tif", RAMP.astype(np.float32))
    save("in/photo.png", flat(7))
    assert "beyond 0 to 255 (photo.png)" in ok("build in -o out --window 0,2040")
    assert (grey("deep.png") == np.minimum(RAMP // 8, 255)).all() and (grey("float.tif") == grey("deep.png")).all()
    assert (grey("photo.png") == 7).all()
    assert "becomes black" in fails("build in -o other --window 5,5", status=2)


def test_frames_volumes_and_damage_are_named():
    dicom("in/good.dcm", RAMP)
    dicom("in/frames.dcm", np.stack([RAMP] * 3))
    dicom("in/cut.dcm", np.tile(RAMP, (4, 4)))
    cut_in_half("in/cut.dcm")
    dicom("in/huge.dcm", RAMP, Rows=60_000, Columns=60_000)
    ok("build in -o out --max-bad 3")
    reasons = {line["file"]: line["reason"] for line in rejects()}
    assert "3 frames" in reasons["frames.dcm"] and "the limit is" in reasons["huge.dcm"] and "cut.dcm" in reasons
    write("volumes/brain.nii.gz", "x")
    assert "holds volumes" in fails("build volumes -o other")


def test_a_folder_with_other_images_gains_no_rows():
    save("in/cat/a.png", flat(1))
    save("in/dog/b.png", flat(2))
    dicom("in/cat/a.dcm", RAMP)
    ok("build in -o out")
    assert sorted(by_name()) == ["cat/a.png", "dog/b.png"] and manifest()["passed_over"]["files"] == 1


@pytest.mark.parametrize(
    "line",
    [
        "in",
        "'in/*/*.dcm' --layout classes",
        "paths.csv",
        "ids.csv --image-root 'in/*'",
        "in --layout images --join ids.csv",
    ],
)
def test_every_way_to_name_images_finds_dicom(line):
    dicom("in/ill/a.dcm", RAMP)
    dicom("in/well/b.dcm", RAMP // 2)
    write("paths.csv", "scan,label\nin/ill/a.dcm,ill\nin/well/b.dcm,well\n")
    write("ids.csv", "id,label\na,ill\nb,well\n")
    ok(f"build {line} -o out")
    assert sorted((row["label"], row["image"].max()) for row in rows()) == [(0, 254), (1, 127)]


def test_a_folder_whose_table_has_ids_finds_its_dicom_files():
    dicom("in/scans/a.dcm", RAMP)
    dicom("in/scans/b.dcm", RAMP)
    write("in/labels.csv", "id,label\na,ill\nb,well\n")
    paste(fails("build in -o out"))
    assert sorted(row["label"] for row in rows()) == [0, 1]


def test_the_extra_is_named(monkeypatch):
    dicom("in/a.dcm", RAMP)
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert "shardwright[science]" in fails("build in -o out") and not shards()


def test_the_standards_own_files_match_pydicom(data):
    folder = data / "scientific/dicom-wg04"
    ok("build -o out --channels 1 --encoding raw --max-bad 1", folder)
    assert [line["file"] for line in rejects()] == ["JPEG-LL.dcm"] and "--window" in rejects()[0]["reason"]
    for name in by_name():
        file = pydicom.dcmread(folder / name)
        shown = apply_voi_lut(apply_modality_lut(file.pixel_array, file), file).ravel()
        sign = -1 if file.PhotometricInterpretation == "MONOCHROME1" else 1
        assert sign * np.corrcoef(shown[::7], grey(name).ravel()[::7])[0, 1] > 0.9999, name


def test_blank_tags_colour_and_files_without_an_extension():
    dicom("in/blank.dcm", RAMP, RescaleSlope=None, RescaleIntercept=None)
    dicom("in/colour.dcm", flat(50), 8, "RGB")
    ok("build in -o out --window 0,100")
    assert grey("blank.dcm")[0, 1] == 41 and (grey("colour.dcm") == 128).all()
    dicom("disc/IM0001", RAMP)
    assert "--column image=image" in fails("build disc -o other")
    write("disc/list.csv", "image\nIM0001\n")
    ok("build disc/list.csv -o other --column image=image")
