"""Coverage-guided fuzzing of our parsers: pip install atheris; python benchmarks/fuzz.py TARGET [libFuzzer's flags]

A target may refuse its input with our own errors. Any other exception, or a broken promise, is a find.
"""

import base64
import gzip
import io
import json
import sys
import tarfile
import tempfile
import zipfile
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import apache_beam  # noqa: F401  (imported first, so that it is not instrumented)
import atheris
from PIL import Image, PngImagePlugin

with atheris.instrument_imports(include=["shardwright"]):
    from shardwright.common import limits
    from shardwright.common.errors import BadRow, ShardwrightError
    from shardwright.launch.job_files import read_job_file
    from shardwright.pipeline import plan
    from shardwright.pipeline.preview import preview
    from shardwright.records import framing, index, loading, manifest, png, shard_check
    from shardwright.records.geometry import Resize
    from shardwright.records.metadata import without_metadata
    from shardwright.transforms.core import source
    from shardwright.transforms.images import rasters
    from shardwright.transforms.images.kernel import PictureSettings, store_image
    from shardwright.transforms.inputs.tables import csv_rows, sections
    from shardwright.transforms.inputs.text_files import TextFile

# It comes first, because this folder has a `science` too.
sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
import science

DATASET = Path(__file__).parent.parent / "tests/format-1"


def fuzz_framing(data: bytes, folder: Path) -> None:
    step = data[0] + 12 if data else 1
    compression, blocks = shard_check.uncompressed(data[at : at + step] for at in range(0, len(data), step))
    items = list(framing.scan(blocks))
    if compression == "none":
        records = [item for item in items if isinstance(item, framing.Frame)]
        assert all(framing.frame(r.payload) == data[r.offset : r.offset + r.length] for r in records)
        assert (len(records) == len(items)) == (sum(record.length for record in records) == len(data))


def fuzz_input(name: str, data: bytes, folder: Path, **options: object) -> None:
    """A dry run of a file with this content. If `name` has a folder, that is the input."""
    (folder / name).write_bytes(data)
    with suppress(ShardwrightError):
        preview(plan(folder / name.partition("/")[0], folder / "out", dry_run=True, **options))


def fuzz_sections(data: bytes, folder: Path) -> None:
    """A CSV in sections of two lines gives the rows that it gives as a whole."""
    (folder / "sections.csv").write_bytes(data)
    file, dialect = TextFile(str(folder / "sections.csv")), csv_rows.Dialect(",")
    with (
        mock.patch.object(sections, "SECTION_LINES", 2),
        mock.patch.object(source, "SECTION_LINES", 2),
        suppress(ShardwrightError),
    ):
        whole, found = list(csv_rows.read_rows(file.lines(), dialect)), []
        for piece in sections.pieces_of(file, csv_rows.lines_by_row(file.lines(), dialect)):
            rows = csv_rows.read_rows(file.lines(piece.start, piece.line), dialect, piece.line)
            found += (row for row in rows if sections.is_within(piece, row.line))
        assert found == whole


def fuzz_science(data: bytes, folder: Path) -> None:
    with suppress(BadRow), mock.patch.object(limits, "DECODED_BYTES", 10**7):
        if data[128:132] == b"DICM":
            store_image(data, PictureSettings(Resize((8, 8))))
        else:
            settings = PictureSettings(Resize((8, 8), "pad"), most_pixels=10**6)
            image = rasters.load_raster(data, settings)
            rasters.store_raster(
                image, replace(settings, channels=image.pixels.shape[2], dtype=image.pixels.dtype.name)
            )


def _science_files() -> list[bytes]:
    with tempfile.TemporaryDirectory() as name:
        science.geotiff(f"{name}/a", science.bands(0, 4, 3), no_data=5)
        science.geotiff(f"{name}/b", science.bands(0, 4, 3, dtype="float32"), planar=True, compression="lzw")
        science.dicom(f"{name}/c", science.bands(0, 4, 3, dtype="uint16")[:, :, 0], WindowCenter=9, WindowWidth=9)
        return [path.read_bytes() for path in Path(name).iterdir()]


