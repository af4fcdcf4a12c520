"""Records what the importable Shardwright writes and offers: python tests/support/pin_release.py 0.3

Run it once for a release, on that release's code. The cases whose names start with the version are written.
"""

import contextlib
import dataclasses
import importlib
import inspect
import json
import re
import sys
import tempfile

from helpers import ROOT, ok, run
from release_inputs import CASES, summarise_output


def written(version):
    for case, (make, flags) in CASES.items():
        if case.startswith(f"{version}: "):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                make(flags)
                yield case, summarise_output()


def public_names():
    for package in ("pipeline", "transforms", "reader"):
        module = importlib.import_module(f"shardwright.{package}")
        for name in module.__all__:
            found = getattr(module, name)
            yield f"{package}.{name}", found
            if inspect.isclass(found) and not issubclass(found, Exception):
                for member, value in vars(found).items():
                    if not member.startswith("_") or member in ("__len__", "__getitem__", "__iter__", "__bool__"):
                        is_field = dataclasses.is_dataclass(found) and not callable(value)
                        yield f"{package}.{name}.{member}", None if is_field else value


def arguments_of(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def offered():
    names = dict(public_names())
    # Errors have no signature of their own.
    calls = [name for name, found in names.items() if callable(found) and not name.endswith(("Error", "BadRow"))]
    helps = {each: run(f"{each} --help") for each in ("", "build", "reshard", "export", "verify", "info", "report")}
    return {
        "names": list(names),
        "calls": {name: arguments_of(names[name]) for name in calls},
        "flags": {
            command: re.findall(r"^  (?:-\w[^,]*, )?(--[a-z-]+)", ran.out, re.MULTILINE)
            for command, ran in helps.items()
            if not ran.status
        },
        "json": {each: list(json.loads(ok(f"{each} --json", ROOT / "tests/format-1"))) for each in ("verify", "info")},
    }


if __name__ == "__main__":
    folder = ROOT / "tests/release" / sys.argv[1]
    folder.mkdir()
    for name, content in (("written", dict(written(sys.argv[1]))), ("offered", offered())):
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
