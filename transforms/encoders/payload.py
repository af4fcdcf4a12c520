"""Records that are copied as they are. A cell holds the bytes of a whole frame."""

from dataclasses import dataclass

import numpy as np

from ...common.errors import ShardwrightError
from ...common.text import printable
from ...records import framing
from ...records.columns.payload import PayloadColumn
from ..core.cells import Cell, FileRef, InlineArray
from ..core.encoder import CellContext, Content, Encoder, RecordDraft


@dataclass(frozen=True)
class PayloadEncoder(Encoder):
    column_type = PayloadColumn

    def parse(self, value: object, context: CellContext) -> Cell:
        return InlineArray.of(value) if isinstance(value, np.ndarray) else context.file_ref(value)

    def encode(self, cell: Cell, content: Content | None, record: RecordDraft) -> None:
        assert isinstance(cell, InlineArray | FileRef)
        frame = cell.data if isinstance(cell, InlineArray) else content
        assert isinstance(frame, bytes)
        if isinstance(cell, FileRef) and framing.unframe(frame) is None:
            raise ShardwrightError(
                f"{printable(cell.path)}, offset {cell.offset:,}: the data fails its CRC. "
                "`shardwright verify` lists all that is wrong. Restore the file, or leave it out."
            )
        record.whole_frame = frame
