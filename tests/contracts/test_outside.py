"""Where Shardwright must agree with another system, format or library."""

import gzip
import io
import re
import subprocess
import sys
import tarfile
import tomllib
import zipfile
import zlib
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detection import objects, photos, voc
from helpers import ROOT, class_folders, fails, flat, kinds, labels_by_split, ok, rows, save, write
from packaging.requirements import Requirement
from shardwright.common.errors import UsageError
from shardwright.common.messages import Message
from shardwright.common.storage.cloud import CloudStore, Page
from shardwright.common.storage.listing import Info
from shardwright.pipeline import plan
from shardwright.pipeline.runners import foresight, staging
from shardwright.transforms.core.libraries import library_versions
from shardwright.transforms.core.work_folder import WorkFolder
from shardwright.transforms.core.work_items import Failure


class CountingClient:
    """A bucket with one folder of many objects, which counts its requests."""

    def __init__(self, count):
        self.keys, self.pages, self.stats = [f"in/{n:07d}" for n in range(count)], 0, []

    def stat(self, bucket, key):
        self.stats.append(key)
        return Info(1, key)

    def page(self, bucket, prefix, start, token, is_deep):
        self.pages += 1
        first = int(token) if token else next(n for n, key in enumerate(self.keys) if key >= start)
        return Page({key: Info(1, key) for key in self.keys[first : first + 1000]}, [], str(first + 1000))

    def is_throttled(self, error):
        return False

    def status(self, error):
        return 501


@pytest.mark.parametrize(("step", "pages", "most_stats"), [(1, 4, 0), (50, 1, 4000)], ids=["sorted", "shuffled"])
def test_a_folder_is_listed_only_while_that_is_quicker(step, pages, most_stats):
    client = CountingClient(200_000)
    wanted = client.keys[: 4000 * step : step]
    assert [info.version for info in CloudStore(client).stat_all([f"s3://b/{key}" for key in wanted])] == wanted
    assert client.pages == pages and len(client.stats) <= most_stats


def test_a_bucket_that_cannot_start_a_listing_at_a_name_gets_single_look_ups():
    client = CountingClient(40)
    client.page = lambda *_: 1 / 0
    assert all(CloudStore(client).stat_all([f"s3://b/{key}" for key in client.keys])) and len(client.stats) == 40


def test_failing_workers_never_write_to_one_name():
    work = WorkFolder(str(Path("out").resolve()))
    for text in ("first", "second"):
        work.save_failure(Failure(Message.of(text), False))
    assert str(work.find_failure().message) == "first" and len(list(Path(work.path, "failures").iterdir())) == 1
    work.mark_started()
    assert work.find_failure() is None


def gzip_in_place(*paths):
    for path in paths:
        write(path, gzip.compress(Path(path).read_bytes()))


def test_annotations_that_are_stored_gzipped_are_recognised():
    photos("voc/a.jpg", "yolo/images/a.jpg")
    gzip_in_place(voc("voc/a.xml", ("cat", 9, 9, 24, 24)))
    gzip_in_place(write("yolo/labels/a.txt", "0 0.5 0.5 0.25 0.5\n"), write("yolo/data.yaml", "names: [cat]\n"))
    for name in ("voc", "yolo"):
        ok(f"build {name} -o out --overwrite")
        assert [box[0] for boxes in objects().values() for box in boxes] == ["cat"]


@pytest.mark.parametrize("name", ["a.npy", "a.parquet"])
def test_a_gzipped_file_that_is_read_from_the_middle_is_named_as_such(name):
    np.save("a.npy", np.zeros((2, 8, 8), np.uint8))
    pd.DataFrame({"image": ["a.png"]}).to_parquet("a.parquet")
    gzip_in_place(name)
    assert f"{name} is stored gzipped" in fails(f"build {name} -o out")


@pytest.mark.parametrize("extensions", [("0.png", "1.png"), ("png", "2x.png"), ("img",), ("image",)])
def test_a_webdataset_key_ends_at_the_first_dot(extensions):
    picture = save("a.png", flat(1)).read_bytes()
    with tarfile.open("in.tar", "w") as archive:
        for n in range(6):
            for extension, content in [*((each, picture) for each in extensions), ("cls", b"%d" % (n % 2))]:
                info = tarfile.TarInfo(f"{n:05d}.{extension}")
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    ok("build in.tar -o out")
    assert len(rows()) == 6 and sorted(kinds().values()) == ["class", *["image"] * len(extensions)]


def test_a_zip_name_in_a_code_page_is_read_from_its_unicode_field():
    written, proper = "кот/0.png".encode("cp1251"), "кот/0.png".encode()
    for crc in (zlib.crc32(written), 0):
        with zipfile.ZipFile("in.zip", "w") as archive:
            info = zipfile.ZipInfo("bXr/0.png")
            info.extra = b"up" + (len(proper) + 5).to_bytes(2, "little") + b"\1" + crc.to_bytes(4, "little") + proper
            archive.writestr(info, save("a.png", flat(1)).read_bytes())
            archive.writestr("cat/0.png", save("a.png", flat(2)).read_bytes())
        write("in.zip", Path("in.zip").read_bytes().replace(b"bXr/0.png", written))
        if crc:
            ok("build in.zip -o out")
            assert labels_by_split()["train"]["кот/0.png"] == "кот"
        else:
            assert "code page" in fails("build in.zip -o stale")


