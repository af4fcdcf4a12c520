"""LabelMe: a JSON file for each image, with its shapes, its flags, and perhaps the image itself."""

import base64
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, ClassVar

import msgspec

from ....common import limits, storage
from ....common.errors import Suggestion, UnclearInput
from ....common.messages import Message
from ....records import skeleton as skeletons
from ....records.columns.labels import ClassColumn, MultilabelColumn
from ....records.columns.pictures import ImageColumn
from ....records.schema import Kind
from ...core import names
from ...core.objects import BOXES
from ...core.source import Source
from ..candidate import Candidate, InputFormat
from ..text_files import TextFile, UnreadableFile, open_text
from . import labelme_shapes, rows, sidecars
from .per_image import FolderPairing, Pair, PerImageSource
from .rows import ImageAnnotation

_FILES_SAMPLED = 200


class _File(msgspec.Struct, rename="camel"):
    shapes: list[Any]
    image_path: str | None
    flags: dict[str, bool] | None = None
    image_data: str | None = None
    image_width: Any = None
    image_height: Any = None

    @property
    def set_flags(self) -> list[str]:
        return [name for name, is_set in (self.flags or {}).items() if is_set and name != labelme_shapes.IGNORED]


def _parse(file: TextFile) -> _File:
    blocks = list(islice(file.blocks(limits.CELL_BYTES), limits.MANIFEST_BYTES // limits.CELL_BYTES + 1))
    if sum(map(len, blocks)) > limits.MANIFEST_BYTES:
        raise file.error(f"it is longer than the limit of {limits.MANIFEST_BYTES:,} characters.")
    try:
        return msgspec.json.decode("".join(blocks), type=_File)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise file.error(f"it is not JSON as LabelMe writes it ({error}). Open it in LabelMe, and save it.") from None


@dataclass(frozen=True)
class LabelMeReader:
    has_boxes: bool = True
    flag_column: str = ""
    has_one_flag: bool = False  # That column is of one class for each image.

    extension: ClassVar[str] = ".json"

    def open(self, path: str, stated_encoding: str | None) -> TextFile:
        return open_text(path, stated_encoding)

    def read(self, file: TextFile, into: ImageAnnotation) -> None:
        content = _parse(file)
        into.objects.is_upright = True
        into.objects.declared_size = rows.declared_size(content.image_width, content.image_height)
        if into.lacks_image and content.image_data:
            try:
                into.image_data = base64.b64decode(content.image_data)
            except ValueError:
                raise file.error("its imageData is not base64, and no image has its name.") from None
        flags = content.set_flags
        if self.flag_column:
            into.cells[self.flag_column] = "".join(flags) if self.has_one_flag and len(flags) < 2 else flags
        elif flags:
            remedy = "To store flags, add {--column:flags=multilabel}."
            raise file.error(Message.error("flags-unexpected", "it has flags, and most files have none.", remedy))
        if self.has_boxes:
            labelme_shapes.add_objects(content.shapes, into)
        elif content.shapes:
            remedy = "To store shapes and flags, add {--column:boxes=boxes} and {--layout:labelme}."
            raise file.error(
                Message.error("shapes-among-flags", "it has shapes, and most files have only flags.", remedy)
            )


@dataclass(frozen=True)
class _Pairing(FolderPairing):
    """`imagePath` goes stale when files are renamed, so it counts only where the stems leave both files alone."""

    encoding: str | None = None

    def pairs(self, extension: str) -> list[Pair]:
        pairs = super().pairs(extension)
        alone = {pair.image for pair in pairs if not pair.label_path and not pair.problem}
        label_by_image = {}
        for pair in pairs:
            if alone and pair.label_path and pair.problem and pair.problem.missing:
                for file in _readable([pair.label_path], self.encoding):
                    name = names.base_name((file.image_path or "").replace("\\", "/"))
                    image = posixpath.join(posixpath.dirname(pair.image), name)
                    if image in alone:
                        alone.remove(image)
                        label_by_image[image] = pair.label_path
        matched = set(label_by_image.values())
        return [
            pair._replace(label_path=label_by_image.get(pair.image, pair.label_path))
            for pair in pairs
            if pair.label_path not in matched
        ]


def is_labelme(path: str) -> bool:
    """Only its start is examined, so that a damaged file is known too, and reading it says what is wrong."""
    head = storage.read_start(path, 20_000).replace(b"\0", b"")
    if b'"shapes"' in head:
        return b'"imagePath"' in head or b'"shape_type"' in head or b'"version"' in head
    return b'"imageData"' in head and any(_readable([path], None))  # Its keys may be sorted.


def _readable(paths: Sequence[str], encoding: str | None) -> Iterator[_File]:
    """The others become bad rows when they are read."""
    for path in paths:
        with suppress(UnreadableFile):
            yield _parse(open_text(path, encoding))


def open_folder(candidate: Candidate, folder: str, split: str, chosen: sidecars.Chosen) -> Iterator[Source]:
    options = candidate.options
    found = sidecars.find_images(candidate, folder, split, chosen, LabelMeReader.extension, may_be_embedded=True)
    paths = list(found.pairing.labels(LabelMeReader.extension).values())
    has_shapes, flag_counts, point_names = False, set[int](), set[str]()
    has_only_points = True
    # Any file may have a point that no other has, so for keypoints all are read.
    sampled = paths if options.keypoints else paths[:: len(paths) // _FILES_SAMPLED + 1]
    for file in _readable(sampled, options.text_encoding):
        has_shapes |= bool(file.shapes)
        flag_counts.add(len(file.set_flags))
        if options.keypoints or has_only_points:
            shapes = [each for each in labelme_shapes.read_shapes(file.shapes).values() if not isinstance(each, str)]
            point_names.update(each.name for each in shapes if each.is_point)
            has_only_points &= all(each.is_point for each in shapes)
    if point_names and has_only_points and not (options.keypoints or options.instance_masks):
        text = "{input} has only points, and each would become a box of 10 pixels."
        raise UnclearInput(
            Message.error("only-points", text, input=candidate.name),
            [
                Suggestion("If they are the keypoints of an object", options={"keypoints": True}),
                Suggestion("To store each as a small disc, with its box", options={"instance_masks": True}),
            ],
        )
    info = rows.detection_info(storage.near(folder), found.root, split, (), options)
    kinds, reader = dict(info.kinds), LabelMeReader()
    if "flags" in options.column or (any(flag_counts) and (has_shapes or BOXES in options.column)):
        kinds["flags"], reader = Kind(MultilabelColumn), LabelMeReader(flag_column="flags")
    elif any(flag_counts):
        kind = options.declared_kinds.get("label", Kind(MultilabelColumn if max(flag_counts) > 1 else ClassColumn))
        kinds = {"image": Kind(ImageColumn), "label": kind}
        reader = LabelMeReader(has_boxes=False, flag_column="label", has_one_flag=kind.column_type.has_one_class)
    skeleton = (
        skeletons.named(sorted(point_names, key=names.natural_order)) if options.keypoints and point_names else None
    )
    info = replace(info, fields=tuple(kinds), kinds=kinds, layout="LabelMe", labels_in=folder, skeleton=skeleton)
    info = replace(info, skips_unannotated=reader.has_boxes and sidecars.skips_unannotated(candidate, split))
    pairing = _Pairing(**vars(found.for_split(candidate, split)), encoding=options.text_encoding)
    yield PerImageSource(info, pairing, reader, options.text_encoding, options.wanted)


def _recognises(candidate: Candidate) -> bool:
    """A file that is named must be sound, because it may well be a table."""
    if not candidate.has_extension(".json"):
        return False
    return is_labelme(candidate.path) and any(_readable([candidate.path], candidate.options.text_encoding))


FORMAT = InputFormat(
    "LabelMe", _recognises, partial(sidecars.open_files, open_folder), opens_together=True, layouts=("labelme",)
)
