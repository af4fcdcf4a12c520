"""Coverage-guided fuzzing of our parsers: pip install atheris; python benchmarks/fuzz.py TARGET [libFuzzer's flags]

A target may refuse its input with our own errors. Any other exception, or a broken promise, is a find.
"""

import gzip
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import apache_beam  # noqa: F401  (imported first, so that it is not instrumented)
import atheris

with atheris.instrument_imports(include=["shardwright"]):
    from shardwright.common.errors import ShardwrightError
    from shardwright.pipeline import plan
    from shardwright.pipeline.preview import preview
    from shardwright.records import framing, index, manifest, shard_check

DATASET = Path(__file__).parent.parent / "tests/format-1"


def fuzz_framing(data: bytes, folder: Path) -> None:
    step = data[0] + 12 if data else 1
    compression, blocks = shard_check.uncompressed(data[at : at + step] for at in range(0, len(data), step))
    items = list(framing.scan(blocks))
    if compression == "none":
        records = [item for item in items if isinstance(item, framing.Frame)]
        assert all(framing.frame(r.payload) == data[r.offset : r.offset + r.length] for r in records)
        assert (len(records) == len(items)) == (sum(record.length for record in records) == len(data))


def fuzz_sniffing(data: bytes, folder: Path) -> None:
    (folder / "rows.txt").write_bytes(data)
    with suppress(ShardwrightError):
        preview(plan(folder / "rows.txt", folder / "out", dry_run=True))


def fuzz_manifest(data: bytes, folder: Path) -> None:
    with suppress(ShardwrightError):
        parsed = manifest.parse(data, "manifest.json")
        assert all(manifest.is_dataset_file(name) and ".." not in name.split("/") for name in parsed.files())
        assert manifest.parse(parsed.to_bytes(), "manifest.json").splits == parsed.splits


def fuzz_index(data: bytes, folder: Path) -> None:
    (folder / "shard.idx").write_bytes(data)
    for record in range(4):
        with suppress(ShardwrightError):
            line = index.line(*index.locate(str(folder / "shard.idx"), record))
            assert line == data[record * len(line) :][: len(line)]


FRAMES = framing.frame(b"one") + framing.frame(b"") + framing.frame(bytes(40))
TABLE = 'path,label,tags,score,vector,split\na.png,cat,x;y,0.5,"[1, 2]",train\na.png,"d\nog",[\'x\'],1,3 4,test\n'
ROW = '{"image": "a.png", "label": 1, "tags": ["x"], "v": [[1.5]], "caption": "é", "n": 3}'
TEXTS = [
    TABLE,
    "Title\n" + TABLE.replace(",", ";"),
    "a.png 1\na.png 2\n",
    "TRAIN,a.png,x\n",
    "id\tlabel\na\t1\n",
    f"{ROW}\n{ROW}",
    f"[{ROW},{ROW}]",
]
TARGETS = {
    "framing": (fuzz_framing, [FRAMES, gzip.compress(FRAMES)]),
    "sniffing": (
        fuzz_sniffing,
        [*(text.encode() for text in TEXTS), TABLE.encode("utf-16"), gzip.compress(TABLE.encode())],
    ),
    "manifest": (fuzz_manifest, [(DATASET / "manifest.json").read_bytes()]),
    "index": (fuzz_index, [path.read_bytes() for path in DATASET.glob("index/*")]),
}


def main() -> None:
    from PIL import Image

    target, seeds = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Image.new("RGB", (2, 2)).save(folder / "a.png")
        (folder / "corpus").mkdir()
        for number, seed in enumerate(seeds):
            (folder / "corpus" / str(number)).write_bytes(seed)
        flags = ["-seed=1", "-max_total_time=600", "-timeout=10", *sys.argv[2:]]
        atheris.Setup([sys.argv[0], *flags, str(folder / "corpus")], lambda data: target(data, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
