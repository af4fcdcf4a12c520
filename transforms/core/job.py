"""All that the stages need to know about one build."""

from dataclasses import dataclass

from ...records.columns import Column
from .encoder import Encoder
from .inputs import Input
from .options import Options
from .source import Join
from .work_folder import WorkFolder
from .work_items import Survey


@dataclass(frozen=True)
class Overview:
    """What the first rows of the inputs showed."""

    splits: tuple[str, ...]
    classes: dict[str, tuple[str, ...]]  # The first few of each label column.
    is_small: bool  # The input is so short that a few workers are enough.
    most_pixels: int  # In one image.
    files: tuple[str, ...]  # One file that exists, for each input and each column of paths.


@dataclass(frozen=True)
class Job:
    """It is pickled into the graph, and its size does not depend on the number of rows."""

    inputs: tuple[Input, ...]
    joins: tuple[Join, ...]
    encoders: tuple[Encoder, ...]  # One for each column. The main image comes first, if there is one.
    split_column: str
    output: str
    options: Options
    notes: tuple[str, ...]  # What planning guessed or noticed.
    overview: Overview
    original: str = ""  # The dataset of ours whose records `reshard` copies, if it is one.

    @property
    def copies_records(self) -> bool:
        """Whether this is `reshard`."""
        return self.encoders[0].column.is_whole_record

    @property
    def columns(self) -> list[Column]:
        return [encoder.column for encoder in self.encoders]

    @property
    def has_boxes(self) -> bool:
        return any(encoder.column.has_objects for encoder in self.encoders)

    @property
    def work(self) -> WorkFolder:
        return WorkFolder(self.output)

    def settled_encoders(self, survey: Survey) -> list[Encoder]:
        """The encoders with what only all rows could tell: their classes, and any wider kind."""
        widened = (each.widened() if each.column.name in survey.widened_columns else each for each in self.encoders)
        return [each.with_classes(survey.classes.get(each.column.name, ())) for each in widened]

    def takes_splits_from_column(self, source: Input) -> bool:
        return not source.stated_split and self.split_column in source.fields
