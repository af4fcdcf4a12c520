"""`--to webdataset`: tar files, in which the members of a record lie together and share a key."""

import io
import tarfile
from collections.abc import Iterable, Iterator
from functools import cached_property

from ...common import storage
from ...common.messages import Message
from ...records import export
from ...records.export import Layout
from .inspection import format_count
from .items import Item, Run
from .writer import Writer, as_json


class WebDatasetWriter(Writer):
    allows_dots = False  # A key ends at the first dot.

    @property
    def layout(self) -> Layout:
        return "webdataset"

    def top_level(self) -> list[str]:
        return [*self.dataset.splits, export.CLASS_LIST]

    def warnings(self) -> Iterator[Message]:
        for name, extension in self._shared_extensions.items():
            yield Message.note(
                "export-one-extension",
                "{name!r} has both JPEGs and PNGs, and loaders need one name for all, so each is called .{extension}",
                "if your decoder goes by the name, build the dataset with {--encoding}",
                name=name,
                extension=extension,
            )

    @cached_property
    def _shared_extensions(self) -> dict[str, str]:
        counts = {each.name: [self.counts[format_count(each, jpeg)] for jpeg in (True, False)] for each in self.columns}
        return {name: "jpg" if jpegs >= pngs else "png" for name, (jpegs, pngs) in counts.items() if jpegs and pngs}

    def write_run(self, run: Run, items: Iterable[Item]) -> None:
        path = f"{self.root}/{run.split}/{run.split}-{run.number:05d}-of-{run.split_runs:05d}.tar"
        short_names = export.short_names(self.columns)
        with storage.create(path) as file, tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for item in items:
                for extension, content in self._members(item, short_names):
                    member = tarfile.TarInfo(f"{item.stem}.{extension}")
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))

    def _members(self, item: Item, short_names: dict[str, str]) -> Iterator[tuple[str, bytes]]:
        for place, column in enumerate(filter(export.has_files, self.columns)):
            extension, content = item.file(column)
            extension = self._shared_extensions.get(column.name, extension)
            yield f"{short_names[column.name]}.{extension}" if place else extension, content
        if label := next((column for column in self.columns if column.has_one_class), None):
            yield "cls", b"%d" % item.stored[label.name]["value"]
        values = self.values_of(item)
        if caption := export.caption_column(self.columns):
            yield "txt", values.pop(caption).encode()
        yield "json", as_json(self.json_values(values))
