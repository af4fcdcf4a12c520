"""What `build` and `export` return."""

from dataclasses import dataclass, field

from . import notebook


@dataclass(frozen=True)
class BuildResult:
    output: str
    splits: dict[str, int] = field(default_factory=dict)  # The records in each. It is empty unless `finished`.
    rejected: int = 0
    reused: int = 0  # Rows that an earlier, unfinished run had encoded.
    up_to_date: bool = False
    finished: bool = True  # It is False after a dry run, or when Dataflow was left to run the job.
    job_id: str | None = None
    notes: tuple[str, ...] = ()  # What the build guessed, skipped or noticed.
    dropped: int = 0  # Those of the rejected that `map`, `map_image` or `duplicates="drop"` left out.
    duplicates: dict[str, int] = field(default_factory=dict)  # As in the manifest. It is empty if there are none.
    changes: dict[str, int] = field(default_factory=dict)  # What `update` did or, in a dry run, would do.
    id: str = ""  # A hash of the shards and the schema. These three are set once a build is finished.
    version: int = 0
    folder: str = ""  # The version's own, which is a plain dataset.

    @property
    def records(self) -> int:
        return sum(self.splits.values())

    def _repr_html_(self) -> str:
        return notebook.render("build_result", self)
