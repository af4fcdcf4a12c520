"""Planning `reshard`: a job whose rows are whole records, and whose one encoder copies them."""

import os
from collections import Counter
from collections.abc import Sequence

from ..common import storage
from ..common.errors import ShardwrightError, UsageError
from ..common.messages import Message
from ..common.text import printable, some_of
from ..reader.entries import has_whole_catalogue
from ..reader.pinned import PinnedVersion
from ..records import locate, splits, versions
from ..records.columns.payload import PayloadColumn
from ..transforms.core import names
from ..transforms.core.files import Locator
from ..transforms.core.inputs import Input
from ..transforms.core.job import Job, Overview
from ..transforms.core.options import Options
from ..transforms.core.private_paths import PrivateFolders
from ..transforms.core.source import SourceInfo
from ..transforms.encoders.payload import PayloadEncoder
from ..transforms.inputs.discover import NamedInput
from ..transforms.inputs.layouts.among_inputs import split_not_named
from ..transforms.inputs.packed.record_files import FramesSource, check_no_shard_is_missing, with_promises
from .planning import check_output, find_parent

_SMALL_BYTES = 50_000_000


def plan_reshard(inputs: Sequence[NamedInput], output: str, options: Options) -> Job:
    files: list[tuple[str, str]] = []  # Each with its split.
    original, notes, parent = None, [], find_parent(output, options)
    guessed: set[str] = set()  # The files whose split nobody has stated.
    fields: tuple[str, ...] = ("payload",)
    for stated_split, path in inputs:
        assert isinstance(path, str)
        root = storage.absolute(path)
        newest = versions.newest(root) if versions.is_committed(root, 2) else None  # Its own folder cannot change.
        found = locate.find(newest.folder if newest else path)
        if found.faults:
            raise ShardwrightError(f"{printable(str(found.faults[0]))}.")
        check_no_shard_is_missing(list(found.whole_sets))
        if found.passed_over:
            notes.append(
                Message.note(
                    "not-records",
                    "{count:,} {count:file is|files are} skipped, being no TFRecords ({passed_over})",
                    "if any should be, check that it is whole",
                    passed_over=some_of(map(names.base_name, found.passed_over)),
                    count=len(found.passed_over),
                )
            )
        files += ((stated_split or _split_of(file, root), file) for file in found.files)
        guessed.update(() if stated_split else found.files)
        for folder, dataset in found.datasets.items():
            for split, content in dataset.splits.items():
                paths = [each.path for each in content.shards if each.path in found.chosen.get(folder, [each.path])]
                files += ((stated_split or split, storage.join(folder, name)) for name in paths)
            if dataset.schema[0].is_whole_record or folder in found.chosen:
                continue
            if stated_split or len(inputs) > 1 or found.files or len(found.datasets) > 1:
                raise UsageError(
                    f"{printable(folder)} is a dataset with class ids and splits of its own, which `reshard` keeps. "
                    "Name it alone. To merge datasets, or to change their splits, use `shardwright build`."
                )
            original = PinnedVersion.of(folder, dataset)
            if has_whole_catalogue(folder, dataset):
                fields += (names.COPIED_ENTRY,)
    unnamed = [path for split, path in files if not split]
    training = [path for split, path in files if splits.meaning(split) == "train" and path in guessed]
    if unnamed and training:
        raise split_not_named(unnamed[0], training[0])
    files = [(split or "train", path) for split, path in files]
    _check_files([path for _, path in files], output)

    column = PayloadColumn("payload", key="payload")
    sources = [
        FramesSource(SourceInfo(file.path, "", fields, split), file)
        for (split, _), file in zip(files, with_promises([path for _, path in files]), strict=True)
    ]
    size = sum(info.size for info in storage.stat_all(path for _, path in files).values() if info)
    job = Job(
        inputs=tuple(Input(source, Locator("")) for source in sources),
        joins=(),
        encoders=(PayloadEncoder(column),),
        split_column="",
        output=output,
        options=options,
        notes=tuple(notes),
        overview=Overview(
            splits=tuple(dict.fromkeys(split for split, _ in files)),
            classes={},
            is_small=size < _SMALL_BYTES,
            most_pixels=0,
            files=(files[0][1],),
        ),
        parent=parent.version if parent else None,
        original=original,
        private=PrivateFolders.above([output, *(path for _, path in files)]),
    )
    check_output(job)
    return job


def _split_of(path: str, root: str) -> str:
    """A file's own name counts first, and then the folders from the one that was named down to it."""
    folders = path.removeprefix("/".join(names.shared_steps([path, root])[:-1]))
    return splits.named_in(names.base_name(path)) or splits.named_in_folders(folders)


def _check_files(paths: Sequence[str], output: str) -> None:
    for path, count in Counter(paths).items():
        if count > 1:
            raise UsageError(f"{printable(path)} is named twice, which would repeat its records. Name it once.")
        if os.path.realpath(path.rpartition("/")[0]).partition(f"/{versions.VERSIONS}/")[0] == os.path.realpath(output):
            raise UsageError(f"{printable(output)} holds the records that are to be read. Choose another output.")
