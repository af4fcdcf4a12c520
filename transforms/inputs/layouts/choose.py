"""The one function that chooses among the readings of a folder."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from ....common import storage
from ....common.errors import ShardwrightError, Suggestion, UnclearInput, UsageError
from ....common.messages import Message
from ....common.text import some_of
from ...core import names
from ...core.path_columns import PathColumns
from ...images import dicom
from .. import unread_formats
from . import boxes, class_folders, data_files, plainness, tables
from .image_sets import AS_CLASSES
from .inventory import Inventory
from .reading import Evidence, Layout, Reading

LAYOUTS: Mapping[str, Layout] = {
    "classes": class_folders.class_readings,
    "images": class_folders.image_readings,
    "kinds": plainness.kind_readings,
    "metadata": tables.readings,
    "data": data_files.readings,
    "coco": boxes.coco_readings,
    "voc": boxes.voc_readings,
    "yolo": boxes.yolo_readings,
    "roboflow-csv": boxes.roboflow_readings,
    "labelme": boxes.labelme_readings,
    "dota": boxes.dota_readings,
}
_FOLDERS_GLANCED_AT = 5


def propose(inventory: Inventory) -> list[Reading]:
    """The readings that the options leave open, strongest first. The order of the layouts makes no difference."""
    options = inventory.root.options
    asked = dict.fromkeys(LAYOUTS, False)  # By name, whether the user insists on it.
    if options.layout:
        asked = {"yolo" if options.layout.startswith("yolo") else options.layout: True}
    elif options.run_lengths and not options.join and (found := list(tables.readings(inventory, True))):
        return found
    elif options.from_path or (options.select and options.rename.get("label", "label") not in options.select):
        # Class folders stay the classes, unless the pattern names a class or a folder.
        names_a_folder = "{" in options.from_path.rpartition("/")[0]
        names_a_class = any(map(_is_class_name, PathColumns(options.from_path).names))
        has_classes = options.from_path and not names_a_folder and not names_a_class
        if not has_classes or any(each.doubt for each in class_folders.class_readings(inventory, False)):
            del asked["classes"]
        asked["images"] = True
    readings = [reading for name, insists in asked.items() for reading in LAYOUTS[name](inventory, insists)]
    return sorted(readings, key=lambda each: (-each.evidence, each.layout, each.claims, each.files))


def choose(inventory: Inventory, readings: Sequence[Reading]) -> list[Reading]:
    """Stronger evidence beats weaker, and readings with separate claims are combined. Equals stop the build."""
    chosen: list[Reading] = []
    tied: list[Reading] = []
    for reading in readings:
        rivals = [each for each in chosen if each.overlaps(reading)]
        if not rivals:
            chosen.append(reading)
        elif all(each.evidence == reading.evidence for each in rivals):
            tied += (each for each in [*rivals, reading] if each not in tied)
    if not chosen:
        raise _nothing_to_read(inventory)
    for reading in tied:
        if reading.layout == "kinds" and reading.doubt:
            raise reading.doubt  # It is no layout that a user could ask for, and its stop offers the others.
    if tied:
        ways = some_of(_names_of(tied))
        text = "{input} can be read in several ways that may be for the same images: {ways}. Say which."
        problem = Message.error("layout-unclear", text, input=inventory.root.name, ways=ways)
        raise UnclearInput(problem, list(_ways_to_ask(inventory, tied)))
    for reading in chosen:
        if isinstance(reading.doubt, UnclearInput):
            others = [each for each in readings if each is not reading and each.evidence > Evidence.PRESENT]
            raise UnclearInput(reading.doubt.message, [*reading.doubt.suggestions, *_ways_to_ask(inventory, others)])
        if reading.doubt:
            raise reading.doubt
    return chosen


def check_losers(inventory: Inventory, readings: Sequence[Reading], chosen: Sequence[Reading]) -> None:
    """Annotations among class folders are labels too, unless they are a few strays."""
    beside = [each for each in readings if each.evidence == Evidence.BESIDE and each not in chosen]
    files = sum(len(paths) for _, paths in inventory.others((".xml", ".json", ".txt"))) if beside else 0
    if files * 5 > inventory.images_under[""] and chosen[0].layout == "classes":
        text = "{input} has annotations among its class folders, and either may hold the labels."
        ways = dict.fromkeys(each.layout for each in beside)
        suggestions = [Suggestion(f"To read it as {layout}", options={"layout": layout}) for layout in ways]
        problem = Message.error("annotations-among-classes", text, input=inventory.root.name)
        raise UnclearInput(problem, [*suggestions, AS_CLASSES._replace(purpose="To read only the class folders")])


def _is_class_name(column: str) -> bool:
    return names.like(names.CLASS, column) or names.like(names.MULTILABEL, column)


def _names_of(readings: Sequence[Reading]) -> list[str]:
    return [
        f"{each.layout} ({some_of(map(names.base_name, each.files), 2)})" if each.files else each.layout
        for each in readings
    ]


def _ways_to_ask(inventory: Inventory, readings: Sequence[Reading]) -> Iterator[Suggestion]:
    for reading in readings:
        if isinstance(reading.doubt, UnclearInput):
            yield from reading.doubt.suggestions
        elif reading.doubt:
            continue
        elif reading.files and sum(each.layout == reading.layout for each in readings) > 1:
            files = tuple(map(inventory.name_of, reading.files))
            yield Suggestion(f"To read {some_of(reading.files, 3)}", inventory.root.named_as, files)
        else:
            yield Suggestion(f"To read it as {reading.layout}", options={"layout": reading.layout})


def _nothing_to_read(inventory: Inventory) -> ShardwrightError:
    root = inventory.root
    if root.options.layout:
        text = "{input} holds nothing that {--layout:{layout}} reads"
        return UsageError.of(
            "layout-not-found",
            text,
            "Check the path, or leave that option out.",
            input=root.name,
            layout=root.options.layout,
        )
    if archives := [path for _, paths in inventory.others((".zip", ".tar", ".tgz", ".tar.gz")) for path in paths]:
        remedy = "Name each of them as an input, after unpacking any archive that holds them."
        return ShardwrightError.of(
            "only-archives",
            "{input} holds only archives ({archives})",
            remedy,
            input=root.name,
            archives=some_of(archives, 3),
        )
    if any(inventory.others((".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"))):
        remedy = "Save the slices that you need as files of their own."
        return ShardwrightError.of("only-volumes", "{input} holds volumes, which are not read", remedy, input=root.name)
    for _, paths in islice(inventory.others(), _FOLDERS_GLANCED_AT):
        for path in (paths[-1], paths[0]):
            info = storage.stat(inventory.path_of(path))
            start = storage.read_start(inventory.path_of(path), dicom.SIGNATURE_END) if info and info.regular else b""
            if dicom.is_dicom(start):
                text = "{input} holds DICOM files whose names do not end in .dcm, such as {name}"
                remedy = "Rename them, or list them in a CSV under the header `image` and add {--column:image=image}."
                return ShardwrightError.of("unnamed-dicom", text, remedy, input=root.name, name=path)
            if reason := unread_formats.explain(start):
                return ShardwrightError(reason.after(inventory.name_of(path)))
    return ShardwrightError.of(
        "no-images",
        "{input} holds no images, and no Parquet, array, TFRecord or WebDataset files",
        "Check the path; to read a table such as a CSV, name the file itself.",
        input=root.name,
    )
