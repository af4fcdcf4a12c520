"""YOLO datasets, from Ultralytics' YAML, from Darknet's obj.data, or from their folders alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from ....common import limits, storage
from ....common.errors import ShardwrightError, Suggestion, UnclearInput
from ....common.messages import Message
from ....common.text import printable, quoted, some_of
from ....records import skeleton as skeletons
from ....records import splits
from ....records.skeleton import Skeleton
from ...core import names
from ...core.files import Locator
from ...core.notes import Note
from ...core.source import Source
from ..candidate import Candidate, InputFormat
from ..image_search import DEPTH_SEARCHED, stated_roots
from ..listing import all_folders, list_folder
from ..text_files import TextFile, open_text
from . import rows
from .per_image import FolderPairing, Pairing, PerImageSource
from .yolo_labels import ListPairing, YoloReader, label_folders, may_be_poses

EXTENSIONS = (".yaml", ".yml", ".data")
_NULLS = ("", "null", "~")
_LONGEST_DESCRIPTION = 2_000_000
_REPEATED_SPLIT = Message.note(
    "split-repeats-another",
    "{count:split has|splits have} the images of another, and {count:is|are} left out",
    "to store such a split, give it images of its own in the YAML file",
)
_ABSENT_SPLIT = Message.note(
    "split-folder-absent",
    "{count:split has|splits have} no folder, and {count:is|are} left out",
    "if that is unexpected, mend the path in the YAML file",
)
_UNKNOWN_SPLIT = Message.warning(
    "split-name-unknown",
    "{count:key names|keys name} a path but no usual split, and {count:is|are} left out",
    "to read such a path, add it to the command as NAME=PATH",
)
_NOT_SPLITS = ("path", "names", "nc", "backup", "download", "results", "kpt_names")
_FILES_SAMPLED = 50
_BYTES_SAMPLED = 1_000_000


class Description(NamedTuple):
    root: str  # Where its paths start, as it states that.
    paths_by_split: dict[str, list[str]]
    reader: YoloReader
    other_paths: dict[str, list[str]]  # By key. Ultralytics' LVIS has a split `minival`.


def read_description(file: TextFile) -> Description | None:
    """Returns None for a file that describes no dataset."""
    text = next(file.blocks(_LONGEST_DESCRIPTION), "")
    if file.path.lower().endswith(".data"):
        content: object = dict(re.findall(r"^\s*(\w+)\s*=\s*(.*?)\s*$", text, re.MULTILINE))
    else:
        import yaml  # Importing it at the top would slow the start of every build.

        try:
            # This loader builds only text, lists and dicts, whatever tags the file has. It also keeps `no` a name.
            content = yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise file.error(
                f"it is not valid YAML ({printable(' '.join(str(error).split()))}). Mend that line."
            ) from None
    if not isinstance(content, dict) or not content.keys() & {"names", "nc"}:
        return None
    paths_by_split = {
        split: paths for split in content if split in splits.WELL_KNOWN - {"eval"} and (paths := _texts(content[split]))
    }
    shape = [int(side) for side in _texts(content.get("kpt_shape")) if re.fullmatch("[0-9]{1,5}", side)]
    listed = content.get("names")
    list_path = _list_of_names(file, listed) if isinstance(listed, str) and listed.lower() not in _NULLS else ""
    reader = YoloReader(
        classes=_names_in(open_text(list_path, None)) if list_path else _classes(file, content),
        keypoint_values=shape[0] * shape[1] if len(shape) == 2 else 0,
        skeleton=_skeleton(shape[0], content) if len(shape) == 2 else None,
        files=tuple(filter(None, (file.path, list_path))),
    )
    others = {key: _texts(value) for key, value in content.items() if key not in (*paths_by_split, *_NOT_SPLITS)}
    return Description("".join(_texts(content.get("path"))[:1]), paths_by_split, reader, others)


def _skeleton(count: int, content: dict[str, object]) -> Skeleton:
    """`kpt_names` has a list for each class. They are taken only if all agree, as the points go by their places."""
    by_class = content.get("kpt_names")
    lists = {tuple(_texts(each)) for each in (by_class.values() if isinstance(by_class, dict) else [by_class])}
    point_names = lists.pop() if len(lists) == 1 else ()
    skeleton = skeletons.named(point_names) if len(set(point_names)) == len(point_names) == count else Skeleton(count)
    mirrored = [int(each) for each in _texts(content.get("flip_idx")) if re.fullmatch("[0-9]{1,5}", each)]
    if not mirrored:
        return skeleton
    return replace(skeleton, flip_pairs=tuple((place, other) for place, other in enumerate(mirrored) if place < other))


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item.replace("\\", "/") for item in items if isinstance(item, str) and item.lower() not in _NULLS]


def _list_of_names(file: TextFile, written: str) -> str:
    found = _resolve(written, [file.path.rpartition("/")[0]])
    if found is None:
        raise file.error(f"its file of names, {quoted(written)}, is not there. Put it beside this file.")
    return found


def _classes(file: TextFile, content: dict[str, object]) -> tuple[str, ...]:
    listed, count = content.get("names"), str(content.get("nc"))
    if isinstance(listed, dict):
        listed = [listed.get(str(number)) for number in range(len(listed))]
    if not isinstance(listed, list):
        is_count = re.fullmatch("[0-9]{1,7}", count) and int(count) <= limits.CLASSES
        return tuple(map(str, range(int(count)))) if is_count else ()
    if not all(isinstance(name, str) and name.strip() for name in listed):
        raise file.error("its names are not a list, nor numbered from 0 without a gap.")
    return _distinct(file, [name.strip() for name in listed])


def _names_in(file: TextFile) -> tuple[str, ...]:
    return _distinct(file, [line.strip() for line in islice(file.list_lines(), limits.CLASSES)])


def _distinct(file: TextFile, classes: Sequence[str]) -> tuple[str, ...]:
    if len(set(classes)) < len(classes) or not all(classes):
        raise file.error("a class has no name, or the name of another. Give each class a name of its own.")
    return tuple(classes)


def _resolve(written: str, bases: Sequence[str]) -> str | None:
    """A path counts as written. Failing that, it may start above the dataset, as Darknet's data/obj.names does."""
    steps = [step for step in written.split("/") if step not in ("", ".", "..")]
    # The last folder alone would be too little, because `images` is in every split.
    shortest = 1 if "." in names.base_name(written) else min(len(steps), 2)
    tails = ["/".join(steps[start:]) for start in range(len(steps) - shortest + 1)]
    as_written = [
        storage.absolute(Locator(base).path(written))
        for base in bases
        if "://" not in written or storage.is_remote(base)
    ]
    as_tails = [storage.join(base, tail).rstrip("/") for tail in tails for base in bases]
    # Roboflow writes ../train/images for a folder beside the file, whatever the folder above may hold.
    is_roboflows = len(steps) == 2 and written.startswith("../") and steps[0] in splits.WELL_KNOWN
    paths = as_tails + as_written if is_roboflows else as_written + as_tails
    return next((path for path in paths if storage.is_folder(path) or storage.stat(path)), None)


