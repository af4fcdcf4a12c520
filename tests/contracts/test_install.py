import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from detection import objects, photos, voc
from helpers import ROOT, class_folders, every_kind, ok, rows, shard_bytes, write
from packaging.requirements import Requirement
from servers import bucket_on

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


def lowest_versions(extra):
    """The lower bound of each requirement, as a pin. An extra's bound overrules the plain one."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = map(Requirement, project["dependencies"] + project["optional-dependencies"].get(extra, []))
    bounds = {each.name: spec.version for each in requirements for spec in each.specifier if spec.operator == ">="}
    del bounds["protobuf"]  # Beam and Google's clients ask for a newer one than we do.
    return [f"{name}=={version}" for name, version in bounds.items()]


def install_beside(package, *pins):
    """The constraints are left out, because each Beam needs its own versions of some libraries."""
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "tests", "*.egg-info", "build", "demo"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "other"], check=True)
    install = [sys.executable, "-m", "pip", "--python", "other/bin/python", "install", "-q", "--no-compile"]
    subprocess.run([*install, package, *pins], check=True)
    return lambda line: subprocess.run(["other/bin/shardwright", *line.split()], capture_output=True, text=True)


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_the_oldest_and_the_newest_beam_give_the_same_bytes(age):
    pins = [pin for pin in lowest_versions("") if pin.startswith("apache-beam")] if age == "oldest" else []
    installed = install_beside("./source", *pins)
    class_folders()
    line = "build in --shards 2 --runner DirectRunner"
    assert installed(f"{line} -o out").returncode == 0
    ok(line, "-o", "here")
    assert shard_bytes() == shard_bytes("here")


def test_the_lowest_versions_that_are_declared_work_with_a_bucket():
    installed = install_beside("./source[gcp]", *lowest_versions("gcp"))
    class_folders()
    photos("voc/a.jpg", "voc/b.jpg")
    voc("voc/a.xml", ("cat", 9, 9, 24, 24))
    write("voc/b.xml", "<annotation><object>")
    with bucket_on("gs") as bucket:
        bucket.upload("in")
        for line in (
            f"build {bucket.url}/in -o {bucket.url}/out --resize 8",
            f"verify --deep {bucket.url}/out",
            f"build {every_kind()} -o kinds --resize 8",
            "build voc -o out --max-bad 1",
        ):
            done = installed(line)
            assert done.returncode == 0, done.stderr
    assert list(objects()) == ["a.jpg"] and len(rows("kinds")) == 10
