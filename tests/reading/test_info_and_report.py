import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import class_folders, every_kind, flat, noise, ok, save, write, write_records


def info(path):
    return json.loads(ok("info --json", path))


def parsed(path):
    """What the printed code reads."""
    scope = {}
    exec(ok("info", path).partition("Read them with:")[2], scope)
    return list(scope["dataset"])


def test_our_datasets():
    class_folders("in/train")
    class_folders("in/val", each=1)
    ok("build in -o out --duplicates keep --shards 2")
    assert (
        re.search(r"train +12 +2 +6", ok("info out"))
        and re.search(r"1 +dog +6 +1", ok("info out"))
        and "uint8 [12,16,3]" in ok("info out")
    )
    assert info("out")["splits"]["val"]["records"] == 2 and info("out")["schema"][1]["classes"] == ["cat", "dog"]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("tfx_cifar10_test.tfrecord", 128),
        ("tfx_taxi.gz", 424),
        ("tfrecorder_validation.tfrecord.gz", 2),
        ("tfx_sequence_eval.gz", 4500),
    ],
)
def test_printed_code_reads_real_files(name, count, data):
    read = parsed(data / "tfrecords" / name)
    assert len(read) == count
    assert "cifar" not in name or read[0]["image"].shape == (32, 32, 3)


def test_other_payloads_get_no_code(data):
    assert "not tf.train.Examples" in ok("info", data / "tfrecords/nucleus_reads.fastq.tfrecord")
    assert len(info(data / "tfrecords")["datasets"]) == 5


def test_printed_code_rebuilds_raw_pixels_and_treats_keys_as_text():
    key = "x'\n\"]; import os #\x1b"
    records = [
        {
            "raw": [noise(n, 20 + n, 9).tobytes()],
            "height": [9],
            "width": [20 + n],
            "depth": [3],
            key: [0.5] * (n + 1),
            "t": [tf.io.serialize_tensor(np.int32([n, 2])).numpy()],
        }
        for n in range(3)
    ]
    write_records("it's.tfrecord", records, "ZLIB")
    read = parsed("it's.tfrecord")
    assert (
        (read[2]["raw"].numpy() == noise(2, 22, 9)).all()
        and read[2][key].shape == (3,)
        and read[2]["t"].numpy().tolist() == [2, 2]
    )
    assert info("it's.tfrecord")["mistakes"] == [] and "\x1b" not in ok("info", "it's.tfrecord")


@pytest.mark.parametrize(
    ("records", "name", "words"),
    [
        ([{"image": [noise(n, 20 + n).tobytes()], "label": [n]} for n in range(5)], "no-shape", "varying length"),
        ([{"images": [noise(0, 784, 100, 1).tobytes()], "labels": [1] * 100}], "one-record", "whole dataset"),
        ([{"x": [200] * 1000} for _ in range(5)], "pixels-as-numbers", "5.0 kB is wasted"),
        ([{"image": [0.5] * 1000} for _ in range(5)], "pixels-as-numbers", "15.0 kB is wasted"),
        ([{"image": [b"/data/cat.jpg"]}] * 3, "paths", "holds paths"),
        ([{"a": [1], "b": [1]}, {"a": [1]}], "missing-keys", "b (1)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_classic_mistakes_are_named(records, name, words):
    write_records("a.tfrecord", records)
    assert [mistake["name"] for mistake in info("a.tfrecord")["mistakes"]] == [name]
    assert (
        words in ok("info a.tfrecord")
        and "Remedy:" in ok("info a.tfrecord")
        and len(parsed("a.tfrecord")) == len(records)
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_shows_samples_and_needs_no_other_file():
    ok(f"build {every_kind(4)} -o out")
    ok("report out -o page.html")
    page = Page("page.html")
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes or "href" in attributes]
    assert len(sources) == 8 and all(source.startswith("data:image/") for source in sources)
    assert "नमस्ते 2" in page.text and "x, y, z" in page.text


def test_users_text_stays_text_in_the_report():
    attack = '"><script>alert(1)</script>'
    save("a.png", flat(1))
    lines = [{"image": "a.png", "label": attack, f"{attack} caption": attack}, {"image": f"{attack}.png", "label": "x"}]
    ok("build -o out --max-bad 1", write("m.jsonl", "\n".join(map(json.dumps, lines))))
    ok("report out -o page.html")
    page = Page("page.html")
    assert "script" not in dict(page.tags) and page.text.count(attack) >= 5 and "the file is missing" in page.text


def test_the_report_stays_small_with_20000_classes():
    class_folders(classes=["class 7"], each=3)
    ok("build in -o out --labels", write("labels.txt", "\n".join(f"class {n}" for n in range(20_000))))
    ok("report out -o page.html")
    assert Path("page.html").stat().st_size < 30_000 and "20,000 classes" in Page("page.html").text


def test_the_sample_reaches_the_end_of_a_file():
    write_records("a.tfrecord", [{"boxes": [0.5] * (4 if number < 2400 else 8)} for number in range(2500)])
    assert len(parsed("a.tfrecord")) == 2500
