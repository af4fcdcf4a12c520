import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, class_folders, ok, shard_bytes

pytestmark = pytest.mark.slow


def test_a_git_url_and_its_wheel_run_outside_the_checkout():
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip = [sys.executable, "-m", "pip"]
    subprocess.run([*pip, "wheel", "-q", "--no-deps", f"git+{ROOT.as_uri()}"], check=True)
    (wheel,) = Path().glob("shardwright-*.whl")
    assert all(name.startswith("shardwright") for name in zipfile.ZipFile(wheel).namelist())
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "fresh"], check=True)
    subprocess.run(
        [*pip, "--python", "fresh/bin/python", "install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", wheel],
        check=True,
    )
    class_folders()

    def installed(line):
        return subprocess.run([os.path.abspath("fresh/bin/shardwright"), *line.split()], capture_output=True, text=True)

    built = installed("build in -o out --resize 8 --shards 2")
    assert built.returncode == 0 and built.stderr.count("\n") == 1 and installed("verify out").returncode == 0
    assert installed("report out -o page.html").returncode == 0
    ok("build in -o here --resize 8 --shards 2")
    assert shard_bytes() == shard_bytes("here")
    assert (
        "[gcp]"
        in installed(
            "build gs://b/in -o gs://b/out --runner DataflowRunner --project p --region r --temp_location gs://b/t"
        ).stderr
    )
    assert "[aws]" in installed("verify s3://b/out").stderr
    staging = (
        "from shardwright.pipeline.runners.staging import Path, write_wheel; print(write_wheel(Path('in'), {'gcp'}))"
    )
    staged = subprocess.check_output(["fresh/bin/python", "-c", staging], text=True).strip()
    assert "shardwright/transforms/images/kernel.py" in zipfile.ZipFile(staged).namelist()


def test_the_oldest_beam_gives_the_same_bytes():
    (oldest,) = re.findall(r'"apache-beam>=([\d.]+)', (ROOT / "pyproject.toml").read_text())
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "tests", "*.egg-info", "build", "demo"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "old"], check=True)
    # The constraints are left out, because this Beam needs older versions of some libraries.
    install = [sys.executable, "-m", "pip", "--python", "old/bin/python", "install", "-q", "--no-compile"]
    subprocess.run([*install, "./source", f"apache-beam=={oldest}.0"], check=True)
    class_folders()
    line = "build in --shards 2 --runner DirectRunner"
    subprocess.run(["old/bin/shardwright", *line.split(), "-o", "out"], check=True)
    ok(line, "-o", "here")
    assert shard_bytes() == shard_bytes("here")
