"""The rows of `reshard`, each of which is a finished record."""

import msgspec

from ....common.errors import ShardwrightError
from ....common.text import printable
from ....records.catalogue import Entry
from ...core.copies import Copy
from ...core.job import Job
from ...core.names import COPIED_ENTRY
from ...core.rows import Row


def located_record(job: Job, row: Row) -> Copy | None:
    """Returns None for a record that came with its row, because it cannot be read by itself."""
    ref = next((ref for ref in row.files if ref.is_record), None)
    if ref is None or row.problem:
        return None
    return Copy(ref.path, ref.offset, copied_entry(job, row, ref.length, crc=int(ref.version)))


def copied_entry(job: Job, row: Row, length: int, crc: int) -> Entry:
    """Where the records come without a catalogue, it tells only their length and CRC."""
    if not job.gives_entries:
        return Entry("", [], "", "", [], length, crc)
    assert row.extra is not None
    text = str(row.extra[COPIED_ENTRY])
    entry = msgspec.json.decode(text, type=Entry) if text else None
    if entry is None or (entry.length, entry.crc) != (length, crc):
        raise ShardwrightError(
            f"{printable(job.inputs[row.input].info.name)}, record {row.position}: it is not the record that its "
            "catalogue describes. If the dataset was being updated, run the command again. Otherwise restore it from "
            "a copy."
        )
    return entry
