"""What each release wrote, and what its manual showed. Each folder in tests/release came from that release."""

import importlib
import inspect
import json
import re
import tomllib

import pytest
from helpers import ROOT, class_folders, ok
from release_inputs import CASES, summarise_output
from science import bands
from shardwright.pipeline import ShardwrightError, UsageError, plan
from shardwright.reader import open_dataset


def pinned(name):
    return {path.parent.name: json.loads(path.read_text()) for path in sorted(ROOT.glob(f"tests/release/*/{name}"))}


WRITTEN = {case: summary for cases in pinned("written.json").values() for case, summary in cases.items()}
OFFERED = pinned("offered.json")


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


def test_every_case_is_pinned_and_so_is_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert WRITTEN.keys() == CASES.keys() and version.rpartition(".")[0] in OFFERED


@pytest.mark.parametrize("release", OFFERED)
def test_every_released_name_is_there(release):
    for name in OFFERED[release]["names"]:
        find(name)


@pytest.mark.parametrize("release", OFFERED)
def test_every_released_call_still_binds(release):
    for name, released in OFFERED[release]["calls"].items():
        current = inspect.signature(find(name)).parameters
        for position, (argument, kind, default) in enumerate(released):
            assert current[argument].kind.name == kind, name
            if kind == "POSITIONAL_OR_KEYWORD":
                assert list(current)[position] == argument, name
            if default is not None:
                assert repr(current[argument].default) == default, name
        added = current.keys() - {argument for argument, _, _ in released}
        assert all(current[argument].default is not inspect.Parameter.empty for argument in added), name


@pytest.mark.parametrize("release", OFFERED)
def test_every_released_flag_is_offered(release):
    for command, flags in OFFERED[release]["flags"].items():
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", ok(f"{command} --help"))) >= set(flags)


@pytest.mark.parametrize("release", OFFERED)
def test_every_released_keyword_is_taken(release):
    class_folders(each=1)
    only_for_the_command = {"-h", "--help", "-o", "--output", "--config", "--print-config", "--json"}
    flags = set(OFFERED[release]["flags"]["build"]) - only_for_the_command
    plan("in", "out", **{flag.removeprefix("--").replace("-", "_"): None for flag in flags})
    with pytest.raises(UsageError):
        plan("in", "out", never_released=None)


def test_released_errors_keep_their_kinds():
    assert issubclass(UsageError, ShardwrightError) and issubclass(UsageError, ValueError)


@pytest.mark.parametrize("release", OFFERED)
def test_released_json_output_keeps_its_keys(release):
    for command, keys in OFFERED[release]["json"].items():
        assert json.loads(ok(f"{command} --json", ROOT / "tests/format-1")).keys() >= set(keys)


def test_the_tiled_raster_of_version_0_3_opens():
    folder = ROOT / "tests/format-3-tiles"
    assert "OK: 6 records" in ok("verify --deep", folder)
    scene = bands(width=64, height=32)[:, :, [2, 0]]
    for row in open_dataset(folder, filenames=True, image_info=True):
        left, top = map(int, row["filename"].removeprefix("a.tif#").split(","))
        assert (row["image"] == scene[top : top + 24, left : left + 24]).all()
        assert row["offset"].tolist() == [-left, -top]
