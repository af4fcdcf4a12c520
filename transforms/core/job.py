"""All that the stages need to know about one build."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...common import storage
from ...common.messages import Message
from ...reader.pinned import PinnedVersion
from ...records import committing, versions
from ...records.columns import Column
from ...records.manifest import Recipe
from ...records.versions import Version
from .class_map import ClassMap
from .corrections import Corrections
from .encoder import Encoder
from .inputs import Input
from .names import COPIED_ENTRY
from .options import Options
from .private_paths import PrivateFolders
from .source import Join
from .work_folder import WorkFolder, new_run_name
from .work_items import Survey


@dataclass(frozen=True)
class Overview:
    """What the first rows of the inputs showed."""

    splits: tuple[str, ...]
    classes: dict[str, tuple[str, ...]]  # The first few of each label column.
    is_small: bool  # The input is so short that a few workers are enough.
    most_pixels: int  # In one image.
    files: tuple[str, ...]  # One file that exists, for each input and each column of paths.
    recognised: tuple[str, ...] = ()  # What each kind of input was taken for, in words.


class OnCluster(NamedTuple):
    """What our launcher adds to a job for a runner whose workers may be other machines."""

    launch: str  # It differs each time, since workers may outlive a job.
    local_paths: tuple[str, ...]  # The inputs on the launcher's disk.


class Scope(NamedTuple):
    """A folder, archive or glob, of whose files each must be read or listed."""

    name: str  # As the user wrote it.
    root: str
    pattern: str = ""  # It is empty for a folder.


class Declared(NamedTuple):
    origin: str  # The name of an input.
    column: str
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    """It is pickled into the graph, and its size does not depend on the number of rows."""

    inputs: tuple[Input, ...]
    joins: tuple[Join, ...]
    encoders: tuple[Encoder, ...]  # One for each column. The main image comes first, if there is one.
    split_column: str
    output: str
    options: Options
    notes: tuple[Message, ...]  # What planning guessed or noticed.
    overview: Overview
    parent: Version | None = None  # The newest version in the output when the job was planned.
    run: str = field(default_factory=new_run_name)  # It keeps this run's files apart from those of any other.
    original: PinnedVersion | None = None  # The dataset of ours whose records `reshard` copies, if it is one.
    cluster: OnCluster | None = None
    corrections: Corrections = field(default_factory=Corrections)
    scopes: tuple[Scope, ...] = ()
    opened: tuple[str, ...] = ()  # The paths of the tables, annotations and other files that planning opened.
    class_maps: Mapping[str, ClassMap] = field(default_factory=dict)  # By column. A mask's is in its encoder.
    person_column: str = ""  # It is named like a patient's, and nobody has said whether --split is to heed it.
    unstored_numbers: tuple[str, ...] = ()  # The columns of numbers that only --map-image sees.
    recipe: Recipe = Recipe()
    private: PrivateFolders = PrivateFolders()  # No list or note of the dataset may show these.
    like: tuple[Column, ...] | None = None  # With `WriteDataset(like=...)`, the columns of the dataset that it names.
    upstream: tuple[Declared, ...] = ()  # What the inputs of the pipeline's `ReadInputs` declare.
    other_work_folder: WorkFolder | None = None  # A dry run has one outside the output.

    @property
    def copies_records(self) -> bool:
        """Whether this is `reshard`."""
        return self.encoders[0].column.is_whole_record

    @property
    def gives_entries(self) -> bool:
        """Whether each record gets an entry for the catalogue. `reshard` can only copy those that exist."""
        return not self.copies_records or COPIED_ENTRY in self.inputs[0].fields

    @property
    def columns(self) -> list[Column]:
        return [encoder.column for encoder in self.encoders]

    @property
    def has_boxes(self) -> bool:
        return any(encoder.column.has_objects for encoder in self.encoders)

    @property
    def needs_matching(self) -> bool:
        """Whether rows must be known by their content before they are encoded."""
        return self.options.update or self.options.duplicates == "drop"

    @property
    def matches_by_look(self) -> bool:
        return self.options.similar and self.options.duplicates == "drop"

    @property
    def wants_looks(self) -> bool:
        """It does not depend on --keep-together, so that a build which stops for that option keeps its work."""
        return bool(self.options.split or self.options.similar) and self.encoders[0].gives_looks

    @property
    def compares_all_records(self) -> bool:
        """Whether records may be linked by more than their content, so that no hash can part them into partitions."""
        has_datasets = any(each.info.stored_columns for each in self.inputs)
        return bool(self.options.similar or self.options.split) or (has_datasets and self.may_amend)

    @property
    def may_amend(self) -> bool:
        """Whether some rows may have to move to another split or leave, once their content is known."""
        if self.options.split:
            return True
        has_one_split = len({each.split for each in self.inputs}) == 1 and not self.split_column
        has_one_split = has_one_split and all(each.stated_split or each.info.has_one_split for each in self.inputs)
        drops_leaks = self.options.duplicates == "drop-leaks" and not self.copies_records
        return drops_leaks and (self.options.append or not has_one_split)

    @property
    def work(self) -> WorkFolder:
        return self.other_work_folder or WorkFolder(self.output, self.version_number - 1, self.run)

    @property
    def version_number(self) -> int:
        """That of the version which this job builds."""
        return self.parent.number + 1 if self.parent else 1

    @property
    def parent_folder(self) -> str:
        return versions.folder_of(self.output, self.parent) if self.parent else self.output

    def new_folder(self, fingerprint: str) -> str:
        """Where the job writes its version, from the top of the output."""
        return committing.new_folder(self.version_number, fingerprint[:8] + self.run)

    def new_path(self, fingerprint: str, name: str) -> str:
        return storage.join(self.output, f"{self.new_folder(fingerprint)}/{name}")

    def settled_encoders(self, survey: Survey) -> list[Encoder]:
        """The encoders with what only all rows could tell: their classes, and any wider kind."""
        widened = (each.widened() if each.column.name in survey.widened_columns else each for each in self.encoders)
        return [each.with_classes(survey.classes.get(each.column.name, ())) for each in widened]

    def takes_splits_from_column(self, source: Input) -> bool:
        return not source.stated_split and self.split_column in source.fields