def fuzz_examples(data: bytes, folder: Path) -> None:
    fuzz_input("a.tfrecord", framing.frame(data), folder, instance_masks=b"/mask" in data)


def fuzz_archives(data: bytes, folder: Path) -> None:
    fuzz_input("a.zip" if data.startswith(b"PK") else "a.tar", data, folder)


def fuzz_annotations(data: bytes, folder: Path) -> None:
    """The first byte chooses the format."""
    if data.startswith(b"<"):
        fuzz_input("voc/a.xml", data, folder)
    elif data.startswith(b"{"):
        fuzz_input("coco.json", data, folder, instance_masks=len(data) % 2 == 0)
    elif data[:1].isdigit():
        (folder / "yolo/data.yaml").write_bytes(YAML)
        fuzz_input("yolo/labels/a.txt", data, folder, instance_masks=len(data) % 2 == 0)
    else:
        fuzz_input("yolo/data.yaml", data, folder)


def fuzz_objects(name: str, data: bytes, folder: Path, **options: object) -> None:
    """The length chooses what is stored for each object."""
    flags = {flag: bool(len(data) >> place & 1) for place, flag in enumerate(("instance_masks", "oriented_boxes"))}
    fuzz_input(name, data, folder, **flags, **options)


def fuzz_labelme(data: bytes, folder: Path) -> None:
    fuzz_objects("labelme/a.json", data, folder, keypoints=bool(len(data) & 4))


def fuzz_runs(data: bytes, folder: Path) -> None:
    fuzz_input("runs.csv", data, folder, run_lengths="columns", instance_masks=len(data) % 2 == 0)


def fuzz_points(data: bytes, folder: Path) -> None:
    """COCO's keypoints and captions, and YOLO's poses. The first byte chooses the file."""
    if data.startswith(b"{"):
        fuzz_objects("coco.json", data, folder, keypoints=b"keypoints" in data)
        return
    (folder / "yolo/data.yaml").write_bytes(POSE_YAML)
    (folder / "yolo/labels/a.txt").write_bytes(POSE)
    fuzz_input("yolo/labels/a.txt" if data[:1].isdigit() else "yolo/data.yaml", data, folder, keypoints=True)


def fuzz_pictures(data: bytes, folder: Path) -> None:
    """A file that is kept after a check must also decode, and one that decodes must pass the check."""
    if data.startswith(b"P"):
        data = _png(data[1:14], zlib.compress(data[15:]) if data[14:15] == b"z" else data[15:])
    verdicts = set()
    with mock.patch("shardwright.common.limits.PIXELS_PER_IMAGE", 100_000):
        for resize in (None, Resize((5, 3))):
            try:
                verdicts.add(bool(store_image(data, PictureSettings(resize))))
            except BadRow:
                verdicts.add(False)
    assert len(verdicts) == 1


def fuzz_metadata(data: bytes, folder: Path) -> None:
    """A file that is stored without encoding has the pixels that it had, and nothing more to strip."""
    if data.startswith(png.MAGIC):
        data = _with_right_crcs(data)
    with suppress(BadRow), mock.patch.object(limits, "PIXELS_PER_IMAGE", 100_000):
        if store_image(data, PictureSettings(None, keep_metadata=True)).data != data:
            return
        stripped = without_metadata(data)
        assert len(stripped) <= len(data) + 12 and without_metadata(stripped) == stripped
        assert store_image(stripped, PictureSettings(None)).data == stripped
        small = PictureSettings(Resize((7, 7), "stretch"), encoding="raw")
        assert store_image(stripped, small).data == store_image(data, small).data


def _with_right_crcs(data: bytes) -> bytes:
    mended, at = bytearray(data), len(png.MAGIC)
    while (end := at + 8 + int.from_bytes(data[at : at + 4], "big")) + 4 <= len(data):
        mended[end : end + 4] = zlib.crc32(data[at + 4 : end]).to_bytes(4, "big")
        at = end + 4
    return bytes(mended)


