"""All that the stages need to know about one build."""

from dataclasses import dataclass

from ...records.columns import Column
from .encoder import Encoder
from .inputs import Input
from .options import Options
from .source import Join
from .work_folder import WorkFolder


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
    is_small: bool  # The input is so short that a few workers are enough.
    sampled_files: tuple[str, ...]  # One file that exists, for each input and each column of paths.

    @property
    def columns(self) -> list[Column]:
        return [encoder.column for encoder in self.encoders]

    @property
    def work(self) -> WorkFolder:
        return WorkFolder(self.output)

    def takes_splits_from_column(self, source: Input) -> bool:
        return not source.stated_split and self.split_column in source.fields
