"""Zip and tar files give the records of the folder inside them."""

import io
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    by_name,
    class_folders,
    fails,
    flat,
    kinds,
    noise,
    ok,
    paste,
    pictures,
    rejects,
    rows,
    save,
    shard_bytes,
    write,
)
from shardwright.common import limits, storage
from shardwright.common.storage import archives
from shardwright.reader import open_dataset


def tar(path, members):
    """A member's content is bytes, or the name that it links to."""
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                archive.addfile(info)
            else:
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return path


def png(value):
    return save("one.png", flat(value)).read_bytes()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.slow
def test_a_folder(kind, is_wrapped):
    class_folders("in/train", ["chat", "ведмідь"], each=3)
    class_folders("in/val", ["chat", "ведмідь"], each=1, width=9)
    ok("build in -o folder")
    packed = shutil.make_archive("packed", kind, *((".", "in") if is_wrapped else ("in",)))
    ok("build -o out", packed, *(["--workers", 2] if is_wrapped else []))
    assert shard_bytes() == shard_bytes("folder") and "up to date" in ok("build -o out", packed)


@pytest.mark.parametrize("line", ["in.zip", "in.zip/m.csv", "in/m.csv --image-root in.zip"])
def test_a_manifest(line):
    pictures("in/images/0.png", "in/images/1.png")
    write("in/m.csv", "image,label\nimages/0.png,a\n./images/../images/1.png,b\n")
    ok("build in/m.csv -o folder")
    shutil.make_archive("in", "zip", "in")
    shutil.rmtree("in/images")
    ok(f"build {line} -o out")
    assert shard_bytes() == shard_bytes("folder")


def test_large_members_are_read_in_pieces(monkeypatch):
    monkeypatch.setattr(archives, "_LARGEST_INFLATED_AT_ONCE", 100)
    Path("in").mkdir()
    np.save("in/x.npy", np.stack([noise(n) for n in range(5)]))
    pd.DataFrame({"image": [png(1), png(2)]}).to_parquet("in/t.parquet")
    shutil.make_archive("in", "zip", "in")
    for name in ("x.npy", "t.parquet"):
        ok(f"build in/{name} -o folder --overwrite")
        ok(f"build in.zip/{name} -o out --overwrite")
        assert shard_bytes() == shard_bytes("folder")


@pytest.mark.parametrize("name", ["yolo-coco8", "labelme-voc", "roboflow-coco-chess", "raccoon"])
def test_real_annotations(name, data):
    split = "train=" if name == "raccoon" else ""  # It has tables of splits beside its annotations.
    ok("build -o folder", f"{split}{data}/detection/{name}")
    ok("build -o out", split + shutil.make_archive("packed", "zip", data / "detection", name))
    assert shard_bytes() == shard_bytes("folder")


