"""Submitting through the real DataflowRunner to a stand-in, and running what it staged."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import zipfile
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from google.cloud.dataflow_v1beta3 import TemplateMetadata
from helpers import COMMAND, ROOT, class_folders, fails, noise, ok, shard_bytes, shell, write
from science import dicom
from servers import Dataflow, bucket_on, serving
from shardwright.common import storage
from shardwright.launch import flex_template
from shardwright.reader import open_dataset

pytestmark = pytest.mark.slow
WHERE = "--project my-project --region europe-west4 --temp_location gs://bucket/tmp"
RUN_STAGED = """
import sys
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

graph = beam_runner_api_pb2.Pipeline.FromString(open("pipeline.pb", "rb").read())
for environment in graph.components.environments.values():
    environment.urn, environment.payload = python_urns.EMBEDDED_PYTHON, b""
    del environment.dependencies[:]
FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))
assert sys.modules["shardwright.transforms"].__file__.startswith(sys.prefix) and "tensorflow" not in sys.modules
"""


@pytest.fixture(scope="module")
def emulator():
    with bucket_on("gs") as bucket:
        yield bucket


@pytest.fixture
def bucket(emulator):
    class_folders(each=10, suffix="jpg")
    write(
        "in/labels.csv",
        "path,label\n" + "".join(f"{kind}/{n}.jpg,{kind}\n" for kind in ("cat", "dog") for n in range(10)),
    )
    emulator.upload("in")
    yield emulator
    storage.delete_folder(emulator.url)


@pytest.fixture
def service(bucket):
    stand_in = Dataflow()
    with serving(stand_in.answer) as port:
        stand_in.flags = f"--runner DataflowRunner {WHERE} --no_auth --dataflow_endpoint http://localhost:{port}"
        stand_in.line = f"build gs://bucket/in/labels.csv -o gs://bucket/out --resize 8 --shards 2 {stand_in.flags}"
        yield stand_in


def staged(bucket):
    return {name.rpartition("/")[2]: content for name, content in bucket.download("tmp").items()}


def submitted(service, more=""):
    launcher = subprocess.Popen(
        [*COMMAND, *f"{service.line} {more}".split()], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    shown = ""
    while "The job is running" not in shown:
        line = launcher.stdout.readline()
        assert line, shown
        shown += line
    return launcher, shown


def test_what_is_staged_runs_in_a_fresh_environment_and_gives_the_same_bytes(service, bucket):
    dicom("in/cat/scan.dcm", noise(0, channels=1).astype(np.uint16) * 16)
    write("in/labels.csv", Path("in/labels.csv").read_text().replace("cat/0.jpg", "cat/scan.dcm"))
    bucket.upload("in")
    launcher, shown = submitted(service)
    assert (
        "Dataflow job job-1" in shown
        and "console.cloud.google.com/dataflow/jobs/europe-west4/job-1?project=my-project" in shown
    )
    for name, content in staged(bucket).items():
        write(f"worker/{name}", content)
    (wheel,) = Path("worker").resolve().glob("shardwright-*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "fresh"], check=True)
    python = os.path.abspath("fresh/bin/python")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            python,
            "install",
            "-q",
            "--no-compile",
            "-c",
            ROOT / "constraints.txt",
            wheel,
        ],
        check=True,
    )
    subprocess.run([python, "-c", RUN_STAGED], cwd="worker", check=True)
    service.counters, service.state = {"rows_to_encode": 20, "rows": 20}, "JOB_STATE_DONE"
    shown = launcher.communicate(timeout=60)[0]
    assert launcher.returncode == 0 and "20/20 rows" in shown and "Wrote and verified 20 records" in shown
    ok("build in/labels.csv -o out --resize 8 --shards 2")
    assert {name: content for name, content in bucket.download("out").items() if ".tfrecord" in name} == shard_bytes()


OWN_PIPELINE = """
import sys
import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from shardwright.pipeline import ReadDataset, ReadInputs, WriteDataset, staging_args

