"""The parsers of what is on disk."""

import gzip
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT, write_records
from hypothesis import given
from hypothesis import strategies as st
from shardwright.common.errors import ShardwrightError
from shardwright.records import example, framing, index, loading, manifest, rejected, run_lengths, shard_check
from shardwright.records.geometry import plan_geometry, to_upright
from shardwright.transforms.images.boxes import View
from shardwright.transforms.images.outlines import Outline, mask_files

PAYLOADS = st.lists(st.binary(min_size=1, max_size=60), min_size=1, max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=4,
)


def scanned(data, step):
    return list(framing.scan(data[at : at + step] for at in range(0, len(data), step)))


def test_frames_are_tensorflows():
    records = [b"", b"a", bytes(range(256)) * 9]
    write_records("theirs", records)
    assert Path("theirs").read_bytes() == b"".join(map(framing.frame, records))


def test_examples_are_tensorflows():
    ours = example.join(
        [
            example.feature("a", "bytes", [b"x", b""]),
            example.feature("b", "float", [0.5]),
            example.feature("c", "int64", []),
        ]
    )
    theirs = tf.train.Example(
        features={
            "feature": {
                "a": {"bytes_list": {"value": [b"x", b""]}},
                "b": {"float_list": {"value": [0.5]}},
                "c": {"int64_list": {}},
            }
        }
    )
    assert tf.train.Example.FromString(ours) == theirs
    parsed = example.parse(theirs.SerializeToString()).features
    assert {key: (f.type, list(f.values)) for key, f in parsed.items()} == {
        "a": ("bytes", [b"x", b""]),
        "b": ("float", [0.5]),
        "c": ("int64", []),
    }


@given(PAYLOADS, st.integers(1, 200))
def test_scan_gives_back_what_was_framed_in_blocks_of_any_size(payloads, step):
    assert [record.payload for record in scanned(b"".join(map(framing.frame, payloads)), step)] == payloads


@given(PAYLOADS, st.integers(1, 200), st.data())
def test_one_changed_byte_costs_exactly_one_record(payloads, step, data):
    stream = bytearray(b"".join(map(framing.frame, payloads)))
    stream[data.draw(st.integers(0, len(stream) - 1))] ^= data.draw(st.integers(1, 255))
    found = [isinstance(item, framing.Damage) for item in scanned(bytes(stream), step)]
    assert (len(found), sum(found)) == (len(payloads), 1)


@given(PAYLOADS, st.sampled_from([gzip.compress, zlib.compress]), st.data())
def test_a_cut_compressed_stream_is_always_a_fault(payloads, compress, data):
    whole = compress(b"".join(map(framing.frame, payloads)))
    assert [r.payload for r in framing.scan(shard_check.uncompressed([whole])[1])] == payloads
    items = list(framing.scan(shard_check.uncompressed([whole[: data.draw(st.integers(1, len(whole) - 1))]])[1]))
    assert isinstance(items[-1], framing.Damage)


def test_a_plain_file_may_start_like_gzip():
    stream = framing.frame(bytes(0x088B1F))
    assert stream.startswith(b"\x1f\x8b\x08") and shard_check.uncompressed([stream])[0] == "none"


@given(st.integers(0, 10**13 - 1), st.integers(16, 2 * 10**9))
def test_index_lines_have_one_width(offset, length):
    line = index.line(offset, length)
    assert len(line) == index.LINE_BYTES and index.parse_line(line) == (offset, length) == tuple(
        map(int, line.split(b" "))
    )


@given(st.data(), JSON)
def test_a_manifest_with_any_value_replaced_opens_or_is_refused(data, value):
    content = holder = json.loads((ROOT / "tests/format-1/manifest.json").read_text())
    while True:
        key = data.draw(st.sampled_from(sorted(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 3))):
            break
        holder = holder[key]
    holder[key] = value
    try:
        parsed = loading.parse(json.dumps(content).encode(), "m.json")
    except ShardwrightError as error:
        assert "m.json" in str(error)
    else:
        assert all(map(manifest.is_dataset_file, parsed.files()))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", "a\n=1"])
def test_no_cell_of_the_rejects_is_a_formula(name):
    import csv

    text = rejected.lines([rejected.Reject("s", 1, "train", name, "why")]).decode()
    for delimiter in ",;":
        (cells,) = csv.reader(text.replace('","', f'"{delimiter}"').splitlines(), delimiter=delimiter)
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


@given(st.lists(st.integers(1, 800), min_size=1, max_size=8) | st.just(list(range(1, 601))))
def test_runs_inflate_to_what_they_were(lengths):
    values = np.repeat(np.arange(len(lengths)) % 2, lengths).astype(np.uint8)
    changes = np.cumsum(lengths[: len(lengths) // 2 * 2], dtype=np.int64)
    assert zlib.decompress(run_lengths.compress(changes, len(values))) == values.tobytes()


@given(st.integers(1, 6), st.integers(1, 6), st.integers(1, 8), st.randoms())
def test_an_objects_mask_is_drawn_from_any_runs(width, height, orientation, chance):
    cuts = sorted(chance.choices(range(width * height + 1), k=chance.randrange(6)))
    runs = np.diff([0, *cuts, width * height]).tolist()
    drawn = np.repeat(np.arange(len(runs)) % 2, runs).reshape(width, height).T
    geometry = plan_geometry((width, height), orientation, None)
    (file,) = mask_files([Outline(runs=runs, size=(width, height))], View((width, height), 1), geometry)
    assert np.array_equal(tf.io.decode_png(file)[:, :, 0], to_upright(drawn, orientation))
