"""Running on Google Cloud Dataflow: the checks that come before money is spent, submitting, and following."""

import hashlib
import os
import re
import shlex
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineState

from ...common import storage
from ...common.errors import ShardwrightError, UsageError, explain
from ...common.messages import Message
from ...common.text import printable, shorten
from ...transforms.core.job import Job
from ...transforms.steps import progress
from ..events import Watcher
from ..graph import whole_job
from . import foresight, staging
from .base import JobStillRunning, OutputBusy, Submission, cause_in

_REQUIRED = {"project": "PROJECT", "region": "us-central1", "temp_location": "gs://BUCKET/tmp"}
_BEAMS_FOLDERS = ("temp_location", "staging_location")
_NEEDS_EXTRA = "Dataflow needs the [gcp] extra: pip install 'shardwright[gcp]'"
_LONGEST_POLL_SECONDS = 10
_PATIENCE_SECONDS = 900
_SECONDS_FOR_MESSAGES = 90  # A failed job's messages can come a minute after it has failed.


class LeftRunning(KeyboardInterrupt):
    """Ctrl-C stopped the following, not the job."""


def job_name(output: str) -> str:
    """The same for the same output, so that Dataflow refuses a second live job on it."""
    words = re.findall("[a-z0-9]+", output.partition("://")[2].lower())
    return f"shardwright-{'-'.join(words)[-36:].strip('-')}-{hashlib.sha256(output.encode()).hexdigest()[:10]}"


def _is_name_conflict(error: Exception) -> bool:
    # Beam raises an error of its own when Dataflow answers with the live job. Its two HTTP clients differ in the rest.
    status = getattr(error, "code", None) or getattr(error, "status_code", None)
    return status == HTTPStatus.CONFLICT or type(error).__name__ == "DataflowJobAlreadyExistsError"


