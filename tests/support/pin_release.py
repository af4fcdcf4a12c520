"""Records what the importable Shardwright writes, and what its manual offers: python tests/support/pin_release.py 0.4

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

# The manual has these words too, but for other things.
NOT_SHOWN = (".links", "ImageRef.content", "ImageRef.source", "ImageRef.decode")
RETURNED = ("reader.Dataset",)  # The manual shows what one can do with it, and has no need of its name.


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


def code_in(manual):
    """What a manual writes as code, which is all that it promises."""
    return "\n".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))


def only_shown(offer, code):
    def is_shown(name):
        parts = [part for part in name.split(".")[1:] if not part.startswith("__")]
        return re.search(rf"\b{parts[-1]}\b", code) is not None or name in RETURNED

    def is_called(name):
        is_class = name.rpartition(".")[2][0].isupper()
        return not is_class or re.search(rf"\b{name.rpartition('.')[2]}\(", code) is not None

    names = [name for name in offer["names"] if is_shown(name) or name.rpartition(".__")[0] in RETURNED]
    calls = {name: arguments for name, arguments in offer["calls"].items() if name in names and is_called(name)}
    return offer | {"names": names, "calls": calls}


def offered():
    names = {name: found for name, found in public_names() if not name.endswith(NOT_SHOWN)}
    # Errors have no signature of their own.
    calls = [name for name, found in names.items() if callable(found) and not name.endswith(("Error", "BadRow"))]
    commands = ("", "build", "reshard", "export", "verify", "info", "report", "versions", "diff")
    helps = {each: run(f"{each} --help") for each in commands}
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
    manual = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    shown = only_shown(offered(), code_in(manual))
    for name, content in (("written", dict(written(sys.argv[1]))), ("offered", shown)):
        (folder / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