def _pictures_with_metadata() -> list[bytes]:
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[315] = "An author"
    text.add_text("Comment", "A remark")
    ways = [("JPEG", {"comment": b"A remark"}), ("JPEG", {"progressive": True}), ("PNG", {"pnginfo": text})]
    return [_picture(file_format, exif=exif, **more) + b"more" for file_format, more in ways]


def fuzz_options(data: bytes, folder: Path) -> None:
    """The files and patterns that options name. The first byte chooses the option."""
    choice, content, path = data[:1], data[1:], folder / "option.txt"
    path.write_bytes(content)
    if choice == b"j":
        with suppress(ShardwrightError):
            read_job_file(str(path))
        return
    options: dict[str, object] = {"files": content.decode(errors="replace").splitlines()}
    if choice in OPTION_FILES:
        options = {OPTION_FILES[choice]: path}
    with suppress(ShardwrightError):
        preview(plan(folder / "classes", folder / "out", dry_run=True, **options))


def _png(header: bytes, stream: bytes) -> bytes:
    """With right CRCs, which a fuzzer would never find."""
    chunks = (b"IHDR" + header, b"IDAT" + stream, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(each) - 4).to_bytes(4, "big") + each + zlib.crc32(each).to_bytes(4, "big") for each in chunks
    )


def _picture(file_format: str, **settings: object) -> bytes:
    file = io.BytesIO()
    Image.linear_gradient("L").resize((8, 8)).convert("RGB").save(file, file_format, **settings)
    return file.getvalue()


def _archives() -> list[bytes]:
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as zip_file, tarfile.open(fileobj=tarred, mode="w") as tar:
        for name, content in {"a.png": _picture("PNG"), "a.cls": b"1"}.items():
            zip_file.writestr(f"cat/{name}", content)
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return [zipped.getvalue(), tarred.getvalue()[:3072], gzip.compress(tarred.getvalue())]


