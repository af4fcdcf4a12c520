"""Small faults between two features."""

import io
import os
import tarfile
from pathlib import Path

import pytest
from detection import with_masks
from helpers import class_folders, fails, manifest, ok, shell, write, write_records
from shardwright.pipeline import build


@pytest.mark.slow
def test_a_function_can_import_from_a_folder_that_its_file_adds():
    class_folders(each=1)
    write("lib/naming.py", "LABEL = 'pet'")
    write(
        "steps/f.py",
        "import os, sys\nsys.path.append(os.path.abspath('lib'))\n"
        "def f(row):\n    import naming\n    return {**row, 'label': naming.LABEL}",
    )
    assert "1 class (pet)" in shell("build in -o out --map steps/f.py:f").out


def tar_of(folder, mode="w"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        archive.add(folder)
    return file.getvalue()


def test_a_tar_whose_tail_is_zeros_is_refused_and_a_padded_one_is_not():
    class_folders(each=15)
    whole = tar_of("in")
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        cut = archive.getmembers()[-10].offset
    write("zeroed.tar", whole[:cut].ljust(len(whole), b"\0"))
    assert "bytes are zeros" in fails("build zeroed.tar -o out")
    write("padded.tar", whole.ljust(1 << 20, b"\0"))
    assert "30 records" in ok("build padded.tar -o out")


@pytest.mark.slow
def test_the_workers_of_a_call_share_one_inflated_copy(monkeypatch):
    class_folders(each=40)
    write("in.tar.gz", tar_of("in", "w:gz"))
    write(
        "site/sitecustomize.py",
        "import os, sys\n"
        "def hook(event, arguments):\n"
        "    if event == 'open' and isinstance(arguments[2], int) and arguments[2] & os.O_TMPFILE == os.O_TMPFILE:\n"
        "        if '.shardwright' in str(arguments[0]): return  # The driver keeps its groups in such a file too.\n"
        f"        print('inflated', file=open({os.path.abspath('log')!r}, 'a'), flush=True)\n"
        "sys.addaudithook(hook)",
    )
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"), prepend=os.pathsep)
    assert build("in.tar.gz", "out", workers=4).records == 80
    assert Path("log").read_text().count("inflated") == 1


def test_a_function_on_pixels_is_warned_of_boxes():
    write("f.py", "def flip(pixels, row): return pixels[:, ::-1]")
    assert "warning: --map-image changes only the pixels" in ok(f"build {with_masks()} -o out --map-image f.py:flip")


def test_other_peoples_shards_point_to_build():
    write_records("theirs/a.tfrecord", [{"n": [1]}])
    assert "`shardwright build` imports them" in fails("report theirs -o page.html")


@pytest.mark.parametrize("again", ["-o in", "-o in --update", "-o other"])
def test_a_dataset_among_class_folders_is_no_class(again):
    class_folders(each=2)
    ok("build in -o in")
    write("in/cat/notes.txt", "x")
    shown = ok(f"build in {again}")
    assert "label: 2 classes (cat, dog)\n" in shown
    assert manifest(again.split()[1])["schema"][1]["classes"] == ["cat", "dog"]


def test_a_size_in_two_words():
    class_folders(each=1)
    assert "--resize 224x160" in fails("build in -o out --resize 224 160", status=2)