def test_links_are_not_followed_and_names_never_leave():
    target = str(save("secret.png", flat(9)).resolve())
    tar("a.tar", {"/cat/0.png": png(0), "dog/1.png": png(1), "dog/link.png": target})
    ok("build a.tar -o out --max-bad 1")
    assert by_name().keys() == {"cat/0.png", "dog/1.png"} and "not a regular file" in rejects()[0]["reason"]
    assert "outside the archive" in fails("build -o other", tar("b.tar", {"../escaped.png": png(0)}))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_truncated_archive_is_refused(kind):
    class_folders(each=10)
    packed = Path(shutil.make_archive("packed", kind, "in"))
    write(packed, packed.read_bytes()[: packed.stat().st_size // 1024 * 512])
    assert "truncated or damaged" in fails("build -o out", packed)


def test_a_zip_with_a_wrong_crc_or_size_is_refused():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.png", png(1))
    write("a.zip", Path("a.zip").read_bytes().replace(b"IDAT", b"IDAX"))
    assert "a.png fails its CRC" in fails("build a.zip -o out")
    with zipfile.ZipFile("b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", png(1) + bytes(10_000_000))
        archive.filelist[0].file_size = 100
    assert "a.png fails its CRC" in fails("build b.zip -o out")


def test_limits_hold_for_inflated_bytes(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
    write("in/a.png", png(1) + bytes(5_000_000))
    save("in/b.png", flat(1))
    assert "the limit is 100,000" in fails("build -o out", shutil.make_archive("a", "zip", "in"))
    assert "inflates to more" in fails("build -o out", shutil.make_archive("a", "gztar", "in"))


def test_webdataset_has_a_column_for_each_extension():
    mask = save("mask.png", noise(0, 8, 8, 1) % 2).read_bytes()
    for shard in range(2):
        members = {}
        for key in (f"{shard}0", f"{shard}1"):
            members |= {f"{key}.png": png(int(key)), f"{key}.cls": key[1].encode(), f"{key}.seg.png": mask}
            members |= {f"{key}.txt": "é\n".encode(), f"{key}.json": b'{"a": 1}', f"{key}.pkl": b"\x80"}
        tar(write(f"in/val-{shard}.tar", ""), members)
    assert "4 files in tars are skipped" in ok("build in -o out")
    assert kinds() == {"image": "image", "cls": "class", "seg_png": "mask", "txt": "text", "json": "text"}
    found = sorted((row["image"].max(), row["cls"], row["txt"], row["json"]) for row in rows("out", "val"))
    assert found == [(value, value % 2, "é", '{"a": 1}') for value in (0, 1, 10, 11)]


def test_the_real_webdataset(data):
    path = data / "archives/webdataset-digits/sample.tgz"
    ok("build -o out", path)
    with tarfile.open(path) as archive:
        wanted = {
            f"{each.name[:-4]}.png": [int(archive.extractfile(each).read())] for each in archive if "cls" in each.name
        }
    assert {name: each["image/class/label"] for name, each in by_name().items()} == wanted and len(wanted) == 90


def test_class_folders_with_captions_are_no_webdataset():
    members = {}
    for number, label in enumerate(["cat", "dog"]):
        members |= {f"{label}/0.png": png(number), f"{label}/0.txt": b"a pet"}
    paste(fails("build -o out", tar("a.tar", members)))
    assert open_dataset("out").class_names == ["cat", "dog"] and rows()[0]["caption"] == "a pet"


def test_numbers_after_a_dot_tell_rows_apart():
    members = {
        f"cat.{n}.{extension}": content for n in range(3) for extension, content in (("png", png(n)), ("cls", b"1"))
    }
    ok("build -o out", tar("a.tar", members))
    assert len(rows()) == 3


def test_what_would_be_misread_is_refused():
    write("both.tar", b"".join(Path(tar("a.tar", {f"{n}.png": png(n)})).read_bytes() for n in range(2)))
    assert "more follows the end" in fails("build both.tar -o out")
    with zipfile.ZipFile("gbk.zip", "w") as archive:
        archive.writestr("NAME/0.png", png(0))
    write("gbk.zip", Path("gbk.zip").read_bytes().replace(b"NAME", "小猫".encode("gbk")[::-1]))
    assert "code page" in fails("build gbk.zip -o out")
    # Some versions of Python write such a name in code page 437, which is what the format prescribes.
    write("dos.zip", Path("gbk.zip").read_bytes().replace("小猫".encode("gbk")[::-1], "bär_".encode("cp437")))
    assert "bär_" in ok("build dos.zip -o dos")
    class_folders(each=1)
    assert "Unpack it" in fails("build -o out", shutil.make_archive("a", "bztar", "in"))
    assert "truncated" in fails("build -o out", write("short.tar", b"\x1f\x8b\x08"))


def test_many_archives_are_listed_once_each(monkeypatch):
    listed, index_tar = [], archives.index_tar
    monkeypatch.setattr(archives, "index_tar", lambda path, file: listed.append(path) or index_tar(path, file))
    paths = [Path(tar(f"{number}.tar", {"a": b"%d" % number})).absolute() for number in range(70)]
    for _ in range(2):
        assert [int(storage.read(f"{path}!/a")) for path in paths] == list(range(70))
    assert len(listed) == 70


def test_large_members_do_not_stay_open_without_end(monkeypatch):
    monkeypatch.setattr(archives, "_LARGEST_INFLATED_AT_ONCE", 10)
    with zipfile.ZipFile("in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(200):
            archive.writestr(str(number), bytes([number]) * 50)
    open_before = len(os.listdir("/dev/fd"))
    for number in [*range(200), 0]:
        assert storage.read(f"{Path.cwd()}/in.zip!/{number}", 5, 1) == bytes([number])
    assert len(os.listdir("/dev/fd")) - open_before < 100
