"""Imports run one way, and the light parts stay light."""

import ast
import importlib
import subprocess
import sys

import pytest
from helpers import ROOT, class_folders, ok

LAYERS = ["launch", "pipeline", "transforms", "reader", "records"]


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
    assert bool(imported) == (folder != "records")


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
        # With a thread running, a small job's work is done in this very process.
        (
            "import threading; threading.Timer(2, int).start(); assert not run('build in -o b'.split())",
            {"tensorflow"},
        ),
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
        "pipeline": "BuildResult ShardwrightError UsageError WriteDataset build plan",
        "transforms": (
            "CommitManifest CutShards EncodeParts OrderRows PackRows ReadRows SurveyRows VerifyShards WriteShards"
        ),
        "reader": "Dataset ShardwrightError UsageError Verification open_dataset verify",
    }
    for folder in LAYERS:
        module = importlib.import_module(f"shardwright.{folder}")
        assert [getattr(module, name).__name__ for name in module.__all__] == public.get(folder, "").split()