def reader_near(folders: Sequence[str], candidate: Candidate) -> YoloReader | None:
    """The classes of labels that were found by their folder, from the first of these that has a list of names."""
    for folder in filter(storage.is_folder, folders):
        for name in list_folder(folder, candidate.output).files:
            path = storage.join(folder, name)
            if name.lower().endswith(".names") or name.lower() == "classes.txt":
                return YoloReader(_names_in(open_text(path, candidate.options.text_encoding)), files=(path,))
            if name.lower().endswith(EXTENSIONS) and (description := find_description(path, candidate)):
                return description.reader
    return None


def find_description(path: str, candidate: Candidate) -> Description | None:
    """For a file that the user did not name, and that may be anything."""
    if re.search(
        rb"(^|[\r\n\xbf])\s*(names|nc)\s*[:=]", storage.read_start(path, _LONGEST_DESCRIPTION).replace(b"\0", b"")
    ):
        return read_description(open_text(path, candidate.options.text_encoding))
    return None


def open_split(
    candidate: Candidate, path: str, split: str, reader: YoloReader, notes: Sequence[Note] = ()
) -> PerImageSource:
    """`path` is a folder of images, or a text file that lists them."""
    options = candidate.options
    roots = stated_roots(options, candidate.stated_split or split or "train")
    pairings: list[Pairing]
    if storage.stat(path) and not storage.is_folder(path):
        listing = _list_pairing(
            open_text(path, options.text_encoding), roots or [path.rpartition("/")[0], candidate.folder]
        )
        root, pairings = listing.root, [listing]
        places = label_folders(storage.join(root, listing.images()[0]).rpartition("/")[0])
    else:
        root, places = path, label_folders(path)
        pairings = [FolderPairing(tuple(roots or [path]), place, candidate.output) for place in places]
    with_labels = (
        each for each in pairings if any(pair.label_path and not pair.problem for pair in each.pairs(".txt"))
    )
    pairing = next(with_labels, None)
    lacks_labels = pairing is None and not options.may_be_unlabelled(split)
    if lacks_labels and storage.is_folder(beside := storage.join(path.rpartition("/")[0], "labelTxt")):
        text = "{images} has no YOLO labels, and {labels} is where DOTA's lie."
        problem = Message.error("labels-like-dota", text, images=storage.near(path), labels=storage.near(beside))
        raise UnclearInput(problem, [Suggestion("To read those", options={"layout": "dota"})])
    if lacks_labels:
        raise ShardwrightError(
            f"no image of {printable(storage.near(path))} has a label file. For an image X.jpg, X.txt was looked for "
            f"in {printable(' and in '.join(map(storage.near, places)))}. Move the labels there."
        )
    info = rows.detection_info(storage.near(path), root, split, reader.classes, options, notes)
    labels_in = pairing.label_root if isinstance(pairing, FolderPairing) else places[0]
    info = replace(info, layout="YOLO", labels_in=labels_in if pairing else "", opened=(*reader.files, path))
    info = replace(info, skeleton=reader.skeleton if options.keypoints else None)
    reader = replace(reader, has_keypoints=options.layout == "yolo-pose")
    return PerImageSource(info, pairing or pairings[0], reader, options.text_encoding, options.wanted)


