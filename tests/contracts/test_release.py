"""What the first release wrote and offered. The files in tests/release came from that release and never change."""

import importlib
import inspect
import json
import re

import pytest
from helpers import ROOT, class_folders, ok
from release_inputs import CASES, summarise_output
from shardwright.pipeline import BuildResult, ShardwrightError, UsageError, plan

WRITTEN = json.loads((ROOT / "tests/release/written.json").read_text())
OFFERED = json.loads((ROOT / "tests/release/offered.json").read_text())


@pytest.mark.parametrize("case", WRITTEN)
def test_keys_values_order_splits_and_shards_are_as_released(case):
    make, flags = CASES[case]
    make(flags)
    assert summarise_output() == WRITTEN[case]


def find(dotted_name):
    package, name, *members = dotted_name.split(".")
    module = importlib.import_module(f"shardwright.{package}")
    assert name in module.__all__
    found = getattr(module, name)
    for member in members:
        found = getattr(found, member)
    return found


@pytest.mark.parametrize("name", OFFERED["names"])
def test_every_released_name_is_there(name):
    assert find(name) is not None


@pytest.mark.parametrize("name", OFFERED["calls"])
def test_every_released_call_still_binds(name):
    released, current = OFFERED["calls"][name], inspect.signature(find(name)).parameters
    for position, (argument, kind, default) in enumerate(released):
        assert current[argument].kind.name == kind
        if kind == "POSITIONAL_OR_KEYWORD":
            assert list(current)[position] == argument
        if default is not None:
            assert repr(current[argument].default) == default
    added = current.keys() - {argument for argument, _, _ in released}
    assert all(current[argument].default is not inspect.Parameter.empty for argument in added)


@pytest.mark.parametrize("command", OFFERED["flags"])
def test_every_released_flag_is_offered(command):
    offered = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", ok(f"{command} --help")))
    assert offered >= set(OFFERED["flags"][command])


def test_every_released_keyword_is_taken():
    class_folders(each=1)
    for flag in set(OFFERED["flags"]["build"]) - {"-h", "--help", "-o", "--output"}:
        plan("in", "out", **{flag.removeprefix("--").replace("-", "_"): None})
    with pytest.raises(UsageError):
        plan("in", "out", never_released=None)


def test_released_errors_and_results_keep_their_shape():
    assert issubclass(UsageError, ShardwrightError) and issubclass(UsageError, ValueError)
    assert BuildResult("out", {"train": 2, "val": 1}).records == 3


def test_released_json_output_keeps_its_keys():
    for command, keys in OFFERED["json"].items():
        assert json.loads(ok(f"{command} --json", ROOT / "tests/format-1")).keys() >= set(keys)
