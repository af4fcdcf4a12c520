"""`build` inside someone's program: a script, or a real notebook kernel."""

import json
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from helpers import class_folders, ok, rows, shard_bytes, write

HOST_STATE = """
import csv, json, logging, os, signal, sys, threading
from PIL import Image
from shardwright.pipeline import build

def state():
    return {
        "threads": threading.active_count(),
        "descriptors": len(os.listdir("/dev/fd")),
        "pixels": Image.MAX_IMAGE_PIXELS,
        "field": csv.field_size_limit(),
        "handlers": len(logging.root.handlers),
        "interrupt": repr(signal.getsignal(signal.SIGINT)),
        "beam": "apache_beam" in sys.modules,
    }

before = state()
for output in ("one", "two"):
    build("in/m.csv", output, resize=4)  # Planning opens the images of the second column.
print(json.dumps([before, state()]))
"""


@pytest.mark.slow
def test_build_prints_nothing_and_leaves_its_host_as_it_found_it():
    class_folders(each=2)
    write("in/m.csv", "path,other\ncat/0.png,cat/1.png\ndog/0.png,dog/1.png\n")
    done = subprocess.run([sys.executable, "-c", HOST_STATE], capture_output=True, text=True, check=True)
    before, after = json.loads(done.stdout)
    assert before == after and not done.stderr and len(rows("two")) == 2


def run_notebook(*cells):
    """Each cell's outputs."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.execute(notebook, timeout=120, kernel_name="python3")
    return [cell.outputs for cell in notebook.cells]


WRITE_ROWS = """
import apache_beam as beam
from shardwright.pipeline import WriteDataset

rows = [{"image": f"in/cat/{n}.png", "label": "cat"} for n in range(6)]
with beam.Pipeline("FnApiRunner") as pipeline:
    pipeline | beam.Create(rows) | WriteDataset("from-beam", sample=rows)
"""
# Each worker leaves its mark, and waits until another has too.
WORKER_SPY = """
import os, pathlib, time
from shardwright.transforms.steps import progress

def mark(image):
    pathlib.Path(f"encoded-by-{os.getpid()}").touch()
    for _ in range(500):
        if len(list(pathlib.Path().glob("encoded-by-*"))) < 2:
            time.sleep(0.01)

progress.image_listeners.add(mark)
"""


@pytest.mark.parametrize("first_cell", ["import pandas, tensorflow", "import sys; sys.modules['pandas'] = None"])
@pytest.mark.slow
def test_a_notebook_builds_on_several_cores_with_a_bar_and_a_table(first_cell):
    class_folders(classes=["cat", "<b>dog"])
    write("in/<i>.txt", "")
    write("hook/sitecustomize.py", WORKER_SPY)
    ok("build in -o expected")
    *_, built, _ = run_notebook(
        first_cell,
        "import os; os.environ['PYTHONPATH'] = os.path.abspath('hook')",
        "from shardwright.pipeline import build\nbuild('in', 'out', workers=2)",
        WRITE_ROWS,
    )
    bar, result = (output["data"]["text/html"] for output in built)
    assert '<progress value="1" max="1">' in bar and "1/1 shards verified" in bar
    assert "12 verified records" in result and "&lt;i&gt;.txt" in result
    assert shard_bytes() == shard_bytes("expected") and len(rows("from-beam")) == 6
    assert len(list(Path().glob("encoded-by-*"))) == 2


IMPORT_EVERYTHING = """
import importlib, pkgutil, apache_beam, shardwright.pipeline, shardwright.transforms
before = dict(vars(apache_beam.pipeline))
for package in (shardwright.pipeline, shardwright.transforms):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
print(before == vars(apache_beam.pipeline))
"""


@pytest.mark.slow
def test_importing_changes_nothing_in_beam_even_in_a_notebook():
    (outputs,) = run_notebook(IMPORT_EVERYTHING)
    assert outputs[-1]["text"] == "True\n"
