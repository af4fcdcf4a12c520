"""Manifests of every format, as people really save them."""

import csv
import gzip
import io
import json
import math
import unicodedata
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import (
    by_name,
    class_folders,
    examples,
    fails,
    flat,
    kinds,
    manifest,
    noise,
    ok,
    rejects,
    rows,
    save,
    shard_bytes,
    write,
)
from hypothesis import assume, given
from hypothesis import strategies as st
from shardwright.pipeline import build
from shardwright.reader import open_dataset
from shardwright.transforms.core.options import Options
from shardwright.transforms.core.source import Piece
from shardwright.transforms.inputs import json_stream
from shardwright.transforms.inputs.discover import NamedInput, open_inputs
from shardwright.transforms.inputs.tables import csv_rows, headers, sniff
from shardwright.transforms.inputs.text_files import open_text

HEADER = ["path", "label", "score", "caption", "split"]
TABLE = [
    ["img/a 1.png", "café", 0.5, 'a, "b"\nc', "train"],
    ["img/b.png", "Na", 1.25, "plain; text", "train"],
    ["img/c.png", "café", -3.0, "", "val"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in TABLE]


def text(table=TABLE, header=HEADER, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n", **dialect}).writerows([header, *table])
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pd.DataFrame(RECORDS, index=[7, 3, 9]).to_parquet(file, row_group_size=2)
    return file.getvalue()


def changed(place, change):
    return [[change(cell) if n == place else cell for n, cell in enumerate(row)] for row in TABLE]


VARIANTS = {
    "tabs.tsv": text(delimiter="\t"),
    "pipes.txt": text(delimiter="|"),
    "gzipped.csv.gz": gzip.compress(text().encode()),
    "bom.csv": text().encode("utf-8-sig"),
    "utf16.txt": text(delimiter="\t").encode("utf-16"),
    "utf16-unmarked.csv": text().encode("utf-16-be"),
    "western.csv": text().encode("cp1252"),
    "crlf.csv": text().replace("\n", "\r\n"),
    "cr.csv": text().replace("\n", "\r"),
    "german.csv": text(changed(2, lambda score: str(score).replace(".", ",")), delimiter=";"),
    "hinted.csv": "sep=;\n" + text(delimiter=";"),
    "quoted.csv": text(quoting=csv.QUOTE_ALL),
    "blank-rows.csv": "\n" + text([TABLE[0], [], [""] * 5, *TABLE[1:], [""] * 5]) + "\n\n",
    "title.csv": "My labels, final\n\n" + text(),
    "padded-title.csv": "My labels,,,,\nExported,2024-01-01,,,\n,,,,\n" + text(),
    "loose.csv": text(changed(4, lambda split: f" {split.upper()} "), [" Path", "LABEL ", "Score", "Caption", "Split"]),
    "index.csv": pd.DataFrame(RECORDS).to_csv(),
    "index-twice.csv": pd.read_csv(io.StringIO(pd.DataFrame(RECORDS).to_csv()), keep_default_na=False).to_csv(),
    "trailing.csv": text([[*row, ""] for row in TABLE], [*HEADER, ""]),
    "backslashes.csv": text(changed(0, lambda path: path.replace("/", "\\"))),
    "unended.csv": text().rstrip("\n"),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "array.json": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "last-comma.json": json.dumps(RECORDS, indent=2).replace("}\n]", "},\n]\n"),
    "table.parquet": parquet(),
}


@pytest.fixture
def clean():
    for number, row in enumerate(TABLE):
        save(row[0], noise(number))
    ok("build -o clean", write("clean.csv", text()))
    return shard_bytes("clean")


def test_the_clean_file_is_read_unchanged(clean):
    found = by_name("clean")
    for path, label, score, caption, _ in TABLE:
        assert [found[path][key] for key in ("image/class/text", "score", "caption")] == [
            [label.encode()],
            [score],
            [caption.encode()],
        ]
    assert list(by_name("clean", "val")) == ["img/c.png"]


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_gives_the_same_shards(name, clean):
    ok("build -o out", write(name, VARIANTS[name]))
    assert shard_bytes() == clean


@pytest.mark.parametrize("make", [pd.DataFrame, pa.Table.from_pylist])
def test_tables_from_python_give_the_same_shards(make, clean):
    build(make(RECORDS), "out")
    assert shard_bytes() == clean


def test_line_numbers_hold_across_titles_blank_lines_and_quoted_breaks(clean):
    write(
        "m.csv",
        "Title\n"
        + text()
        + '\nimg/gone.png,x,1,,train\nimg/b.png,x,1\nimg/b.png,x,1,"open,train\nimg/c.png,x,1,,train\n'
        + text([]),
    )
    ok("build m.csv -o out --duplicates keep --max-bad 4")
    assert [(reject["row"], reject["reason"].split(",")[0]) for reject in rejects()] == [
        ("8", "the file is missing"),
        ("9", "the row has 3 cells"),
        ("10", "a quote is not closed"),
        ("12", "the row repeats the header"),
    ]
    assert manifest()["rows"]["written"] == 4


def test_a_stray_quote_swallows_no_row(clean):
    write("m.tsv", 'path\tcaption\nimg/b.png\t"Hello\nimg/c.png\tsize 5"\nimg/b.png\t"a" or "b"\n')
    ok("build m.tsv -o out --no-shuffle")
    assert [row["caption"] for row in rows()] == ['"Hello', 'size 5"', '"a" or "b"']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.xlsx", b"PK\x03\x04", "Save it as CSV"),
        ("m.csv", b"PK\x03\x04", "Save it as CSV"),
        ("m.csv", "path,label\nimg/b.png,猫。\n".encode("shift_jis"), "--text-encoding"),
        ("m.csv", 'path,size\nimg/b.png,"1,234"\n', "--decimal"),
        ("m.csv", "img/b.png,cat,a cat\n", "--header"),
        ("m.csv", "path,label,Label\nimg/b.png,a,b\n", "two columns are named 'label'"),
        ("m.csv", "path,label\nimg/b.png,a|b\n", "--column label=multilabel"),
        ("m.csv", "colour,shape\nred,round\n", "--column NAME=image"),
        ("m.csv", "path,label\n", "no rows"),
        ("m.csv", "", "no rows"),
        ("m.csv", "path;n;score\nimg/b.png;1.400;0,5\nimg/c.png;700;1\n", "decimals or thousands"),
        ("m.json", pd.DataFrame(RECORDS).to_json(), "orient='records'"),
        ("m.jsonl", b'{"image": "img/b.png", "\xc3\xa9": 1, "\x91": 1}', "--text-encoding"),
        ("m.csv", "url,label\nhttps://example.invalid/a.jpg,x\n", "Download the files first"),
        ("m.csv.gz", gzip.compress(text().encode())[:-9], "truncated"),
        ("m.json", json.dumps(RECORDS)[:-1], "cut short"),
        ("m.json", json.dumps({"images": RECORDS}, indent=1), "one object a line"),
        ("m.parquet", parquet()[:-20], "cannot be read as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_unclear_files_get_a_message(name, content, message, clean):
    assert message in fails("build -o out", write(name, content))


def test_a_guess_that_is_not_unicode_shows_a_word(clean):
    write("m.csv", "path,label\nimg/b.png,żaba\n".encode("cp1250"))
    assert "1 file is read as Windows-1252 (¿aba in m.csv)" in ok("build m.csv -o out")


def test_flags_settle_unclear_files(clean):
    write("m.csv", 'img/b.png,ねこ,"1,234"\n'.encode("shift_jis"))
    ok("build m.csv -o out --header image,label,size --text-encoding shift_jis --decimal ,")
    assert open_dataset("out").class_names == ["ねこ"] and rows()[0]["size"] == pytest.approx(1.234)


def test_an_accent_far_into_the_file_is_read_rightly(clean):
    write("m.csv", ("path,caption\n" + f"img/b.png,{'x' * 30000}\n" * 50 + "img/c.png,café\n").encode("cp1252"))
    assert "Windows-1252" in ok("build m.csv -o out")
    assert by_name()["img/c.png"]["caption"] == ["café".encode()]


def test_accents_in_names_match_in_either_spelling():
    save(unicodedata.normalize("NFD", "é.png"), flat(3))
    ok("build -o out", write("m.csv", "path\né.png\n"))
    assert rows()[0]["image"].max() == 3


def test_bad_json_lines_are_bad_rows(clean):
    write("m.jsonl", '{"image": "img/b.png"}\n' * 1000 + '{"image": \n[1]\n{"image": "img/b.png", "late": 1}\n')
    ok("build m.jsonl -o out --max-bad 3")
    assert [reject["row"] for reject in rejects()] == ["1001", "1002", "1003"] and "--select" in rejects()[2]["reason"]


def test_headerless_automl_and_caffe(clean):
    write("automl.csv", "TRAIN,gs://b/img/a 1.png,cat\nTEST,gs://b/img/b.png,dog\nVALIDATION,gs://b/img/c.png,cat\n")
    ok("build automl.csv -o out --strip-prefix gs://b")
    assert list(manifest()["splits"]) == ["test", "train", "validation"] and list(by_name("out", "train")) == [
        "img/a 1.png"
    ]
    ok("build -o caffe", write("val.txt", "img/a 1.png 7\nimg/b.png 0\n"))
    assert {name: e["image/class/label"] for name, e in by_name("caffe", "val").items()} == {
        "img/a 1.png": [7],
        "img/b.png": [0],
    }


def test_paths_from_another_machine(clean):
    write("m.csv", "path\nC:\\Users\\x\\img\\b.png\n")
    assert "--strip-prefix" in fails("build m.csv -o out")
    ok("build m.csv -o out --strip-prefix", "C:\\Users\\x")
    assert list(by_name()) == ["img/b.png"]


def test_ids_with_no_extension():
    for name in ("007.png", "2.jpg", "3.png", "3.jpg"):
        save(f"img/{name}", flat(1))
    write("m.csv", "id,label\n007,a\n2,b\n3,a\n4,b\n")
    assert "1 of 4 rows is bad" in fails("build m.csv -o out --image-root img --skip-missing")
    ok("build m.csv -o out --image-root img --skip-missing --max-bad 1")
    assert sorted(by_name()) == ["007", "2"] and [r["reason"] for r in rejects()] == [
        "both 3.jpg and 3.png exist",
        "the file is missing",
    ]


@pytest.mark.parametrize("validation", ["val=val.txt --image-root val=flat", "val=flat --join label=numbers.txt"])
def test_imagenet_layout(validation):
    class_folders("train", ["n01", "n02"], 2)
    save("flat/a.JPEG", flat(1), format="JPEG")
    save("flat/b.JPEG", flat(1), format="JPEG")
    write("val.txt", "a.JPEG 1\nb.JPEG 0\n")
    write("numbers.txt", "1\n0\n")
    write("synsets.txt", "n02\nn01\n")
    assert "--labels" in fails(f"build train=train {validation} -o out")
    ok(f"build train=train {validation} -o out --labels synsets.txt --shards train=2")
    assert {
        n: (e["image/class/label"], e["image/class/text"]) for n, e in by_name().items() if n in ("a.JPEG", "n01/0.png")
    } == {
        "a.JPEG": ([1], [b"n01"]),
        "n01/0.png": ([1], [b"n01"]),
    }


def test_hugging_face_parquet_in_many_files():
    features = {"info": {"features": {"label": {"names": ["zebra", "ant"], "_type": "ClassLabel"}}}}
    Path("data").mkdir()
    for number, name in enumerate([*(f"train-0000{n}-of-00006" for n in range(6)), "test-00000-of-00001"]):
        image = {"bytes": save("x.png", flat(number)).read_bytes(), "path": "image.png"}
        table = pa.Table.from_pylist([{"img": image, "label": -1 if "test" in name else number % 2, "file": "x.jpg"}])
        pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(features)}), f"data/{name}.parquet")
    ok("build data -o out")
    assert kinds() == {"image": "image", "label": "class", "file": "text"} and open_dataset(
        "out", "test"
    ).class_names == ["zebra", "ant"]
    assert sorted((row["image"].max(), row["label"]) for row in rows(split="train")) == [(n, n % 2) for n in range(6)]
    assert rows(split="test")[0]["label"] == -1