schema = {"image": "image", "label": "class"}
pipeline = beam.Pipeline(options=PipelineOptions([*sys.argv[1:], *staging_args()]))
cats = pipeline | ReadInputs("gs://bucket/in/labels.csv") | beam.Filter(lambda row: row["label"] == "cat")
cats | "Cats" >> WriteDataset("gs://bucket/cats", schema=schema, map_image=lambda pixels, row: pixels[:4])
pipeline | ReadDataset("gs://bucket/built") | "Copy" >> WriteDataset("gs://bucket/copy", schema=schema)
pipeline.run()
"""


def test_a_pipeline_of_ones_own_is_staged_and_runs(service, bucket):
    ok("build gs://bucket/in/labels.csv -o gs://bucket/built")
    subprocess.run([sys.executable, "-c", OWN_PIPELINE, *service.flags.split()], check=True, timeout=120)
    assert len(service.jobs) == 1
    for name, content in staged(bucket).items():
        write(f"worker/{name}", content)
    assert len(list(Path("worker").glob("shardwright-*.whl"))) == 1
    subprocess.run([sys.executable, "-c", RUN_STAGED.partition("assert")[0]], cwd="worker", check=True)
    assert [row["image"].shape[0] for row in open_dataset("gs://bucket/cats")] == [4] * 10
    assert len(open_dataset("gs://bucket/copy")) == 20


def test_no_wait_returns_and_a_second_live_job_is_refused(service, bucket):
    ran = shell(service.line, "--no-wait", "--machine_type", "n2-standard-8", "--max_num_workers=7")
    assert ran.status == 0 and "job-1" in ran.out and "Wrote" not in ran.out and not ran.err
    (pool,) = service.jobs[0]["environment"]["workerPools"]
    assert (pool["machineType"], pool["autoscalingSettings"]["maxNumWorkers"]) == ("n2-standard-8", 7)
    (wheel,) = (write(name, content) for name, content in staged(bucket).items() if name.endswith(".whl"))
    requirements = (
        zipfile.ZipFile(wheel).read(f"shardwright-{metadata.version('shardwright')}.dist-info/METADATA").decode()
    )
    assert (
        all(f"{name}=={metadata.version(name)}" in requirements for name in ("pillow", "simplejpeg"))
        and "tensorflow" not in requirements
    )
    assert "already writing to gs://bucket/out" in fails(service.line, status=75)
    ok(service.line.replace("bucket/out", "bucket/other"), "--no-wait")


def test_the_users_own_packages_and_image_are_honoured(service, bucket):
    write("mine-1.0.tar.gz", "package")
    ok(
        service.line,
        "--no-wait",
        "--extra_package",
        "mine-1.0.tar.gz",
        "--sdk_container_image",
        "example.invalid/image:1",
    )
    assert "mine-1.0.tar.gz" in staged(bucket) and not any(name.endswith(".whl") for name in staged(bucket))
    assert "example.invalid/image:1" in json.dumps(service.jobs[0]["environment"]["workerPools"])


def test_the_users_setup_file_is_staged_beside_our_wheel(service, bucket):
    write("project/setup.py", "from setuptools import setup; setup(name='mine', version='1')")
    ok(service.line, "--no-wait", "--setup_file", "project/setup.py")
    assert {name.partition("-")[0] for name in staged(bucket)} >= {"workflow.tar.gz", "shardwright"}


def test_ctrl_c_says_that_the_job_goes_on(service):
    launcher, _ = submitted(service)
    time.sleep(0.2)
    launcher.send_signal(signal.SIGINT)
    shown = launcher.communicate(timeout=30)[0]
    assert (
        launcher.returncode == 130
        and "still running" in shown
        and "gcloud dataflow jobs cancel job-1 --project my-project" in shown
    )


def test_success_needs_this_runs_manifest_and_failure_is_explained(service):
    service.state = "JOB_STATE_DONE"
    assert "without finishing" in fails(service.line)
    service.state, service.errors = "JOB_STATE_FAILED", ["Traceback:\n  File x\nQuota exceeded"]
    assert "ended as FAILED.\n  Quota exceeded" in fails(service.line)


def test_bad_rows_on_dataflow_end_as_they_do_locally(service, bucket):
    write("in/cat/3.jpg", "broken")
    bucket.upload("in")
    launcher, _ = submitted(service)
    write("pipeline.pb", staged(bucket)["pipeline.pb"])
    assert subprocess.run([sys.executable, "-c", RUN_STAGED], capture_output=True).returncode == 1
    service.state = "JOB_STATE_FAILED"
    shown = launcher.communicate(timeout=60)[0]
    assert launcher.returncode == 1 and "error: 1 of 20 rows is bad" in shown and "labels.csv:5   cat/3.jpg" in shown


def test_checks_come_before_any_job(service, bucket, monkeypatch):
    line = service.line
    assert "--project PROJECT --region" in fails(
        "build gs://bucket/in -o gs://bucket/out --runner DataflowRunner", status=2
    )
    for old, new in (("gs://bucket/in", "in"), ("gs://bucket/out", "out"), ("--resize 8", "--image-root in")):
        assert "workers cannot see it" in fails(line.replace(old, new), status=2)
    write("in/local.csv", f"path\n{Path.cwd()}/in/cat/0.jpg\n")
    bucket.upload("in")
    assert "workers cannot see it" in fails(line.replace("labels.csv", "local.csv"), status=2)
    assert "does not exist" in fails(line.replace("labels.csv", "nothing.csv"))
    assert "No such object or bucket" in fails(line.replace("bucket/out", "nobody/out"))
    assert "--temp_location cannot be written" in fails(line.replace("bucket/tmp", "nobody/tmp"))
    nowhere = {name: value for name, value in os.environ.items() if "GOOGLE" not in name} | {
        "CLOUDSDK_CONFIG": "nowhere"
    }
    assert "application-default login" in shell(line.replace("--no_auth", ""), env=nowhere).err
    monkeypatch.setitem(sys.modules, "shardwright.common.storage.gcs", None)
    assert "shardwright[gcp]" in fails(line, status=2)
    assert not service.jobs


def test_the_flex_templates_entry_point(service, bucket):
    arguments = [
        "--runner=DataflowRunner",
        "--project=my-project",
        "--region=europe-west4",
        "--temp_location=gs://bucket/tmp",
        "--staging_location=gs://bucket/tmp/staging",
        "--job_name=from-template",
        "--template_location=gs://bucket/tmp/job_object",
        "--service_account_email=sa@example.invalid",
        '--labels={"goog-dataflow-provided-template-type":"flex"}',
        "--input=train=gs://bucket/in/labels.csv",
        "--output=gs://bucket/out",
        "--resize=8",
        "--max_bad=1%",
        "--overwrite=true",
        "--no_shuffle=false",
        "--column=label=class;path=image",
        "--shards=",
        "--no_auth",
        "--dataflow_endpoint=http://127.0.0.1",
    ]
    done = subprocess.run(
        [sys.executable, "-P", ROOT / "launch/flex_main.py", *arguments], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0 and "[8,8,3]" in done.stdout, done.stderr
    job = json.loads(staged(bucket)["job_object"])
    assert job["name"] == "from-template" and job["labels"] == {"goog-dataflow-provided-template-type": "flex"}


def test_the_templates_metadata_is_valid_and_current():
    text = (ROOT / "launch/metadata.json").read_text()
    assert json.loads(text) == flex_template.metadata(), "write it again: python -m shardwright.launch.flex_template"
    parameters = TemplateMetadata.from_json(text).parameters
    assert [parameter.name for parameter in parameters if not parameter.is_optional] == ["input", "output"]


def test_the_cause_is_found_in_late_messages_that_end_in_noise(service):
    service.state, service.polls_without_messages = "JOB_STATE_FAILED", 2
    service.errors = [
        "Traceback (most recent call last):\n  File x\ngoogle.api_core.exceptions.Forbidden: 403 GET a.jpg "
        "[while running 'Encode']\n\npassed through:\n==>\n    dist_proc/dax/fnapi_service_impl.cc:1341",
        "Workflow failed. Causes: S05 failed.\n  Root cause: unknown\nWorker ID: shardwright-harness-x1",
    ]
    error = fails(service.line)
    assert "Forbidden: 403 GET a.jpg\n  Workflow failed" in error and "Worker ID" not in error


def test_the_permission_that_beam_needs_is_checked_at_once(service, bucket):
    bucket.fault = lambda method, path: 403 if path.partition("?")[0].endswith("/b/bucket") else None
    try:
        assert "roles/storage.legacyBucketReader" in fails(service.line) and not service.jobs
    finally:
        bucket.fault = lambda method, path: None


def test_a_bare_bucket_gets_a_temporary_folder(service):
    assert "gs://bucket/tmp is used" in ok(service.line.replace("gs://bucket/tmp", "gs://bucket"), "--no-wait")
    assert "bucket/tmp/" in service.jobs[0]["environment"]["tempStoragePrefix"]


def test_the_image_gets_the_launchers_python_and_beam_and_all_of_the_source():
    write("bin/gcloud", '#!/bin/sh\nif [ "$1" = builds ]; then cp -R "$3" context; fi\n').chmod(0o755)
    path = os.pathsep.join([os.path.abspath("bin"), os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(
        [ROOT / "launch/build_template.sh", "p", "image", "gs://b/t.json"], env=os.environ | {"PATH": path}, check=True
    )
    settings = re.findall(r"^ARG \w+=(.*)", Path("context/Dockerfile").read_text(), re.MULTILINE)
    assert settings == [f"{sys.version_info.major}.{sys.version_info.minor}", metadata.version("apache-beam")]
    assert {path.parent.name for path in Path("context").glob("*/py.typed")} == {
        path.parent.name for path in ROOT.glob("*/py.typed")
    }


def test_the_documented_template_command_survives_gclouds_parsing():
    page = (ROOT / "docs/dataflow.md").read_text()
    (written,) = re.findall(r"--parameters '\^~\^(.*)'", page)
    parameters = dict(item.split("=", 1) for item in written.split("~"))
    arguments = flex_template.build_arguments([f"--{name}={value}" for name, value in parameters.items()])
    assert "--split=train=0.8,validation=0.2" in arguments and "roles/artifactregistry.reader" in page
