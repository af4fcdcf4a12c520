"""What `shardwright build` shows: the columns, live progress, and a summary."""

import json
import sys
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from ..common import storage
from ..common.text import count_of, human_size, printable, some_of
from ..pipeline.events import Progress, Watcher
from ..pipeline.result import BuildResult
from ..records import manifest
from ..records.columns.base import Column
from .terminal import say, show_boxes, show_splits, table

if TYPE_CHECKING:
    from ..pipeline.preview import Preview
    from ..records.versions import StoredVersion
    from ..transforms.core.job import Job

_SECONDS_BETWEEN_PLAIN_LINES = 5.0


def _without_classes(column: Column) -> Column:
    """Options such as --class-map may still change the classes that the input declares."""
    return replace(column, classes=())


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class BuildDisplay(Watcher):
    def __init__(self, output: str) -> None:
        super().__init__()
        self._output, self._started = output, time.monotonic()
        if not sys.stderr.isatty():
            self.seconds_between_updates = _SECONDS_BETWEEN_PLAIN_LINES
        self._bar: Any = None
        self._dataset: manifest.Manifest | None = None
        self._names: list[str] = []
        self.outcome: dict[str, Any] = {}  # What --json has besides the result.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def planned(self, job: "Job") -> None:
        if job.copies_records:
            say(f"Copying the records of {count_of(len(job.inputs), 'file')} into {some_of(job.overview.splits, 10)}.")
            return
        self._names = [column.name for column in job.columns]
        for line in job.overview.recognised:
            say(line)
        say("Columns (--column NAME=KIND changes one):")
        lines = [[column.name, _without_classes(column).describe()] for column in job.columns]
        if job.split_column:
            lines.append([job.split_column, "split"])
        table(["", ""], lines)
        if not job.options.dry_run:
            return  # The summary has the splits and the classes.
        say(f"Splits in the first rows: {some_of(job.overview.splits, 10)}")
        for name, classes in job.overview.classes.items():
            say(f"First classes of {name}: {some_of(classes)}")

    def finished_with(self, version: "StoredVersion") -> None:
        self._dataset = version.manifest

    def show_note(self, note: manifest.StoredNote) -> None:
        if note.code == "read-as-boxes":
            return  # It is for Python callers, who do not see the line about what was recognised.
        for line in note.line.split("\n"):  # A command that can be pasted has a line of its own.
            self._show(line)

    def said(self, line: str) -> None:
        self._show(line if sys.stdout.isatty() else f"{_now()} {line}")

    def _show(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(printable(line), markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            say(line)

    def progressed(self, progress: Progress) -> None:
        stage, done, total, detail = progress
        if not sys.stderr.isatty():
            print(f"{_now()} {stage}: {detail}", file=sys.stderr, flush=True)
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn
            from rich.progress import Progress as ProgressBar

            columns = ("{task.description}", BarColumn(20), "{task.fields[detail]}")
            self._bar = ProgressBar(
                *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._bar.add_task(stage, total=None, detail=detail)
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0], description=stage, completed=done, total=total, detail=detail, refresh=True
        )

    def previewed(self, preview: "Preview") -> None:
        rows = {"rows": dict(preview.rows), "bad": preview.bad, "dropped": preview.dropped}
        self.outcome["dry_run"] = rows | {"estimated_bytes": preview.estimated_bytes}
        for folder, shape in preview.shapes.items():
            say(f"The files of {printable(folder)}:")
            for line in shape.splitlines():
                say(line)
        say("First rows:")
        table(self._names, preview.first_rows)
        say(
            f"{count_of(preview.rows.total(), 'row')}: "
            + ", ".join(f"{name or 'no split'} {count:,}" for name, count in sorted(preview.rows.items()))
        )
        if preview.dropped:
            say(f"At least {preview.dropped:,} of them would be dropped, as asked.")
        if preview.bad:
            say(f"At least {preview.bad:,} of them {'is' if preview.bad == 1 else 'are'} bad:")
            table(["", "", ""], ([reject.where, reject.file, reject.reason] for reject in preview.first_bad))
        if preview.changes:
            say(f"Changes that --update would make: {preview.changes}.")
        for note in preview.notes:
            self.noted(note)
        say(
            f"Estimated size: about {human_size(preview.estimated_bytes)}, from "
            f"{count_of(preview.encoded, 'encoded row')}, and "
            f"{human_size(preview.estimated_bytes + preview.spilled_bytes)} more in the work folder while it builds."
        )
        say("This was a dry run: nothing was written.")

    def summarise(self, result: BuildResult) -> None:
        dataset = self._dataset
        assert dataset is not None
        notes = dataset.messages
        for note in notes:
            if note.severity == "warning":
                self.noted(note)
        self._show_written(dataset, result)
        self._show_left_out(dataset)
        for note in notes:
            self.noted(note)  # The warnings are not shown again.
        own_folder = self._output.rstrip("/") + result.folder.removeprefix(result.output)
        say(f"Version {result.version} has the id {result.id}, and lies in {own_folder}")
        if not dataset.schema[0].is_whole_record:
            split = "train" if "train" in dataset.splits else next(iter(dataset.splits))
            path = json.dumps(self._output, ensure_ascii=False)
            say(f'To read it: from shardwright.reader import open_dataset; ds = open_dataset({path}, split="{split}")')

    def _show_written(self, dataset: manifest.Manifest, result: BuildResult) -> None:
        seconds, rows = time.monotonic() - self._started, dataset.rows
        size = human_size(sum(shard.file_bytes for shard in dataset.shards))
        if result.up_to_date:
            say(f"{self._output} is up to date: {count_of(rows.written, 'record')}, {size}.")
        else:
            speed = f"in {seconds:.1f} s ({rows.read / seconds:,.0f} rows/s)"
            say(f"Wrote and verified {count_of(rows.written, 'record')}, {size}, {speed}.")
        if rows.extra:
            made = count_of(rows.read - rows.kept, "tile" if dataset.is_tiled else "row")
            say(f"{count_of(rows.read - rows.kept - rows.extra, 'row')} of the input gave {made}.")
        show_splits(
            {
                name: [(shard.records, shard.file_bytes) for shard in split.shards]
                for name, split in dataset.splits.items()
            }
        )
        for column in dataset.schema:
            if classes := column.classes or column.id_names:
                say(f"{column.name}: {count_of(len(classes), 'class', 'classes')} ({some_of(classes)})")
        if dataset.boxes:
            show_boxes(dataset.boxes, storage.join(self._output, manifest.DROPPED_BOXES))
        if dataset.update and not result.up_to_date:
            say(f"Changes: {dataset.update}.")
        if dataset.groups and dataset.groups.groups:
            say(f"Kept together: {dataset.groups}.")
        if dataset.duplicates and dataset.duplicates.groups:
            say(f"Duplicates: {dataset.duplicates}: see {storage.join(self._output, manifest.DUPLICATES)}")
        if result.reused:
            say(f"Reused {result.reused:,} of {count_of(rows.read, 'row')} from an earlier run.")

    def _show_left_out(self, dataset: manifest.Manifest) -> None:
        rows, listing = dataset.rows, storage.join(self._output, manifest.REJECTED)
        copies = dataset.duplicates.dropped if dataset.duplicates else 0
        if copies:
            say(f"Dropped {copies:,} of {count_of(rows.read, 'row')} as duplicates or leaks: see {listing}")
        if rows.dropped > copies:
            by_class = {"class_map", "keep_classes", "corrections"} & dataset.recipe.options.keys()
            who = "Dropped, as asked," if by_class or dataset.is_tiled else "Your function dropped"
            if any(note.code == "unannotated-left-out" for note in dataset.messages):
                who = "Left out"
            say(f"{who} {rows.dropped - copies:,} of {count_of(rows.read, 'row')}: see {listing}")
        if dataset.dropped_labels:
            listed = storage.join(self._output, manifest.DROPPED_LABELS)
            say(f"Dropped {count_of(dataset.dropped_labels, 'label')} from rows that are kept: see {listed}")
        if bad := rows.rejected - rows.dropped:
            absent = f" ({rows.missing:,} with a missing file)" if rows.missing else ""
            say(f"Rejected {bad:,} of {count_of(rows.read, 'row')}{absent}: see {listing}")