@pytest.mark.parametrize(
    ("line", "records", "columns"),
    [
        (
            "kaggle-cifar10-tiny/trainLabels.csv --image-root {}/kaggle-cifar10-tiny/train_tiny --skip-missing",
            100,
            "image class",
        ),
        (
            "labelme-voc-segmentation/JPEGImages --join mask={}/labelme-voc-segmentation/SegmentationClass",
            3,
            "image mask",
        ),
        ("flickr8k-100/captions.txt --image-root {}/flickr8k-100/images --resize 32", 500, "image text"),
        ("set5-pairs-x4/*_HR.png --join lr={}/set5-pairs-x4/*_LR.png", 5, "image image"),
        ("hf-imagefolder-jsonl", 9, "image text"),
        ("hf-parquet-pokemon-gba", 49, "image text"),
    ],
)
@pytest.mark.slow
def test_real_sets(line, records, columns, data):
    ok("build -o out", *(word.replace("{}", str(data / "sets")) for word in ("{}/" + line).split()))
    assert len(examples()) == records and " ".join(kinds().values()) == columns
    ok("verify --deep out")


@pytest.mark.parametrize(
    ("name", "fields", "count"),
    [
        ("automl_classification.csv", ("split", "image", "label"), 1_500),
        ("caffe_ilsvrc12_val.txt", ("image", "label"), 50_000),
        ("kaggle_planet_train_v2.csv", ("image_name", "tags"), 1_001),
    ],
)
def test_real_manifests_lose_no_line(name, fields, count, data):
    path = data / "manifests" / name
    ((_, source),) = open_inputs([NamedInput("", str(path))], "/out", Options()).sources
    read = list(source.read(Piece()))
    assert source.info.fields == fields and not any(row.problem for row in read)
    assert len(read) == count and read[-1].position == len(path.read_text().splitlines())


