"""Every command that changes a dataset is killed, and is overtaken, before each of its changes to storage in turn."""

import os
import re
import shutil
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import Ran, all_bytes, class_folders, flat, ok, rows, run, save, top_bytes, write
from interruptions import copy_afresh, is_killed, overtaken
from servers import bucket_on
from shardwright.common import storage
from shardwright.common.errors import TryAgain
from shardwright.pipeline import build, building
from shardwright.reader import ShardwrightError, open_dataset, verify
from shardwright.records import versions

pytestmark = pytest.mark.slow

APPEND = "build {batch} -o {out} --update --append --shards 2"
# For each, the commands that come before it, and then the command itself.
COMMANDS = {
    "first build": ([], "build a -o {out} --shards 2"),
    "first update": (["a"], "build a b -o {out} --update --shards 3"),
    "append of one class": (["a", "b"], APPEND.format(batch="c", out="{out}") + " --keep-versions 2"),
    "overwrite": (["a", "b"], "build c -o {out} --layout classes --overwrite --compression gzip"),
    "restore": (["a", "b"], "versions {out}@1 --restore"),
    "pruning": (["a", "b", "c"], APPEND.format(batch="c", out="{out}") + " --keep-versions 1"),
}
BATCHES = {"a": ["cat/1", "dog/2", "dog/3"], "b": ["cat/4", "dog/5"], "c": ["ant/6", "ant/7"], "d": ["cat/8", "bee/9"]}


@pytest.fixture(autouse=True)
def batches():
    for batch, names in BATCHES.items():
        for name in names:
            save(f"{batch}/{name}.png", flat(int(name[-1])))


def state(path="out"):
    """What a reader gets, or None if there is no dataset."""
    if versions.find(storage.absolute(path)) is None:
        return None
    dataset = open_dataset(path)
    return (
        dataset.version,
        dataset.id,
        [(int(row["image"].max()), dataset.class_names[row["label"]]) for row in dataset],
    )


def images(path="out"):
    return sorted(value for value, _ in state(path)[2])


def images_of(*batches):
    return sorted(int(name[-1]) for batch in batches for name in BATCHES[batch])


def outcome():
    kept = [(found.version.number, all_bytes(found.folder)) for found in versions.all_stored(os.path.abspath("out"))]
    others = sorted(re.sub(r"-[0-9a-f]+$", "", path.name) for path in Path("out").glob(".*/*"))
    return top_bytes(), kept, others


def prepare(batches, out="before"):
    for batch in batches:
        ok(APPEND.format(batch=batch, out=out))


@pytest.mark.parametrize("name", COMMANDS)
def test_after_a_kill_there_is_a_whole_dataset_and_the_same_command_finishes(name):
    earlier, command = COMMANDS[name][0], COMMANDS[name][1].format(out="out")
    prepare(earlier)
    copy_afresh("before", "out")
    old = state()
    ok(command)
    new, expected = state(), outcome()
    for at in count():
        copy_afresh("before", "out")
        if not is_killed(lambda: ok(command), at):
            break
        assert state() in (old, new), at
        ok(command)
        assert outcome() == expected, at
    assert at > 10


def test_a_killed_append_of_run_lengths_gives_the_new_class_a_new_id():
    command = "build runs.csv --run-lengths columns -o out --update --append"
    write("runs.csv", "image,class,rle\na/cat/1.png,stomach,1 4\n")
    ok(command)
    copy_afresh("out", "before")
    write("runs.csv", "image,class,rle\na/dog/2.png,bowel,1 4\n")
    for at in count(step=3):
        copy_afresh("before", "out")
        if not is_killed(lambda: ok(command), at):
            break
        ok(command)
        assert open_dataset("out").class_names == ["background", "stomach", "bowel"]
        assert sorted(row["mask"].max() for row in rows()) == [1, 2]


def check_race(out, earlier, ours, theirs):
    """Both have appended a batch. Whoever succeeded is in the dataset, and the other needs only to run again."""
    assert {ours.status, theirs.status} in ({0}, {0, 75}), ours.err + theirs.err
    winners = [batch for batch, ran in {"c": ours, "d": theirs}.items() if not ran.status]
    assert images(out) == images_of(*earlier, *winners) and "OK" in ok(f"verify {out} --deep")
    for found in versions.all_stored(storage.absolute(out)):
        assert verify(found.folder).ok
    for batch in {"c", "d"} - set(winners):
        ok(APPEND.format(batch=batch, out=out), "--layout", "classes")
    assert images(out) == images_of(*earlier, "c", "d")
    assert not storage.is_folder(f"{out}/.shardwright")


def append(batch, out="out"):
    """Two commands at once cannot share the standard output, so this one runs without it."""
    try:
        build(batch, out, update=True, append=True, shards=2, layout="classes")
    except TryAgain as error:
        return Ran(75, "", str(error))
    return Ran(0, "", "")


