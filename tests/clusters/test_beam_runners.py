"""The graph on Prism, Flink and Spark, whose Python workers are processes that hold only the installed wheel."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from clusters import BIN, LOCAL, cluster, finish, need, wait_until
from detection import coco
from helpers import all_bytes, class_folders, cut_in_half, noise, save, shard_bytes, top_bytes, write
from manual import PAGES, make_samples

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module", params=["prism", "flink", "spark"])
def runner(request, tmp_path_factory):
    with cluster(request.param, tmp_path_factory.mktemp(request.param)) as started:
        yield started


def mixed_set(count):
    """Photos with boxes, masks and a table. Two are copies whose labels differ, one is damaged and one is missing."""
    square = {"segmentation": [[8, 8, 24, 8, 24, 24, 8, 24]]}
    for n in range(count):
        if not Path(f"in/{n}.jpg").exists():
            save(f"in/{n}.jpg", noise(n if n != 1 else 0, 64, 32))
            if n == 2:
                cut_in_half("in/2.jpg")
    images = [(f"{n}.jpg", 64, 32) for n in [*range(count), "absent"]]
    coco("in/coco.json", images, [(n + 1, n % 2 + 1, [8, 8, 16, 16], square) for n in range(count)])
    write("notes.csv", "image,caption\n" + "".join(f"{name},about {name[:-4]}\n" for name, *_ in images))
    return "build in/coco.json --instance-masks --join notes.csv --resize 48 --shards 2 --split train=0.8,test=0.2"


def assert_same_as_local(runner, line):
    """Both write to `out`, because the manifest may name its own folder. The versions' names and times differ."""
    shutil.rmtree("before", ignore_errors=True)
    Path("out").mkdir(exist_ok=True)
    shutil.copytree("out", "before")
    ran = runner.run(f"{line} -o out")
    assert ran.status == 0 and "Traceback" not in ran.err, ran.err
    on_runner = top_bytes()
    shutil.rmtree("out")
    Path("before").rename("out")
    assert LOCAL.run(f"{line} -o out").status == 0
    assert on_runner == top_bytes()
    return ran.out


def test_build_update_and_reshard_give_the_same_bytes(runner):
    flags = " --max-bad 2 --duplicates drop --similar"
    assert "Wrote and verified 37 records" in assert_same_as_local(runner, mixed_set(40) + flags)
    assert "5 added, 0 removed" in assert_same_as_local(runner, mixed_set(45) + flags + " --update")
    assert "up to date" in runner.run(mixed_set(45) + flags + " --update -o out").out
    Path("out").rename("first")
    assert_same_as_local(runner, "reshard first --shards 3")
    assert "gave 8 tiles" in assert_same_as_local(runner, "build in/0.jpg in/3.jpg --tile 32x16 --overwrite")


@pytest.mark.parametrize(
    ("more", "cause"),
    [("--skip-missing", "truncated"), ("--max-bad 2 --map-image steps.py:broken", "ZeroDivisionError")],
)
def test_a_failure_gives_the_same_message_as_locally(runner, more, cause):
    write("steps.py", "def broken(pixels, row):\n    return pixels[: 99 // (row['caption'] != 'about 30')]\n")
    line = f"{mixed_set(40)} -o out {more}"
    ran = runner.run(line)
    shutil.rmtree("out", ignore_errors=True)
    local = LOCAL.run(line).err
    assert ran.status == 1 and ran.err[ran.err.index("error:") :] == local[local.index("error:") :]
    assert cause in local and len((ran.out + ran.err).splitlines()) < 30 and "Traceback" not in ran.out + ran.err


# Each worker leaves its mark, and waits in the middle of the job until one of them has been killed.
WAITING = """
import os, pathlib, time
here = pathlib.Path(__file__).parent
def wait(pixels, row):
    (here / f"worker-{os.getpid()}").touch()
    while len(list(here.glob("out/.shardwright/0/receipts/*/*"))) > 3 and not (here / "killed").exists():
        (here / f"waiting-{os.getpid()}").touch()
        time.sleep(0.05)
    return pixels
"""


def test_a_killed_worker_loses_nothing(runner):
    if runner.name == "spark":
        pytest.skip("Beam's Spark runner was seen to wait without end for a Python worker that had died")
    class_folders(each=100)
    write("steps.py", WAITING)
    line = "build in -o out --shards 3 --map-image steps.py:wait"
    launcher = runner.start(line)
    wanted = 2 if runner.name == "flink" else 1
    wait_until(lambda: len(list(Path().glob("waiting-*"))) >= wanted or launcher.poll() is not None, 300)
    waiting = {path.name.removeprefix("waiting-") for path in Path().glob("waiting-*")}
    next(worker for worker in runner.workers.children() if str(worker.pid) in waiting).kill()
    write("killed", "")
    ran = finish(launcher)
    if ran.status:
        assert "finished work is kept" in ran.err and "Traceback" not in ran.err and len(ran.err) < 1000, ran.err
        assert not Path("out/manifest.json").exists()
        assert runner.run(line).status == 0
    Path("out").rename("on-runner")
    assert LOCAL.run(line).status == 0
    assert all_bytes("on-runner") == all_bytes()


@pytest.mark.parametrize("bad_rows", [0, 1])
def test_the_prism_that_a_build_starts_ends_with_it(bad_rows):
    class_folders(each=2)
    write("in/cat/bad.png" if bad_rows else "in/README", "x")
    ran = LOCAL.run(f"build in -o out --runner=PrismRunner --prism_location={need('prism', 'Go')}")
    left = [each for each in psutil.process_iter(["name", "cwd"]) if each.info == {"name": "prism", "cwd": os.getcwd()}]
    for each in left:
        each.kill()
    assert ran.status == bad_rows and not left, ran.err


def own_pipelines():
    for page in PAGES:
        for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)):
            if "beam.Pipeline(" in code:
                yield pytest.param(code, id=f"{page.name}-{number}")


@pytest.mark.parametrize("code", list(own_pipelines()))
def test_the_manuals_pipelines_run_on_prism(code, monkeypatch):
    """With no runner named, Beam chooses Prism."""
    local = shutil.copytree(make_samples("samples"), Path("local").absolute())
    monkeypatch.chdir("samples")
    assert 'beam.Pipeline("FnApiRunner")' in code
    argv = [f"--prism_location={need('prism', 'Go')}"]
    write("own.py", "import logging; logging.basicConfig(level='INFO')\n" + code.replace('"FnApiRunner"', f"{argv=}"))
    done = subprocess.run([BIN / "python", "own.py"], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0 and "Running pipeline with PrismRunner" in done.stderr, done.stderr[-3000:]
    assert "Falling back" not in done.stderr
    subprocess.run([BIN / "python", "-c", code], check=True, cwd=local)
    datasets = [path.parent for path in Path().rglob("manifest.json")]
    assert datasets and all(shard_bytes(dataset) == shard_bytes(local / dataset) for dataset in datasets)