@given(
    st.lists(st.lists(st.sampled_from([*'ab ,;|\t"\n', "b.png", "\nb.png,"]), max_size=8), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_whatever_csv_writes_is_read_back(captions, delimiter, ending):
    table = [[f"{number}.jpg", "".join(caption)] for number, caption in enumerate(captions)]
    # A quoted line that looks like a row is a sign of stray quotes, which have their own test.
    assume(not any("\n" in caption and "b.png" in caption for _, caption in table))
    lines = io.StringIO(
        text(table, ["path", "caption"], delimiter=delimiter).replace("\n", ending), newline=""
    ).readlines()
    dialect, first_rows = sniff.sniff_dialect(lines)
    layout = headers.find_heading(first_rows)
    assert (dialect.delimiter, layout.header, layout.first_line) == (delimiter, ("path", "caption"), 2)
    assert [row.cells for row in csv_rows.read_rows(lines, dialect)][1:] == table


@pytest.mark.parametrize(
    ("odd_line", "caption"),
    [
        ('" Grey " is the colour', '" Grey " is the colour'),
        ('"(12\\")"', '(12")'),
        ('"cut off', None),
        ('"a" ', None),
        ('"open\nimg/c.png,two\nimg/c.png,12 inch"', None),
    ],
)
def test_odd_quotes_change_only_their_own_row(odd_line, caption, clean):
    write("m.csv", f'path,caption\nimg/b.png,"a ""b"" \\alpha"\nimg/b.png,{odd_line}\n')
    ok("build m.csv -o out --no-shuffle --max-bad 1")
    assert rows()[0]["caption"] == 'a "b" \\alpha' and manifest()["rows"]["read"] == 2 + odd_line.count("\n")
    assert rows()[1]["caption"] == caption if caption else [reject["row"] for reject in rejects()] == ["3"]


def test_a_word_that_could_be_utf8_does_not_decide_the_encoding(clean):
    captions = ["CAFÉ’S", "café", "naïve"]
    write("m.csv", text([["img/b.png", each] for each in captions], ["path", "caption"]).encode("cp1252"))
    ok("build m.csv -o out --no-shuffle")
    assert [row["caption"] for row in rows()] == captions


def test_utf8_with_a_stray_byte_stops_and_the_flag_finds_its_row(clean):
    write("m.csv", b"path,caption\nimg/b.png,it\x92s\n" + "img/b.png,café\nimg/b.png,naïve\n".encode())
    assert "--text-encoding" in fails("build m.csv -o out")
    ok("build m.csv -o out --no-shuffle --max-bad 1 --text-encoding utf-8")
    assert [row["caption"] for row in rows()] == ["café", "naïve"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("padding", ["", "x"])
def test_an_emoji_may_straddle_the_sample(encoding, padding):
    content = f"path\tcaption{padding}\n" + f"img/b.png\t{'😀' * 20}x\n" * 99
    assert "".join(open_text(str(write("m.tsv", content.encode(encoding))), None).lines()) == content


def test_stray_quotes_swallow_no_row(clean):
    write("m.csv", 'path,caption\nimg/b.png,"a ruler\nimg/c.png,of 12"\n')
    assert "looks like a row of its own" in fails("build m.csv -o out")
    assert [row["file"] for row in rejects()] == ["img/b.png"]


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats()
    | st.text()
    | st.sampled_from(["NaN", "-Infinity, ", "\\ud800", "😀"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3) | st.just("NaN"), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(st.lists(JSON_VALUES, max_size=4), st.booleans(), st.integers(1, 40))
def test_a_json_array_is_read_as_python_reads_it(tmp_path_factory, items, ensure_ascii, segment):
    lines = [json.dumps(item, ensure_ascii=ensure_ascii) for item in items]
    path = write(tmp_path_factory.getbasetemp() / "items.json", "[\r\n" + ",\r\n".join(lines) + "]")
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(json_stream, "BLOCK_CHARACTERS", segment)
        found = list(json_stream.array_items(open_text(str(path), "utf-8")))
    assert repr(found) == repr(list(enumerate(items, 2)))


def test_half_an_emoji_in_a_json_array_is_one_bad_row(clean):
    write(
        "m.json",
        json.dumps([{"path": "img/b.png", "caption": c, "score": s} for c, s in [("\ud83d", 0.5), ("ok", math.nan)]]),
    )
    ok("build m.json -o out --max-bad 1")
    assert "not valid UTF-8" in rejects()[0]["reason"] and math.isnan(rows()[0]["score"])


def test_partitioned_parquet_keeps_the_columns_in_its_folder_names(clean):
    pd.DataFrame(RECORDS).to_parquet("parts", partition_cols=["split", "label"])
    ok("build parts -o out --image-root .")
    assert by_name("out", "val") == by_name("clean", "val") and by_name() == by_name("clean")


def test_select_does_not_hide_a_column_of_splits(clean):
    build(pd.DataFrame(RECORDS).rename(columns={"split": "set"}), "out", select="path,label")
    assert list(by_name("out", "val")) == ["img/c.png"] and list(kinds()) == ["image", "label"]
