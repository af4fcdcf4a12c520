"""From Python, messages name keywords and not flags."""

import re

import pytest
from helpers import class_folders, pictures, rows, write
from shardwright.pipeline import ShardwrightError, UsageError, build
from shardwright.transforms.core.keywords import with_keywords


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("bad, and --max-bad is 0", "bad, and max_bad is 0"),
        ("again with --max-bad 3: work is kept", "again with max_bad=3: work is kept"),
        ("Use --overwrite to replace it.", "Use overwrite=True to replace it."),
        ("Add --dry-run --fit pad.", 'Add dry_run=True fit="pad".'),
        ("with --column 'my label=class', or", 'with column={"my label": "class"}, or'),
        ("--labels FILE sets another", 'labels="FILE" sets another'),
        ("in/--resize.png, '--seed' and --project P", "in/--resize.png, '--seed' and --project P"),
    ],
)
def test_respelling(message, wanted):
    assert with_keywords(message) == wanted


def test_errors_and_notes_of_a_build():
    class_folders(each=10)
    write("in/cat/bad.png", "x")
    with pytest.raises(ShardwrightError, match="run again with max_bad=1"):
        build("in", "out")
    with pytest.raises(UsageError, match=r"^quality is 0, but"):
        build("in", "out", quality=0)
    assert build("in", "out", max_bad=1, limit=2).notes[0].endswith("because of limit")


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