def check_long_lines(sources: Sequence[PerImageSource], candidate: Candidate) -> None:
    """Nothing in a line tells a polygon from a box that is followed by keypoints."""
    options = candidate.options
    if options.layout in ("yolo-pose", "yolo-seg") or options.instance_masks or options.oriented_boxes:
        return
    unsaid = (each for each in sources if isinstance(each.reader, YoloReader) and not each.reader.keypoint_values)
    paths = (pair.label_path for each in unsaid for pair in each.pairing.pairs(".txt") if pair.label_path)
    texts = (storage.read(path, 0, _BYTES_SAMPLED).decode(errors="replace") for path in islice(paths, _FILES_SAMPLED))
    lines = [[rows.as_number(word) or 0 for word in line.split()[1:]] for text in texts for line in text.splitlines()]
    if may_be_poses(lines):
        text = (
            "the lines in the labels of {input} may be polygons, or boxes followed by keypoints, and no kpt_shape says."
        )
        raise UnclearInput(
            Message.error("yolo-lines-unclear", text, input=candidate.name),
            [
                Suggestion("If they are boxes with keypoints", options={"layout": "yolo-pose"}),
                Suggestion("If they are polygons", options={"layout": "yolo-seg"}),
            ],
        )


def _list_pairing(file: TextFile, bases: Sequence[str]) -> ListPairing:
    first_images = ListPairing(file, "", "").images()[:20]
    for first in first_images:
        for prefix in ["", *(first[: slash.end()] for slash in re.finditer("/", first))]:
            for base in bases:
                if first.removeprefix(prefix)[:2] != "./" and storage.stat(
                    storage.join(base, first.removeprefix(prefix))
                ):
                    return ListPairing(file, base, prefix)
    raise file.error(
        Message.error(
            "listed-images-not-found",
            "none of the first images that it lists is there.",
            "Name their folder with {--image-root}.",
        )
    )


