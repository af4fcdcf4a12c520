"""Each page of the manual runs from top to bottom, and prints what it shows."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, ok, run
from manual import MAKE_SAMPLES, PAGES, make_samples
from shardwright.common import limits
from shardwright.launch import options_page

LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
COMMAND = re.compile(r"[^\n]*<<'END'\n.*?\nEND|[^\n]+", re.DOTALL)  # A here-document is part of its command.


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with_examples():
    for page in PAGES:
        if MAKE_SAMPLES in page.read_text():
            is_slow = any(re.search(r"model\.fit\(|beam\.Pipeline|apache_beam", text) for _, text in blocks(page))
            yield pytest.param(page, marks=[pytest.mark.slow] if is_slow else [], id=page.name)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_samples(tmp_path_factory.mktemp("files") / "samples")


def check_command(command, shown=""):
    """A command that is shown without output need only succeed."""
    if command == MAKE_SAMPLES or command.startswith(("pip ", "make ")):
        return
    if command.startswith("shardwright ") and " > " not in command:
        ran = run(command.removeprefix("shardwright "))
        assert bool(ran.status) == ("error: " in shown), ran.err
        printed = ran.err if ran.status else ran.out
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        printed = subprocess.check_output(command, shell=True, text=True, env=os.environ | {"PATH": path})
    assert not shown or doctest.OutputChecker().check_output(shown, printed, LOOSELY), f"{command} printed:\n{printed}"


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_page(page, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    variables = {}
    for language, text in blocks(page):
        if language == "sh":
            for command in COMMAND.findall(text):
                check_command(command)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                check_command(*step.split("\n", 1))
        elif language == "python":
            exec(text, variables)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, variables, page.name, None, 0)
            report = []
            results = doctest.DocTestRunner(verbose=False, optionflags=LOOSELY).run(example, None, report.append, False)
            assert results.attempted and not results.failed, "".join(report)
            variables = example.globs
        elif language == "text":  # It is a picture of a folder.
            assert not [path for path in text.split() if not Path(path).exists()]
    datasets = [path.parent for path in Path().rglob("manifest.json")]
    assert datasets
    for dataset in datasets:
        ok("verify --deep", dataset)


def test_every_page_with_a_command_makes_its_files():
    """The commands of dataflow.md need servers, and the slow tests run their like."""
    with_commands = [page for page in PAGES if re.search(r"^(\$ )?shardwright |^>>> ", page.read_text(), re.MULTILINE)]
    assert [page.name for page in with_commands if MAKE_SAMPLES not in page.read_text()] == ["dataflow.md"]


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())]
    assert len(links) > 10
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], (page.name, anchor)


def test_every_guarantee_names_a_test_that_exists():
    rows = re.findall(r"^\| (?!Guarantee ).*", (ROOT / "docs/guarantees.md").read_text(), re.MULTILINE)
    assert rows
    for row in rows:
        tests = re.findall(r"\[`(test_\w+)`\]\(\.\./([^)]+)\)", row)
        assert tests and all(f"\ndef {name}(" in (ROOT / path).read_text() for name, path in tests), row


def test_every_limit_is_stated():
    stated = (ROOT / "docs/limits.md").read_text()
    assert not [name for name, value in vars(limits).items() if name.isupper() and f"| {value:,} |" not in stated]


def test_the_page_of_options_is_current():
    assert (ROOT / "docs/options.md").read_text() == options_page.page()


@pytest.mark.parametrize("command", ["", "build", "reshard", "export", "verify", "info", "report"])
def test_help_opens_with_examples_that_run(command, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    after_usage = ok(f"{command} --help").split("\n\n")[1]
    assert after_usage.startswith("examples:\n  shardwright ")
    for line in re.findall("^  shardwright (.*)", after_usage, re.MULTILINE):
        shutil.rmtree("out", ignore_errors=True)
        if not line.startswith(("build", "reshard")):
            ok("build photos -o out")
        ok(line)
