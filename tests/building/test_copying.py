"""Tables of keys, and records that are copied as bytes."""

from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from helpers import class_folders, manifest, noise, ok, save, shard_bytes, shards, write
from hypothesis import given
from hypothesis import strategies as st
from shardwright.common import storage
from shardwright.common.tables import DamagedTable, Table
from shardwright.records import catalogue
from shardwright.transforms.core.copies import Copy, read_frames
from shardwright.transforms.steps.encoding import part_file
from shardwright.transforms.steps.matching import partitions


class Inner(msgspec.Struct):
    words: list[str]
    flag: bool


class Line(msgspec.Struct):
    number: int
    text: str
    data: bytes
    inner: Inner
    more: list[Inner]


INNER = st.builds(Inner, st.lists(st.text(max_size=3), max_size=3), st.booleans())
LINE = st.builds(Line, st.integers(-(2**63), 2**63 - 1), st.text(), st.binary(), INNER, st.lists(INNER, max_size=2))


@given(st.lists(st.tuples(LINE, st.integers(0, 3)), max_size=12), st.integers(0, 3))
@pytest.mark.slow
def test_lines_come_back_from_their_partitions(pairs, start):
    table = Table.of(Line, [line for line, _ in pairs]).slice(start, len(pairs))
    pairs = pairs[start:]
    dealt = dict(table.dealt(np.array([partition for _, partition in pairs], int)))
    assert set(dealt) == {partition for _, partition in pairs}
    for partition, packed in dealt.items():
        found, wanted = Table.unpacked(Line, [packed, packed]), [line for line, own in pairs if own == partition] * 2
        assert found.lines() == wanted
        assert found.numbers("inner.flag").tolist() == [line.inner.flag for line in wanted]
        assert found.slice(1, 99).lengths("more").tolist() == [len(line.more) for line in wanted[1:]]
        assert found.slice(1, 99).inner("more", Inner).lines() == [each for line in wanted[1:] for each in line.more]


def test_a_damaged_table_is_noticed():
    packed = Table.of(Inner, [Inner(["a"], True)]).packed()
    for damaged in (b"", packed[:-1], packed[:5], bytes([packed[0] ^ 1]) + packed[1:], packed[:-1] + b"?"):
        with pytest.raises(DamagedTable):
            Table.unpacked(Inner, [damaged])


def test_neighbours_are_read_together_and_a_wrong_record_is_refused():
    class_folders(each=10)
    ok("build in -o out --shards 1")
    (path,), (entries,) = shards(), catalogue.read("out/catalogue/train-00000-of-00001.parquet")
    ends = np.cumsum(entries.numbers("length")).tolist()
    copies = [Copy(str(path), end - entry.length, entry) for end, entry in zip(ends, entries.lines(), strict=True)]
    content = path.read_bytes()
    write(path, content[:20] + b"?" + content[21:])
    copies[1].entry.crc ^= 1
    with patch.object(storage, "read", wraps=storage.read) as read:
        frames = list(read_frames(Table.of(Copy, copies[::-1])))[::-1]
    assert read.call_count == 1 and frames[:2] == [None, None] and b"".join(frames[2:]) == content[ends[1] :]


def spying_on(module, name):
    return patch.object(module, name, wraps=getattr(module, name))


@pytest.mark.parametrize("more", ["", "--split train=0.5,val=0.5", "--append", "--compression gzip"])
def test_an_update_opens_only_what_has_changed(more):
    class_folders(each=20)
    ok("build in -o out", *more.replace("--append", "").split())
    save("in/cat/new.png", noise(99))
    with spying_on(part_file, "add_record") as made, spying_on(partitions, "identify") as identified:
        assert "1 added, 0 removed, 0 relabelled, 0 renamed, 40 reused" in ok("build in -o out --update", *more.split())
    assert made.call_count == identified.call_count == 1
    ok("build in -o fresh", *more.replace("--append", "").split())
    assert shard_bytes() == shard_bytes("fresh")


def test_copied_records_still_count_towards_the_notes_and_the_boxes():
    lines = ["image,label,xmin,ymin,xmax,ymax", "0.png,a,1,1,99,5", "1.png,b,1,1,4,4", "2.png,a,90,90,99,99"]
    for number in range(4):
        save(f"{number}.png", noise(number))
    write("t.csv", "\n".join([*lines, "2.png,a,1,1,3,3"]))
    ok("build t.csv -o out --boxes xyxy")
    write("t.csv", "\n".join([*lines, "2.png,a,1,1,3,3", "3.png,c,1,1,3,3"]))
    with spying_on(part_file, "add_record") as made:
        ok("build t.csv -o out --boxes xyxy --update")
    ok("build t.csv -o fresh --boxes xyxy")
    assert made.call_count == 2  # They are the new record, and the one whose dropped box must be listed again.
    updated, fresh = manifest(), manifest("fresh")
    assert updated["boxes"]["clipped"] == updated["boxes"]["dropped"] == 1
    assert all(updated[name] == fresh[name] for name in ("boxes", "schema", "splits"))
    assert all(note in updated["messages"] for note in fresh["messages"]) and fresh["messages"]
    assert Path("out/dropped_boxes.csv").read_bytes() == Path("fresh/dropped_boxes.csv").read_bytes()
