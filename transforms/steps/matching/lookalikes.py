"""--similar, where it drops rows. Each image's look is then needed before the rows are encoded."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ....common.errors import BadRow
from ...core import files
from ...core.job import Job
from ...core.rows import OldRecord, Row
from ...encoders.pictures import PictureEncoder
from ...images.kernel import look_of_source
from .. import progress
from ..recording.crashes import CrashGuard
from ..recording.loading import load_ahead, read_file


def add_looks(job: Job, rows: Sequence[Row], old_records: Iterable[OldRecord]) -> None:
    """An image that an old record was made from is not decoded again."""
    looks = {old.entry.files[0].content: old.entry.look for old in old_records if old.entry.look}
    encoder = job.encoders[0]
    assert isinstance(encoder, PictureEncoder)
    matches = [(row, row.match) for row in rows if row.match]
    unknown = {match.contents[0]: row for row, match in matches if match.contents[0] not in looks}
    guard, loaded = CrashGuard(job), load_ahead(list(unknown.values()), lambda row: read_file(row.files[0]))
    for (content, row), data in zip(unknown.items(), loaded, strict=True):
        with suppress(BadRow):  # Encoding will reject the row, and say why.
            guard.before_decoding(row.files[0])
            looks[content] = look_of_source(files.content(row.files[0], data), encoder.settings)
    progress.working_on(None)
    for _, match in matches:
        match.look = looks.get(match.contents[0], "")