def fuzz_manifest(data: bytes, folder: Path) -> None:
    with suppress(ShardwrightError):
        parsed = loading.parse(data, "manifest.json")
        assert all(manifest.is_dataset_file(name) and ".." not in name.split("/") for name in parsed.files())
        assert loading.parse(parsed.to_bytes(), "manifest.json").splits == parsed.splits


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
YAML = b"train: images\nnames: [cat, dog]\n"
ANNOTATIONS = [
    YAML,
    b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9\n",
    b"<annotation><size><width>8</width><height>8</height></size><object><name>cat</name><difficult>0</difficult>"
    b"<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></object></annotation>",
    b'{"images": [{"id": 1, "file_name": "a.png", "width": 8, "height": 8}], "categories": [{"id": 1, "name": "cat"}],'
    b' "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4], "segmentation": [[1, 1, 5, 1, 5, 5]]},'
    b' {"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 4],'
    b' "segmentation": {"size": [8, 8], "counts": [0, 4, 60]}}]}',
]
POSE_YAML = YAML + b"kpt_shape: [2, 3]\nflip_idx: [1, 0]\nkpt_names: {0: [a, b]}\n"
POSE = b"0 0.5 0.5 0.2 0.2 0.5 0.5 2 0 0 0\n"
POINTS = [
    POSE_YAML,
    POSE,
    b'{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "caption": "A cat."}]}',
    *(
        b'{"images": [{"id": 1, "file_name": "a.png"}], "annotations": [{"image_id": 1, "category_id": 1,'
        b' "bbox": [1, 1, 4, 4], "keypoints": [2, 2, 2, 0, 0, 0], %b}],'
        b' "categories": [{"id": 1, "name": "cat", "keypoints": ["left", "right"], "skeleton": [[1, 2]]}]}' % more
        for more in (b'"attributes": {"rotation": 30}', b'"segmentation": [[1, 1, 5, 1, 5, 5, 1, 5]]')
    ),
]
SHAPES = [
    {"label": kind, "shape_type": kind, "group_id": group, "points": [[1, 1], [5, 2], [4, 6], [1, 5]][:count]}
    | ({"mask": base64.b64encode(_picture("PNG")).decode()} if kind == "mask" else {})
    for kind, count in {"polygon": 4, "rectangle": 2, "circle": 2, "linestrip": 3, "point": 1, "mask": 2}.items()
    for group in (None, 1)
]
LABELME = [
    json.dumps({"shapes": shapes, "flags": {"x": True}, "imagePath": "a", "imageWidth": 8, "imageHeight": 8}).encode()
    + b" " * spaces
    for shapes in ([], SHAPES[::2], SHAPES[1::2])
    for spaces in range(8)
]
RUNS = [
    b"id,rle\na,1 3 10 5\na,\n",
    b"ImageId_ClassId,EncodedPixels\na.png_1,1 3\na.png_2,-1\n",
    b"image,class,rle\na.png,x,1 3\na.png,y,2 60\n",
]
OPTION_FILES = {b"c": "corrections", b"m": "class_map", b"l": "labels"}
OPTIONS = [
    b"jinput: [a, val=b]\noutput: out\nupdate: yes\njoin: {mask: masks}\n",
    b"cfile,label,source\ncat/a.png,dog,classes\ndog/a.png,,\n",
    b"mold,new\ncat,dog\ndog,\n",
    b"l0 cat\n1 dog\n",
    b"fimage={label}/{_n}.png",
    b"fimage=cat/{_n}.png\nother=dog/{_n}.*",
]
TARGETS = {
    "metadata": (fuzz_metadata, _pictures_with_metadata()),
    "options": (fuzz_options, OPTIONS),
    "labelme": (fuzz_labelme, LABELME),
    "dota": (partial(fuzz_objects, "dota/a.txt"), [b"gsd:1\n1 1 5 1 5 5 1 5 ship 0\n" + b" " * n for n in range(4)]),
    "points": (fuzz_points, POINTS),
    "runs": (fuzz_runs, RUNS),
    "framing": (fuzz_framing, [FRAMES, gzip.compress(FRAMES)]),
    "sniffing": (
        partial(fuzz_input, "rows.txt"),
        [*(text.encode() for text in TEXTS), TABLE.encode("utf-16"), gzip.compress(TABLE.encode())],
    ),
    "annotations": (fuzz_annotations, ANNOTATIONS),
    "archives": (fuzz_archives, _archives()),
    "examples": (
        fuzz_examples,
        [next(framing.scan([path.read_bytes()])).payload for path in DATASET.parent.glob("format-*/*.tfrecord")],
    ),
    "sections": (fuzz_sections, [TABLE.encode(), b'a,b\n"x\ny",1\n"z,2\nw.jpg,""3\n']),
    "science": (fuzz_science, _science_files()),
    "pictures": (fuzz_pictures, [_picture("JPEG"), b"P" + _picture("PNG")[16:29] + b"z" + bytes(200)]),
    "manifest": (fuzz_manifest, [path.read_bytes() for path in DATASET.parent.glob("format-*/manifest.json")]),
    "index": (fuzz_index, [path.read_bytes() for path in DATASET.glob("index/*")]),
}


def main() -> None:
    target, seeds = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_classes = ("classes/cat/a.png", "classes/dog/a.png")
        for path in ("a.png", "voc/a.png", "labelme/a.png", "dota/a.png", "yolo/images/a.png", *in_classes):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(_picture("PNG"))
        (folder / "yolo/labels").mkdir()
        (folder / "corpus").mkdir()
        for number, seed in enumerate(seeds):
            (folder / "corpus" / str(number)).write_bytes(seed)
        flags = ["-seed=1", "-max_total_time=300", "-timeout=10", *sys.argv[2:]]
        atheris.Setup([sys.argv[0], *flags, str(folder / "corpus")], lambda data: target(data, folder))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