def test_a_sheet_whose_numbers_name_no_file_points_to_its_formats():
    photos("in/00001.jpg")
    pd.DataFrame({"image": [1], "label": ["cat"]}).to_excel("in/labels.xlsx", index=False)
    assert "number formats are not read" in fails("build in/labels.xlsx -o out")


def test_a_yolo_split_of_an_unusual_name_is_not_left_out_silently():
    for split in ("train", "minival"):
        photos(f"in/images/{split}/a.jpg")
        write(f"in/labels/{split}/a.txt", "0 0.5 0.5 0.25 0.5\n")
    write("in/data.yaml", "train: images/train\nminival: images/minival\nlicense: MIT\nnames: [cat]\n")
    shown = ok("build in/data.yaml -o out") + Path("out/manifest.json").read_text()
    assert "no usual split" in shown and "minival" in shown and "license" not in shown


def test_the_staged_wheel_pins_beam():
    import apache_beam

    pinned = [each for each in staging._requirements({"gcp"}) if each.startswith("apache-beam")]
    assert pinned == [f"apache-beam{extra}=={apache_beam.__version__}" for extra in ("", "[gcp]")]


def test_workers_get_every_library_that_shapes_a_record_at_the_launchers_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for_other_work = ("dev", "tensorflow", "gcp", "aws", "dask")
    extras = {name: some for name, some in project["optional-dependencies"].items() if name not in for_other_work}
    optional = {Requirement(each).name for some in extras.values() for each in some}
    assert optional and optional <= library_versions().keys()
    staged = {each.name: str(each.specifier) for each in map(Requirement, staging._requirements(set()))}
    names = optional | {Requirement(each).name for each in project["dependencies"]}
    assert staged == {name: f"=={metadata.version(name)}" for name in names}
    assert set(extras) < set(re.search(r"source\[(.*)\]", (ROOT / "launch/Dockerfile").read_text())[1].split(","))


def test_what_would_fail_on_dataflows_workers_is_foreseen():
    class_folders()
    write("helper_of_steps.py", "")
    write("steps.py", "import os, helper_of_steps\ndef same(row):\n    return row\n")
    job = plan("in", "out", map="steps.py:same")

    def codes(**beam_options):
        return [each.code for each in foresight.warnings_before_submitting(job, beam_options, uses_s3=True)]

    assert codes(use_public_ips=False) == ["workers-lack-aws-login", "workers-lack-internet", "neighbour-not-staged"]
    assert codes(setup_file="setup.py") == ["workers-lack-aws-login"]
    assert codes(sdk_container_image="mine", impersonate_service_account="a") == ["impersonation-partial"]
    with pytest.raises(UsageError, match=r"s3_endpoint_url is for Beam's own.*AWS_ENDPOINT_URL"):
        foresight.refuse_s3_options({"s3_endpoint_url": "http://127.0.0.1:9"})


AS_ON_WINDOWS = """
import os, sys
import numpy, pyarrow.parquet, rich.console, concurrent.futures.thread, multiprocessing.connection, random, threading
for name in ("register_at_fork", "O_NONBLOCK", "pread", "fwalk", "sysconf"):
    delattr(os, name)
sys.modules["fcntl"] = None
from shardwright.launch import cli
from shardwright.pipeline import building
from shardwright.reader import open_dataset
dataset = open_dataset("out")
assert len(list(dataset)) == 12 and dataset[7]["image"].shape == (12, 16, 3)
assert cli.run(["verify", "out"]) == cli.run(["info", "out"]) == cli.run(["report", "out", "-o", "page.html"]) == 0
sys.platform = "win32"
sys.exit(cli.run(["build", "in", "-o", "other"]))
"""
AS_ON_MACOS = """
import sys, types
from shardwright.launch import cli
from shardwright.pipeline.runners import processes
cli.sys = processes.sys = types.SimpleNamespace(**vars(sys) | {"platform": "darwin"})
cli.main()
"""


@pytest.mark.slow
def test_on_windows_the_reader_works_and_a_build_points_to_wsl():
    class_folders()
    ok("build in -o out")
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS], capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "WSL" in done.stderr, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("bad_rows", [0, 1])
def test_spawned_workers_leave_no_warning(bad_rows):
    class_folders()
    write("in/cat/bad.png" if bad_rows else "in/README", "x")
    command = [sys.executable, "-c", AS_ON_MACOS, "build", "in", "-o", "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == bad_rows and "leaked" not in done.stderr and "Traceback" not in done.stderr, done.stderr
