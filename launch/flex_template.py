"""The Flex Template's parameters, which follow from the build's options. Run it to print metadata.json."""

import json
from collections.abc import Sequence
from typing import Any

from ..common.messages import flag
from ..transforms.core.options import SPECS

_LOCAL_ONLY = ("workers", "no_wait", "dry_run")
_RENAMED = {"labels": "label_file"}  # the launcher passes the job's own labels as --labels
_OPTIONS = {_RENAMED.get(name, name): name for name in SPECS if name not in _LOCAL_ONLY}
_SEVERAL = "Put ; between several."


def metadata() -> dict[str, Any]:
    def parameter(name: str, help: str, optional: bool = True) -> dict[str, Any]:
        label = name.replace("_", " ").capitalize()
        return {"name": name, "label": label, "helpText": help[0].upper() + help[1:], "isOptional": optional}

    parameters = [
        parameter("input", f"a folder, glob, table or array file in a bucket, or SPLIT=INPUT. {_SEVERAL}", False),
        parameter("output", "the dataset's folder in a bucket.", False) | {"regexes": ["^(gs|s3)://.+"]},
    ]
    for name, option in _OPTIONS.items():
        spec = SPECS[option]
        help = f"{spec.help}. Takes {spec.metavar or 'true or false'}."
        if "," in spec.metavar:
            help += " gcloud cuts --parameters at commas, so start them with ^~^ and put ~ between them."
        parameters.append(parameter(name, f"{help} {_SEVERAL}" if spec.repeats else help))
    description = "Turns images and their labels into balanced, verified TFRecord shards."
    return {"name": "Shardwright", "description": description, "parameters": parameters}


def build_arguments(launcher_arguments: Sequence[str]) -> list[str]:
    """The command line that the template launcher's `--name=value` arguments stand for."""
    arguments = ["build"]
    for argument in launcher_arguments:
        name, _, value = argument.removeprefix("--").partition("=")
        if name == "input":
            arguments[1:1] = value.split(";")
        elif name not in _OPTIONS:
            arguments.append(f"--label={value}" if name == "labels" else argument)
        elif (spec := SPECS[_OPTIONS[name]]).metavar:
            arguments += [
                f"{flag(_OPTIONS[name])}={item}" for item in (value.split(";") if spec.repeats else [value]) if item
            ]
        elif value.lower() not in ("", "false"):
            arguments.append(flag(name) if value.lower() == "true" else f"{flag(name)}={value}")  # which is refused
    return arguments


if __name__ == "__main__":
    print(json.dumps(metadata(), indent=2))