def _open(candidates: Sequence[Candidate]) -> Iterator[Source]:
    (candidate,) = candidates
    description = read_description(candidate.text)
    if description is None or not description.paths_by_split:
        raise candidate.text.error("it does not describe a YOLO dataset, which has `train` and `names`. Add them.")
    stated_root = _resolve(description.root, [candidate.folder]) if description.root.strip("./") else None
    bases = [*filter(None, [stated_root]), candidate.folder]
    split_by_path: dict[str, str] = {}
    written_by_path: dict[str, str] = {}
    notes, absent = list(candidate.text.notes), {}
    for split, paths in sorted(
        description.paths_by_split.items(), key=lambda item: (item[0] != "train", item[0] == "test")
    ):
        for written in paths:
            path = _resolve(written, bases) or _without_images(candidate, written, bases)
            if path is None:
                absent[split] = written
            elif path not in split_by_path:
                split_by_path[path], written_by_path[path] = split, written
            elif split_by_path[path] != split:
                notes.append(Note(_REPEATED_SPLIT, split))
            elif written != written_by_path[path]:
                raise candidate.text.error(
                    f"both {quoted(written_by_path[path])} and {quoted(written)} lead to "
                    f"{printable(storage.near(path))}. Mend the path that is meant for another folder."
                )
    for key, paths in description.other_paths.items():
        if any(re.fullmatch(r"[\w./-]*\w", path) and _resolve(path, bases) for path in paths):
            notes.append(Note(_UNKNOWN_SPLIT, key))
    if absent:
        _check_absent_splits(candidate, absent, split_by_path)
        notes += (Note(_ABSENT_SPLIT, split) for split in absent)
    sources = [
        open_split(candidate, path, split, description.reader, () if number else notes)
        for number, (path, split) in enumerate(split_by_path.items())
    ]
    check_long_lines(sources, candidate)
    yield from sources


def _without_images(candidate: Candidate, written: str, bases: Sequence[str]) -> str | None:
    """For a split whose images are under --image-root, so that only its labels are in the dataset.

    If `x/labels/train` exists, this returns `x/images/train`. That folder is absent, but it stands for the split.
    """
    labels = _resolve(label_folders(f"/{written}")[0].lstrip("/"), bases) if candidate.options.image_root else None
    if labels is None:
        return None
    before, found, after = f"{labels}/".rpartition("/labels/")
    return f"{before}/images/{after}".rstrip("/") if found else labels


def _check_absent_splits(candidate: Candidate, absent: dict[str, str], split_by_path: dict[str, str]) -> None:
    """An export may name a split that it lacks. But if other images lie around, a folder was probably misnamed."""
    unclaimed = [
        inside
        for inside, listing in all_folders(candidate.folder, candidate.output, DEPTH_SEARCHED + 1)
        if inside and listing and any(map(names.is_visible_image, listing.files))
        if not storage.join(candidate.folder, inside).startswith(tuple(split_by_path))
    ]
    are_lists = any(not storage.is_folder(path) for path in split_by_path)
    if split_by_path and "train" not in absent and (are_lists or not unclaimed):
        return
    split, written = next(iter(absent.items()))
    problem = f"{printable(candidate.name)} puts {split} in {quoted(written)}, which is not there."
    suggestions = []
    if unclaimed:
        problem += f" There are images in {some_of(unclaimed)}, which no split names."
        folders = {**split_by_path, storage.join(candidate.folder, unclaimed[0]).rstrip("/"): split}
        if len(absent) == len(unclaimed) == 1 and all(path.endswith("/images") for path in folders):
            inputs = tuple(f"{own}={storage.near(path.removesuffix('/images'))}" for path, own in folders.items())
            suggestions.append(Suggestion(f"If those are {split}", candidate.named_as, inputs))
    raise UnclearInput(f"{problem} Mend the path, or rename the folder.", suggestions)


FORMAT = InputFormat(
    "YOLO", lambda candidate: candidate.has_extension(*EXTENSIONS), _open, layouts=("yolo", "yolo-pose", "yolo-seg")
)