@pytest.mark.parametrize("earlier", ["", "a", "ab"])
def test_of_two_appends_none_is_lost(earlier):
    prepare(earlier)
    statuses = set()
    for at in count():
        copy_afresh("before", "out")
        reader = open_dataset("out") if earlier else []
        with overtaken(lambda: append("d"), at) as theirs:
            ours = append("c")
        if not theirs:
            break
        statuses.add(ours.status)
        assert sorted(int(row["image"].max()) for row in reader) == images_of(*earlier)
        check_race("out", earlier, ours, theirs[0])
    assert statuses == {0, 75}


@pytest.mark.parametrize("earlier", ["", "a", "ab"])
@pytest.mark.parametrize("flags", ["", "--workers 2"])
def test_a_run_that_gets_the_lock_after_another_has_committed_exits_with_75(earlier, flags):
    prepare(earlier, "out")
    alone_in = building.alone_in

    def after_a_rival(folder):
        with patch.object(building, "alone_in", alone_in):
            assert append("d").status == 0
        return alone_in(folder)

    with patch.object(building, "alone_in", after_a_rival):
        ours = run(f"{APPEND.format(batch='c', out='out')} --layout classes {flags}")
    assert ours.status == 75, ours.err
    check_race("out", earlier, ours, Ran(0, "", ""))


def test_a_run_with_nothing_to_do_leaves_a_live_one_alone():
    prepare("a")
    shutil.copytree("a", "touched")
    for idle in ("a", "touched"):
        for at in count():
            copy_afresh("before", "out")
            with overtaken(partial(append, idle), at) as theirs:
                assert append("c").status == 0, at
            if not theirs:
                break
            assert theirs[0].status == 0 and images() == images_of("a", "c") and state()[0] == 2


def test_a_restore_and_an_append_do_not_mix():
    prepare("ab")
    for at in count():
        copy_afresh("before", "out")
        with overtaken(lambda: append("d"), at) as theirs:
            ours = run("versions out@1 --restore")
        if not theirs:
            break
        assert images() == (images_of("a", "b", "d") if ours.status == 75 else images_of("a", "d")), ours.err
        assert ours.status in (0, 75) and "OK" in ok("verify out")


def test_a_version_that_was_tagged_is_never_pruned():
    prepare("ab")
    statuses = set()
    for at in count():
        copy_afresh("before", "out")
        with overtaken(lambda: run("versions out@1 --tag paper"), at) as theirs:
            build("c", "out", update=True, append=True, keep_versions=1)
        if not theirs:
            break
        statuses.add(theirs[0].status)
        assert theirs[0].status or images("out@paper") == images_of("a")
    assert statuses == {0, 1}


@pytest.fixture(scope="module", params=["s3", "gs"])
def bucket(request):
    with bucket_on(request.param) as emulated:
        yield emulated


@pytest.mark.parametrize(
    ("earlier", "held", "status"),
    [
        ("", r"\.shardwright/0/1-\w+/train-.*", 75),
        ("", r"\.shardwright/0/1\.json", 75),
        ("", r"train-00000.*", 0),
        ("a", r"\.versions/2-\w+/train-.*", 75),
        ("a", r"\.versions/1-\w+/train-00000.*", 75),
        ("a", r"\.versions/2\.json", 75),
        ("a", r"train-00000.*", 0),
        ("a", r"manifest\.json", 0),
    ],
)
def test_a_write_that_arrives_after_another_run_has_finished_damages_nothing(bucket, earlier, held, status, tmp_path):
    out, matches, theirs = f"{bucket.url}/{tmp_path.name}", count(), []
    prepare(earlier, out)

    def hold_back(name):
        if re.fullmatch(held, name.partition("/")[2]) and next(matches) == 0:
            theirs.append(append("d", out))

    with patch.object(bucket, "before_writing", hold_back):
        ours = append("c", out)
    assert ours.status == status
    check_race(out, earlier, ours, theirs[0])


def test_a_bucket_copies_shards_on_its_server_and_a_reader_follows_them(bucket):
    out = f"{bucket.url}/large"
    class_folders(each=2, width=300, height=300)
    ok(f"build in -o {out} --shards 2")
    assert not [name for name in bucket.download("large") if name.startswith(".")]
    reader = open_dataset(out)
    expected, as_tf = [row["image"].sum() for row in reader], reader.to_tf()
    ok(f"build a -o {out} --overwrite --keep-versions 2")
    assert [row["image"].sum() for row in reader] == [row["image"].numpy().sum() for row in as_tf] == expected
    bucket.bytes_sent = bucket.bytes_received = 0
    ok(f"versions {out}@1 --restore")
    assert bucket.bytes_sent + bucket.bytes_received < 270_000  # That is one image.
    assert "2 added, 3 removed" in ok(f"diff {out} {out}@2") and "4 records" in ok(f"verify {out}")
    ok(f"build a -o {out} --overwrite")
    with pytest.raises(ShardwrightError, match="was pruned"):
        reader[0]
