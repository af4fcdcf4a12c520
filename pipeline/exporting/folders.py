"""`--to folders`: class folders where they can hold all, and otherwise Hugging Face's images with a metadata file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

from ...common import storage
from ...common.messages import Message
from ...common.text import some_of
from ...records import export, splits
from ...records.export import Layout
from ...records.rejected import inert
from ...transforms.core import names
from .inspection import NOT_FOR_CSV, UNLABELLED
from .items import Item, Run
from .writer import Writer, as_json

_FOLDER_NAME = re.compile(r"[^\W_]([\w ,.()'&+-]{0,58}[\w)+])?")
# Hugging Face takes any folder with such a word for a split, so test/train/ would be trained on.
_NAMES_A_SPLIT = re.compile(r"(^|[-._ \d])(train(ing)?|valid(ation)?|dev|val|test(ing)?|eval(uation)?)($|[-._ \d])")


class FoldersWriter(Writer):
    @cached_property
    def layout(self) -> Layout:
        first, *others = self.columns
        if first.is_picture and len(others) == 1 and others[0].has_one_class and not self.counts[UNLABELLED]:
            classes = others[0].classes
            are_safe = all(_FOLDER_NAME.fullmatch(name) and not names.is_clutter(name, True) for name in classes)
            if (
                are_safe
                and not any(map(_NAMES_A_SPLIT.search, classes))
                and len(set(map(str.casefold, classes))) == len(classes)
            ):
                return "class folders"
        has_odd_header = any(inert(column.name) != column.name for column in self.columns)
        needs_json = self.counts[NOT_FOR_CSV] or self.dataset.boxes_column or has_odd_header
        return "metadata.jsonl" if needs_json else "metadata.csv"

    def top_level(self) -> list[str]:
        return [*self.dataset.splits, export.CLASS_LIST]

    def warnings(self) -> Iterator[Message]:
        if self.layout == "metadata.jsonl":
            yield Message.note(
                "export-needs-jsonl",
                "the labels go into metadata.jsonl, because some are lists, or text that a CSV reader would change",
                "read that file in place of metadata.csv",
            )
        if odd := [name for name in self.dataset.splits if splits.meaning(name) not in ("train", "validation", "test")]:
            text = "Hugging Face's imagefolder knows only train, validation and test, and would drop or merge {splits}"
            yield Message.warning(
                "export-split-names", text, "for that library, export to parquet", splits=some_of(odd)
            )
        unlabelled = [
            name for name, split in self.dataset.splits.items() if not all(map(any, split.class_counts.values()))
        ]
        if unlabelled:
            text = "Hugging Face's imagefolder refuses a dataset in which a split has no labels, as in {splits}"
            remedy = "for that library, export to parquet"
            yield Message.warning("export-split-unlabelled", text, remedy, splits=some_of(unlabelled))
        if self.layout == "class folders":
            label = self.columns[1]
            counts = (split.class_counts[label.name] for split in self.dataset.splits.values())
            if list(label.classes) != sorted(label.classes) or not all(chain.from_iterable(counts)):
                yield Message.warning(
                    "export-folder-order",
                    "tools that number the class folders will give other ids than the dataset has",
                    "take the classes from {listing}",
                    listing=export.CLASS_LIST,
                )

    def write_run(self, run: Run, items: Iterable[Item]) -> None:
        rows: list[dict[str, Any]] = []
        self.write_files(file for item in items for file in self._files_of(run.split, item, rows))
        if self.layout == "metadata.csv":
            text = io.StringIO()
            # A spreadsheet that splits at semicolons would start a cell inside text that has no quotes.
            table = csv.DictWriter(text, rows[0], quoting=csv.QUOTE_NONNUMERIC)
            if not run.number:
                table.writeheader()
            table.writerows(rows)
            self.save_piece(run, self.layout, text.getvalue().encode())
        elif self.layout == "metadata.jsonl":
            self.save_piece(run, self.layout, b"".join(as_json(self.json_values(row)) + b"\n" for row in rows))

    def _files_of(self, split: str, item: Item, rows: list[dict[str, Any]]) -> Iterator[tuple[str, bytes]]:
        """Also adds the record's line of the metadata file to `rows`."""
        values = self.values_of(item)
        paths: dict[str, str] = {}
        for column in filter(export.has_files, self.columns):
            file = item.file(column)
            folder = values[self.columns[1].name] if self.layout == "class folders" else self._folders[column.name]
            path = f"{folder}/{item.stem}.{file.extension}"
            paths[export.path_field(column, is_first=not paths)] = path
            yield f"{split}/{path}", file.content
        rows.append(paths | values)

    @cached_property
    def _folders(self) -> dict[str, str]:
        short = enumerate(export.short_names(self.columns).items())
        return {column: f"column-{place}" if _NAMES_A_SPLIT.search(name) else name for place, (column, name) in short}

    def finish(self, runs: Sequence[Run]) -> None:
        super().finish(runs)
        if self.layout != "class folders":
            for split in self.dataset.splits:
                storage.write(f"{self.root}/{split}/{self.layout}", partial(self.pieces, runs, split, self.layout))
