"""From Python, messages name keywords and not flags."""

import ast
import re

import pytest
from helpers import ROOT, class_folders, ok, pictures, rows, write
from shardwright.common.messages import Message, flag
from shardwright.pipeline import ShardwrightError, UsageError, build
from shardwright.transforms.core.keywords import for_python
from shardwright.transforms.core.notes import CountedNotes, Note
from shardwright.transforms.core.options import SPECS


@pytest.mark.parametrize(
    ("template", "flags", "keywords"),
    [
        ("{--max-bad} is 0", "--max-bad is 0", "max_bad is 0"),
        ("with {--max-bad:{count}}: kept", "with --max-bad 3: kept", "with max_bad=3: kept"),
        ("Use {--overwrite}.", "Use --overwrite.", "Use overwrite=True."),
        ("{--column:{name}=array:float64}", "--column 'a {b}=array:float64'", 'column={"a {b}": "array:float64"}'),
        ("{--column:*kinds}", "--column x1=int --column y1=int", 'column={"x1": "int", "y1": "int"}'),
        ("{--header:image,label}", "--header image,label", 'header="image,label"'),
        ("{path} and {name!r}", "--seed 1\\n and 'a {b}'", "--seed 1\\n and 'a {b}'"),
    ],
)
def test_options_are_spelt_at_the_edge_and_facts_stay_text(template, flags, keywords):
    message = Message.error("test", template, count=3, name="a {b}", kinds=["x1=int", "y1=int"], path="--seed 1\n")
    assert (str(message), for_python(message)) == (flags, keywords)


def literals():
    """The strings in the code that builds, but for docstrings and the help of options."""
    for path in (path for folder in ("pipeline", "transforms") for path in (ROOT / folder).rglob("*.py")):
        tree = ast.parse(path.read_text())
        exempt = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Call | ast.Yield)
        ]
        exempt += [node for node in tree.body if getattr(node, "name", "") == "Options"]
        skipped = {id(inner) for node in exempt for inner in ast.walk(node)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
                yield f"{path.name}:{node.lineno}", node.value


def test_no_message_holds_a_flag_as_plain_text_or_names_an_option_that_does_not_exist():
    own_flags = set(map(flag, SPECS))
    marked = set()
    for where, text in literals():
        assert not own_flags.intersection(re.findall(r"(?<!\{)--[\w-]+", text)), where
        marked.update(re.findall(r"\{(--[\w-]+)", text))
    assert len(marked) > 20 and marked <= own_flags


def test_every_message_is_given_the_facts_that_it_shows():
    checked = 0
    for path in (path for folder in ("pipeline", "transforms", "common") for path in (ROOT / folder).rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if getattr(getattr(call, "func", None), "attr", "") in ("of", "note", "warning", "error") and call.args[1:]:
                templates = "".join(each.value for each in call.args[1:3] if isinstance(each, ast.Constant))
                shown = set(re.findall(r"(?:\{|:\*)([a-z_]\w*)", templates))
                is_topic = "{count:" in templates and "{count:,}" not in templates  # Its count comes from the tally.
                given = {each.arg for each in call.keywords} | ({"count"} if is_topic else set())
                assert shown <= given, f"{path.name}:{call.lineno}"
                checked += bool(shown)
    assert checked > 150


def test_every_note_and_warning_ends_with_what_to_do():
    notes = [
        (f"{path.name}:{call.lineno}", call)
        for folder in ("launch", "pipeline", "transforms")
        for path in (ROOT / folder).rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("Message.note", "Message.warning")
    ]
    assert len(notes) > 100
    assert [where for where, call in notes if len(call.args) < 3] == []


@pytest.mark.parametrize(
    ("names", "shown"),
    [("a", "1 box is cut (a); look"), ("abcde", "5 boxes are cut (a, b, c, ...); look")],
)
def test_a_counted_note_gives_its_count_its_fact_its_examples_and_its_remedy(names, shown):
    topic = Message.note("test", "{count:box is|boxes are} cut", "look")
    assert list(map(str, CountedNotes.of(Note(topic, name) for name in names).messages())) == [shown]


def test_advice_for_python_can_be_pasted():
    pictures("a.png")
    write("t.csv", "image,x1,y1\na.png,1,2\n")
    with pytest.raises(ShardwrightError) as stop:
        build("t.csv", "out", resize=8)
    advice = re.search(r"as they are, use (.*); otherwise", str(stop.value))[1]
    assert eval(f"build('t.csv', 'out', resize=8, {advice})").records == 1


def test_info_shows_a_warning_as_one():
    pictures("in/train/a/0.png", "in/train/b/0.png", "in/val/a/1.png")
    assert build("in", "out").notes[0].startswith("warning: val lacks")
    assert "\nwarning: val lacks" in ok("info out")


def test_errors_and_notes_of_a_build():
    class_folders(each=10)
    write("in/cat/bad.png", "x")
    with pytest.raises(ShardwrightError, match="run again with max_bad=1"):
        build("in", "out")
    with pytest.raises(UsageError, match=r"^quality is 0, but"):
        build("in", "out", quality=0)
    assert build("in", "out", max_bad=1, limit=2).notes[0].endswith("leave out limit")


def test_a_suggested_call_works_when_pasted():
    pictures("in/images/0.png", "in/images/1.png")
    write("in/m.csv", "image,label\n0.png,a\n1.png,b\n")
    with pytest.raises(ShardwrightError) as stop:
        build("in/m.csv", "out", resize=4, column={"label": "class"}, no_shuffle=True)
    assert "--" not in str(stop.value) and eval(str(stop.value).splitlines()[-1].strip()).records == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["dog", "cat"]}, "labels is ['dog', 'cat'], but it takes a path"),
        ({"overwrite": "no"}, "overwrite is 'no', but"),
        ({"stratify": True}, 'Add split="train=0.8,validation=0.2"'),
        ({"runner": "DaskRunner"}, "Beam's flags go in beam_args"),
    ],
)
def test_a_wrong_value_is_shown_as_it_was_given(options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        build("in", "out", **options)


def test_a_size_may_be_a_list():
    class_folders(each=1)
    build("in", "out", resize=[6, 4])
    assert rows()[0]["image"].shape == (4, 6, 3)


def test_help_lists_every_option_once_with_the_common_ones_first():
    listed = re.findall(r"^  (--[a-z-]+)", ok("build --help"), re.MULTILINE)
    assert listed[:5] == ["--config", "--print-config", "--json", "--resize", "--split"]
    assert sorted(listed[3:]) == sorted(map(flag, SPECS))


def test_a_summary_starts_with_its_warnings_and_repeats_nothing():
    class_folders("in/train", ("cat", "dog", "fox"), each=2)
    class_folders("in/val", ("cat", "dog"), each=1)
    lines = ok("build in -o out --duplicates keep").splitlines()
    (warning,) = [number for number, line in enumerate(lines) if line.startswith("warning: val lacks")]
    assert lines[warning + 1].startswith("Wrote and verified")
    assert sum("cat, dog" in line for line in lines) == 1 and len(lines) - warning < 10