class DataflowRunner:
    def __init__(self, beam_args: Sequence[str], beam_options: dict[str, Any], wait: bool, watcher: Watcher) -> None:
        self._args, self._options, self._wait, self._watcher = list(beam_args), beam_options, wait, watcher
        self._extras = {"gcp"}
        if missing := [f"--{name} {example}" for name, example in _REQUIRED.items() if not beam_options.get(name)]:
            raise UsageError(f"Dataflow needs more options. Add, for example: {' '.join(missing)}")
        if not beam_options["temp_location"].startswith("gs://"):
            raise UsageError("Dataflow's --temp_location must be a gs:// folder.")
        for name in _BEAMS_FOLDERS:
            # Beam refuses a bare bucket, and then quietly creates a bucket of its own.
            if bare := re.fullmatch(r"(gs://[^/]+)/?", beam_options.get(name, "")):
                beam_options[name] = f"{bare[1]}/tmp"
                self._args.append(f"--{name}={beam_options[name]}")
                watcher.noted(
                    Message.note(
                        "bucket-needs-folder",
                        "--{name} needs a folder in its bucket, so {beam_option} is used",
                        "to use another, name it",
                        name=name,
                        beam_option=beam_options[name],
                    )
                )
        if "sdk_container_image" in beam_options:
            python = f"{sys.version_info.major}.{sys.version_info.minor}"
            watcher.noted(
                Message.note(
                    "worker-image-versions",
                    "the workers' image must have Python {python} and Beam {__version__}, as this launcher has, or "
                    "the job will fail",
                    "if yours does not, build one with launch/build_template.sh",
                    python=python,
                    __version__=beam.__version__,
                )
            )
        try:
            from ...common.storage.gcs import default_credentials
        except ImportError:
            raise UsageError(_NEEDS_EXTRA) from None
        self._credentials = None if beam_options.get("no_auth") else default_credentials()

    def check_paths(self, paths: Iterable[str]) -> None:
        for path in paths:
            if not storage.is_remote(path):
                raise UsageError(
                    f"{printable(path)} is on this machine, where Dataflow's workers cannot see it. Use a gs:// path; "
                    "`gcloud storage cp -r` copies a folder there."
                )
            if path.startswith("s3://"):
                foresight.refuse_s3_options(self._options)
                self._extras.add("aws")

    def run(self, job: Job) -> Submission:
        for warning in foresight.warnings_before_submitting(job, self._options, uses_s3="aws" in self._extras):
            self._watcher.noted(warning)
        result = self._submit(job)
        if not getattr(result, "has_job", False):  # a template, or Beam's own --dry_run
            self._watcher.said("The job was prepared, and not started.")
            return Submission(waited=False)
        job_id, project, region = result.job_id(), self._options["project"], self._options["region"]
        self._watcher.said(f"Dataflow job {job_id}")
        self._watcher.said(f"https://console.cloud.google.com/dataflow/jobs/{region}/{job_id}?project={project}")
        if not self._wait:
            return Submission(job_id, waited=False)
        cancel = shlex.join(["gcloud", "dataflow", "jobs", "cancel", job_id, "--project", project, "--region", region])
        try:
            state = self._follow(result)
        except KeyboardInterrupt:
            raise LeftRunning(f"The job is still running on Dataflow. To cancel it: {cancel}") from None
        if state is None:
            raise JobStillRunning(
                f"Dataflow cannot be reached, and the job may still be running. To cancel it: {cancel}"
            )
        if state != PipelineState.DONE:
            has_told_us = state != PipelineState.FAILED or job.work.find_failure()
            causes = self._causes(job_id, 0 if has_told_us else _SECONDS_FOR_MESSAGES)
            shown = "".join(f"\n  {printable(shorten(cause, 400))}" for cause in list(dict.fromkeys(causes))[:3])
            raise (ShardwrightError if state == PipelineState.FAILED else JobStillRunning)(
                f"the Dataflow job ended as {state}.{shown}\nRun the command again: finished work is kept."
            )
        return Submission(job_id)

    def _submit(self, job: Job) -> Any:
        beam_options, args = self._options, self._args.copy()
        probe = storage.join(beam_options["temp_location"], f"shardwright-{os.urandom(6).hex()}")
        try:
            with storage.create(probe) as file:
                file.write(b"\n")
            storage.delete(probe)
        except OSError as error:
            raise ShardwrightError(f"--temp_location cannot be written: {printable(explain(error))}.") from None
        self._check_beam_can_stage()
        if "job_name" not in beam_options:
            args.append(f"--job_name={job_name(job.output)}")
        with tempfile.TemporaryDirectory() as folder:
            own_copy = any(
                Path(path).name.startswith("shardwright-") for path in beam_options.get("extra_packages", ())
            )
            if not own_copy and "sdk_container_image" not in beam_options:
                args.append(f"--extra_package={staging.write_wheel(Path(folder), self._extras)}")
            try:
                return whole_job(job, "DataflowRunner", PipelineOptions(args)).run()
            except ImportError:
                raise UsageError(_NEEDS_EXTRA) from None
            except ValueError as error:
                raise UsageError(f"Beam refused its options: {printable(' '.join(str(error).split()))}") from error
            except Exception as error:
                if _is_name_conflict(error):
                    raise OutputBusy(
                        f"a Dataflow job is already writing to {printable(job.output)}. Wait for it, or cancel it."
                    ) from error
                raise JobStillRunning(
                    f"Dataflow did not take the job: {printable(shorten(str(error), 600))}"
                ) from error

    def _check_beam_can_stage(self) -> None:
        """Without this permission, Beam tries again in silence for minutes, and then blames write access."""
        from ...common.storage.gcs import GcsClient

        client = GcsClient()
        for bucket in {
            self._options[name].split("/")[2] for name in _BEAMS_FOLDERS if "//" in self._options.get(name, "")
        }:
            try:
                client.check_bucket_is_visible(bucket)
            except Exception as error:
                if client.status(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    raise ShardwrightError(
                        f"Beam needs the permission storage.buckets.get on gs://{printable(bucket)}, and you lack it. "
                        "Add the role roles/storage.legacyBucketReader on that bucket."
                    ) from None

    def _causes(self, job_id: str, seconds: float) -> list[str]:
        deadline, pause = time.monotonic() + seconds, 0.5
        while True:
            try:
                messages = self._error_messages(job_id)
            except Exception:  # The job's state is the news, and the console has the rest.
                return []
            if messages or time.monotonic() > deadline:
                return list(filter(None, map(cause_in, messages)))
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)

    def _error_messages(self, job_id: str) -> list[str]:
        """Asks Dataflow's REST API, because Beam has no public way to a job's messages."""
        from google.auth.credentials import AnonymousCredentials
        from google.auth.transport.requests import AuthorizedSession

        endpoint = self._options.get("dataflow_endpoint", "https://dataflow.googleapis.com").rstrip("/")
        job_path = f"projects/{self._options['project']}/locations/{self._options['region']}/jobs/{job_id}"
        with AuthorizedSession(self._credentials or AnonymousCredentials()) as session:
            response = session.get(
                f"{endpoint}/v1b3/{job_path}/messages", params={"minimumImportance": "JOB_MESSAGE_ERROR"}, timeout=60
            )
        response.raise_for_status()
        return [message["messageText"] for message in response.json().get("jobMessages", [])]

    def _follow(self, result: Any) -> str | None:
        """The job's final state, or None if contact is lost."""
        pause, heard, shown = 0.5, time.monotonic(), None
        while time.monotonic() - heard < _PATIENCE_SECONDS:
            try:
                state = str(result.state)
            except Exception:  # the job goes on without us, so a bad minute on this end is no reason to stop
                self._watcher.said("Dataflow does not answer; still trying.")
            else:
                heard = time.monotonic()
                if state != shown and not PipelineState.is_terminal(state):
                    self._watcher.said(f"The job is {state.lower()}.")
                    shown = state
                with suppress(Exception):
                    self._count(result)
                if PipelineState.is_terminal(state):
                    return state
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)
        return None

    def _count(self, result: Any) -> None:
        totals = Counter[str]()
        for counter in result.metrics().query()["counters"]:
            if counter.key.metric.namespace == progress.NAMESPACE:
                totals[counter.key.metric.name] += counter.attempted or counter.committed or 0
        self._watcher.counted(dict(totals - self._watcher.totals))
