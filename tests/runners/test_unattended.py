"""What a scheduler needs: a result that it can read, a job file, and a status that says whether to try again."""

import json
import re
from pathlib import Path

import pytest
import yaml
from helpers import class_folders, fails, manifest, ok, run, shard_bytes, shell, write
from shardwright.pipeline.locking import alone_in
from shardwright.transforms.core.options import SPECS


def as_json(line, status=0):
    ran = run(f"{line} --json")
    assert ran.status == status, ran.err
    return json.loads(ran.out)


def test_every_writing_command_prints_one_object():
    class_folders()
    write("in/notes.dat", "x")
    assert as_json("build in -o out --dry-run")["dry_run"]["rows"] == {"train": 12}
    built = as_json("build in -o out")
    assert (built["id"], built["version"], built["records"]) == (manifest()["id"], 1, 12)
    assert [(each["severity"], "notes.dat" in each["text"]) for each in built["messages"]] == [("note", True)]
    assert built["messages"][0]["code"] not in ("", "other") and as_json("build in -o out")["up_to_date"]
    assert (
        as_json("reshard out -o even")["splits"]
        == as_json("export out -o copy --to parquet")["splits"]
        == {"train": 12}
    )


def test_a_failure_has_a_code_and_a_status():
    class_folders()
    write("in/cat/bad.png", "x")
    error = as_json("build in -o out", status=1)["error"]
    assert error["code"] == "too-many-bad" and "bad.png" in error["text"]
    assert as_json("build in -o out --resize many", status=2)["error"]["code"] == "option-invalid"
    assert as_json("export", status=2)["error"]["code"] == "usage"
    with alone_in(str(Path("held").absolute())):
        ran = shell("build in -o held --json")
    assert (ran.status, json.loads(ran.out)["error"]["code"]) == (75, "try-again")


def test_nothing_that_a_function_prints_spoils_the_object_and_log_lines_have_a_time():
    class_folders()
    write("f.py", "import os\ndef f(pixels, row):\n    print('a'), os.write(1, b'b')\n    return pixels\n")
    ran = shell("build in -o out --map-image f.py:f --json")
    assert json.loads(ran.out)["records"] == 12
    assert re.search(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ Encoding: 12/12 rows", ran.err)


def test_a_printed_job_file_builds_the_same_from_anywhere_and_flags_win(monkeypatch):
    class_folders(classes=("no", "007"))
    write("t.csv", "image,weight\n" + "".join(f"{name}/{n}.png,{n}\n" for name in ("no", "007") for n in range(6)))
    line = "build train=in -o out --resize 8x4 --join t.csv --keep-classes no,007 --no-shuffle --column weight=float"
    write("job.yaml", ok(line, "--print-config"))
    assert not Path("out").exists() and yaml.safe_load(Path("job.yaml").read_text())["no_shuffle"] is True
    ok(line.replace("-o out", "-o direct"))
    monkeypatch.chdir("in")
    ok("build --config ../job.yaml")
    assert shard_bytes("../out") == shard_bytes("../direct")
    ok("build --config ../job.yaml -o ../wide --resize 16")
    assert manifest("../wide")["schema"][0]["shape"] == [16, 16, 3]


def test_a_job_file_takes_the_values_that_build_takes():
    class_folders(classes=("no", "yes"))
    text = "\ufeffinput: {train: in}\r\noutput: out\nkeep_classes: [yes, no]\nsplit:\n  train: 0.5\n  val: 0.5\n"
    ok("build --config", write("job.yaml", text + "class_map: {}\nstratify: true\nupdate: false\nlabels:\nshards: 2\n"))
    assert manifest()["schema"][1]["classes"] == ["yes", "no"] and len(manifest()["splits"]["val"]["shards"]) == 2


def test_every_option_is_a_key():
    write("job.yaml", "input: in\noutput: out\n" + "".join(f"{name}:\n" for name in SPECS))
    assert yaml.safe_load(ok("build --config job.yaml --print-config")) == {"input": "in", "output": "out"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input: in\nmax-bad: 3", "job.yaml:2: there is no option 'max-bad'. The nearest is 'max_bad'"),
        ("resize: 8\nresize: 9", "given twice"),
        ("- in", "a key and a value"),
        ("input: [in", "not valid YAML"),
        ("input: in", "-o/--output"),
        ("input: in\noutput: out\nupdate: perhaps", "--update"),
    ],
)
def test_a_wrong_job_file_is_named(text, words):
    assert words in fails("build --config", write("job.yaml", text), status=2)
