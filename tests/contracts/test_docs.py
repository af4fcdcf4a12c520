"""The commands and code in the manual run as they are written."""

import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, ok
from manual import PAGES, make_files
from shardwright.common import limits
from shardwright.launch import options_page


def snippets():
    for page in PAGES:
        for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
            commands = re.findall(r"^(?:\$ )?shardwright (.*)", text, re.MULTILINE)
            if language == "sh" and len(commands) > 1 and re.search(r"--labels out|=first|--append", text):
                commands = ["\n".join(commands)]  # Each needs the one before it.
            for number, snippet in enumerate([text] if language == "python" else commands):
                if "://" not in snippet and page.name != "dataflow.md":  # those are the slow tests' part
                    marks = [pytest.mark.slow] if re.search(r"model\.fit|beam\.Pipeline", snippet) else []
                    yield pytest.param(language, snippet, marks=marks, id=f"{page.name}-{number}")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patched:
        patched.chdir(tmp_path_factory.mktemp("files"))
        make_files()
        return Path.cwd()


@pytest.mark.parametrize(("language", "snippet"), list(snippets()))
def test_snippet(language, snippet, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    if not re.search(r"^build |^reshard |build\(|beam\.Pipeline", snippet):
        ok("build photos -o out --resize 224")
    if language == "python":
        exec(snippet, {})
    else:
        for command in snippet.splitlines():
            ok(command)
    if snippet.endswith("--dry-run") and "\n" not in snippet:
        assert not Path("out").exists()
    else:
        ok("verify out --deep")


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#]+)", page.read_text())]
    assert len(links) > 10 and not [link for page, link in links if not (page.parent / link).exists()]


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
