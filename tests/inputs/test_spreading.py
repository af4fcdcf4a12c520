"""Large inputs are read and joined by many workers, with the result that one would give."""

import gzip
import json
import random
import unicodedata
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import flat, manifest, ok, pictures, rejects, rows, save, shard_bytes, write
from shardwright.pipeline import plan
from shardwright.transforms.core import source
from shardwright.transforms.core.source import all_rows
from shardwright.transforms.inference import schema
from shardwright.transforms.inputs.tables import sections
from shardwright.transforms.steps.reading import join_shuffle, packing

CELLS = ["plain", '"a, b"', '"two\nlines"', '"three\n\nlines"', '"stray', 'in"side', '"say ""é"""', "\ufeffmark", ""]


@pytest.fixture
def short_sections(monkeypatch):
    for module in (source, sections, packing):
        monkeypatch.setattr(module, "SECTION_LINES", 5)


@pytest.mark.parametrize("seed", range(12))
def test_sections_give_the_rows_and_lines_of_the_whole_file(seed, short_sections):
    chance = random.Random(seed)
    save("a.png", flat(1))
    lines = ["image,caption", *["a.png,first"] * 3, *(f"a.png,{cell}" for cell in chance.choices(CELLS, k=40))]
    if seed % 4 == 3:
        lines = [json.dumps({"image": "a.png", "caption": cell}, ensure_ascii=False) for cell in lines] + ["", "{"]
    text = "\n".join(lines).replace("\n", chance.choice(["\n", "\r\n", "\r"]))
    data = text.encode(chance.choice(["utf-8", "utf-8-sig"]))
    plain = plan(write("rows.txt", data), "out").inputs[0].source
    packed = plan(write("rows.txt.gz", gzip.compress(data)), "out").inputs[0].source
    assert len(list(plain.pieces())) > 5 and len(list(packed.pieces())) == 1
    assert list(all_rows(plain)) == list(all_rows(packed))


def test_rows_of_one_image_are_shuffled_alike_however_many_workers_read_them(short_sections):
    for number in range(5):
        save(f"{number}.png", flat(number))
    text = "image,caption\n" + "".join(f"{number % 5}.png,caption {number}\n" for number in range(40))
    ok("build -o out", write("rows.csv", text))
    ok("build -o whole", write("wide.csv", text.encode("utf-16")))
    assert shard_bytes() == shard_bytes("whole")


@pytest.mark.parametrize("line", ["in --layout images", "list.csv", "'in/**/*.png'"])
@pytest.mark.slow
def test_a_join_in_partitions_gives_what_one_reader_gives(line, short_sections):
    names = [f"{'ab'[number % 2]}/{number}" for number in range(20)] + ["a/twin", "b/twin", "a/bare"]
    for value, name in enumerate(names):
        save(f"in/{name}.png", flat(value))
        save(f"in/{name}_mask.png", flat(value)[:, :, 0])
    Path("in/a/2_mask.png").rename("in/a/lost_mask.png")
    write("list.csv", "image\n" + "".join(f"in/{name}.png\n" for name in names))
    labels = [f"{number},{'xy'[number % 2]}\n" for number in range(20)]
    write("labels.csv", "".join(["id,label\n", *labels, "twin,x\n3,x\nghost,y\n,y\n"]))
    command = f"build {line} --join labels.csv --join 'mask=in/**/*_mask.png' --max-bad 20 --shards 2"
    ok(f"{command} -o one")
    with patch.object(schema, "is_small", return_value=False), patch.object(join_shuffle, "PARTITIONS", 4):
        assert join_shuffle.needs_name_shuffle(plan("list.csv", "unused", join="labels.csv"))
        ok(f"{command} -o out" + " --workers 2" * line.startswith("in "))  # That takes the real graph.
    assert shard_bytes() == shard_bytes("one") and manifest()["rows"] == manifest("one")["rows"]
    assert sorted(map(str, rejects())) == sorted(map(str, rejects("one"))) and len(rejects()) >= 6
    assert manifest().get("passed_over") == manifest("one").get("passed_over")


def test_a_join_in_partitions_matches_accents_however_they_are_written():
    names = [f"café{letter}" for letter in "abcdefgh"]
    pictures(*(f"in/{unicodedata.normalize('NFD', name)}.png" for name in names))
    write("labels.csv", "id,label\n" + "".join(f"{name},cat\n" for name in names))
    with patch.object(schema, "is_small", return_value=False):
        ok("build in --join labels.csv -o out")
    assert len(rows()) == 8


def test_labels_that_are_also_stems_are_not_taken_for_the_key():
    """The first thousand rows of the two tables name no image in common."""
    save("0.png", flat(1))
    write("images.csv", "path\n" + "".join(f"{n}.png\n" for n in range(2100)))
    write("labels.csv", "file,label\n" + "".join(f"{n}.png,{n % 10}\n" for n in reversed(range(2100))))
    assert plan("images.csv", "out", join=["labels.csv"]).joins[0].fields == ("label",)
