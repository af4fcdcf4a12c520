"""What the launcher can tell of a Dataflow job that would fail only after its workers have started."""

import ast
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ...common.errors import UsageError
from ...common.messages import Message
from ...transforms.core.functions import UserFunction
from ...transforms.core.job import Job

_STAGING_OPTIONS = ("setup_file", "extra_packages")


def refuse_s3_options(beam_options: Mapping[str, Any]) -> None:
    """For a job that has s3:// paths. They would be opened as someone else, or on another server."""
    if stated := [name for name in beam_options if name.startswith("s3_")]:
        raise UsageError.of(
            "s3-option-unused",
            "--{name} is for Beam's own S3 client, which Shardwright does not use.",
            "Leave it out, and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any AWS_ENDPOINT_URL here and on the "
            "workers.",
            name=stated[0],
        )


def warnings_before_submitting(job: Job, beam_options: Mapping[str, Any], uses_s3: bool) -> Iterator[Message]:
    if "impersonate_service_account" in beam_options:
        yield Message.warning(
            "impersonation-partial",
            "--impersonate_service_account only submits the job, and the launcher opens buckets with your own login",
            "to use that account for both, give the same flag to `gcloud auth application-default login`",
        )
    if "sdk_container_image" in beam_options:
        return
    if uses_s3:
        yield Message.warning(
            "workers-lack-aws-login",
            "Dataflow's stock workers have no AWS credentials, so they can use only public s3:// paths",
            "for a private bucket, give --sdk_container_image an image that can log in",
        )
    if beam_options.get("use_public_ips") is False:
        yield Message.warning(
            "workers-lack-internet",
            "workers without public addresses can install packages only if their network has NAT",
            "if it has none, add --sdk_container_image",
        )
    for function in (job.options.map, job.options.map_image):
        if function and not beam_options.keys() & _STAGING_OPTIONS and (module := _neighbour_imported(function)):
            yield Message.warning(
                "neighbour-not-staged",
                "{function} imports {module}, which lies beside it and is not sent to the workers",
                "move that code into the one file, or package it with --setup_file",
                function=function.written,
                module=module,
            )


def _neighbour_imported(function: UserFunction) -> str | None:
    modules = []
    for node in ast.walk(ast.parse(function.content if function.path else "")):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.append(node.module)
    for module in modules:
        path = os.path.join(os.path.dirname(function.path), *module.split("."))
        if os.path.isfile(f"{path}.py") or os.path.isfile(f"{path}/__init__.py"):
            return module
    return None
