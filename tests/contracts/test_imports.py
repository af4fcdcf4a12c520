"""Imports run one way, and the light parts stay light."""

import ast
import importlib
import re
import subprocess
import sys

import pytest
from helpers import ROOT, class_folders, ok
from shardwright.records.columns import COLUMN_TYPES
from shardwright.transforms.encoders import ENCODERS

LAYERS = ["launch", "pipeline", "transforms", "reader", "records", "common"]


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_imports_only_those_below_it(folder):
    imported = set()
    for path in (ROOT / folder).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (
                node.level == depth or (node.module or "").startswith("shardwright.")
            ):
                imported.add(node.module.removeprefix("shardwright.").split(".")[0])
    assert imported - {folder} <= set(LAYERS[LAYERS.index(folder) + 1 :])
    assert bool(imported) == (folder != "common")


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("run(['--help']); run(['build', '--help'])", {"apache_beam", "tensorflow", "numpy"}),
        ("assert run(['verify', 'out']) == 0", {"apache_beam", "tensorflow", "numpy"}),
        (
            "assert run(['verify', '--deep', 'out']) == run(['info', 'out']) == run(['report', 'out', '-o', "
            "'r.html']) == 0",
            {"apache_beam", "tensorflow"},
        ),
        ("from shardwright.reader import open_dataset; list(open_dataset('out'))", {"apache_beam", "tensorflow"}),
        ("assert run('build in -o b'.split()) == 0", {"apache_beam", "tensorflow"}),
    ],
)
def test_heavy_libraries_are_not_imported(code, absent):
    class_folders(each=1)
    ok("build in -o out")
    script = f"import sys; from shardwright.launch.cli import run; {code}; print(*sys.modules)"
    loaded = (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
        .stdout.splitlines()[-1]
        .split()
    )
    assert "shardwright.records" in loaded and not absent.intersection(loaded)


def test_the_public_names():
    public = {
        "pipeline": (
            "BadRow BuildResult ImageRef ReadDataset ReadInputs ShardwrightError UsageError WriteDataset "
            "build export plan staging_args"
        ),
        "transforms": (
            "CommitManifest CutShards EncodeParts OrderRows PackRows ReadRows SurveyRows VerifyShards WriteShards"
        ),
        "reader": "BatchSampler Dataset ShardwrightError UsageError Verification collate open_dataset verify",
    }
    for folder in LAYERS:
        module = importlib.import_module(f"shardwright.{folder}")
        assert [getattr(module, name).__name__ for name in module.__all__] == public.get(folder, "").split()


def source_files():
    return [path for folder in LAYERS for path in (ROOT / folder).rglob("*.py")]


INSIDE_TRANSFORMS = ["steps", "inference", "encoders", "inputs", "core", "images"]


@pytest.mark.parametrize("folder", INSIDE_TRANSFORMS)
def test_the_subfolders_of_transforms_import_one_way_and_never_beam(folder):
    allowed = INSIDE_TRANSFORMS[INSIDE_TRANSFORMS.index(folder) + 1 :]
    for path in (ROOT / "transforms" / folder).rglob("*.py"):
        assert siblings_imported(path, ROOT / "transforms") <= set(allowed), path
        assert "apache_beam" not in path.read_text(), path


def siblings_imported(path, parent):
    """What a file imports from the folder `parent`, outside its own subfolder of that."""
    dots = re.escape("." * len(path.relative_to(parent).parts))
    return set(re.findall(rf"from {dots}(\w+)", path.read_text()))


INSIDE_INPUTS = ["joins", "layouts", "option_files", "packed", "detection", "tables"]


@pytest.mark.parametrize("folder", INSIDE_INPUTS)
def test_the_subfolders_of_inputs_import_one_way(folder):
    above = INSIDE_INPUTS[: INSIDE_INPUTS.index(folder)]
    imported = {
        name
        for path in (ROOT / "transforms/inputs" / folder).glob("*.py")
        for name in siblings_imported(path, path.parents[1])
    }
    assert imported and imported.isdisjoint(above)


INSIDE_STEPS = ["accounting", "recording", "reading", "matching", "surveying", "encoding", "grouping", "publishing"]


@pytest.mark.parametrize("folder", INSIDE_STEPS)
def test_the_steps_import_only_those_before_them_in_the_graph(folder):
    steps = ROOT / "transforms/steps"
    assert {path.parent.name for path in steps.glob("*/*.py")} == set(INSIDE_STEPS)
    for path in (steps / folder).glob("*.py"):
        assert siblings_imported(path, steps).isdisjoint(INSIDE_STEPS[INSIDE_STEPS.index(folder) + 1 :]), path


def test_no_code_tests_the_name_of_a_kind():
    for path in source_files():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                # NumPy's dtypes have a `kind` too.
                kinds = [side for side in sides if re.fullmatch(r".*(?<!dtype)\.kind", ast.unparse(side))]
                assert not kinds, f"{path}:{node.lineno}"


def test_only_the_code_that_chooses_or_defines_a_kind_asks_for_one():
    """All other code asks what a column can do, so that a new kind needs no change there."""
    kinds = {column_type.__name__ for column_type in COLUMN_TYPES}
    may_ask = ("records/columns/", "transforms/encoders/", "transforms/inference/", "transforms/inputs/")
    for path in source_files():
        if not str(path.relative_to(ROOT)).startswith(may_ask):
            for node in ast.walk(ast.parse(path.read_text())):
                is_type_test = isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass")
                if is_type_test or isinstance(node, ast.Compare | ast.MatchClass):
                    assert kinds.isdisjoint(re.findall(r"\w+", ast.unparse(node))), f"{path}:{node.lineno}"


def test_every_kind_has_both_halves():
    assert [encoder.column_type for encoder in ENCODERS] == list(COLUMN_TYPES)


def test_only_beams_public_modules_are_imported():
    for path in source_files():
        assert not re.search(r"apache_beam[\w.]*\.(internal|portability|worker|_\w)", path.read_text()), path
