"""The stage that does the work on pixels."""

import apache_beam as beam

from .stage import Stage
from .steps.elements import EncodedPart, Part
from .steps.encoding import tile_shuffle
from .steps.encoding.encode import encode_part


class EncodeParts(Stage):
    """Decodes, resizes and encodes each part's rows into the work folder, and gives each part's totals.

    Example:
        encoded = groups | OrderRows(job) | EncodeParts(job)
    """

    def expand(self, parts: beam.PCollection[Part]) -> beam.PCollection[EncodedPart]:
        encoded = parts | "Encode" >> self.each(encode_part)
        if not tile_shuffle.needs_shuffling(self.job):
            return encoded
        return (
            encoded
            | "DealTiles" >> self.each(tile_shuffle.deal_records)
            | "GatherTiles" >> self.grouped(tile_shuffle.gather_records, tile_shuffle.by_part)
        )
