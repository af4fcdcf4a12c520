"""The stage that does the work on pixels."""

import apache_beam as beam

from .stage import Stage
from .steps.elements import EncodedPart, Part
from .steps.encoding.encode import encode_part
from .steps.tiling import shuffle


class EncodeParts(Stage):
    """Decodes, resizes and encodes each part's rows into the work folder, and gives each part's totals.

    Example:
        encoded = groups | OrderRows(job) | EncodeParts(job)
    """

    def expand(self, parts: beam.PCollection[Part]) -> beam.PCollection[EncodedPart]:
        encoded = parts | "Encode" >> self.each(encode_part)
        if not shuffle.needs_shuffling(self.job):
            return encoded
        return (
            encoded
            | "DealTiles" >> self.each(shuffle.deal_records)
            | "GatherTiles" >> self.grouped(shuffle.gather_records, shuffle.by_part)
        )
