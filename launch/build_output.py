"""What `shardwright build` shows: the columns, live progress, and a summary."""

import json
import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from ..pipeline.running import BuildResult
from ..pipeline.watching import Watcher
from ..records import manifest, storage
from ..records.text import count_of, human_size, printable, some_of
from .terminal import say, show_splits, table

if TYPE_CHECKING:
    from ..pipeline.preview import Preview
    from ..transforms.job import Job

_BAR_SECONDS = 0.1
_LINE_SECONDS = 5.0


class BuildDisplay(Watcher):
    def __init__(self, output: str) -> None:
        super().__init__()
        self._output, self._started = output, time.monotonic()
        self._shown = self._encoding_started = self._started
        self._bar: Any = None
        self._names: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def planned(self, job: "Job") -> None:
        self._names = [column.name for column in job.columns]
        say("Columns (--column NAME=KIND changes one):")
        split_column = [[job.inputs.split_column, "split"]] * bool(job.inputs.split_column)
        table(["", ""], [[column.name, column.describe()] for column in job.columns] + split_column)
        for note in job.inputs.notes:
            say(f"note: {note}")

    def said(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(printable(line), markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            say(line)

    def counted(self, counts: dict[str, int]) -> None:
        super().counted(counts)
        now, totals = time.monotonic(), self.totals
        if "rows_to_encode" in counts:
            self._encoding_started = now
        last_row = "rows" in counts and counts["rows"] and totals["rows"] == totals["rows_to_encode"]
        if now - self._shown < (_BAR_SECONDS if sys.stderr.isatty() else _LINE_SECONDS) and not last_row:
            return
        self._shown = now
        if totals["shards_to_write"]:
            self._show(
                "Writing",
                totals["shards"],
                totals["shards_to_write"],
                f"{totals['shards']:,}/{totals['shards_to_write']:,} shards verified",
            )
        elif totals["rows_to_encode"]:
            done, total = totals["rows"], totals["rows_to_encode"]
            rate = (done - totals["reused"]) / max(now - self._encoding_started, 1e-3)
            left = (
                timedelta(seconds=round(max(total - done, 0) / rate)) if rate else "0:00:00" if done == total else "?"
            )
            self._show(
                "Encoding",
                done,
                total,
                f"{done:,}/{total:,} rows, {rate:,.0f} rows/s, {left} left, {totals['rejects']:,} rejected",
            )
        elif totals["rows_found"]:
            self._show("Reading", 0, None, count_of(totals["rows_found"], "row"))

    def _show(self, stage: str, done: int, total: int | None, detail: str) -> None:
        if not sys.stderr.isatty():
            print(f"{stage}: {detail}", file=sys.stderr, flush=True)
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            columns = ("{task.description}", BarColumn(20), "{task.fields[detail]}")
            self._bar = Progress(
                *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._bar.add_task(stage, total=None, detail=detail)
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0], description=stage, completed=done, total=total, detail=detail, refresh=True
        )

    def previewed(self, preview: "Preview") -> None:
        say("First rows:")
        table(self._names, preview.first_rows)
        say(
            f"{count_of(preview.rows.total(), 'row')}: "
            + ", ".join(f"{name or 'no split'} {count:,}" for name, count in sorted(preview.rows.items()))
        )
        if preview.bad:
            say(f"At least {preview.bad:,} of them {'is' if preview.bad == 1 else 'are'} bad:")
            table(["", "", ""], preview.first_bad)
        for topic, (count, examples) in preview.notes.items():
            say(f"note: {topic}: {count:,} ({some_of(examples, 3)})")
        say(
            f"Estimated size: about {human_size(preview.estimated_bytes)}, from "
            f"{count_of(preview.encoded, 'encoded row')}, and "
            f"{human_size(preview.estimated_bytes + preview.spilled_bytes)} more in scratch while it builds."
        )
        say("This was a dry run: nothing was written.")

    def summarise(self, result: BuildResult) -> None:
        dataset = manifest.load(result.output)
        assert dataset is not None
        seconds, rows = time.monotonic() - self._started, dataset.rows
        size = human_size(sum(shard.file_bytes for shard in dataset.shards))
        if result.up_to_date:
            say(f"{self._output} is up to date: {count_of(rows.written, 'record')}, {size}.")
        else:
            speed = f"in {seconds:.1f} s ({rows.read / seconds:,.0f} rows/s)"
            say(f"Wrote and verified {count_of(rows.written, 'record')}, {size}, {speed}.")
        show_splits(
            {
                name: [(shard.records, shard.file_bytes) for shard in split.shards]
                for name, split in dataset.splits.items()
            }
        )
        for column in dataset.schema:
            if column.classes:
                say(f"{column.name}: {count_of(len(column.classes), 'class', 'classes')} ({some_of(column.classes)})")
        if result.reused:
            say(f"Reused {result.reused:,} of {count_of(rows.read, 'row')} from an earlier run.")
        if rows.rejected:
            absent = f" ({rows.missing:,} with a missing file)" * bool(rows.missing)
            say(
                f"Rejected {rows.rejected:,} of {count_of(rows.read, 'row')}{absent}: see "
                f"{storage.join(self._output, manifest.REJECTED)}"
            )
        for note in dataset.notes:
            say(f"note: {note}")
        split = "train" if "train" in dataset.splits else next(iter(dataset.splits))
        say("Read it in Python:")
        path = json.dumps(self._output, ensure_ascii=False)
        say(f'  from shardwright.reader import open_dataset; ds = open_dataset({path}, split="{split}")')
