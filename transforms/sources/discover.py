"""Telling what each INPUT is, and opening it as one or more sources."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from ...records import patterns, splits, storage
from ...records.errors import ShardwrightError, UsageError
from ...records.text import printable, tidy
from . import arrays, folders, names, tables
from .base import About, Source
from .delimited import DelimitedSource
from .json_rows import JsonSource, json_fields
from .sniff import Unclear, sniff
from .text_files import TextFile

_METADATA_FILES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_ARRAY_EXTENSIONS = (".npy", ".npz")
_WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Opener:
    output: str
    header: tuple[str, ...] = ()
    select: tuple[str, ...] = ()
    encoding: str | None = None

    def open_all(self, inputs: Sequence[tuple[str, Any]]) -> Iterator[tuple[str, Source]]:
        """Each source, with the split that the user gave it, if any."""
        loose: dict[tuple[str, bool], list[str]] = {}  # files that make a source only together
        for split, given in inputs:
            if not isinstance(given, str):
                table = tables.to_arrow(given)
                yield (
                    split,
                    tables.TableSource(
                        tables.describe_table(table.schema, "table", os.getcwd(), "", self.select), table
                    ),
                )
                continue
            for found in self._open(given, split):
                if isinstance(found, str):
                    loose.setdefault((split, names.is_image(found)), []).append(found)
                else:
                    yield split, found
        for (split, are_images), paths in loose.items():
            yield from (
                (split, source) for source in ([_image_files(paths)] if are_images else self._arrays(paths, split))
            )

    def _open(self, given: str, split: str) -> Iterator[Source | str]:
        path = storage.absolute(given)
        info = storage.stat(path)
        if info and info.regular:
            yield self._file(given, path)
        elif storage.is_folder(path):
            yield from self._folder(given, path, split)
        elif info:
            raise ShardwrightError(
                f"{printable(given)} is neither a regular file nor a folder. Save its content as a file."
            )
        elif not patterns.is_pattern(path):
            raise ShardwrightError(f"{printable(given)} does not exist. Check the path.")
        else:
            root, pattern = patterns.split(path)
            found = patterns.matches(root, pattern)
            matched = []
            for name in found:
                if names.is_image(name):
                    yield folders.files_source(given, root, pattern)
                    return
                matched.append(storage.join(root, name))
            if not matched:
                raise ShardwrightError(f"nothing matches {printable(given)}. Check the pattern.")
            yield from (self._file(file, file, found_in=root) for file in matched)

    def _folder(self, given: str, root: str, given_split: str) -> Iterator[Source | str]:
        files = folders.visible(root, self.output)[0]
        own_split = name if (name := names.base_name(root).lower()) in splits.WELL_KNOWN else ""
        if metadata := next((name for name in _METADATA_FILES if name in files), None):
            yield self._metadata(given, root, metadata, own_split)
            return
        has_loose_images = any(map(names.is_image, files))
        del files  # a flat folder's listing can be large
        if not folders.holds(root, "", self.output):
            found = [name for name in folders.walk(root, "", self.output) if isinstance(name, str)]
            data = [name for name in found if name.lower().endswith((".parquet", *_ARRAY_EXTENSIONS))]
            if not data:
                raise ShardwrightError(
                    f"{printable(given)} holds no images, Parquet or array files. Check the path; "
                    "to read a manifest, name the file itself."
                )
            yield from (self._file(storage.join(given, n), storage.join(root, n), found_in=root) for n in data)
            return
        by_split = folders.split_folders(root, self.output)
        if not by_split:
            yield folders.folder_source(given, root, "", own_split, self.output)
            return
        if given_split and len(by_split) > 1:
            raise UsageError(f"{printable(given)} has split folders of its own. Leave out {given_split}=, or name one.")
        if has_loose_images:
            raise ShardwrightError(
                f"{printable(given)} has images beside its split folders. Move them into a split, or name the inputs "
                f"one by one, as in train={printable(storage.join(given, next(iter(by_split))))}."
            )
        for folder, split in by_split.items():
            inner = storage.join(root, folder)
            if metadata := next((name for name in _METADATA_FILES if storage.stat(storage.join(inner, name))), None):
                yield self._metadata(storage.join(given, folder), inner, metadata, split)
            else:
                yield folders.folder_source(given, root, f"{folder}/", split, self.output)
        # What lies beside the splits is still counted as passed over.
        yield folders.folder_source(given, root, "", "", self.output, deep=False)

    def _metadata(self, given: str, folder: str, name: str, split: str) -> Source:
        source: Any = self._file(storage.join(given, name), storage.join(folder, name))
        return replace(source, about=replace(source.about, split=split))  # type: ignore[no-any-return]

    def _file(self, given: str, path: str, found_in: str = "") -> Source | str:
        """Images and arrays come back as their paths."""
        if names.is_image(path) or path.lower().endswith(_ARRAY_EXTENSIONS):
            return path
        if path.lower().endswith(_WORKBOOK_EXTENSIONS):
            raise ShardwrightError(f"{printable(given)} is a workbook, such as Excel's. Save it as CSV (UTF-8).")
        root, _, name = path.rpartition("/")
        split = splits.named_in(name) or ""
        if found_in and not split and names.base_name(root).lower() in splits.WELL_KNOWN:
            split = names.base_name(root).lower()
        if storage.read(path, 0, 4) == b"PAR1":
            with tables.open_parquet(path) as parquet:
                about = tables.describe_table(parquet.schema_arrow, given, root, split, self.select)
            # Hive, Spark and pandas move a column into folder names, as in split=test/.
            pairs = re.findall("/([^/=]+)=([^/]*)(?=/)", path.removeprefix(found_in)) if found_in else []
            partition = {tidy(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
            fields = tuple(dict.fromkeys([*about.fields, *partition]))
            return tables.ParquetSource(
                replace(about, fields=fields, root=found_in if pairs else root), path, partition
            )
        file = TextFile(path, self.encoding)
        start = next((text.lstrip() for text in file.texts() if text.strip()), "")
        is_array = bool(re.match(r"\[\s*([\[{\]]|$)", start))
        if is_array or re.match(r'\{\s*["}]', start) or re.search(r"\.(nd)?jsonl?(\.gz)?$", name.lower()):
            about = About(given, root, json_fields(file, is_array), split)
            return JsonSource(about, path, self.encoding, is_array, allows_new_keys=bool(self.select))
        try:
            layout = sniff(file.lines(), self.header)
        except Unclear as error:
            raise file.error(str(error)) from None
        fields = tuple(name for name in layout.header if name not in ("", "#"))
        return DelimitedSource(
            About(given, root, fields, split, delimiter=layout.delimiter), path, self.encoding, layout
        )

    def _arrays(self, paths: list[str], given_split: str) -> Iterator[Source]:
        by_split: dict[str, list[tuple[str, arrays.ArrayFile]]] = {}
        for array in (array for path in paths for array in arrays.find_arrays(path)):
            name, split = arrays.name_and_split(array)
            if not self.select or name in self.select or ("image" in self.select and array.kind(name) == "image"):
                by_split.setdefault(split, []).append((name, array))
        if not by_split or (given_split and len(by_split) > 1):
            problem = f"has splits of its own; leave out {given_split}=" if by_split else "has no array to read"
            raise UsageError(f"{printable(paths[0])} {problem}.")
        for split, columns in by_split.items():
            files = list(dict.fromkeys(array.path for _, array in columns))
            # Files of the same columns follow one another (part1.npy, part2.npy); others stand side by side.
            shapes = {tuple((re.sub(r"\d+", "", n), a.shape[1:]) for n, a in columns if a.path == f) for f in files}
            if len(files) > 1 and len(shapes) == 1:
                for file in sorted(files, key=names.natural_order):
                    own = [
                        (n if a.member else re.sub(r"[\d_ -]+$", "", n) or "data", a)
                        for n, a in columns
                        if a.path == file
                    ]
                    yield arrays.array_source(names.base_name(file), split, own)
            elif len({name for name, _ in columns}) < len(columns):
                raise UsageError(f"two arrays among {printable(', '.join(files))} have the same name. Rename one.")
            else:
                yield arrays.array_source(", ".join(map(names.base_name, files)), split, columns)


def _image_files(paths: list[str]) -> Source:
    root = min(paths).rpartition("/")[0]
    while root and not max(paths).startswith(f"{root}/"):
        root = root.rpartition("/")[0]
    return folders.files_source(root, root or "/", files=tuple(sorted(path[len(root) :].lstrip("/") for path in paths)))
